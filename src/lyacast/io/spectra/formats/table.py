"""Any table with a wavelength and a flux column: a row a pixel, or rows of arrays."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from lyacast.errors import InputError, Refusal, listing
from lyacast.io.cells import parse_cells
from lyacast.io.redshift_columns import RedshiftKind, redshift_columns, redshift_kind
from lyacast.io.spectra.columns import (
    NAME_THE_COLUMNS,
    RawSpectrum,
    Roles,
    SpectrumColumn,
    assign_roles,
    rows_of,
    usable_ebv,
    usable_redshift,
)
from lyacast.io.spectra.formats.cards import card_meaning, header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.join import MAX_PIECES
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.spellings import ARM, ID_NAMES, PIECE_NAMES
from lyacast.limits import MAX_PIXELS, check_size

_SHORTEST_PIECE = 20  # pixels; shorter ones are rows out of order


def read_fits_tables(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """Each table is an object of its own, unless their names show them to be arms or chips of one."""
    # Judged by the names alone, since a table may be a large catalogue.
    named = {
        hdu: [SpectrumColumn(name, np.empty(0)) for name in hdu.column_names] for hdu in hdus if hdu.is_table
    }
    tables = [hdu for hdu, columns in named.items() if has_spectrum(columns, options)]
    groups: dict[object, list[Hdu]] = {}
    for hdu in [hdu for hdu in tables if hdu.shape[0]] or tables:
        stem, is_arm = re.subn(ARM, "", hdu.name.lower())
        is_alone = not is_arm or sum(other.name == hdu.name for other in tables) > 1
        groups.setdefault(hdu if is_alone else (stem, hdu.text("OBJECT")), []).append(hdu)
    spectra = []
    for arms in groups.values():
        name = f"{arms[0].name or 'HDU'}-{arms[0].number}" if len(groups) > 1 else ""
        spectra += as_arms([_fits_table(hdu, hdus[0], name, options) for hdu in arms])
    return spectra


def _fits_table(hdu: Hdu, primary: Hdu, name: str, options: SpectrumOptions) -> list[RawSpectrum]:
    roles = assign_roles(columns := hdu.columns(), options.parts)
    return table_spectra(columns, roles, replace(header_labels(hdu, primary), name=name))


def as_arms(tables: Sequence[list[RawSpectrum]]) -> list[RawSpectrum]:
    """The objects of tables that each hold one arm of them all."""
    objects = zip(*tables, strict=True)
    return [replace(arms[0], pieces=chain(*(arm.pieces for arm in arms))) for arms in objects]


def has_spectrum(columns: Sequence[SpectrumColumn], options: SpectrumOptions) -> bool:
    """Whether the names show a wavelength and a flux, and all that the user named."""
    own = {name.lower() for column in columns for name in (column.label, column.title, column.name)}
    if not all(
        label.lower() in (*own, "none") or label.isdecimal() for label in map(str, options.parts.values())
    ):
        return False
    return {"wavelength", "flux"} <= assign_roles(columns, options.parts).keys()


def table_spectra(columns: Sequence[SpectrumColumn], roles: Roles, labels: RawSpectrum) -> list[RawSpectrum]:
    """The objects of a table: one, unless an id column or repeated coverage tells several apart."""
    if missing := [role for role in ("wavelength", "flux") if role not in roles]:
        raise InputError(
            f"No column is recognisably the {' or the '.join(missing)}, among: {listing(columns)}. "
            f"Name them with {NAME_THE_COLUMNS}.",
            Refusal.AMBIGUOUS,
        )
    roles = roles | {"flux": roles["flux"].or_in(labels.flux_unit)}
    labels = replace(labels, dereddened=labels.dereddened or "dered" in roles["flux"].name)
    wavelength = roles["wavelength"].values
    if not wavelength.size:
        raise InputError("The table has no rows.", Refusal.UNREADABLE)
    others = {column.name: column for column in columns if column not in roles.values()}
    ids = next((others[name].values for name in ID_NAMES if name in others), None)
    arms = next((others[name].values for name in PIECE_NAMES if name in others), None)
    by_label = {column.label: column for column in others.values() if column.values.ndim == 1}
    # A photometric redshift cannot place a line.
    named = [
        name
        for name in redshift_columns(by_label, quasars=True)
        if redshift_kind(name) != RedshiftKind.PHOTOMETRIC
    ]
    redshifts = [by_label[name] for name in named]
    dust = [by_label[name] for name in by_label if card_meaning(name) == "ebv"]
    check_size(wavelength.shape[-1], MAX_PIXELS * (1 if ids is None else 10), "pixels in a spectrum")
    objects, spectra = _objects(roles["wavelength"], ids), []
    for name, rows in objects.items():
        own: dict[str, Any] = {"name": name} if len(objects) > 1 else {"aliases": (name, *labels.aliases)}
        for column in reversed(redshifts):
            if z := usable_redshift(_one_value(column, rows)):
                own |= {"z": z, "z_origin": f"column {column}"}
        if dust and (ebv := usable_ebv(_one_value(dust[0], rows))):
            own["ebv"] = ebv
        pieces = (
            rows_of(roles, each) for each in (_pieces(roles, rows, arms) if wavelength.ndim == 1 else rows)
        )
        spectra.append(replace(labels, pieces=pieces, **own))
    return spectra


def _pieces(roles: Roles, rows: np.ndarray, arms: np.ndarray | None) -> list[np.ndarray]:
    """An object's rows by arm or order: as a column labels them, or where the wavelengths start again."""
    if arms is not None and arms.ndim == 1:
        labels = np.ma.filled(arms[rows].astype(str), "")
        pieces = [rows[labels == label] for label in np.unique(labels)[: MAX_PIECES + 1]]
    else:
        wavelength = replace(roles["wavelength"], values=roles["wavelength"].values[rows]).numbers()
        real = np.flatnonzero(wavelength > 0)
        steps = np.diff(wavelength[real])
        goes_back = steps < 0 if 2 * np.count_nonzero(steps < 0) < steps.size else steps > 0
        pieces = np.split(rows, real[1:][goes_back][: MAX_PIECES + 1])
    return pieces if len(pieces) <= MAX_PIECES and min(map(len, pieces)) >= _SHORTEST_PIECE else [rows]


def _one_value(column: SpectrumColumn, rows: np.ndarray) -> float | None:
    """The number that all of an object's rows have."""
    values = np.unique(parse_cells(column.values[rows]).values)
    return values[0] if len(values) == 1 else None


def _objects(wavelength: SpectrumColumn, ids: np.ndarray | None) -> dict[str, np.ndarray]:
    """The rows of each object."""
    rows, has_arrays = np.arange(len(wavelength.values)), wavelength.values.ndim > 1
    if ids is not None and ids.ndim == 1:
        labels = np.strings.strip(np.ma.filled(ids.astype(str), ""))
        names, first, group = np.unique(labels, return_index=True, return_inverse=True)
        # An id that changes on every pixel is a row number.
        if has_arrays or len(names) < len(rows) / 2:
            members = np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])
            return {str(names[index]): members[index] for index in np.argsort(first)}
    if has_arrays and len(rows) > 1:
        grids = wavelength.numbers()
        starts, ends = (
            np.fmin.reduce(np.where(grids > 0, grids, np.nan), axis=1),
            np.fmax.reduce(grids, axis=1),
        )
        if np.median(ends - starts) > 0.8 * (ends.max() - starts.min()):
            return {f"row-{row + 1}": rows[row : row + 1] for row in rows}
    return {"": rows}

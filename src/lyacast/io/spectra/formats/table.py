"""Any table with a wavelength and a flux column: a row a pixel, or rows of arrays."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lyacast.errors import InputError, Refusal, listing
from lyacast.io.cells import parse_cells
from lyacast.io.spectra.columns import (
    NAME_THE_COLUMNS,
    REDSHIFT_NAMES,
    RawSpectrum,
    Roles,
    SpectrumColumn,
    assign_roles,
    rows_of,
    usable_redshift,
)
from lyacast.io.spectra.formats.hdus import Hdu, header_labels
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.limits import MAX_PIXELS, check_size

_ID_NAMES = ("targetid", "sourceid", "objid", "objectid", "object", "name", "target", "id")
_REDSHIFT_NAMES = tuple(name.lower().replace("_", "") for name in REDSHIFT_NAMES)


def read_fits_tables(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """Each table is an object of its own, since nothing says that they are arms of one."""
    tables, spectra = [hdu for hdu in hdus if hdu.is_table and _is_spectrum(hdu, options)], []
    for hdu in tables:
        roles = assign_roles(columns := hdu.columns(), options.parts)
        roles["flux"] = roles["flux"].or_in(hdu.text("BUNIT") or hdus[0].text("BUNIT"))
        name = f"{hdu.name or 'HDU'}-{hdu.number}" if len(tables) > 1 else ""
        spectra += table_spectra(columns, roles, replace(header_labels(hdu, hdus[0]), name=name))
    return spectra


def _is_spectrum(table: Hdu, options: SpectrumOptions) -> bool:
    """Judged by the names alone, since the table may be a large catalogue."""
    labels = {str(label).lower() for label in options.parts.values()} - {"none"}
    if not all(table.has(label) or label.isdecimal() for label in labels):
        return False
    roles = assign_roles([SpectrumColumn(name, np.empty(0)) for name in table.column_names], options.parts)
    return "wavelength" in roles and "flux" in roles


def table_spectra(columns: Sequence[SpectrumColumn], roles: Roles, labels: RawSpectrum) -> list[RawSpectrum]:
    """The objects of a table: one, unless an id column or repeated coverage tells several apart."""
    if missing := [role for role in ("wavelength", "flux") if role not in roles]:
        raise InputError(
            f"No column is recognisably the {' or the '.join(missing)}, among: {listing(columns)}. "
            f"Name them with {NAME_THE_COLUMNS}.",
            Refusal.AMBIGUOUS,
        )
    wavelength = roles["wavelength"].values
    if not wavelength.size:
        raise InputError("The table has no rows.", Refusal.UNREADABLE)
    others = {column.name: column for column in columns if column not in roles.values()}
    ids = next((others[name].values for name in _ID_NAMES if name in others), None)
    redshifts = next((others[name] for name in _REDSHIFT_NAMES if name in others), None)
    check_size(wavelength.shape[-1], MAX_PIXELS * (1 if ids is None else 10), "pixels in a spectrum")
    objects, spectra = _objects(roles["wavelength"], ids), []
    for name, rows in objects.items():
        own: dict[str, Any] = {"name": name} if len(objects) > 1 else {"aliases": (name, *labels.aliases)}
        if redshifts and len(z := np.unique(parse_cells(redshifts.values[rows]).values)) == 1:
            own |= {"z": usable_redshift(z[0]), "z_origin": f"column {redshifts}"}
        pieces = (rows_of(roles, piece) for piece in ([rows] if wavelength.ndim == 1 else rows))
        spectra.append(replace(labels, pieces=pieces, **own))
    return spectra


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

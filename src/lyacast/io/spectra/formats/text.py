"""Spectra in text files, and in the other table formats that are not FITS."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Column

from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.columns import (
    RawSpectrum,
    SpectrumColumn,
    assign_roles,
    role_of,
    split_label,
)
from lyacast.io.spectra.flux_scale import NAME_THE_FLUX_UNIT
from lyacast.io.spectra.formats.cards import comment_labels
from lyacast.io.spectra.formats.table import as_arms, has_spectrum, table_spectra
from lyacast.io.spectra.formats.unnamed import roles_by_position
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.tables.columns import MALFORMED
from lyacast.io.tables.read import read_table, split_part
from lyacast.limits import MAX_PIXELS, check_size

_MAX_BYTES = 100 * MAX_PIXELS
_FNU = re.compile(r"jy\b|jansky|/ ?hz\b|hz\W*-1|\bf_?nu\b", re.I)
_DESCRIBED = re.compile(r"(?:col(?:umn)?\.?\s*)?(\d+)\s*[:=.)-]\s+(.+)", re.I)


def read_text(path: Path, options: SpectrumOptions) -> list[RawSpectrum]:
    """Columns go by their names or numbered comments; with neither, they are wavelength, flux and error."""
    check_size(max(split_part(path)[0].stat().st_size, 1), _MAX_BYTES, "bytes in a text spectrum")
    table = read_table(path)
    comments = [str(line) for line in table.meta.get("comments", ())]
    described = {f"col{found[1]}": found[2] for line in comments if (found := _DESCRIBED.fullmatch(line))}
    plain = [column for column in table.itercols() if isinstance(column, Column) and column.name != MALFORMED]
    columns = [_described(column, described.get(column.name, "")) for column in plain]
    if not options.parts and _has_title_for_names(columns):
        columns = [replace(column, label=f"col{number}") for number, column in enumerate(columns, 1)]
    labels = comment_labels(comments, table.meta)
    if nested := _nested_spectra(columns, labels, options):
        return nested
    roles = assign_roles(columns, options.parts)
    if all(re.fullmatch(r"col\d+", column.name) for column in columns):
        roles = roles_by_position(columns, roles, options)

    # Flux without a unit is taken as f_λ, so a remark that it may be f_ν cannot be passed over.
    flux, remark = roles.get("flux"), next(filter(_FNU.search, comments), None)
    if (
        remark
        and flux
        and not (flux.stated_unit or flux.implied_unit or labels.flux_unit or options.flux_unit)
    ):
        message = f"The flux column has no unit, but the header says '{remark[:80]}'. {NAME_THE_FLUX_UNIT}"
        raise InputError(message, Refusal.AMBIGUOUS)

    return table_spectra(columns, roles, labels)


def _nested_spectra(
    columns: list[SpectrumColumn], labels: RawSpectrum, options: SpectrumOptions
) -> list[RawSpectrum]:
    """Spectra in the fields of Parquet's structs, named PARENT.FIELD. Several parents are arms."""
    fields: dict[str, list[SpectrumColumn]] = {}
    for column in columns:
        parent, _, name = column.label.rpartition(".")
        fields.setdefault(parent, []).append(replace(column, title=name) if parent else column)
    plain = fields.pop("", [])
    arms = [assign_roles(own, options.parts) for own in fields.values() if has_spectrum(own, options)]
    return as_arms([table_spectra(plain, roles, labels) for roles in arms])


def _described(column: Column, description: str) -> SpectrumColumn:
    """A column, named by a comment such as "2: flux, unit: erg/s/cm2/A" where it has one."""
    title, _, unit = description.lower().partition("unit:")
    title = title.partition(",")[0].strip()
    title = title if role_of(title) else ""
    unit = description[len(description) - len(unit) :].strip() or split_label(title)[1]
    values = np.ma.filled(column.data, "") if column.dtype.kind in "USO" else column.data
    return SpectrumColumn(column.name, values, str(column.unit or unit), title, description)


def _has_title_for_names(columns: list[SpectrumColumn]) -> bool:
    """A line above the data, such as "Spectrum of J1342", can have as many words as there are columns."""
    for column in columns:
        is_named = role_of(column.label) in ("wavelength", "ivar", "variance") or column.name == "flux"
        if is_named or column.stated_unit or column.title or column.values.dtype.kind not in "fi":
            return False
    return (
        0 < len(columns) <= 4 and len(columns[0].values) > 100 and bool(np.nanmin(columns[0].numbers()) > 900)
    )

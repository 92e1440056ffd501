"""Spectra in text files, and in the other table formats that are not FITS."""

import re
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from lyacast.errors import InputError
from lyacast.io.cells import filled
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.parts import Part, split_label
from lyacast.io.spectra.record import REDSHIFT_NAMES, Record, usable_redshift
from lyacast.io.spectra.roles import assign_roles, role_of
from lyacast.io.spectra.sources import file_of
from lyacast.io.spectra.table import table_records
from lyacast.io.spectra.unnamed import has_title_for_names, roles_by_position
from lyacast.limits import MAX_PIXELS, check_size

_MAX_BYTES = 100 * MAX_PIXELS
_REDSHIFT = re.compile(rf"(?:{'|'.join(REDSHIFT_NAMES)})\s*[=:]\s*(\d+\.?\d*)\s*(?:$|/|\+|±|\()", re.I)
_FNU = re.compile(r"jy\b|jansky|/ ?hz\b|hz\W*-1|\bf_?nu\b", re.I)
_DESCRIBED = re.compile(r"(?:col(?:umn)?\.?\s*)?(\d+)\s*[:=.)-]\s+(.+)", re.I)
_MEDIUM = re.compile(
    r"\b(air|vacuum)[ _-]wavelengths?|wavelengths?\W+(?:(?:are|is|in)\s+)*(air|vacuum)\b", re.I
)


def read_text(path: Path, options: SpectrumOptions) -> list[Record]:
    """Columns go by their names or numbered comments; with neither, they are wavelength, flux and error."""
    from lyacast.io.tables.columns import MALFORMED
    from lyacast.io.tables.read import read_table

    check_size(max(file_of(path).stat().st_size, 1), _MAX_BYTES, "bytes in a text spectrum")
    table = read_table(path)
    comments = [str(line) for line in table.meta.get("comments", ())]
    described = {f"col{found[1]}": found[2] for line in comments if (found := _DESCRIBED.fullmatch(line))}
    parts = [
        _part(name, table[name], described.get(name, "")) for name in table.colnames if name != MALFORMED
    ]
    if not options.parts and has_title_for_names(parts):
        parts = [replace(part, label=f"col{number}") for number, part in enumerate(parts, 1)]
    roles = assign_roles(parts, options.parts)
    if all(re.fullmatch(r"col\d+", part.name) for part in parts):
        roles = roles_by_position(parts, roles, options)

    if "flux" in roles and not (roles["flux"].stated_unit or roles["flux"].implied_unit or options.flux_unit):
        _check_no_unit_in(comments)

    stated = [found[1] for line in comments if (found := _REDSHIFT.match(line))]
    stated += [value for key, value in table.meta.items() if key.upper() in REDSHIFT_NAMES]
    medium = next((found[0] for line in comments if (found := _MEDIUM.search(line))), None)
    return table_records(
        parts,
        roles,
        air=None if medium is None else "air" in medium.lower(),
        z=usable_redshift(stated[0]) if stated else None,
        z_origin="the file's header",
    )


def _part(name: str, column: Any, description: str) -> Part:
    """A column, named by a comment such as "2: flux, unit: erg/s/cm2/A" where it has one."""
    title, _, unit = description.lower().partition("unit:")
    title = title.partition(",")[0].strip()
    title = title if role_of(title) else ""
    unit = description[len(description) - len(unit) :].strip() or split_label(title)[1]
    return Part(name, cache(partial(filled, column)), str(column.unit or unit), title, description)


def _check_no_unit_in(comments: list[str]) -> None:
    """Flux without a unit is taken as f_λ, so a remark that it may be f_ν cannot be passed over."""
    if remark := next((line for line in comments if _FNU.search(line)), None):
        raise InputError(
            f"The flux column has no unit, but the header says '{remark[:80]}'. "
            "Give the unit with --flux-unit: uJy, say, or flambda or fnu for an arbitrary scale."
        )

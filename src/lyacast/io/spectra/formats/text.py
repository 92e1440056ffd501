"""Spectra in text files, and in the other table formats that are not FITS."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Column

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.cells import is_null
from lyacast.io.spectra.columns import (
    NOISE_ROLES,
    REDSHIFT_NAMES,
    RawSpectrum,
    Roles,
    SpectrumColumn,
    assign_roles,
    role_of,
    split_label,
    usable_redshift,
)
from lyacast.io.spectra.convert import NAME_THE_FLUX_UNIT
from lyacast.io.spectra.formats.table import table_spectra
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.tables.columns import MALFORMED
from lyacast.io.tables.read import read_table, split_part
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.pixels import pixel_scatter

_MAX_BYTES = 100 * MAX_PIXELS
_REDSHIFT = re.compile(rf"(?:{'|'.join(REDSHIFT_NAMES)})\s*[=:]\s*(\d+\.?\d*)\s*(?:$|/|\+|±|\()", re.I)
_FNU = re.compile(r"jy\b|jansky|/ ?hz\b|hz\W*-1|\bf_?nu\b", re.I)
_DESCRIBED = re.compile(r"(?:col(?:umn)?\.?\s*)?(\d+)\s*[:=.)-]\s+(.+)", re.I)
_MEDIUM = re.compile(
    r"\b(air|vacuum)[ _-]wavelengths?|wavelengths?\W+(?:(?:are|is|in)\s+)*(air|vacuum)\b", re.I
)
_BLOCKS, _MIN_BLOCK = 8, 20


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
    roles = assign_roles(columns, options.parts)
    if all(re.fullmatch(r"col\d+", column.name) for column in columns):
        roles = _roles_by_position(columns, roles, options)

    # Flux without a unit is taken as f_λ, so a remark that it may be f_ν cannot be passed over.
    flux, remark = roles.get("flux"), next(filter(_FNU.search, comments), None)
    if remark and flux and not (flux.stated_unit or flux.implied_unit or options.flux_unit):
        message = f"The flux column has no unit, but the header says '{remark[:80]}'. {NAME_THE_FLUX_UNIT}"
        raise InputError(message, Refusal.AMBIGUOUS)

    stated = [found[1] for line in comments if (found := _REDSHIFT.match(line))]
    stated += [value for key, value in table.meta.items() if key.upper() in REDSHIFT_NAMES]
    z = usable_redshift(stated[0]) if stated else None
    air = next(("air" in found[0].lower() for line in comments if (found := _MEDIUM.search(line))), None)
    return table_spectra(columns, roles, RawSpectrum(z=z, z_origin="the file's header", air=air))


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


def _roles_by_position(columns: list[SpectrumColumn], named: Roles, options: SpectrumOptions) -> Roles:
    """The roles that are not `named`, filled as wavelength, flux and 1σ error unless the values object."""
    if len(columns) < 2:
        raise InputError(
            "It has one column, and a spectrum needs a wavelength and a flux.", Refusal.UNREADABLE
        )
    free, roles = [column for column in columns if column not in named.values()], dict(named)
    for role in ("wavelength", "flux"):
        if role not in roles and free:
            roles[role] = free.pop(0)
    if "wavelength" not in options.parts and not _may_be_wavelength(roles["wavelength"].numbers()):
        raise InputError(
            "The columns have no names, and the first does not look like a wavelength. "
            "Number them, as in `parts={'wavelength': 2, 'flux': 3, 'error': 4}`.",
            Refusal.AMBIGUOUS,
        )
    if free and set(options.parts).isdisjoint(NOISE_ROLES):
        if doubt := _doubt_about_error(free, roles["flux"].numbers()):
            raise InputError(
                f"{free[0]} has no name, and {doubt}. Say what the noise is with "
                "`parts={'error': 'COLUMN'}` (or variance=, ivar=, or error=none).",
                Refusal.AMBIGUOUS,
            )
        roles["error"] = replace(free[0], unit="")
    return roles


def _may_be_wavelength(values: Floats) -> bool:
    steps = np.diff(values[values > 0])
    counts_rows = values[0] in (0, 1) and (steps == 1).all()
    return not counts_rows and max((steps >= 0).sum(), (steps <= 0).sum()) >= 0.9 * steps.size


def _doubt_about_error(free: list[SpectrumColumn], flux: Floats) -> str:
    """Why the first free column may not be σ, judged by the flux's own scatter; empty if it can be."""
    values = free[0].numbers()
    if (values[~is_null(values) & (values != -1)] < 0).mean() > 0.2 or np.isin(values, (0, 1)).all():
        return "may be a mask or another flux, not an error"
    usable = np.flatnonzero((values > 0) & (values < np.inf) & np.isfinite(flux))
    blocks = usable[: usable.size - usable.size % _BLOCKS].reshape(_BLOCKS, -1)
    if blocks.shape[1] < _MIN_BLOCK or not (scatter := pixel_scatter(flux[blocks])).all():
        return ""

    def misfit(column: Floats, expected: Floats) -> float:
        """The mean factor between them, as a logarithm."""
        with np.errstate(all="ignore"):
            return float(np.abs(np.log(np.median(column[blocks], axis=1) / expected)).mean())

    error, variance, ivar = (misfit(values, scatter**power) / abs(power) for power in (1, 2, -2))
    if error > 0.3 and min(variance, ivar) < min(error / 2, 1.5):
        return f"looks more like {'a' if variance < ivar else 'an inverse'} variance than a 1σ error"
    if misfit(values, np.median(flux[blocks], axis=1)) < min(error / 2, 0.2):
        return "follows the flux as a continuum or model does"
    for other in free[1:]:
        if other.values.dtype.kind == "f" and error > 0.3 and misfit(other.numbers(), scatter) < error / 2:
            return f"fits the flux's scatter less well than {other}"
    return ""

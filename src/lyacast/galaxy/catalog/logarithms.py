"""Doubts on whether a column is a logarithm, for the quantities whose logarithms are plausible values too."""

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.consistency import ENOUGH_ROWS
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.mapping import MappedColumn
from lyacast.galaxy.catalog.options import say_unit
from lyacast.galaxy.variables import VARIABLES
from lyacast.physics.cosmology import OMEGA_MATTER
from lyacast.physics.recombination import CASE_B_BALMER_RATIO, SFR_PER_HALPHA

_LARGEST_LOGARITHM = {"o32": 2, "sfr": 3, "uv_size": 2}  # what each one's logarithm seldom passes
_MANY_NEGATIVES = 50  # distinct ones: too many to be null markers, in a table of any length
_SFR_PER_FUV = 6e-41  # M☉/yr per erg/s/Å, roughly, and with no dust: a floor on the SFR
_SFR_PER_LINE = {"lum_halpha": SFR_PER_HALPHA, "lum_hbeta": SFR_PER_HALPHA * CASE_B_BALMER_RATIO}
_MOST_SFR_PER_MASS = 3e-7  # per year: all of the stars formed in 3 Myr
_CROWDED = 0.1  # linear SFRs crowd between 0 and this, where few logarithms happen to fall
_MOST_O32 = 100
_FEWEST_ROWS = 3
_AGE_TODAY = 13.8  # Gyr


def may_be_logarithm(term: MappedColumn, rows: Rows, seen: Evidence) -> str | None:
    """The question about a column that may be a logarithm under a linear name, or the reverse."""
    name = term.variable
    if name not in _LARGEST_LOGARITHM or name in rows.mapping.options.units:
        return None
    raw = rows.cells(term.column).values
    sample = seen.sample(raw)
    if term.meaning.log:
        doubt, reason = "linear, and no logarithm of", _too_large(term, rows, seen["linear"])
    else:
        doubt, largest = "the logarithm of", _LARGEST_LOGARITHM[name]
        given, large = seen.totals(~np.isnan(raw), np.abs(raw) >= largest)
        is_small = (
            np.percentile(np.abs(sample), 90) < largest if 0 < given == sample.size else large < given / 10
        )
        reason = _like_a_logarithm(term, rows, seen["logarithm"], given)
        reason = reason if is_small else None
    if reason is None:
        return None
    return (
        f"{term.column!r} has values from {sample.min():.2g} to {sample.max():.2g}, so {reason}it may be "
        f"{doubt} {VARIABLES[name].label}. Say {say_unit(name, 'log')} or {say_unit(name, 'linear')}."
    )


def _like_a_logarithm(term: MappedColumn, rows: Rows, seen: Evidence, given: float) -> str | None:
    """What makes small values look like logarithms, as words for the question; None if nothing does."""
    name, raw = term.variable, rows.cells(term.column).values
    (negative,), variety = seen.totals(raw < 0), len(seen.distinct(raw[raw < 0], _MANY_NEGATIVES))
    signs = {"": negative >= given / 20 and variety >= np.clip(given / 20, 3, _MANY_NEGATIVES)}
    if name == "sfr":
        signs |= _sfr_signs(term, rows, seen["SFR"])
    elif name == "o32":
        lines = np.log10(rows.value("lum_oiii") / rows.value("lum_oii"))
        known = np.isfinite(lines + raw)
        as_logarithm = ~(np.abs(np.log10(raw) - lines) <= np.abs(raw - lines))
        compared, nearer = seen["lines"].totals(known, known & as_logarithm)
        signs["beside the lines "] = 2 * nearer > compared
        # Exactly our own name says that it is linear. Most papers that write O32 mean the logarithm.
        signs[""] |= not (compared or term.meaning.stated or term.column == name)
    return next((words for words, holds in signs.items() if holds), None)


def _sfr_signs(term: MappedColumn, rows: Rows, seen: Evidence) -> dict[str, bool]:
    raw, sfr, sources = rows.cells(term.column).values, rows.read(term).value("sfr"), rows.mapping.sources
    floors = {
        VARIABLES[line].label: factor * rows.value(line)
        for line, factor in _SFR_PER_LINE.items()
        if line in sources
    }
    if sources.keys() & {"lum_fuv", "m_uv"}:
        floors["the UV"] = _SFR_PER_FUV * rows.continuum
    signs, unexplained = {}, np.ones(rows.size, bool)
    for light, floor in floors.items():
        unexplained &= ~(sfr > floor)
        known, is_low = np.isfinite(sfr + floor) & (raw != 0), 2 * sfr < floor
        is_low &= (raw < 0) | (raw > _CROWDED)
        is_low[is_low] = raw[is_low] > np.log10(floor[is_low]) - 0.5
        # One SFR for galaxies of any brightness was assumed, and does not follow their light in either form.
        sfrs, lights = (
            len(seen[light, part].distinct(each[is_low], 2)) for part, each in enumerate([raw, floor])
        )
        signs[f"beside {light} "] = seen[light].mostly(is_low, known, fewest=ENOUGH_ROWS) and sfrs >= lights
    if rows.mapping.column("mass"):
        mass, z = rows.value("mass"), rows.value("z")
        chosen = unexplained & ((raw < 0) | (raw > _CROWDED)) & (raw < _LARGEST_LOGARITHM["sfr"])
        values, usual = raw[chosen], _main_sequence(np.log10(mass[chosen]), np.nan_to_num(z[chosen]))
        as_logarithm, shortfall = np.abs(values - usual), usual - np.log10(values)
        fits = (as_logarithm < 0.7) & ((values < 0) | (shortfall > np.maximum(as_logarithm, 0.3)))
        size, fitting = seen["mass"].totals(np.isfinite(raw + mass), fits)
        is_varied = len(seen["mass"].distinct(values[fits], _FEWEST_ROWS)) == _FEWEST_ROWS
        signs["beside these masses "] = is_varied and 2 * fitting > size
    return signs


def _main_sequence(log_mass: Floats, z: Floats) -> Floats:
    """log SFR of star-forming galaxies (Speagle et al. 2014, eq. 28), with the age of a flat universe."""
    stretch = np.sqrt(1 / OMEGA_MATTER - 1)
    age = _AGE_TODAY * np.arcsinh(stretch * (1 + z) ** -1.5) / np.arcsinh(stretch)
    return (0.84 - 0.026 * age) * log_mass - (6.51 - 0.11 * age)


def _too_large(term: MappedColumn, rows: Rows, seen: Evidence) -> str | None:
    """Whether a quarter of the values, taken as logarithms, are more than any galaxy has."""
    name, values = term.variable, rows.read(term).value(term.variable)
    if name == "sfr":
        most = _MOST_SFR_PER_MASS * rows.value("mass")
    else:
        most = np.full(rows.size, _MOST_O32 if name == "o32" else VARIABLES[name].typical[1])
    raw = rows.cells(term.column).values
    known = np.isfinite(raw + most) & (raw < 99)
    size, beyond, negative = seen.totals(known, known & (values > most), raw < 0)
    return "" if not negative and beyond >= max(size / 4, 2) else None

"""Quantities that follow from others, on the calibrations that Runnholm et al. 2020's Table 3 obeys.

Luminosities are in erg/s (lines) or erg/s/Å (continuum), and lines are not corrected for dust.
A result is NaN where its inputs do not allow one.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Bools, Floats, Ints
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.variables import NEBULAR_LINES
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.dust import BALMER_DEX_PER_EBV, dust_transmission
from lyacast.physics.magnitudes import FLAT_BETA, FUV_AT_ZERO_MAG, FUV_WAVELENGTH
from lyacast.physics.recombination import CASE_B_BALMER_RATIO, CASE_B_LYA_RATIO, SFR_PER_HALPHA


def _floats(values: ArrayLike) -> Floats:
    return np.ma.filled(np.ma.asarray(values, dtype=float), np.nan)


def _positive(values: ArrayLike) -> Floats:
    values = _floats(values)
    return np.where(values > 0, values, np.nan)


def fuv_from_m_uv(m_uv: ArrayLike) -> Floats:
    """The luminosity at 1500 Å from the absolute AB magnitude."""
    return FUV_AT_ZERO_MAG * 10 ** (-0.4 * _floats(m_uv))


def m_uv_from_fuv(lum_fuv: ArrayLike) -> Floats:
    """The absolute AB magnitude from the luminosity at 1500 Å."""
    return -2.5 * np.log10(_positive(lum_fuv) / FUV_AT_ZERO_MAG)


def scale_to_aperture(line: ArrayLike, *, halpha_fibre: ArrayLike, halpha_aperture: ArrayLike) -> Floats:
    """A line measured in a fibre, scaled to a larger aperture by Hα in both (section 2.2.1)."""
    return _floats(line) * _positive(halpha_aperture) / _positive(halpha_fibre)


def balmer_ebv(lum_halpha: ArrayLike, lum_hbeta: ArrayLike) -> Floats:
    """E(B−V) from the Balmer decrement; 0 where that is below the dust-free ratio."""
    excess = _positive(lum_halpha) / _positive(lum_hbeta) / CASE_B_BALMER_RATIO
    return np.maximum(np.log10(excess) / BALMER_DEX_PER_EBV, 0)


def _balmer_ratio(ebv: Floats) -> Floats:
    return CASE_B_BALMER_RATIO * 10 ** (BALMER_DEX_PER_EBV * np.maximum(ebv, 0))


def intrinsic_halpha(lum_halpha: ArrayLike, ebv: ArrayLike) -> Floats:
    """Hα corrected for dust as the paper's SFRs are. A negative E(B−V) counts as none."""
    return _positive(lum_halpha) / dust_transmission("lum_halpha", _floats(ebv))


def star_formation_rate(lum_halpha: ArrayLike, ebv: ArrayLike) -> Floats:
    """M☉/yr."""
    return SFR_PER_HALPHA * intrinsic_halpha(lum_halpha, ebv)


def intrinsic_lya(sfr: ArrayLike) -> Floats:
    """The Lyα that case B recombination makes, for an SFR on the calibration above."""
    return CASE_B_LYA_RATIO * _positive(sfr) / SFR_PER_HALPHA


def o32_ratio(lum_oiii: ArrayLike, lum_oii: ArrayLike) -> Floats:
    """[O III] 5007 / [O II] 3727+3729, not corrected for dust."""
    return _positive(lum_oiii) / _positive(lum_oii)


def oxygen_abundance(
    lum_oiii: ArrayLike, lum_hbeta: ArrayLike, lum_nii: ArrayLike, lum_halpha: ArrayLike
) -> Floats:
    """12 + log O/H from O3N2. It peaks at 8.51, so the most metal-rich galaxies come out too low."""
    o3n2 = np.log10(_positive(lum_oiii) / _positive(lum_hbeta) * _positive(lum_halpha) / _positive(lum_nii))
    return 8.204 + 0.627 * o3n2 - 0.325 * o3n2**2


def continuum_at_lya(lum_fuv: ArrayLike, beta: ArrayLike = FLAT_BETA) -> Floats:
    """The luminosity at 1500 Å, carried to Lyα along the UV slope."""
    return _positive(lum_fuv) * (LYA_WAVELENGTH / FUV_WAVELENGTH) ** _floats(beta)


def equivalent_width(lum_lya: ArrayLike, lum_fuv: ArrayLike, beta: ArrayLike = FLAT_BETA) -> Floats:
    """Rest Å, over the continuum at Lyα. Absorption is negative."""
    return _floats(lum_lya) / continuum_at_lya(lum_fuv, beta)


def fuv_equivalent_width(lum_lya: ArrayLike, lum_fuv: ArrayLike) -> Floats:
    """Rest Å, over the FUV luminosity itself, as in the paper."""
    return equivalent_width(lum_lya, lum_fuv, beta=0)


def lya_from_ew(ew_lya: ArrayLike, lum_fuv: ArrayLike, beta: ArrayLike = FLAT_BETA) -> Floats:
    """The inverse of `equivalent_width`."""
    return _floats(ew_lya) * continuum_at_lya(lum_fuv, beta)


def escape_fraction(lum_lya: ArrayLike, lum_halpha: ArrayLike, ebv: ArrayLike) -> Floats:
    """Observed Lyα over 8.7 times the dust-corrected Hα."""
    return _floats(lum_lya) / intrinsic_lya(star_formation_rate(lum_halpha, ebv))


class _Rule(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    formula: Callable[..., Floats]
    # The result rises with the first input, so an upper limit on that is one on the result.
    carries_limit: bool = True


# In order of use: a later rule fills only what is still blank.
_RULES = (
    _Rule("lum_fuv", ("m_uv",), fuv_from_m_uv, carries_limit=False),
    _Rule("m_uv", ("lum_fuv",), m_uv_from_fuv, carries_limit=False),
    _Rule("ebv", ("lum_halpha", "lum_hbeta"), balmer_ebv),
    _Rule("lum_halpha", ("lum_hbeta", "ebv"), lambda hbeta, ebv: _positive(hbeta) * _balmer_ratio(ebv)),
    _Rule("lum_hbeta", ("lum_halpha", "ebv"), lambda halpha, ebv: _positive(halpha) / _balmer_ratio(ebv)),
    _Rule("o32", ("lum_oiii", "lum_oii"), o32_ratio),
    _Rule("oh", ("lum_oiii", "lum_hbeta", "lum_nii", "lum_halpha"), oxygen_abundance, carries_limit=False),
    _Rule("sfr", ("lum_halpha", "ebv"), star_formation_rate),
    _Rule("lum_lya", ("ew_lya", "lum_fuv", "beta"), lya_from_ew),
    _Rule("lum_lya", ("ew_lya", "lum_fuv"), lya_from_ew),
    _Rule("lum_lya", ("ew_fuv", "lum_fuv"), partial(lya_from_ew, beta=0)),
    _Rule("ew_lya", ("lum_lya", "lum_fuv", "beta"), equivalent_width),
    _Rule("ew_lya", ("lum_lya", "lum_fuv"), equivalent_width),
    _Rule("ew_fuv", ("lum_lya", "lum_fuv"), fuv_equivalent_width),
    _Rule("fesc_lya", ("lum_lya", "lum_halpha", "ebv"), escape_fraction),
    _Rule("fesc_lya", ("lum_lya", "sfr"), lambda lya, sfr: lya / intrinsic_lya(sfr)),
)
FROM_CORRECTED_LINES = ("sfr", "o32", "oh")


def sources(name: str) -> list[tuple[str, ...]]:
    """The sets of variables from which `complete` can work out `name`. It needs no β, so none holds it."""
    return [rule.inputs for rule in _RULES if rule.name == name and "beta" not in rule.inputs]


def derivable(names: Collection[str]) -> set[str]:
    """`names` and every variable that `complete` can work out from them."""
    known = set(names)
    for rule in _RULES:
        if known.issuperset(rule.inputs):
            known.add(rule.name)
    return known


def complete(galaxies: Galaxies) -> Galaxies:
    """Fill each blank that follows from the row's other values. A given value is never changed.

    Errors are propagated to first order from the given ones, which are taken as independent. An upper limit
    gives an upper limit where the result rises with it, and otherwise nothing.
    """
    values, errors, limits = dict(galaxies.values), dict(galaxies.errors), dict(galaxies.upper_limits)
    derived = dict(galaxies.derived)
    # shifts[a][b] is how far a moves when the given b rises by 1σ. Hα moves the SFR twice, once through dust.
    shifts = {
        name: {name: np.where(np.isnan(values[name]), 0, galaxies.error(name))}
        for name in errors
        if name in values
    }

    def fill(columns: dict[str, np.ndarray], name: str, rows: Ints, new: np.ndarray, blank: float) -> None:
        columns[name] = columns[name].copy() if name in columns else np.full(galaxies.size, blank)
        columns[name][rows] = new

    for rule in _RULES:
        if not values.keys() >= set(rule.inputs) or not (rows := _fillable(rule, values, limits)).size:
            continue
        inputs = [values[name][rows] for name in rule.inputs]
        with np.errstate(all="ignore"):
            result = rule.formula(*inputs)
            result[np.isinf(result)] = np.nan
            moves = {}
            for given in sorted({given for name in rule.inputs for given in shifts.get(name, ())}):
                steps = [
                    shifts[name][given][rows] if given in shifts.get(name, ()) else 0 for name in rule.inputs
                ]
                moves[given] = _move(rule.formula, inputs, steps, result)
                fill(shifts.setdefault(rule.name, {}), given, rows, np.nan_to_num(moves[given]), 0.0)
        fill(values, rule.name, rows, result, np.nan)
        fill(derived, rule.name, rows, np.isfinite(result), False)
        if moves or rule.name in errors:
            fill(errors, rule.name, rows, np.sqrt(sum(move**2 for move in moves.values())), np.nan)
        if rule.inputs[0] in limits:
            fill(limits, rule.name, rows, limits[rule.inputs[0]][rows] & np.isfinite(result), False)
    return replace(galaxies, values=values, errors=errors, upper_limits=limits, derived=derived)


def _fillable(rule: _Rule, values: dict[str, Floats], limits: dict[str, Bools]) -> Ints:
    wanted = np.isnan(values[rule.name]) if rule.name in values else np.True_
    for name in rule.inputs:
        wanted = wanted & np.isfinite(values[name])
        if name in limits and not (rule.carries_limit and name == rule.inputs[0]):
            wanted &= ~limits[name]
    return np.flatnonzero(wanted)


def _move(formula: Callable[..., Floats], inputs: list[Floats], steps: list[Any], result: Floats) -> Floats:
    """The result's first-order change for these steps of its inputs."""

    def slope(share: float) -> Floats:
        moved = (value + share * step for value, step in zip(inputs, steps, strict=True))
        return (formula(*moved) - result) / share

    # E(B−V) held at 0 has no slope, but a whole step, one way or the other, can lift it.
    if formula is balmer_ebv:
        return np.where(result == 0, np.nan_to_num(slope(1)) + np.nan_to_num(slope(-1)), slope(1e-4))
    return slope(1e-4)


def with_dust(galaxies: Galaxies, corrected: Collection[str]) -> Galaxies:
    """Dim the `corrected` lines by each row's E(B−V), after filling SFR, O32 and O/H from them as they are.

    In a row without an E(B−V) the lines become blank, and those three stand in for them.
    """
    unknown = np.isnan(galaxies.value("ebv"))
    implied = _dust_free(galaxies, corrected)
    filled = {
        name: np.isnan(galaxies.value(name)) & np.isfinite(implied.value(name))
        for name in FROM_CORRECTED_LINES
        if name in derivable([*corrected, "ebv"])
    }
    lost = {name: unknown & ~np.isnan(galaxies.values[name]) for name in corrected}
    dimmed = _with_lines_dimmed(galaxies, corrected, 1).without(lost).overlaid(implied, filled)
    return replace(
        dimmed,
        flags=dimmed.flags | {f"no_ebv_to_redden_{name}": rows for name, rows in lost.items() if rows.any()},
        derived={name: rows & ~unknown for name, rows in filled.items()},
    )


def recognise_derived(galaxies: Galaxies, named: Mapping[str, Bools]) -> Galaxies:
    """Mark the `named` cells as derived, where the row's other cells still give the same value.

    A cell that was edited since, or whose sources were removed, stays a measurement.
    """
    bare = galaxies.without(named)
    ways = complete(bare), from_restored_lines(bare)
    derived = dict(galaxies.derived)
    for name, rows in named.items():
        same = [np.isclose(way.value(name), galaxies.value(name), rtol=1e-6, atol=0) for way in ways]
        derived[name] = rows & np.any(same, axis=0) | derived.get(name, False)
    return replace(galaxies, derived=derived)


def from_restored_lines(galaxies: Galaxies) -> Galaxies:
    """What follows from the lines alone, once they are corrected for each row's E(B−V)."""
    lines = [name for name in NEBULAR_LINES if name in galaxies.values]
    return _dust_free(_with_lines_dimmed(galaxies, lines, -1), lines)


def _dust_free(galaxies: Galaxies, lines: Collection[str]) -> Galaxies:
    """What follows from these lines alone, if no dust dims them."""
    values = {name: galaxies.values[name] for name in lines} | {"ebv": np.zeros(galaxies.size)}
    errors = {name: galaxies.errors[name] for name in lines if name in galaxies.errors}
    limits = {name: galaxies.upper_limits[name] for name in lines if name in galaxies.upper_limits}
    return complete(Galaxies(galaxies.size, values, errors, limits))


def _with_lines_dimmed(galaxies: Galaxies, lines: Collection[str], power: int) -> Galaxies:
    """The lines times their dust transmission to this power, so that −1 restores them."""
    values, errors = dict(galaxies.values), dict(galaxies.errors)
    for name in lines:
        factor = dust_transmission(name, galaxies.value("ebv")) ** power
        for columns in values, errors:
            if name in columns:
                columns[name] = columns[name] * factor
    return replace(galaxies, values=values, errors=errors)

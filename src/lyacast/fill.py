"""Pixels that have a flux and an error, but hold no data."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from lyacast.arrays import Bools, Floats
from lyacast.pixels import typical_size

_MAX_WEIGHT = 1e10  # times the typical one
_LEAST_SNR = 1e-4  # An error that leaves a typical flux less than this only marks a pixel as bad.
# The share of values that repeat in a rounded flux, and in one whose noise the rounding hides.
_ROUNDED, _NOISELESS = 0.02, 0.25
_SEVERAL = 5
# A smooth stretch: second differences over σ, as a share of the usual, and its least length in pixels.
_SMOOTH, _SHORTEST_SMOOTH = 0.012, 16
# Pixels within which noise returns beside fill, and those of them that resampling has mixed with it.
_BESIDE, _MIXED = 12, 5


def clean_weights(flux: Floats, ivar: Floats) -> Bools:
    """Take the weight from pixels that hold no data, in place. Returns those that keep any to speak of.

    Where their calibration fails, pipelines leave errors of almost 0, which would outweigh all the rest. They
    do not mark these pixels as bad, so they stay, but with a negligible weight.
    """
    ivar[~(np.isfinite(flux) & (ivar > 0) & (ivar < np.inf))] = 0.0
    informative = ivar[ivar > (_LEAST_SNR / typical_size(flux)) ** 2]
    typical = typical_size(informative if informative.size else ivar)
    ivar[ivar > _MAX_WEIGHT * typical] = typical / _MAX_WEIGHT
    weighty = ivar > 10 * typical / _MAX_WEIGHT
    if (kept := _without_smooth_fill(flux, ivar, without_fill(flux, weighty))) is not weighty:
        ivar[weighty & ~kept] = 0.0
    return kept


def without_fill(flux: Floats, good: Bools) -> Bools:
    """The good pixels, less runs of one value that stand in for missing data.

    A run stays if chance explains it, as in a flux that is rounded or was resampled by repeating pixels.
    """
    values = flux[good]
    repeats = values[1:] == values[:-1]
    if not (repeats[1:] & repeats[:-1]).any():
        return good
    starts = np.flatnonzero(np.append(True, ~repeats))
    lengths, is_zero = np.diff(starts, append=values.size), values[starts] == 0
    steps = lengths / np.median(lengths)
    chance = np.count_nonzero(steps[~is_zero] > 1) / steps.size
    is_rounded = chance > _ROUNDED
    is_fill = _outlasts_chance(steps) & (is_zero | (chance < _NOISELESS)) if is_rounded else steps > 2
    if _stops_at_zero(values, steps[is_zero]):
        is_fill[is_zero] = _outlasts_chance(steps[is_zero])
    elif not is_rounded and is_fill[is_zero].any():
        is_fill |= is_zero  # Where 0 fills gaps, it fills single pixels too.
    kept = good.copy()
    kept[good] = np.repeat(~is_fill, lengths)
    return kept


def _outlasts_chance(runs: Floats) -> Bools:
    """Chance gives geometric lengths, of which one in a million is six times their 90th percentile."""
    return runs > 6 * np.quantile(runs, 0.9, method="lower")


def _stops_at_zero(values: Floats, zero_runs: Floats) -> bool:
    """Whether 0 is what a dark pixel reads, as in photon counts or a flux whose negatives were clipped."""
    if values.min() < 0 or np.count_nonzero(zero_runs <= 1) < _SEVERAL:
        return False
    lit = values[values > 0]
    return bool(np.count_nonzero(lit <= np.abs(np.diff(lit)).mean()) >= _SEVERAL)


def _without_smooth_fill(flux: Floats, ivar: Floats, good: Bools) -> Bools:
    """Less stretches in which the noise stops abruptly: interpolated gaps, and fill that was resampled.

    A model has no noise at its red end, and noise fades into a trough that was multiplied in, so both stay.
    """
    values = flux[good]
    if values.size < 6 * _SHORTEST_SMOOTH:
        return good
    rough = np.abs(values[:-2] + values[2:] - 2 * values[1:-1]) * np.sqrt(ivar[good][1:-1])
    usual = typical_size(rough[-rough.size // 3 :])
    is_smooth = rough < _SMOOTH * usual
    if not 0.5 < usual < 50 or not (is_smooth[:-6] & is_smooth[3:-3] & is_smooth[6:]).any():
        return good
    is_fill = np.zeros(values.size, bool)
    ends = np.flatnonzero(np.diff(is_smooth, prepend=False, append=False))
    for start, stop in ends.reshape(-1, 2).tolist():
        sides = rough[max(start - _BESIDE, 0) : start], rough[stop : stop + _BESIDE]
        if stop - start >= _SHORTEST_SMOOTH and any(side.sum() > 0.6 * _BESIDE * usual for side in sides):
            is_fill[start : stop + 2] = True
    kept = good.copy()
    kept[good] = ~maximum_filter1d(is_fill, 2 * _MIXED + 1)
    return kept

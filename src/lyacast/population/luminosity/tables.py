"""From the sums over a catalogue to the tables and the fit of its luminosity function."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.limits import check_size
from lyacast.population.chunk import Sums
from lyacast.population.luminosity.counts import EMITTER_EWS, LOG_EW_BINS, M_UV_BINS, Bins
from lyacast.population.schechter import SchechterFit, fit_schechter

if TYPE_CHECKING:
    from astropy.table import Table

LOG_LUM_RANGE = (34, 48)
MAX_BINS = 10_000
# A bin expected to hold fewer galaxies is left off the ends of a table.
MIN_SHOWN_COUNT = 0.01
MIN_FITTED_COUNT = 0.3
# The faint side of the peak is shaped by the catalogue's own limit, which scatter spreads this far.
FIT_ABOVE_PEAK = 0.5


def luminosity_bins(width: float) -> Bins:
    """Bins with an edge at log L = 42."""
    if width > 2:
        raise InputError(f"The bin width is in dex, at most 2; got {width}.")
    low, high = LOG_LUM_RANGE
    check_size(round((high - low) / width), MAX_BINS, "luminosity bins")
    below = round((42 - low) / width)
    return Bins(42 - below * width, width, below + round((high - 42) / width))


def _counts(density: Floats, variance: Floats) -> Floats:
    """The number of equally weighted galaxies that would give the same relative error."""
    return np.divide(density**2, variance, out=np.zeros_like(density), where=variance > 0)


def binned(sums: Sums, name: str, bins: Bins) -> tuple[Floats, Floats, Floats]:
    """Centres, density per dex and its error, without the empty bins at each end."""
    density, variance = sums[name][1:-1], sums[f"{name}_variance"][1:-1]
    filled = np.flatnonzero(_counts(density, variance) >= MIN_SHOWN_COUNT)
    shown = slice(filled[0], filled[-1] + 1) if filled.size else slice(0)
    return bins.centres[shown], density[shown] / bins.width, np.sqrt(variance[shown]) / bins.width


def fit_bright_end(
    log_lum: Floats, width: float, phi: Floats, phi_err: Floats, above: float | None, alpha: float | None
) -> SchechterFit | None:
    if not len(phi):
        return None
    counts = _counts(phi, phi_err**2)
    above = log_lum[phi.argmax()] + FIT_ABOVE_PEAK if above is None else above
    fitted = (log_lum - width / 2 > above - 1e-6) & (counts >= MIN_FITTED_COUNT)
    return fit_schechter(log_lum[fitted], width, phi[fitted], counts[fitted], alpha)


def ew_distribution(sums: Sums, meta: dict[str, Any]) -> Table:
    from astropy.table import Table

    return Table(binned(sums, "ew", LOG_EW_BINS), names=("log_ew", "phi", "phi_err"), meta=meta)


def emitter_fraction(sums: Sums, meta: dict[str, Any]) -> Table:
    """By magnitude; galaxies without one come first, with a blank `m_uv`."""
    from astropy.table import Table

    counts = _counts(sums["parents"], sums["parents_variance"])
    shown = counts >= MIN_FITTED_COUNT
    columns = {"m_uv": np.r_[np.nan, M_UV_BINS.centres, np.nan][shown], "density": sums["parents"][shown]}
    for ew in EMITTER_EWS:
        fraction = np.minimum(sums[f"emitters_{ew}"][shown] / columns["density"], 1)
        columns[f"fraction_ew{ew}"] = fraction
        columns[f"fraction_ew{ew}_err"] = np.sqrt(fraction * (1 - fraction) / counts[shown])
    return Table(columns, meta=meta)

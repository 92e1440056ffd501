"""From the sums over a catalogue to the tables and the fit of its luminosity function."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.limits import check_size
from lyacast.population.chunk import Sums
from lyacast.population.luminosity.counts import EMITTER_EWS, LOG_EW_BINS, M_UV_BINS, EvenBins
from lyacast.population.schechter import SchechterFit, fit_schechter

LOG_LUM_RANGE = (34, 48)
MAX_BINS = 10_000
# A bin expected to hold fewer galaxies is left off the ends of a table.
MIN_SHOWN_COUNT = 0.01
MIN_FITTED_COUNT = 0.3
# The faint side of the peak is shaped by the catalogue's own limit, which scatter spreads this far.
FIT_ABOVE_PEAK = 0.5


@dataclass(frozen=True)
class LuminosityBinning:
    """The bins of luminosity and the part of them that is fitted, as `luminosity_function` takes them."""

    bin_width: float
    fit_above: float | None
    fit_alpha: float | None

    def __post_init__(self) -> None:
        if self.bin_width > 2:
            raise InputError(f"The bin width is in dex, at most 2; got {self.bin_width}.")
        check_size(round(np.ptp(LOG_LUM_RANGE) / self.bin_width), MAX_BINS, "luminosity bins")
        if self.fit_alpha is not None and not -5 < self.fit_alpha < 3:
            raise InputError(f"`fit_alpha=` is a slope such as -1.5; got {self.fit_alpha}.")
        if self.fit_above is not None and not 30 < self.fit_above < 50:
            raise InputError(f"`fit_above=` is a log10 of erg/s such as 42.5; got {self.fit_above}.")

    @property
    def bins(self) -> EvenBins:
        """They have an edge at log L = 42."""
        (low, high), width = LOG_LUM_RANGE, self.bin_width
        below = round((42 - low) / width)
        return EvenBins(42 - below * width, width, below + round((high - 42) / width))

    def densities(self, sums: Sums) -> tuple[Floats, Floats, Floats]:
        """log L, φ and its error."""
        return _binned(sums, "lum", self.bins)

    def fit_bright_end(self, log_lum: Floats, phi: Floats, phi_err: Floats) -> SchechterFit | None:
        if not len(phi):
            return None
        counts = _counts(phi, phi_err**2)
        above = log_lum[phi.argmax()] + FIT_ABOVE_PEAK if self.fit_above is None else self.fit_above
        fitted = (log_lum - self.bin_width / 2 > above - 1e-6) & (counts >= MIN_FITTED_COUNT)
        return fit_schechter(log_lum[fitted], self.bin_width, phi[fitted], counts[fitted], self.fit_alpha)


def _counts(density: Floats, variance: Floats) -> Floats:
    """The number of equally weighted galaxies that would give the same relative error."""
    return np.divide(density**2, variance, out=np.zeros_like(density), where=variance > 0)


def _binned(sums: Sums, name: str, bins: EvenBins) -> tuple[Floats, Floats, Floats]:
    """Centres, density per dex and its error, without the empty bins at each end."""
    density, variance = sums[name][1:-1], sums[f"{name}_variance"][1:-1]
    filled = np.flatnonzero(_counts(density, variance) >= MIN_SHOWN_COUNT)
    shown = slice(filled[0], filled[-1] + 1) if filled.size else slice(0)
    return bins.centres[shown], density[shown] / bins.width, np.sqrt(variance[shown]) / bins.width


def ew_distribution(sums: Sums, meta: dict[str, Any]) -> Table:
    return Table(_binned(sums, "ew", LOG_EW_BINS), names=("log_ew", "phi", "phi_err"), meta=meta)


def emitter_fraction(sums: Sums, meta: dict[str, Any]) -> Table:
    """By magnitude; galaxies without one come first, with a blank `m_uv`."""
    counts = _counts(sums["parents"], sums["parents_variance"])
    shown = counts >= MIN_FITTED_COUNT
    columns = {"m_uv": np.r_[np.nan, M_UV_BINS.centres, np.nan][shown], "density": sums["parents"][shown]}
    for ew in EMITTER_EWS:
        fraction = np.minimum(sums[f"emitters_{ew}"][shown] / columns["density"], 1)
        columns[f"fraction_ew{ew}"] = fraction
        columns[f"fraction_ew{ew}_err"] = np.sqrt(fraction * (1 - fraction) / counts[shown])
    return Table(columns, meta=meta)

"""Counting one chunk of galaxies into the bins of a luminosity function."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.derived import complete, equivalent_width
from lyacast.galaxy.galaxies import Galaxies
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.physics.magnitudes import FLAT_BETA
from lyacast.population.chunk import CatalogChunk, Sums, added
from lyacast.population.coverage import tally
from lyacast.population.emission import Emission, LuminosityDraws, blocks

EMITTER_EWS = (25, 55)  # rest Å


@dataclass(frozen=True)
class EvenBins:
    """Even bins. Sums over them have one more entry at each end, for what falls outside."""

    low: float
    width: float
    count: int

    @property
    def centres(self) -> Floats:
        return np.round(self.low + self.width * (np.arange(self.count) + 0.5), 9)

    def index(self, values: Floats) -> Ints:
        """NaN counts as below the first bin."""
        return np.fmin(np.fmax((values - self.low) / self.width + 1, 0), self.count + 1).astype(np.intp)

    def sums(self, index: Ints, weights: Floats) -> Floats:
        return np.bincount(index.ravel(), weights.ravel(), minlength=self.count + 2).astype(float)


LOG_EW_BINS = EvenBins(-1, 0.2, 25)
M_UV_BINS = EvenBins(-30, 1, 30)


@dataclass(frozen=True)
class BinCounter:
    """Turns a chunk with a `weight` column, galaxies per Mpc³, into sums that add over chunks."""

    emission: Emission
    lum_bins: EvenBins
    min_ew: float | None
    min_flux: float | None

    def __call__(self, chunk: CatalogChunk) -> Sums:
        parts = (
            self._count(galaxies, chunk.columns["weight"][rows], strata)
            for rows, galaxies, strata in blocks(chunk.galaxies, stratified=True)
        )
        return added(parts) | {"rows_read": np.asarray(chunk.rows_read)}

    def _log_ew(self, galaxies: Galaxies, draws: LuminosityDraws, log_lum: Floats) -> Floats:
        """Each draw holds the same place among its galaxy's EWs as among its luminosities."""
        try:
            log_ew = self.emission.predict(galaxies, "ew").quantile(draws.probability)
        except InputError:
            # A relation that predicts only the luminosity.
            beta = np.nan_to_num(galaxies.value("beta"), nan=FLAT_BETA)
            log_ew = log_lum + np.log10(equivalent_width(1, complete(galaxies).value("lum_fuv"), beta))
        return draws.screened(log_ew, if_dark=-np.inf)

    def _count(self, galaxies: Galaxies, weight: Floats, strata: int) -> Sums:
        draws = self.emission.draw(galaxies, strata)
        with np.errstate(divide="ignore"):
            log_transmission = np.log10(draws.transmission)
        before_igm = draws.log_lum()
        log_lum = before_igm + log_transmission
        log_ew = self._log_ew(galaxies, draws, before_igm) + log_transmission
        flags = draws.flags
        if self.min_ew is not None:
            flags = flags | {"no_ew_for_the_cut": np.isnan(log_ew[0]) & ~np.isnan(log_lum[0])}
            log_lum = np.where(np.isnan(log_ew), np.nan, log_lum)

        # Galaxies per Mpc³, and their erg/s per Mpc³, that each draw stands for.
        density = np.where(np.isnan(log_lum), 0, draws.share * weight)
        light = np.exp(np.log(10) * log_lum) * density
        sums = tally(light.sum(axis=0), flags, draws.dark) | _emitter_sums(galaxies, log_ew, density, weight)
        selected = self._selected(galaxies, log_lum, log_ew, density)
        sums |= {"density": density.sum(), "selected_light": light[selected > 0].sum()}
        for name, bins, values in ("lum", self.lum_bins, log_lum), ("ew", LOG_EW_BINS, log_ew):
            index = bins.index(values)
            sums[name] = bins.sums(index, selected)
            sums[f"{name}_variance"] = bins.sums(index, selected * weight)
        return sums

    def _selected(self, galaxies: Galaxies, log_lum: Floats, log_ew: Floats, density: Floats) -> Floats:
        """The density of the draws that pass the cuts, and 0 for the others."""
        if self.min_ew is not None:
            density = np.where(log_ew >= np.log10(self.min_ew), density, 0)
        if self.min_flux is not None:
            z = self.emission.redshifts(galaxies, "A flux cut")
            density = np.where(10**log_lum >= self.min_flux * luminosity_per_flux(z), density, 0)
        return density


def _emitter_sums(galaxies: Galaxies, log_ew: Floats, density: Floats, weight: Floats) -> Sums:
    """By magnitude, the density of the parent sample, which is all that have an EW, and of its emitters."""
    has_ew = np.where(np.isnan(log_ew), 0, density)
    densities = {"parents": has_ew.sum(axis=0), "parents_variance": has_ew.sum(axis=0) * weight}
    densities |= {f"emitters_{ew}": (has_ew * (log_ew > np.log10(ew))).sum(axis=0) for ew in EMITTER_EWS}
    magnitude = M_UV_BINS.index(complete(galaxies).value("m_uv"))
    return {name: M_UV_BINS.sums(magnitude, values) for name, values in densities.items()}

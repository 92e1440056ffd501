"""Counting one chunk of galaxies into the bins of a luminosity function."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.derived import complete, equivalent_width
from lyacast.galaxy.galaxies import Galaxies
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.population.chunk import Chunk, Sums, added
from lyacast.population.coverage import tally
from lyacast.population.emission import Draws, Emission, blocks

EMITTER_EWS = (25, 55)  # rest Å


@dataclass(frozen=True)
class Bins:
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


LOG_EW_BINS = Bins(-1, 0.2, 25)
M_UV_BINS = Bins(-30, 1, 30)


@dataclass(frozen=True)
class BinCounter:
    """Turns a chunk with a `weight` column, galaxies per Mpc³, into sums that add over chunks."""

    emission: Emission
    lum_bins: Bins
    min_ew: float | None
    min_flux: float | None

    def __call__(self, chunk: Chunk) -> Sums:
        parts = (
            dict(self._count(galaxies, chunk.columns["weight"][rows], strata))
            for rows, galaxies, strata in blocks(chunk.galaxies, stratified=True)
        )
        return added(parts) | {"rows_read": np.asarray(chunk.rows_read)}

    def _log_ew(self, galaxies: Galaxies, draws: Draws, log_lum: Floats) -> Floats:
        """Each draw holds the same place among its galaxy's EWs as among its luminosities."""
        try:
            log_ew = self.emission.predict(galaxies, "ew").quantile(draws.probability)
        except InputError:
            # A relation that predicts only the luminosity.
            log_ew = log_lum + np.log10(equivalent_width(1, complete(galaxies).value("lum_fuv")))
        return draws.overruled(log_ew, -np.inf)

    def _count(self, galaxies: Galaxies, weight: Floats, strata: int) -> Iterator[tuple[str, np.ndarray]]:
        draws = self.emission.draw(galaxies, strata)
        with np.errstate(divide="ignore"):
            log_transmission = np.log10(draws.transmission)
        log_lum = draws.log_lum()
        log_lum, log_ew = (
            log_lum + log_transmission,
            self._log_ew(galaxies, draws, log_lum) + log_transmission,
        )
        flags = draws.flags
        if self.min_ew is not None:
            flags = flags | {"no_ew_for_the_cut": np.isnan(log_ew[0]) & ~np.isnan(log_lum[0])}
            log_lum = np.where(np.isnan(log_ew), np.nan, log_lum)
        density = draws.share * weight
        light = np.exp(np.log(10) * log_lum) * density
        yield from tally(light.sum(axis=0), flags, draws.dark).items()

        density = np.where(np.isnan(log_lum), 0, density)
        yield "density", density.sum()
        has_ew = np.where(np.isnan(log_ew), 0, density)
        magnitude = M_UV_BINS.index(complete(galaxies).value("m_uv"))
        yield "parents", M_UV_BINS.sums(magnitude, has_ew.sum(axis=0))
        yield "parents_variance", M_UV_BINS.sums(magnitude, has_ew.sum(axis=0) * weight)
        for ew in EMITTER_EWS:
            yield f"emitters_{ew}", M_UV_BINS.sums(magnitude, (has_ew * (log_ew > np.log10(ew))).sum(axis=0))

        if self.min_ew is not None:
            density = density * (log_ew >= np.log10(self.min_ew))
        if self.min_flux is not None:
            z = self.emission.redshifts(galaxies, "A flux cut")
            density = density * (10**log_lum >= self.min_flux * luminosity_per_flux(z))
        yield "selected_light", light[density > 0].sum()
        for name, bins, values in ("lum", self.lum_bins, log_lum), ("ew", LOG_EW_BINS, log_ew):
            index = bins.index(values)
            yield name, bins.sums(index, density)
            yield f"{name}_variance", bins.sums(index, density * weight)

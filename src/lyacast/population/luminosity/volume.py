"""The volume that a population is counted in, and how many galaxies each of its rows stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.population.chunk import CatalogChunk, Sums
from lyacast.population.emission import WELL_SAMPLED_ROWS
from lyacast.population.lengths import check_side, comoving_mpc, used_little_h
from lyacast.population.reader import PopulationReader
from lyacast.population.schechter import UVLuminosityFunction

UV_SURVEY_VOLUME = 1e6  # comoving Mpc³
_SIGHTLINES = " If those rows are one galaxy seen from several directions, give `sightlines={}`."


@dataclass(frozen=True)
class CountingVolume:
    """The density that a row adds is its weight / (`mpc3` × `sightlines`).

    Attributes:
        volume: in the user's unit, or None if the weights are per unit volume.
        mpc3: that volume, or the unit volume, in comoving Mpc³.
        little_h: the h of the user's unit, if it has one.
        weight: the column of weights, or None if each is 1.
        sightlines: the rows that each galaxy has, or None if the user has not said.
        uv: the UV luminosity function that stands in for a catalogue, if one does.
    """

    volume: float | None
    mpc3: float
    little_h: float | None
    weight: str | None
    sightlines: int | None
    uv: UVLuminosityFunction | None = None

    @classmethod
    def of_catalog(
        cls,
        volume: float | None,
        weight: str | None,
        sightlines: int | None,
        length_unit: str,
        little_h: float | None,
        z: float | None,
    ) -> Self:
        if volume is None and not weight:
            raise InputError(
                "A luminosity function needs the catalogue's volume. Give `volume=` in comoving Mpc³, or "
                "`weight=` with a column of galaxies per Mpc³."
            )
        mpc3 = (volume or 1) * comoving_mpc(length_unit, little_h, z) ** 3
        little_h = used_little_h([length_unit], little_h)
        if volume is not None:
            check_side(mpc3 ** (1 / 3), "`volume=`")
        return cls(volume, mpc3, little_h, weight, sightlines)

    @classmethod
    def of_uv_function(cls, uv: UVLuminosityFunction, volume: float | None) -> Self:
        """An imagined survey, whose size only sets the errors."""
        volume = volume or UV_SURVEY_VOLUME
        check_side(volume ** (1 / 3), "`volume=`")
        return cls(volume, volume, little_h=None, weight="galaxies", sightlines=None, uv=uv)

    def expected_galaxies(self, uv: UVLuminosityFunction) -> dict[str, Floats]:
        """A catalogue with a row for each thin slice in magnitude, weighted by the galaxies in it."""
        magnitudes, densities = uv.slices(WELL_SAMPLED_ROWS)
        return {"m_uv": magnitudes, "galaxies": densities * self.mpc3}

    def weighted_chunks(self, reader: PopulationReader) -> Iterator[CatalogChunk]:
        """Chunks whose `weight` column is in galaxies per comoving Mpc³."""
        keep = [self.weight] if self.weight else []
        for chunk in reader.chunks(keep, may_repeat=bool(self.uv or self.sightlines), advice=_SIGHTLINES):
            weights = chunk.numbers(self.weight, low=0) if self.weight else np.ones(chunk.galaxies.size)
            yield chunk.carrying("weight", np.divide(weights, self.mpc3, dtype=float))

    def per_galaxy(self, sums: Sums) -> Sums:
        """Sums over rows as sums over galaxies, whose variances are those of counting whole galaxies."""
        sums = {name: total / (self.sightlines or 1) for name, total in sums.items()}
        if self.uv is not None:
            # A slice holds many independent galaxies, where a weighted row repeats one.
            sums |= {f"{name}_variance": sums[name] / self.mpc3 for name in ("lum", "ew", "parents")}
        return sums

    def notes(self) -> list[str]:
        if self.uv is not None:
            faintest = self.uv.m_faint
            return [f"Galaxies down to M_UV = {faintest:g}; errors are for a survey of {self.mpc3:.3g} Mpc³."]
        if self.volume is None:
            return []
        with_h = f", for h = {self.little_h:.4g}" if self.little_h else ""
        return [f"The volume is that of a cube {self.mpc3 ** (1 / 3):.4g} comoving Mpc across{with_h}."]

"""Putting spectra on the default model's grid. Training and prediction both start here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.physics.constants import C_KMS
from lyacast.pixels import pixel_scatter, row_quantile
from lyacast.quasar.factor.grid import EDGES, GRID, between, shifted
from lyacast.quasar.model import UNKNOWN_Z_ERR_KMS
from lyacast.spectrum import Spectrum

_LEVEL_WINDOW = between(1275, 1620)
_LEAST_Z_ERR_KMS = 250.0  # Pipelines quote formal errors far below their real ones.


@dataclass(frozen=True)
class Binned:
    """Spectra on the grid, a row each.

    Attributes:
        flux: in units of `level`, shape (spectra, bins).
        weight: its inverse variance; 0 where there is no pixel.
        covered: where there are good pixels, whatever their signal.
        level: the typical flux of the red side; 0 where that is not positive.
        z: redshift.
        z_err_kms: its error, as stated or as usual for a catalogue.
    """

    flux: Floats
    weight: Floats
    covered: Bools
    level: Floats
    z: Floats
    z_err_kms: Floats

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: Any) -> Binned:
        return Binned(*(getattr(self, field.name)[rows] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence[Binned]) -> Binned:
        return Binned(*(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(Binned)))

    def above(self, wavelength: Floats | float) -> Binned:
        """Only the bins redward of a wavelength: one for all, or shape (spectra, 1)."""
        return replace(self, weight=self.weight * (wavelength < GRID))

    def below(self, wavelength: float) -> Binned:
        return replace(self, weight=self.weight * (wavelength >= GRID))

    @cached_property
    def signal_to_noise(self) -> Floats:
        """Of a typical bin of the red side."""
        return np.sqrt(row_quantile(self.weight, (self.weight > 0) & _LEVEL_WINDOW, 0.5))

    @cached_property
    def spacing(self) -> Floats:
        """The usual step from one filled bin of the red side to the next: 1 unless pixels are wider."""
        filled = (self.weight > 0) & _LEVEL_WINDOW
        latest = np.maximum.accumulate(np.where(filled, np.arange(GRID.size), -GRID.size), axis=1)
        return np.minimum(row_quantile(np.diff(latest).astype(np.float32), filled[:, 1:], 0.5), 12)

    def shifted(self, shift: Floats) -> Binned:
        """With each spectrum's features moved `shift` bins to the blue."""
        weight = np.maximum(shifted(self.weight, shift), 0)
        flux = shifted(self.flux * self.weight, shift) / np.maximum(weight, np.float32(1e-20))
        return replace(self, flux=flux, weight=weight)


def bin_spectra(spectra: Sequence[Spectrum], red_min: float) -> Binned:
    """Bin the pixels at rest wavelengths above `red_min`; no other pixel has any effect."""
    z = np.array([spectrum.z for spectrum in spectra], dtype=float)
    sums = np.zeros((4, len(spectra), GRID.size))
    for row, spectrum in enumerate(spectra):
        _add_pixels(sums[:, row], spectrum.wavelength / (1 + z[row]), spectrum, red_min)
    count, weight, weighted_flux, weighted_square = sums
    filled = weight > 0
    flux = weighted_flux / np.where(filled, weight, 1)
    scatter = (weighted_square - flux * weighted_flux).astype(np.float32)

    level = row_quantile(flux, filled & _LEVEL_WINDOW, 0.5)
    level[~np.isfinite(level) | (level < 0)] = 0
    unit = np.where(level > 0, level, 1)[:, None]
    flux = np.clip(flux / unit, -1e3, 1e3).astype(np.float32)
    weight = np.minimum(weight * (level**2)[:, None], 1e8).astype(np.float32)
    weight[weight < 1e-8] = 0

    variance_factor = _noise_factor(flux, weight) ** 2 + _line_scatter(flux, weight, scatter, count)
    z_err = np.array([spectrum.z_err for spectrum in spectra], dtype=float)
    z_err_kms = np.nan_to_num(np.maximum(C_KMS * z_err / (1 + z), _LEAST_Z_ERR_KMS), nan=UNKNOWN_Z_ERR_KMS)
    return Binned(flux, weight / variance_factor, filled, level, z, z_err_kms)


def _add_pixels(sums: Floats, rest: Floats, spectrum: Spectrum, red_min: float) -> None:
    """Fill each bin's count of good pixels, and its sums of ivar times 1, flux and flux²."""
    starts = np.maximum(rest.searchsorted(EDGES), rest.searchsorted(red_min, side="right"))
    filled = starts[1:] > starts[:-1]
    if starts[-1] > starts[0]:
        flux, ivar = spectrum.flux[starts[0] : starts[-1]], spectrum.ivar[starts[0] : starts[-1]]
        weighted = ivar * flux
        offsets = starts[:-1][filled] - starts[0]
        count = np.diff(starts)[filled] if ivar.all() else np.add.reduceat(np.sign(ivar), offsets)
        sums[:, filled] = [
            count,
            *(np.add.reduceat(term, offsets) for term in (ivar, weighted, weighted * flux)),
        ]


def _noise_factor(flux: Floats, weight: Floats) -> Floats:
    """How much noisier the bins are than their errors say, as after resampling; shape (spectra, 1)."""
    good = (weight > 0) & (GRID > 1275)
    usable = good[:, 2:] & good[:, 1:-1] & good[:, :-2]
    variance = 1 / np.where(good, weight, 1)
    factor = np.maximum(pixel_scatter(flux, variance, lag=1, usable=usable, quantile=0.4), 0.7)
    return np.where(usable.sum(axis=1) > 30, factor, 1)[:, None]


def _line_scatter(flux: Floats, weight: Floats, scatter: Floats, count: Floats) -> Floats:
    """Extra variance, in units of the noise's, of bins whose pixels disagree: narrow lines and spikes."""
    freedom = np.maximum(count - 1, 1).astype(np.float32)
    typical = row_quantile(scatter / freedom, (count > 1) & (GRID > 1275), 0.5)
    from_noise = np.nan_to_num(typical, posinf=1)[:, None] * (freedom + 2.5 * np.sqrt(2 * freedom))
    steps = np.abs(np.diff(flux, prepend=flux[:, :1], append=flux[:, -1:]))
    from_emission = weight * (0.15 * np.minimum(steps[:, 1:], steps[:, :-1]) ** 2 + (0.015 * flux) ** 2)
    # The forest is corrected in the mean, so its lines must keep their weight.
    return 0.3 * np.clip(scatter - from_noise - from_emission, 0, 1e12) * (GRID > 1224)

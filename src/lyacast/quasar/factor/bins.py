"""The factor model's rest-frame grid, and spectra put on it. Training and prediction both start here."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from lyacast.arrays import Bools, Floats, Ints
from lyacast.physics.constants import C_KMS
from lyacast.pixels import pixel_scatter, row_quantile
from lyacast.quasar.factor.settings import FactorSettings
from lyacast.spectrum import Spectrum

STEP = 0.001  # in ln λ
BIN_KMS = STEP * C_KMS
GRID = 1130.0 * np.exp(STEP * np.arange(572))
EDGES = GRID[0] * np.exp(STEP * (np.arange(GRID.size + 1) - 0.5))
LINE_BINS = 152  # The first bins, to 1314 Å, hold the line at any redshift offset that is searched.
LINE_GRID = GRID[:LINE_BINS]
LINE_WAVELENGTH = np.arange(1150.0, 1290.1, 0.5)  # of a prediction


def between(low: float, high: float) -> Bools:
    return (low < GRID) & (high > GRID)


def mean_between(curves: Floats, low: float, high: float) -> Floats:
    """Each curve's mean between two wavelengths. A curve may stop short of the grid's end."""
    return curves[:, slice(*GRID.searchsorted([low, high]))].mean(axis=1)


def running_mean(curves: Floats, bins: int) -> Floats:
    """The mean over an odd number of bins around each bin, with zeros past the ends."""
    return uniform_filter1d(curves, bins, mode="constant")


def position(wavelength: Floats | float) -> Floats:
    """Where a wavelength falls on the grid, in bins."""
    return np.log(wavelength / GRID[0]) / STEP


def cubic(curves: Floats, positions: Floats) -> Floats:
    """Catmull–Rom interpolation of each curve at its own positions, in bins."""
    left = np.clip(positions.astype(int), 1, curves.shape[1] - 3)
    t = np.clip(positions - left, 0, 1).astype(curves.dtype)
    flat = left + curves.shape[1] * np.arange(len(curves))[:, None]
    a, b, c, d = (curves.ravel().take(flat + offset) for offset in (-1, 0, 1, 2))
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def _shifted(curves: Floats, shift: Floats) -> Floats:
    """Each curve read `shift` bins further to the red; zero past its ends."""
    whole = np.floor(shift).astype(int)
    margin = int(np.abs(whole).max(initial=0)) + 1
    padded = np.zeros((len(curves), curves.shape[1] + 2 * margin), curves.dtype)
    padded[:, margin:-margin] = curves
    windows = np.lib.stride_tricks.sliding_window_view(padded, curves.shape[1] + 1, axis=1)
    moved = windows[np.arange(len(curves)), whole + margin]
    return moved[:, :-1] + (shift - whole).astype(curves.dtype)[:, None] * np.diff(moved, axis=1)


@dataclass(frozen=True)
class BinnedSpectra:
    """Spectra on the grid, a row each.

    Attributes:
        flux: f, in units of `level`, shape (spectra, bins).
        weight: w, its inverse variance; 0 where there is no pixel.
        covered: where there are good pixels, whatever their signal.
        level: L, the typical flux of the red side; 0 where that is not positive.
        z: redshift.
        z_err_kms: σ_z, its error, as stated or as usual for a catalogue.
    """

    flux: Floats
    weight: Floats
    covered: Bools
    level: Floats
    z: Floats
    z_err_kms: Floats

    def __len__(self) -> int:
        return len(self.flux)

    def __getitem__(self, rows: slice | Ints | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def above(self, wavelength: Floats | float) -> Self:
        """Only the bins redward of a wavelength: one for all, or shape (spectra, 1)."""
        return replace(self, weight=self.weight * (wavelength < GRID))

    def below(self, wavelength: float) -> Self:
        return replace(self, weight=self.weight * (wavelength >= GRID))

    def shifted(self, shift: Floats) -> Self:
        """With each spectrum's features moved `shift` bins to the blue."""
        weight = np.maximum(_shifted(self.weight, shift), 0)
        flux = _shifted(self.flux * self.weight, shift) / np.maximum(weight, 1e-20)
        return replace(self, flux=flux, weight=weight)

    def signal_to_noise(self, settings: FactorSettings) -> Floats:
        """Of a typical bin of the red side."""
        return np.sqrt(row_quantile(self.weight, (self.weight > 0) & between(*settings.level_range), 0.5))

    def spacing(self, settings: FactorSettings) -> Floats:
        """The usual step from one filled bin of the red side to the next: 1 unless pixels are wider."""
        filled = (self.weight > 0) & between(*settings.level_range)
        latest = np.maximum.accumulate(np.where(filled, np.arange(GRID.size), -GRID.size), axis=1)
        steps = np.diff(latest).astype(np.float32)
        return np.minimum(row_quantile(steps, filled[:, 1:], 0.5), settings.max_spacing)


def bin_spectra(spectra: Sequence[Spectrum], red_min: float, settings: FactorSettings) -> BinnedSpectra:
    """Bin the pixels above rest `red_min`; no other has any effect (quasar method, eq. 1 and eq. 4)."""
    z = np.array([spectrum.z for spectrum in spectra], dtype=float)
    sums = np.zeros((4, len(spectra), GRID.size))
    for row, spectrum in enumerate(spectra):
        _add_pixels(sums[:, row], spectrum.wavelength / (1 + z[row]), spectrum, red_min)
    count, weight, weighted_flux, weighted_square = sums
    filled = weight > 0
    flux = weighted_flux / np.where(filled, weight, 1)
    chi_square = (weighted_square - flux * weighted_flux).astype(np.float32)

    level = row_quantile(flux, filled & between(*settings.level_range), 0.5)
    level[~np.isfinite(level) | (level < 0)] = 0
    # The limits only keep single precision from overflowing.
    flux = np.clip(flux / np.where(level > 0, level, 1)[:, None], -1e3, 1e3).astype(np.float32)
    weight = np.minimum(weight * (level**2)[:, None], 1e8).astype(np.float32)
    weight[weight < 1e-8] = 0

    excess = _excess_variance(flux, weight, chi_square, count, settings)
    weight = weight / (_noise_factor(flux, weight, settings) ** 2 + excess)
    z_err = np.array([spectrum.z_err for spectrum in spectra], dtype=float)
    z_err_kms = np.maximum(C_KMS * z_err / (1 + z), settings.min_z_err_kms)
    return BinnedSpectra(
        flux, weight, filled, level, z, np.nan_to_num(z_err_kms, nan=settings.unknown_z_err_kms)
    )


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


def _noise_factor(flux: Floats, weight: Floats, settings: FactorSettings) -> Floats:
    """η, how much noisier the bins are than their errors say; shape (spectra, 1) (quasar method, eq. 2)."""
    good = (weight > 0) & (settings.noise_start < GRID)
    usable = good[:, 2:] & good[:, 1:-1] & good[:, :-2]
    variance = 1 / np.where(good, weight, 1)
    factor = pixel_scatter(flux, variance, lag=1, usable=usable, quantile=settings.noise_quantile)
    factor *= settings.noise_scale
    enough = usable.sum(axis=1) > settings.noise_differences
    return np.where(enough, np.maximum(factor, settings.min_noise_factor), 1)[:, None]


def _excess_variance(
    flux: Floats, weight: Floats, chi_square: Floats, count: Floats, settings: FactorSettings
) -> Floats:
    """e, for bins whose pixels disagree because of a narrow line or a spike (quasar method, eq. 3)."""
    dof = np.maximum(count - 1, 1).astype(np.float32)
    typical = row_quantile(chi_square / dof, (count > 1) & (settings.noise_start < GRID), 0.5)
    from_noise = np.nan_to_num(typical, posinf=1)[:, None] * (dof + settings.excess_sigmas * np.sqrt(2 * dof))
    steps = np.abs(np.diff(flux, prepend=flux[:, :1], append=flux[:, -1:]))
    by_step, by_flux = settings.emission_scatter
    from_emission = weight * (by_step * np.minimum(steps[:, 1:], steps[:, :-1]) ** 2 + (by_flux * flux) ** 2)
    excess = np.clip(chi_square - from_noise - from_emission, 0, 1e12)
    return settings.excess_share * excess * (settings.excess_start < GRID)

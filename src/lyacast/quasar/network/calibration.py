"""An uncertainty band for a network, which has none of its own, from its errors on unseen quasars."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.quasar.network.inputs import OUTPUT_GRID
from lyacast.quasar.properties import half_width

MIN_RESIDUALS = 8

_MODES = 20
_ONE_SIGMA, _TWO_SIGMA = 0.6827, 0.95
_DOFS = (3.0, 4.0, 5.0, 7.0, 10.0, 20.0)
_NOISE_GAINS = np.arange(0.0, 12.1, 0.5)


@dataclass(frozen=True)
class NetworkBand:
    """Correlated Student t errors of ln flux that grow with the spectrum's noise.

    Attributes:
        modes: for a spectrum without noise, shape (modes, pixels).
        dof: degrees of freedom.
        noise_gain: the modes are multiplied by √(1 + (noise_gain × relative noise)²).
        min_noise, max_noise: the range that the band was measured over. It narrows no further below it.
    """

    modes: Floats
    dof: float
    noise_gain: float
    min_noise: float
    max_noise: float

    def error_modes(self, noise: Floats) -> Floats:
        """Shape (spectra, modes, pixels)."""
        return np.hypot(1, self.noise_gain * noise.clip(self.min_noise))[:, None, None] * self.modes

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {f"band_{name}": np.asarray(value) for name, value in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        numbers = (float(arrays[f"band_{name}"]) for name in ("dof", "noise_gain", "min_noise", "max_noise"))
        return cls(arrays["band_modes"], *numbers)


def fit_band(residuals: Floats, noise: Floats) -> NetworkBand:
    """Fit to ln(continuum / prediction), shape (spectra, pixels), NaN where unknown.

    Residuals are measured from zero, not from their mean, so the band also covers the network's bias.
    """
    known = np.isfinite(residuals)
    if (scarce := known.sum(axis=0) < MIN_RESIDUALS).any():
        raise InputError(
            f"Fewer than {MIN_RESIDUALS} validation spectra show the continuum at rest "
            f"{OUTPUT_GRID[scarce][0]:g}–{OUTPUT_GRID[scarce][-1]:g} Å, so the network's error there is "
            "unknown. Add spectra at z < 4 that cover 1170–1290 Å.",
            Refusal.NO_COVERAGE,
        )
    gain = min(_NOISE_GAINS, key=lambda gain: _misfit(residuals, np.hypot(1, gain * noise)))
    residuals = residuals / np.hypot(1, gain * noise)[:, None]

    # "weibull" is the quantile that a new residual falls under that often, however few there are here.
    spread = np.nanquantile(np.abs(residuals), _ONE_SIGMA, axis=0, method="weibull")
    spread = gaussian_filter1d(spread, 2, mode="nearest").clip(1e-4)
    pulls = residuals / spread
    tail = np.nanquantile(np.abs(pulls), _TWO_SIGMA)
    one_sigma, two_sigma = np.array(
        [[half_width(level, dof) for dof in _DOFS] for level in (_ONE_SIGMA, _TWO_SIGMA)]
    )
    best = np.abs(two_sigma / one_sigma - tail).argmin()

    # Clipped, so that one wild spectrum does not set the correlations.
    clipped = np.nan_to_num(pulls).clip(-3, 3)
    variances, vectors = np.linalg.eigh(clipped.T @ clipped / (known.T @ known.astype(float)).clip(1))
    modes = (vectors * np.sqrt(variances.clip(0))).T[::-1][:_MODES]
    modes = modes * spread / one_sigma[best] / np.linalg.norm(modes, axis=0).clip(1e-12)
    return NetworkBand(
        modes.astype(np.float32), _DOFS[best], float(gain), float(noise.min()), float(noise.max())
    )


def _misfit(residuals: Floats, widening: Floats) -> float:
    """Negative log-likelihood, with Laplace errors, of each spectrum's errors being this much wider."""
    size = np.nanmean(np.abs(residuals) / widening[:, None], axis=0).clip(1e-12)
    return float(np.log(widening[:, None] * size)[np.isfinite(residuals)].sum())

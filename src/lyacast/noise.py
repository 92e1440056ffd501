"""A spectrum's stated noise, held against the scatter of its own flux (spectra page, "The noise")."""

import math
from typing import NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.physics.constants import C_KMS
from lyacast.pixels import typical_size
from lyacast.units import NOISE_POWERS

_NAMES = {
    "error": "a 1σ error",
    "variance": "a variance",
    "ivar": "an inverse variance",
    "inverse error": "1 / σ",
    "relative error": "σ over the flux",
    "snr": "a signal-to-noise ratio",
}
_UNUSUAL = 4.0  # ln of the odds against each of the last three, which lyacast does not read
# ln of the odds at which another kind overturns one that is named, and one that is only presumed.
NAMED, PRESUMED = 6.0, 2.0

_MOST_PIXELS, _GLANCE_PIXELS, _FEWEST_PIXELS, _GROUPS = 1024, 300, 48, 8
_LAGS = np.array([1, 2, 4])[:, None, None]
# The median of |f₋ − 2f + f₊| for unit noise, and the error of its logarithm from one difference.
_MEDIAN_DIFFERENCE, _MEDIAN_ERROR = 0.6745 * 6**0.5, 1.3
# For right errors, ln(scatter / σ) and d ln scatter / d ln σ follow Student t's of this centre and scale.
_LEVEL, _SLOPE, _DOF = (0.1, 0.15), (1.05, 0.15), 4
_RESAMPLED = 0.4  # ln of the rise in scatter from lag 1 to 4 that a pipeline's resampling leaves
_SMOOTH = 2.2  # the same for a curve without noise, for which it tends to ln 16
_LINE_SCATTER = 1.5e-4  # what a quasar's lines may add, as a share of the flux for each km/s in a pixel
_HIGHEST_SNR = 1000.0  # Above it, the scatter may be that of a model's rounding.
_CLOSE_RATIO, _WILD_RATIO = 4.0, 30.0  # between σ and the scatter
# σ over the flux. A model may have a nominal error below this, however far above its scatter.
_SWAMPING = 0.3


class NoiseDoubt(NamedTuple):
    """Why a column is not the noise that it was taken for, and its kind, if it is one that lyacast reads."""

    reason: str
    kind: str | None


class NoiseEvidence(NamedTuple):
    """For each kind of noise that a column might hold: the ln likelihood, and its σ over the scatter.

    `snr` is the flux over the scatter. With `has_lines`, the pixels are so wide that the scatter may be that
    of the object's own lines, and so is only an upper limit on σ.
    """

    log_likelihood: dict[str, float]
    ratio: dict[str, float]
    snr: float
    has_lines: bool

    def best_kind(self, stated: str = "error", log_odds: float = PRESUMED) -> str | None:
        """The stated kind unless another is this much likelier; None if that one misses the scatter."""
        best = max(self.log_likelihood, key=self.log_likelihood.__getitem__)
        best = best if self.log_likelihood[best] - self.log_likelihood[stated] > log_odds else stated
        return best if 1 / _CLOSE_RATIO < self.ratio[best] < _CLOSE_RATIO else None


def doubt_noise(
    wavelength: Floats, flux: Floats, noise: Floats, stated: str, log_odds: float = NAMED
) -> NoiseDoubt | None:
    """None if `noise` can be the flux's "error", "variance" or "ivar", whichever is `stated`."""
    if _plainly_fits(flux, noise, stated):
        return None
    if (evidence := weigh_noise(flux, noise, _pixel_kms(wavelength))) is None:
        return None
    if (kind := evidence.best_kind(stated, log_odds)) and kind != stated:
        return NoiseDoubt(
            f"looks more like {_NAMES[kind]} than {_NAMES[stated]}, by the flux's scatter",
            kind if kind in NOISE_POWERS else None,
        )
    ratio = evidence.ratio[stated]
    wild = _WILD_RATIO if log_odds >= NAMED else 2 * _CLOSE_RATIO
    least = _WILD_RATIO**-3 if evidence.has_lines else 1 / _WILD_RATIO
    if ratio < least or ratio > max(wild, _SWAMPING * evidence.snr):
        return NoiseDoubt(
            f"gives a σ {ratio:.2g} times the flux's scatter, so it is no error in the flux's unit", None
        )
    return None


def _pixel_kms(wavelength: Floats) -> float:
    real = wavelength[(wavelength > 0) & (wavelength < np.inf)]
    return C_KMS * typical_size(np.diff(np.log(real))) if real.size > 1 else 0.0


def _plainly_fits(flux: Floats, noise: Floats, kind: str) -> bool:
    """A glance that spares most survey spectra the full comparison: are the differences over σ normal?"""
    step = max(flux.size // _GLANCE_PIXELS, 1)
    if flux.size < _GLANCE_PIXELS or noise.min() <= 0:
        return False
    differences = flux[:-4:step] + flux[4::step] - 2 * flux[2:-2:step]
    sizes = np.sort(np.abs(differences) * noise[2:-2:step] ** (-1 / NOISE_POWERS[kind]))
    median, tail = sizes[sizes.size // 2], sizes[sizes.size * 9 // 10]
    return bool(0.8 < median / _MEDIAN_DIFFERENCE < 1.45 and tail < 3 * median)  # 2.44 for a normal


class _Scatter(NamedTuple):
    """The flux's scatter in groups of pixels with like noise.

    Attributes:
        flux, noise: of the pixels, shape (groups, pixels), in rising order of noise.
        log_scatter: ln of each group's.
        smoothing: how much more the scatter rises with the lag than resampling explains, in ln.
    """

    flux: Floats
    noise: Floats
    log_scatter: Floats
    smoothing: float
    snr: float


def _scatter(flux: Floats, noise: Floats) -> _Scatter | None:
    good = (noise > 0) & (noise < np.inf) & np.isfinite(flux)
    flux, noise, reach = flux[good], noise[good], int(_LAGS.max())
    if flux.size < _FEWEST_PIXELS + 2 * reach:
        return None
    pixels = np.arange(reach, flux.size - reach, math.ceil(flux.size / _MOST_PIXELS))
    pixels = pixels[pixels.size % _GROUPS :]
    groups = pixels[noise[pixels].argsort()].reshape(_GROUPS, -1)
    sizes = np.abs(flux[groups - _LAGS] + flux[groups + _LAGS] - 2 * flux[groups])
    near, usual, far = scatter = _middle(sizes) / _MEDIAN_DIFFERENCE
    if not scatter.min() > 0:
        return None
    rise, snr = np.log(far / near).mean(), _middle(np.abs(flux[pixels])) / usual.mean()
    if rise > _SMOOTH or snr > _HIGHEST_SNR:
        return None
    smoothing = max(rise - _RESAMPLED, 0.0)
    return _Scatter(flux[groups], noise[groups], np.log(far if smoothing else usual), smoothing, float(snr))


def _log_sigmas(scatter: _Scatter) -> dict[str, Floats]:
    """ln σ of each group, if the column is each thing that it might be."""
    noise, flux = np.log(scatter.noise), np.log(np.abs(scatter.flux) + 1e-300)
    pixels = {kind: noise / power for kind, power in NOISE_POWERS.items()}
    pixels |= {"inverse error": -noise, "relative error": flux + noise, "snr": flux - noise}
    return dict(zip(pixels, _middle(np.array([*pixels.values()])), strict=True))


def _middle(values: Floats) -> Floats:
    """The upper median along the last axis, which is several times quicker than the median."""
    return np.sort(values)[..., values.shape[-1] // 2]


def weigh_noise(flux: Floats, noise: Floats, pixel_kms: float = 0.0) -> NoiseEvidence | None:
    """None for too few pixels, or a flux that shows no noise."""
    if (scatter := _scatter(flux, noise)) is None:
        return None
    sigmas, has_lines = _log_sigmas(scatter), bool(scatter.snr * _LINE_SCATTER * pixel_kms > 1)
    # A straight line through ln scatter against ln of the column, and the variance about it.
    x, y = (each - each.mean() for each in (sigmas["error"], scatter.log_scatter))
    leverage = float(x @ x) + 1e-12
    slope = float(x @ y) / leverage
    by_chance = _MEDIAN_ERROR**2 / scatter.flux.shape[1]
    variance = max(by_chance, (y @ y - slope**2 * leverage) / (_GROUPS - 2))

    likelihoods, ratios = {}, {}
    for kind, sigma in sigmas.items():
        level, expected_slope = float(np.mean(scatter.log_scatter - sigma)), float(x @ sigma) / leverage
        # Smoothing lowers the scatter, and seldom the stated errors.
        scale = _LEVEL[1] + (scatter.smoothing / 2 if level < 0 else 0)
        excess = min(level - _LEVEL[0], 0) if has_lines else level - _LEVEL[0]
        likelihood = _log_t(excess, scale**2 + variance / _GROUPS)
        if not has_lines:
            scale = _SLOPE[1] * max(abs(expected_slope), 0.5)
            likelihood += _log_t(slope - _SLOPE[0] * expected_slope, scale**2 + variance / leverage)
        likelihoods[kind] = likelihood - (0 if kind in NOISE_POWERS else _UNUSUAL)
        ratios[kind] = math.exp(np.clip(-level, -300, 300))
    return NoiseEvidence(likelihoods, ratios, scatter.snr, has_lines)


def _log_t(offset: float, square_scale: float) -> float:
    return -0.5 * (math.log(square_scale) + (_DOF + 1) * math.log1p(offset**2 / square_scale / _DOF))

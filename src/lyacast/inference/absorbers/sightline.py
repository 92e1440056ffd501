"""A quasar's spectrum around Lyα and its predicted continuum, binned for an absorber fit."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.physics.constants import C_KMS, FWHM_PER_SIGMA, LYA_WAVELENGTH
from lyacast.pixels import pixel_scatter
from lyacast.quasar.model import UNKNOWN_Z_ERR_KMS, QuasarModel
from lyacast.quasar.predict import predict_quasar
from lyacast.quasar.prediction import QuasarPrediction
from lyacast.spectrum import Spectrum

# Absorbers are computed on this grid, in km/s from the quasar's Lyα (positive is redward) and in rest Å.
STEP_KMS = 60.0
VELOCITY = STEP_KMS * np.arange(-290, 311)
REST = LYA_WAVELENGTH * np.exp(VELOCITY / C_KMS)

BIN_WIDTH = 1.0  # Å; about the length over which the forest is correlated
MODES = 22
_MAX_Z_ERR_KMS = 5000
_MIN_BINS = 8
_CORE_KMS = 300
_PIXELS_PER_FWHM = 2.3  # where the resolution is unknown
_ZERO_LEVEL_ERROR = 0.01  # of the continuum: what sky subtraction leaves in a black trough
_RIPPLE, _RIPPLE_LENGTH = 0.02, 4.0  # ln flux and Å: structure in the line finer than a predictor knows
_INFLATION = 1.1  # of the predicted errors, since the fit trims their tails
_PROBE_DEPTH = 0.04
_RESPONSE_KMS = 1000.0  # finer structure in the response is the predictor's noise


@dataclass(frozen=True)
class Sightline:
    """What every absorber model is compared with. Fluxes are in units of `level`.

    Only bins below the predictor's `red_min` are fitted, since it has already used those above.

    Attributes:
        line: the prediction from the red side.
        level: the predicted flux at 1275–1290 Å.
        smoothing: σ of the instrument's profile and the pixel together, km/s.
        z_err_kms: the error of the quasar's redshift.
        velocity, flux, variance: the bins, shape (bins,).
        binning: takes a curve on `VELOCITY` through the instrument to the bins, shape (bins, grid).
        intrinsic: the predicted median on `VELOCITY`.
        modes: ln(continuum / `intrinsic`) = ξ @ modes, with ξ a Student t; shape (modes, grid).
        reach_index: where on `VELOCITY` a wing's depth in the predictor's input is read.
        reach: the depth there that the prediction is already corrected for.
        response: the rise of ln `intrinsic` for each further unit of that depth.
    """

    line: QuasarPrediction
    spectrum: Spectrum
    z: float
    level: float
    smoothing: float
    z_err_kms: float
    velocity: Floats
    flux: Floats
    variance: Floats
    binning: Floats
    intrinsic: Floats
    modes: Floats
    reach_index: int
    reach: float
    response: Floats

    def observes(self, velocity: float) -> bool:
        """Whether there are data in the core of a trough centred here."""
        return bool(np.abs(self.velocity - velocity).min() < _CORE_KMS + self.smoothing)

    def redshift(self, velocity: Floats) -> Floats:
        return (1 + self.z) * np.exp(velocity / C_KMS) - 1


def velocity_of(rest: Floats) -> Floats:
    return C_KMS * np.log(rest / LYA_WAVELENGTH)


def prepare_sightline(
    spectrum: Spectrum,
    wing_shape: Callable[[Floats], Floats],
    *,
    model: str | Path | QuasarModel,
    red_min: float,
    reach: float = 0.0,
    modes: int = MODES,
) -> Sightline:
    """Predict the continuum and bin the spectrum.

    `wing_shape(rest wavelength)` is the absorber's far red wing, in any normalisation. The predictor is
    run on the spectrum freed of two depths of it, which tells how its answer depends on the absorber.
    """
    line = predict_quasar(spectrum, model=model, red_min=red_min)
    assert spectrum.z is not None
    z, rest = spectrum.z, spectrum.wavelength / (1 + spectrum.z)
    z_err_kms = UNKNOWN_Z_ERR_KMS if spectrum.z_err is None else C_KMS * spectrum.z_err / (1 + z)
    if z_err_kms > _MAX_Z_ERR_KMS:
        raise InputError(
            f"z_err = {spectrum.z_err:g} is {z_err_kms:,.0f} km/s, and an absorber fit allows at most "
            f"{_MAX_Z_ERR_KMS:,} km/s. It is an error in z, not in km/s."
        )
    reach_index = int(np.searchsorted(REST, min(red_min + 15, REST[-1])))
    shape = wing_shape(np.maximum(rest, red_min - 5)) / wing_shape(REST[reach_index])

    def freed_of(depth: float) -> QuasarPrediction:
        gain = np.exp(depth * shape)
        freed = spectrum.replace(flux=spectrum.flux * gain, ivar=spectrum.ivar / gain**2)
        return predict_quasar(freed, model=model, red_min=red_min)

    if reach:
        line = freed_of(reach)

    def on_grid(curve: Floats) -> Floats:
        return np.interp(REST, line.wavelength_rest, curve)

    level = float(np.median(line.flux[line.wavelength_rest >= 1275]))
    usable = (spectrum.ivar > 0) & (rest >= max(line.wavelength_rest[0], REST[0]))
    noise_scale = _noise_scale(rest, spectrum, level)
    usable &= rest < min(red_min, line.wavelength_rest[-1])
    if np.count_nonzero(usable) < _MIN_BINS or rest[usable][0] > 1225:
        raise InputError(
            f"At z = {z:g} the spectrum has too few good pixels at Lyα to fit an absorber: it needs data "
            f"from {1225 * (1 + z):.0f} Å or bluer. Check the redshift, the coverage and the mask."
        )
    smoothing = _smoothing(spectrum, rest)
    velocity, flux, variance, binning = _bin(
        rest[usable], spectrum.flux[usable] / level, 1 / (spectrum.ivar[usable] * level**2), smoothing
    )
    change = on_grid(np.log(freed_of(reach + _PROBE_DEPTH).flux / line.flux))
    return Sightline(
        line=line,
        spectrum=spectrum,
        z=z,
        level=level,
        smoothing=smoothing,
        z_err_kms=z_err_kms,
        velocity=velocity,
        flux=flux,
        variance=variance * noise_scale**2 + _ZERO_LEVEL_ERROR**2,
        binning=binning,
        intrinsic=on_grid(line.flux / level),
        modes=_leading_modes(
            _INFLATION * np.array([on_grid(mode) for mode in line.error_modes]), binning, modes
        ),
        reach_index=reach_index,
        reach=reach,
        response=gaussian_filter1d(change / _PROBE_DEPTH, _RESPONSE_KMS / STEP_KMS),
    )


def _smoothing(spectrum: Spectrum, rest: Floats) -> float:
    pixel = float(np.median(np.diff(velocity_of(rest[(rest > REST[0]) & (rest < REST[-1])]))))
    if spectrum.resolution is None:
        return _PIXELS_PER_FWHM * pixel / FWHM_PER_SIGMA
    return float(np.hypot(C_KMS / spectrum.resolution / FWHM_PER_SIGMA, pixel / np.sqrt(12)))


def _bin_shares(rest: Floats, variance: Floats) -> tuple[np.ndarray, Floats]:
    """Each pixel's bin, counting only occupied ones, and its share of that bin."""
    index = np.unique(np.floor(rest / BIN_WIDTH), return_inverse=True)[1]
    # Softer than inverse variance, which would favour absorbed pixels for their lower photon noise.
    weight = 1 / (variance + np.median(variance))
    return index, weight / np.bincount(index, weight)[index]


def _bin(
    rest: Floats, flux: Floats, variance: Floats, smoothing: float
) -> tuple[Floats, Floats, Floats, Floats]:
    index, share = _bin_shares(rest, variance)
    velocity = velocity_of(rest)
    position = np.clip((velocity - VELOCITY[0]) / STEP_KMS, 0, VELOCITY.size - 1.001)
    below = position.astype(int)
    binning = np.zeros((index[-1] + 1, VELOCITY.size))
    np.add.at(binning, (index, below), share * (1 - position + below))
    np.add.at(binning, (index, below + 1), share * (position - below))
    sums = [np.bincount(index, share * values).astype(float) for values in (velocity, flux, share * variance)]
    return sums[0], sums[1], sums[2], gaussian_filter1d(binning, smoothing / STEP_KMS, axis=1)


def _noise_scale(rest: Floats, spectrum: Spectrum, level: float) -> float:
    """How far the bins redward of the line scatter beyond their errors, as correlated pixels make them."""
    red = (spectrum.ivar > 0) & (rest > 1245) & (rest < 1450)
    if np.count_nonzero(red) < 30:
        return 1.0
    pixel_variance = 1 / (spectrum.ivar[red] * level**2)
    index, share = _bin_shares(rest[red], pixel_variance)
    flux = np.bincount(index, share * spectrum.flux[red] / level)
    variance = np.bincount(index, share**2 * pixel_variance) + _ZERO_LEVEL_ERROR**2
    if flux.size < 30:
        return 1.0
    return max(1.0, float(pixel_scatter(flux, variance, lag=1)))


def _leading_modes(modes: Floats, binning: Floats, count: int) -> Floats:
    """The combinations of the predictor's modes and of ripples that matter most in the bins."""
    centres = np.arange(1190, 1255, _RIPPLE_LENGTH)[:, None]
    ripples = _RIPPLE * np.exp(-(((REST - centres) / _RIPPLE_LENGTH) ** 2))
    modes = np.vstack([modes, ripples])
    # The forest hides fine structure on the blue side, so few modes should be spent there.
    seen = modes * np.interp(REST, [1180, 1210], [0.3, 1]) * np.sqrt(binning.sum(axis=0) + 0.01)
    return np.linalg.eigh(seen @ seen.T)[1][:, ::-1][:, :count].T @ modes

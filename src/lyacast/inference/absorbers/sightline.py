"""A quasar's spectrum around Lyα and its predicted continuum, binned for an absorber fit."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError, Refusal
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.physics.constants import C_KMS, FWHM_PER_SIGMA, LYA_WAVELENGTH
from lyacast.pixels import pixel_scatter
from lyacast.quasar.model import UNKNOWN_Z_ERR_KMS
from lyacast.quasar.predict import ModelChoice, predict_quasar
from lyacast.quasar.prediction import QuasarPrediction
from lyacast.spectrum import Spectrum

# Absorbers are computed on this grid, in km/s from the quasar's Lyα (positive is redward) and in rest Å.
STEP_KMS = 60.0
VELOCITY = STEP_KMS * np.arange(-290, 311)
REST = LYA_WAVELENGTH * np.exp(VELOCITY / C_KMS)

_MAX_Z_ERR_KMS = 5000
_MIN_PIXELS = 8
_MIN_NOISE_BINS = 30
_LATEST_START = 1225  # rest Å
_LEVEL_START = 1275  # rest Å


@dataclass(frozen=True)
class Sightline:
    """What every absorber model is compared with. Fluxes are in units of `level`.

    Only bins below the predictor's `red_min` are fitted, since it has already used those above.

    Attributes:
        line: the prediction from the red side.
        level: L, the predicted flux at 1275–1290 Å.
        smoothing: σ of the instrument's profile and the pixel together, km/s.
        z_err_kms: the error of the quasar's redshift.
        velocity, flux, variance: v, d and σ² of the bins, shape (bins,) (absorber method, eqs. 1 and 2).
        binning: B, which takes a curve on `VELOCITY` through the instrument to the bins; (bins, grid).
        intrinsic: C₀, the predicted median on `VELOCITY` (absorber method, eq. 3).
        modes: E, for which ln(continuum / C₀) = ξ @ E; shape (modes, grid).
        wing_index: where on `VELOCITY` a wing's optical depth in the predictor's input is read.
        wing_depth: τ₀, the depth there that the prediction is already corrected for.
        response: R, the rise of ln C₀ for each further unit of that depth (absorber method, eq. 5).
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
    wing_index: int
    wing_depth: float
    response: Floats

    def observes(self, velocity: float) -> bool:
        """Whether there are data in the core of a trough centred here."""
        return bool(np.abs(self.velocity - velocity).min() < SETTINGS.trough_core + self.smoothing)

    def redshift(self, velocity: Floats) -> Floats:
        return (1 + self.z) * np.exp(velocity / C_KMS) - 1


def velocity_of(rest: Floats) -> Floats:
    return C_KMS * np.log(rest / LYA_WAVELENGTH)


def prepare_sightline(
    spectrum: Spectrum,
    wing_shape: Callable[[Floats], Floats],
    *,
    model: ModelChoice,
    red_min: float,
    wing_depth: float = 0.0,
    modes: int = SETTINGS.modes,
) -> Sightline:
    """Predict the continuum and bin the spectrum.

    `wing_shape(rest wavelength)` is the absorber's far red wing, in any normalisation. The predictor is run
    on the spectrum corrected for two depths of it, which tells how its answer depends on the absorber.
    """
    line = predict_quasar(spectrum, model=model, red_min=red_min)
    assert spectrum.z is not None
    z, rest = spectrum.z, spectrum.wavelength / (1 + spectrum.z)
    z_err_kms = _redshift_error(spectrum.z_err, z)
    wing_index = int(np.searchsorted(REST, min(red_min + SETTINGS.wing_depth_offset, REST[-1])))
    shape = wing_shape(np.maximum(rest, red_min - 5)) / wing_shape(REST[wing_index])

    def corrected_for(depth: float) -> QuasarPrediction:
        gain = np.exp(depth * shape)
        corrected = spectrum.replace(flux=spectrum.flux * gain, ivar=spectrum.ivar / gain**2)
        return predict_quasar(corrected, model=model, red_min=red_min)

    if wing_depth:
        line = corrected_for(wing_depth)

    def on_grid(curve: Floats) -> Floats:
        return np.interp(REST, line.wavelength_rest, curve)

    level = float(np.median(line.flux[line.wavelength_rest >= _LEVEL_START]))
    usable = (spectrum.ivar > 0) & (rest >= max(line.wavelength_rest[0], REST[0]))
    usable &= rest < min(red_min, line.wavelength_rest[-1])
    if not usable.any() or rest[usable][0] > _LATEST_START:
        raise InputError(
            f"At z = {z:g} the spectrum has too few good pixels at Lyα to fit an absorber: it needs data "
            f"from {_LATEST_START * (1 + z):.0f} Å or bluer. Check the redshift, the coverage and the mask.",
            Refusal.NO_COVERAGE,
        )
    if (count := np.count_nonzero(usable)) < _MIN_PIXELS:
        step = np.median(np.diff(velocity_of(rest[rest > REST[0]][: 2 * _MIN_PIXELS])))
        raise InputError(
            f"An absorber fit needs {_MIN_PIXELS} good pixels between rest {line.wavelength_rest[0]:g} and "
            f"{red_min:g} Å. The spectrum has {count}, and its pixels are {step:,.0f} km/s wide.",
            Refusal.NO_COVERAGE,
        )
    smoothing = _smoothing(spectrum, rest)
    velocity, flux, variance, binning = _bin(
        rest[usable], spectrum.flux[usable] / level, 1 / (spectrum.ivar[usable] * level**2), smoothing
    )
    change = on_grid(np.log(corrected_for(wing_depth + SETTINGS.probe_depth).flux / line.flux))
    error_modes = np.array([on_grid(mode) for mode in line.error_modes])
    return Sightline(
        line=line,
        spectrum=spectrum,
        z=z,
        level=level,
        smoothing=smoothing,
        z_err_kms=z_err_kms,
        velocity=velocity,
        flux=flux,
        variance=variance * _noise_scale(rest, spectrum, level) ** 2 + SETTINGS.zero_level_error**2,
        binning=binning,
        intrinsic=on_grid(line.flux / level),
        modes=_leading_modes(error_modes, binning, modes),
        wing_index=wing_index,
        wing_depth=wing_depth,
        response=gaussian_filter1d(change / SETTINGS.probe_depth, SETTINGS.response_smoothing / STEP_KMS),
    )


def _redshift_error(z_err: float | None, z: float) -> float:
    """In km/s."""
    z_err_kms = UNKNOWN_Z_ERR_KMS if z_err is None else C_KMS * z_err / (1 + z)
    if z_err_kms > _MAX_Z_ERR_KMS:
        raise InputError(
            f"z_err = {z_err:g} is {z_err_kms:,.0f} km/s, and an absorber fit allows at most "
            f"{_MAX_Z_ERR_KMS:,} km/s. It is an error in z, not in km/s."
        )
    return z_err_kms


def _smoothing(spectrum: Spectrum, rest: Floats) -> float:
    pixel = float(np.median(np.diff(velocity_of(rest[(rest > REST[0]) & (rest < REST[-1])]))))
    if spectrum.resolution is None:
        if pixel > SETTINGS.coarsest_pixel:
            raise InputError(
                f"The pixels are {pixel:,.0f} km/s wide, so the fit depends on the resolving power, which "
                "the spectrum does not state. Give it with `resolution=`.",
                Refusal.AMBIGUOUS,
            )
        return SETTINGS.pixels_per_fwhm * pixel / FWHM_PER_SIGMA
    return float(np.hypot(C_KMS / spectrum.resolution / FWHM_PER_SIGMA, pixel / np.sqrt(12)))


def _bin_shares(rest: Floats, variance: Floats) -> tuple[Ints, Floats]:
    """Each pixel's bin, counting only occupied ones, and its share s of it (absorber method, eq. 1)."""
    index = np.unique(np.floor(rest / SETTINGS.bin_width), return_inverse=True)[1]
    # Softer than inverse variance, which would favour absorbed pixels for their lower photon noise.
    weight = 1 / (variance + np.median(variance))
    return index, weight / np.bincount(index, weight)[index]


def _bin(
    rest: Floats, flux: Floats, variance: Floats, smoothing: float
) -> tuple[Floats, Floats, Floats, Floats]:
    """The bins' velocity, flux and stated variance, and the matrix B (absorber method, eq. 1)."""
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
    """κ: how far the bins redward of the line scatter beyond their errors (absorber method, eq. 2)."""
    red = (spectrum.ivar > 0) & (rest > SETTINGS.noise_window[0]) & (rest < SETTINGS.noise_window[1])
    if np.count_nonzero(red) < _MIN_NOISE_BINS:
        return 1.0
    pixel_variance = 1 / (spectrum.ivar[red] * level**2)
    index, share = _bin_shares(rest[red], pixel_variance)
    flux = np.bincount(index, share * spectrum.flux[red] / level).astype(float)
    variance = np.bincount(index, share**2 * pixel_variance) + SETTINGS.zero_level_error**2
    if flux.size < _MIN_NOISE_BINS:
        return 1.0
    return max(1.0, float(pixel_scatter(flux, variance, lag=1)))


def _leading_modes(modes: Floats, binning: Floats, count: int) -> Floats:
    """E: the combinations of the predictor's modes and of ripples that matter most in the bins."""
    height, width = SETTINGS.ripple
    centres = np.arange(1190, 1255, width)[:, None]
    modes = np.vstack([modes, height * np.exp(-(((REST - centres) / width) ** 2))])
    # The forest hides fine structure on the blue side, so few modes should be spent there.
    visibility = np.interp(REST, [1180, 1210], [SETTINGS.forest_mode_weight, 1])
    seen = modes * visibility * np.sqrt(binning.sum(axis=0) + 0.01)
    return np.linalg.eigh(seen @ seen.T)[1][:, ::-1][:, :count].T @ modes

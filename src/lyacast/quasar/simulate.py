"""Simulated quasars, drawn from the shipped model itself."""

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.quasar.factor.bins import GRID, LINE_BINS, LINE_GRID, cubic, position
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.predict import load_model
from lyacast.quasar.properties import draw_errors
from lyacast.spectrum import Spectrum, check_redshift

_PIXEL = np.log(10) * 1e-4  # SDSS's, in ln λ
_REST = np.exp(np.arange(np.log(GRID[1]), np.log(GRID[-2]), _PIXEL))
_LEVEL = 1e-16  # erg/s/cm²/Å
_FOREST_SMOOTHING = np.hanning(7) / np.linalg.norm(np.hanning(7))
_FOREST_CONTRAST = 1.8
_NORMAL_NODES, _NORMAL_WEIGHTS = np.polynomial.hermite_e.hermegauss(31)
_DEPTH_SCALES = np.geomspace(1e-6, 1e4, 201)
_MEAN_TRANSMISSIONS = np.average(
    np.exp(-np.outer(_DEPTH_SCALES, np.exp(_FOREST_CONTRAST * _NORMAL_NODES))),
    axis=1,
    weights=_NORMAL_WEIGHTS,
)


def simulate_quasar(*, z: float = 2.5, snr: float = 15.0, seed: int = 0, forest: bool = True) -> Spectrum:
    """Draw an SDSS-like spectrum over rest 1131–1998 Å from the shipped model.

    Args:
        z: the redshift.
        snr: the S/N of the continuum in a pixel of 69 km/s.
        seed: the same seed gives the same quasar at any S/N, with or without the forest.
        forest: whether to absorb it with a log-normal Lyα forest.

    Returns:
        A calibrated spectrum, of about 1e-16 erg/s/cm²/Å.

    Raises:
        InputError: for an impossible redshift, or an S/N that is not positive.

    Example:
        >>> import lyacast
        >>> lyacast.simulate_quasar(z=3.0, seed=1).z
        3.0
    """
    check_redshift(z)
    if not snr > 0:
        raise InputError(f"The S/N must be positive, not {snr:g}.")
    rng = np.random.default_rng(seed)
    flux = _LEVEL * _intrinsic(rng)
    noise = rng.standard_normal(_REST.size)
    if forest:
        flux = flux * _forest_transmission(z, rng)
    error = np.full(_REST.size, _LEVEL / snr)
    name = f"simulated-{seed}"
    return Spectrum(_REST * (1 + z), flux + error * noise, error=error, z=z, name=name, calibrated=True)


def _intrinsic(rng: np.random.Generator) -> Floats:
    model = load_model("default")
    assert isinstance(model, FactorModel)
    lines, basis, calibration = model.lines, model.lines.basis, model.calibration
    factors = 0.8 * rng.standard_normal((1, len(basis.shapes)))  # Wider draws lose their lines.
    factors[:, : len(basis.smooth)] *= 0.3
    factors[:, 0] = 0
    log_flux = basis.mean + factors @ basis.shapes
    scatter = draw_errors(1, lines.intrinsic_modes.shape[1], calibration.dof, rng) @ lines.intrinsic_modes.T
    line = lines.regression.predict(factors)[0] + scatter * np.exp(calibration.response[0])
    share = np.interp(LINE_GRID, [1260, 1285], [1, 0])
    log_flux[:, :LINE_BINS] += share * (line - log_flux[:, :LINE_BINS])
    return np.exp(cubic(log_flux, position(_REST)[None]))[0]


def _forest_transmission(z: float, rng: np.random.Generator) -> Floats:
    field = np.convolve(rng.standard_normal(_REST.size), _FOREST_SMOOTHING, mode="same")
    mean = mean_transmission((1 + z) * _REST / LYA_WAVELENGTH - 1)
    scale = np.interp(-mean, -_MEAN_TRANSMISSIONS, _DEPTH_SCALES)
    return np.where(_REST < LYA_WAVELENGTH, np.exp(-scale * np.exp(_FOREST_CONTRAST * field)), 1)

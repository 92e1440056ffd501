"""A smooth curve through a quasar's unabsorbed flux: the training target of Fathivavsari 2020.

The curve is a penalised least-squares (Whittaker) fit, stiff between the broad lines and supple at their
cores, refitted while pixels that lie too far below it are left out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike
from scipy.linalg import solveh_banded
from scipy.ndimage import maximum_filter1d, median_filter, uniform_filter1d

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.read import as_spectrum
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.provenance import provenance
from lyacast.quasar.model import SpectrumLike
from lyacast.result import Result
from lyacast.spectrum import FLUX_UNIT, Spectrum

STEP = 0.5  # rest Å
MAX_FOREST_Z = 4.0  # above it too little of the forest is clear to trace a continuum through

_BRIDGED = 6.0  # Å: the curve is known up to this far from a good pixel
_MIN_PIXELS = 20
_ERROR_FLOOR = 0.03  # of the flux, so that a very clean spectrum's narrow lines are not followed
_FOREST_CLIP, _RED_CLIP = 2.0, 2.8  # σ below the curve at which a pixel is absorbed
_HOLD = 0.05  # σ: the force with which a rejected pixel still pulls
_LYA_PROFILE = ((5.0, 0.55), (17.0, 0.45))  # Lorentzians: half width in Å, share of the peak
_LEVEL_RANGE = (1100.0, 1200.0)  # the forest that sets the level, clear of the quasar's ionised zone
_NEAR_ZONE = 1208.0  # Å: from here to the line the forest, and so the correction, fades out
# Expected |second difference| of the curve over its height: (centre Å, width Å, amount) above a base.
_FOREST_BEND, _RED_BEND = 0.0002, 0.0008
_LINE_BENDS = ((1216, 5, 0.008), (1216, 14, 0.001), (1238, 9, 0.003), (1398, 10, 0.001), (1548, 8, 0.004))


@dataclass(frozen=True, repr=False, eq=False)
class Continuum(Result):
    """A fitted continuum, broad lines included. The arrays have one shape.

    Attributes:
        spectrum: the one that was fitted.
        wavelength_rest: Å, in steps of 0.5.
        flux: the smooth curve in the spectrum's unit; NaN where the data do not define it.
        observed: the spectrum averaged on this grid; NaN where it has no good pixel.
        error: 1σ noise of `observed`.
        rejected: pixels left out as absorbed, or as spikes.
        level_forest: whether the blue side is scaled to leave the known mean transmission.

    Example:
        >>> import lyacast
        >>> lyacast.fit_continuum(lyacast.simulate_quasar(seed=1)).to_table().colnames
        ['wavelength_rest', 'flux', 'observed', 'error', 'rejected']
    """

    spectrum: Spectrum
    wavelength_rest: Floats
    flux: Floats
    observed: Floats
    error: Floats
    rejected: Bools
    level_forest: bool = False

    _drawn_by = "quasar.lines:draw_continuum"

    def at(self, wavelength_rest: ArrayLike) -> Floats:
        """The curve in the spectrum's unit; NaN outside the fit.

        Args:
            wavelength_rest: Å.
        """
        wavelength_rest = np.asarray(wavelength_rest, dtype=float)
        return np.interp(wavelength_rest, self.wavelength_rest, self.flux, left=np.nan, right=np.nan)

    def summary(self) -> str:
        known = self.wavelength_rest[np.isfinite(self.flux)]
        extent = f"over rest {known[0]:g}–{known[-1]:g} Å" if known.size else "nowhere"
        return (
            f"Continuum of {self.spectrum.name or 'a quasar'} at z = {self.spectrum.z:.4f}, known {extent}: "
            f"{self.rejected.sum():,} of {np.isfinite(self.observed).sum():,} pixels rejected"
        )

    def to_table(self) -> Table:
        """A row a wavelength."""
        names = ("wavelength_rest", "flux", "observed", "error", "rejected")
        unit = FLUX_UNIT if self.spectrum.calibrated else None
        meta = provenance(stop=float(self.wavelength_rest[-1]), level_forest=self.level_forest)
        return Table(
            {name: getattr(self, name) for name in names},
            units=["Angstrom", unit, unit, unit, None],
            meta=meta | {"id": self.spectrum.name, "z": self.spectrum.z},
        )


def fit_continuum(spectrum: SpectrumLike, *, stop: float = 2000.0, level_forest: bool = True) -> Continuum:
    """Fit a quasar's continuum and broad lines from rest 1100 Å on, rejecting the forest and metal lines.

    Weak, blended forest lines cannot be told from continuum, so rejection alone ends a little low there.

    Args:
        spectrum: a Spectrum, a specutils Spectrum or a file's path. It needs a redshift.
        stop: the last rest wavelength, from 1300 to 10000 Å.
        level_forest: scale the blue side to leave the known mean transmission (mean-flux regulation).
            Turn it off to measure that transmission.

    Returns:
        The curve, in the spectrum's flux unit. Its blue side is unknown above z = 4, and where it
        cannot be levelled: with under 10 Å of forest below rest 1200 Å.

    Raises:
        InputError: for a bad `stop`, or a spectrum with no redshift, good pixels or positive flux.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_continuum(lyacast.simulate_quasar(seed=1), stop=1300)
        >>> fit.flux.shape
        (401,)
    """
    spectrum = as_spectrum(spectrum)
    if spectrum.z is None:
        raise InputError(
            "A continuum fit needs the redshift. Give the spectrum one with `z=`.", Refusal.NO_REDSHIFT
        )
    if not 1300 <= stop <= 10_000:
        raise InputError(f"The fit must stop at a rest wavelength from 1300 to 10000 Å, not at {stop:g}.")
    start = _LEVEL_RANGE[0] if spectrum.z <= MAX_FOREST_Z else LYA_WAVELENGTH
    fit = fit_ranges(spectrum, [(start, stop)])
    return replace(fit, flux=_levelled(fit, spectrum.z), level_forest=True) if level_forest else fit


def fit_ranges(spectrum: Spectrum, ranges: Sequence[tuple[float, float]]) -> Continuum:
    """Fit on one grid that spans ascending rest-frame ranges, reading only pixels strictly inside them."""
    grid = np.arange(np.floor(ranges[0][0] / STEP), np.ceil(ranges[-1][1] / STEP) + 1) * STEP
    observed, error = _binned(spectrum, grid, ranges)
    good = np.isfinite(observed)
    where = f"rest {ranges[0][0]:g}–{ranges[-1][1]:g} Å at z = {spectrum.z:g}"
    if good.sum() < _MIN_PIXELS:
        raise InputError(
            f"No coverage: almost no good pixels over {where}. Check the redshift.", Refusal.NO_COVERAGE
        )
    height = float(np.percentile(observed[good], 70))
    if height <= 0:
        raise InputError(f"The spectrum has no positive flux over {where}.", Refusal.NO_SIGNAL)

    curve, kept = _fit_rejecting(grid, observed / height, error / height)
    known = maximum_filter1d(good, 2 * int(_BRIDGED / STEP) + 1) & (curve > 0)
    # Beyond the outermost unabsorbed pixels the curve is a guess.
    known &= np.maximum.accumulate(kept) & np.maximum.accumulate(kept[::-1])[::-1]
    return Continuum(spectrum, grid, np.where(known, height * curve, np.nan), observed, error, good & ~kept)


def _binned(spectrum: Spectrum, grid: Floats, ranges: Sequence[tuple[float, float]]) -> tuple[Floats, Floats]:
    """Mean flux and its noise in each cell. Unweighted, since weights favour the absorbed pixels."""
    assert spectrum.z is not None
    rest = spectrum.wavelength / (1 + spectrum.z)
    used = (spectrum.ivar > 0) & np.any([(rest > low) & (rest < high) for low, high in ranges], axis=0)
    cell = np.rint((rest[used] - grid[0]) / STEP).astype(int)
    count, total, variance = (
        np.bincount(cell, weights, grid.size)
        for weights in (None, spectrum.flux[used], 1 / spectrum.ivar[used])
    )
    pixels = np.where(count > 0, count, np.nan)
    return total / pixels, np.sqrt(variance) / pixels


def _fit_rejecting(grid: Floats, flux: Floats, error: Floats) -> tuple[Floats, Bools]:
    """The curve, and the pixels that it rests on, for a flux of about 1."""
    good = np.isfinite(flux)
    forest = grid < LYA_WAVELENGTH
    flux, error = (np.interp(grid, grid[good], values[good]) for values in (flux, error))
    bend = np.where(forest, _FOREST_BEND, _RED_BEND)
    for centre, width, amount in _LINE_BENDS:
        bend = bend + amount * np.exp(-0.5 * ((grid - centre) / width) ** 2)

    # A cosmic ray or sky residual stands above its neighbours; left in, it would lift the whole envelope.
    local = median_filter(flux, 7, mode="mirror")
    usable = good & (flux - local < 5 * np.hypot(error, np.where(forest, 0.2 * local.clip(1), 0.08 * local)))

    # Over a line of about the right strength the rest is nearly straight, as a stiff fit needs.
    shape = _lya_shape(grid, local)
    flux, error = flux / shape, error / shape
    curve = uniform_filter1d(local / shape, 15)
    weight = usable.astype(float)
    # Stiff first, so that a wide trough is rejected before the curve can sink into it.
    for stiffening in (10, 10, 10, 3, 3, 1, 1, 1, 1, 1):
        height = curve.clip(0.3 / shape)
        sigma = np.hypot(error, _ERROR_FLOOR * height)
        curve = whittaker_smooth(flux, (weight + 1e-6) / sigma**2, stiffening / (bend * height)[1:-1] ** 2)
        pull = np.where(usable, (flux - curve) / sigma, 0)
        # A line a few pixels wide can be significant where none of its pixels is.
        blended = uniform_filter1d(pull, 3) * np.sqrt(3)
        absorbed = (np.minimum(pull, blended) < np.where(forest, -_FOREST_CLIP, -_RED_CLIP)) & (pull < 0)
        # Absorbed pixels keep a slight, constant hold, or the curve could float free above all of them.
        weight = np.where(absorbed, _HOLD / np.maximum(-pull, 1), usable)
    return curve * shape, usable & ~absorbed


def _lya_shape(grid: Floats, flux: Floats) -> Floats:
    """1 plus a typical Lyα profile, as high as the line's red half is in `flux`."""
    widths, shares = np.array(_LYA_PROFILE).T
    profile = 1 / (1 + ((grid[:, None] - LYA_WAVELENGTH) / widths) ** 2) @ shares
    peak, beyond = (grid > LYA_WAVELENGTH) & (grid < 1223), (grid > 1270) & (grid < 1295)
    if not (peak.any() and beyond.any()):
        return np.ones(grid.size)
    level = max(float(np.median(flux[beyond])), 0.1)
    return 1 + np.clip(np.percentile(((flux / level - 1) / profile)[peak], 75), 0, 15) * profile


def whittaker_smooth(values: Floats, weight: Floats, penalty: Floats) -> Floats:
    """The curve c that minimises Σ weight (values − c)² + Σ penalty (second difference of c)².

    This is the Whittaker smoother (Eilers 2003, Anal. Chem. 75, 3631). `values` is one curve or one in each
    row, and `penalty` has two entries fewer than a curve.
    """
    bands = np.zeros((3, weight.size))
    bands[0] = weight + np.convolve(penalty, [1, 4, 1])
    bands[1, :-1] = np.convolve(penalty, [-2, -2])
    bands[2, :-2] = penalty
    return solveh_banded(bands, (weight * values).T, lower=True, check_finite=False).T


def _levelled(fit: Continuum, z: float) -> Floats:
    """The curve with its blue side scaled so that the forest's mean transmission is the known one."""
    grid = fit.wavelength_rest
    transmission = (fit.observed / fit.flux).clip(-0.5, 2)  # one cosmic ray must not set the level
    inside = (grid >= _LEVEL_RANGE[0]) & (grid <= _LEVEL_RANGE[1]) & np.isfinite(transmission)
    if inside.sum() < _MIN_PIXELS:
        return np.where(grid < LYA_WAVELENGTH, np.nan, fit.flux)
    expected = mean_transmission(grid[inside] * (1 + z) / LYA_WAVELENGTH - 1)
    # Blends only ever lower the fit, and a damped absorber must not lower it further.
    factor = np.clip(transmission[inside].mean() / expected.mean(), 0.95, 1.5)
    scale = np.interp(grid, [_NEAR_ZONE, LYA_WAVELENGTH], [factor, 1])
    return fit.flux * scale

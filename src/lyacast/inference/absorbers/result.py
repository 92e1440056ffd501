"""What the results of the DLA and damping-wing fits share: their curves, flags and table."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Floats, Ints
from lyacast.estimate import PROBABILITIES, SUFFIXES, Estimate
from lyacast.inference.absorbers.chains import AbsorberDraws
from lyacast.inference.absorbers.posterior import AbsorberPosterior, to_parameters
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import REST, STEP_KMS
from lyacast.quasar.prediction import QuasarPrediction
from lyacast.result import Result
from lyacast.spectrum import Spectrum

_MEASURED_IN = {"emission_luminosity": "erg / s", "emission_fwhm": "km / s", "zone_radius": "Mpc"}
UNITS = {name + end: unit for name, unit in _MEASURED_IN.items() for end in SUFFIXES}
UNITS["optical_depth_velocity"] = "km / s"
MISSING = Estimate(np.array([np.nan]))
NOT_CONVERGED = "not_converged"
_CURVES = 200


@dataclass(frozen=True, repr=False, eq=False)
class FittedSpectrum:
    """Posterior curves in the spectrum's flux unit, as 16th, 50th and 84th percentiles, shape (3, pixels).

    Attributes:
        spectrum: the data.
        line: the prediction from the red side alone.
        wavelength_rest: Å.
        intrinsic: the quasar without the absorber.
        absorbed: the quasar through the absorber and the instrument, without narrow lines.
        fitted_range: the rest wavelengths that entered the likelihood, Å.
    """

    spectrum: Spectrum
    line: QuasarPrediction
    wavelength_rest: Floats
    intrinsic: Floats
    absorbed: Floats
    fitted_range: tuple[float, float]

    def to_table(self) -> Table:
        """A row a wavelength, with both curves and their `_p16` and `_p84` partners."""
        columns = {"wavelength_rest": self.wavelength_rest}
        for name, (low, median, high) in (("intrinsic", self.intrinsic), ("absorbed", self.absorbed)):
            columns |= {name + end: curve for end, curve in zip(SUFFIXES, (median, low, high), strict=True)}
        return Table(columns)


@dataclass(frozen=True, repr=False, eq=False)
class AbsorberFit(Result):
    """A fit to one spectrum.

    Attributes:
        flags: reasons to distrust the fit.
        fitted: the intrinsic and the absorbed spectrum.
        meta: provenance.
    """

    flags: tuple[str, ...]
    fitted: FittedSpectrum
    meta: dict[str, Any]

    @abstractmethod
    def row(self) -> dict[str, float | str]:
        """The result as table cells, with the same names for every fit."""

    @property
    def converged(self) -> bool:
        return NOT_CONVERGED not in self.flags

    def to_table(self) -> Table:
        """One row: the object's name and redshift, and then the result."""
        row = {"id": self.fitted.spectrum.name, "z": self.fitted.spectrum.z, **self.row()}
        return Table([row], units={name: unit for name, unit in UNITS.items() if name in row}, meta=self.meta)

    def _summary_of(self, lines: list[str]) -> str:
        spectrum = self.fitted.spectrum
        return f"{spectrum.name or 'Quasar'} at z = {spectrum.z:.4f}: {with_flags(lines, self.flags)}"


def is_blank(cell: object) -> bool:
    """Whether a cell of a column's `tolist()` is masked, empty or NaN."""
    return cell in (None, "") or (isinstance(cell, float) and bool(np.isnan(cell)))


def with_flags(lines: list[str], flags: tuple[str, ...]) -> str:
    """A summary's lines, indented under the first, and then any flags."""
    return "\n  ".join([*lines, f"flags: {', '.join(flags)}"] if flags else lines)


def with_errors(estimate: Estimate) -> str:
    """The median and its 68% errors, to two decimals."""
    median, (low, high) = estimate.median, estimate.interval()
    return f"{median:.2f} (+{high - median:.2f} −{median - low:.2f})"


def fitted_spectrum(posterior: AbsorberPosterior, draws: AbsorberDraws) -> FittedSpectrum:
    """The continuum C (absorber method, eq. 3), and what the absorber leaves of it."""
    sightline, some = posterior.sightline, _some(draws)
    transmission, added = draws.absorber.transmit(to_parameters(draws.absorber, draws.points[some]))
    rise = np.outer(posterior.excess_wing_depth(transmission), sightline.response)
    intrinsic = sightline.intrinsic * np.exp(draws.xi[some] @ sightline.modes + rise)
    absorbed = np.maximum(intrinsic * transmission + (0 if added is None else added), 0)
    absorbed = gaussian_filter1d(absorbed, sightline.smoothing / STEP_KMS, axis=1)
    predicted = sightline.line.wavelength_rest
    known = (predicted[0] <= REST) & (predicted[-1] >= REST)
    curves = [intrinsic[:, known], absorbed[:, known]]
    bands = np.quantile(curves, np.sort(PROBABILITIES), axis=1) * sightline.level
    seen = sightline.binning[[0, -1]] @ REST
    return FittedSpectrum(
        sightline.spectrum, sightline.line, REST[known], bands[:, 0], bands[:, 1], (seen[0], seen[1])
    )


def fit_flags(posterior: AbsorberPosterior, draws: AbsorberDraws) -> tuple[str, ...]:
    """The prediction's flags, and those of the fit itself."""
    sightline, some = posterior.sightline, _some(draws)
    models = posterior.flux(posterior.bin(draws.absorber, draws.points[some]), draws.xi[some])
    # Unfitted lines explain any deficit of flux, but nothing explains an excess.
    factor, sigmas = SETTINGS.excess_flux
    excess = sightline.flux > factor * np.median(models, axis=1) + sigmas * np.sqrt(sightline.variance)
    checks = {
        NOT_CONVERGED: not draws.converged,
        "poor_fit": np.count_nonzero(excess) > SETTINGS.max_excess_bins,
        "continuum_strained": (draws.xi**2).mean() > SETTINGS.max_strain,
    }
    return (*sightline.line.flags, *(name for name, failed in checks.items() if failed))


def _some(draws: AbsorberDraws) -> Ints:
    return np.linspace(0, len(draws.xi) - 1, _CURVES).astype(int)

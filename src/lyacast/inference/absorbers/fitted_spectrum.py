"""What a fit says the spectrum looks like, and the reasons to distrust it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.estimate import SUFFIXES
from lyacast.inference.absorbers.chains import Draws
from lyacast.inference.absorbers.posterior import Joint, to_parameters
from lyacast.inference.absorbers.sightline import REST, STEP_KMS
from lyacast.provenance import provenance
from lyacast.quasar.model import QuasarModel
from lyacast.quasar.prediction import QuasarPrediction
from lyacast.spectrum import Spectrum

if TYPE_CHECKING:
    from astropy.table import Table

_MEASURED_IN = {"emission_luminosity": "erg / s", "emission_fwhm": "km / s", "zone_radius": "Mpc"}
UNITS = {name + end: unit for name, unit in _MEASURED_IN.items() for end in SUFFIXES}
UNITS["optical_depth_velocity"] = "km / s"
_CURVES = 200
_MAX_EXCESS_BINS = 3
_MAX_STRAIN = 6.0


@dataclass(frozen=True, repr=False, eq=False)
class FittedSpectrum:
    """Posterior curves in the spectrum's flux unit, as 16th, 50th and 84th percentiles, shape (3, pixels).

    Attributes:
        spectrum: the data.
        line: the prediction from the red side alone.
        wavelength_rest: Å.
        intrinsic: the quasar without the absorber.
        absorbed: the quasar through the absorber and the instrument, without narrow lines.
        fitted_range: the rest wavelengths that entered the likelihood.
    """

    spectrum: Spectrum
    line: QuasarPrediction
    wavelength_rest: Floats
    intrinsic: Floats
    absorbed: Floats
    fitted_range: tuple[float, float]

    def to_table(self) -> Table:
        from astropy.table import Table

        columns = {"wavelength_rest": self.wavelength_rest}
        for name, (low, median, high) in (("intrinsic", self.intrinsic), ("absorbed", self.absorbed)):
            columns |= {name: median, f"{name}_p16": low, f"{name}_p84": high}
        return Table(columns)

    def describe(self, lines: list[str], flags: tuple[str, ...]) -> str:
        """A fit's summary under the object's name."""
        lines = [*lines, f"flags: {', '.join(flags)}"] if flags else lines
        return f"{self.spectrum.name or 'Quasar'} at z = {self.spectrum.z:.4f}: " + "\n  ".join(lines)

    def labelled(self, row: dict[str, float | str], meta: dict[str, Any]) -> Table:
        """A fit's row as a table, after the object's name and redshift."""
        from astropy.table import Table

        units = {name: unit for name, unit in UNITS.items() if name in row}
        return Table([{"id": self.spectrum.name, "z": self.spectrum.z, **row}], units=units, meta=meta)


def fitted_spectrum(joint: Joint, draws: Draws) -> FittedSpectrum:
    from scipy.ndimage import gaussian_filter1d

    sightline, some = joint.sightline, _some(draws)
    transmission, added = draws.absorber.transmit(to_parameters(draws.absorber, draws.points[some]))
    change = draws.xi[some] @ sightline.modes + np.outer(joint.excess_reach(transmission), sightline.response)
    intrinsic = sightline.intrinsic * np.exp(change)
    absorbed = np.maximum(intrinsic * transmission + (0 if added is None else added), 0)
    absorbed = gaussian_filter1d(absorbed, sightline.smoothing / STEP_KMS, axis=1)
    predicted = sightline.line.wavelength_rest
    known = (predicted[0] <= REST) & (predicted[-1] >= REST)
    bands = (
        np.quantile([intrinsic[:, known], absorbed[:, known]], [0.16, 0.5, 0.84], axis=1) * sightline.level
    )
    seen = sightline.binning[[0, -1]] @ REST
    return FittedSpectrum(
        sightline.spectrum, sightline.line, REST[known], bands[:, 0], bands[:, 1], (seen[0], seen[1])
    )


def fit_flags(joint: Joint, draws: Draws) -> tuple[str, ...]:
    """The prediction's flags, and those of the fit itself."""
    sightline, some = joint.sightline, _some(draws)
    model = np.median(joint.flux(joint.bin(draws.absorber, draws.points[some]), draws.xi[some]), axis=1)
    # Unfitted lines explain any deficit of flux, but nothing explains an excess.
    excess = sightline.flux > 1.15 * model + 5 * np.sqrt(sightline.variance)
    strain = (draws.xi**2).mean()
    checks = {
        "not_converged": not draws.converged,
        "poor_fit": np.count_nonzero(excess) > _MAX_EXCESS_BINS,
        "continuum_strained": strain > _MAX_STRAIN,
    }
    return (*sightline.line.flags, *(name for name, failed in checks.items() if failed))


def fit_provenance(model: QuasarModel, seed: int, **settings: Any) -> dict[str, Any]:
    return provenance(model=model.name, checksum=model.checksum, seed=seed, **settings)


def _some(draws: Draws) -> np.ndarray:
    return np.linspace(0, len(draws.xi) - 1, _CURVES).astype(int)

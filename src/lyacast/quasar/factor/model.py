"""The factor model as a whole: what its file holds, and the steps from spectra to a forecast."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.io.model_file import ModelFile
from lyacast.quasar.factor.bins import (
    EDGES,
    LINE_BINS,
    LINE_WAVELENGTH,
    BinnedSpectra,
    bin_spectra,
    cubic,
    position,
)
from lyacast.quasar.factor.calibration import ErrorCalibration
from lyacast.quasar.factor.factors import FactorBasis, inlier_share, linearised
from lyacast.quasar.factor.line import LineModel
from lyacast.quasar.factor.regression import LineRegression
from lyacast.quasar.factor.screening import Screen, unusable
from lyacast.quasar.factor.settings import FactorSettings, stored_settings
from lyacast.quasar.model import RED_MIN_RANGE, Forecast
from lyacast.spectrum import Spectrum

_ERROR_ARRAYS = ("intrinsic_modes", "input_directions", "input_modes")


@dataclass(frozen=True, repr=False, eq=False)
class FactorModel:
    """A factor model of the red side, a kernel regression to the line, and calibrated errors."""

    KIND: ClassVar[str] = "quasar-default"

    file: ModelFile
    name: str = "trained"
    windows: Sequence[tuple[float, float]] = ((RED_MIN_RANGE[0], float(EDGES[-1])),)

    @classmethod
    def from_parts(cls, lines: LineModel, calibration: ErrorCalibration, metadata: Mapping[str, Any]) -> Self:
        arrays = {
            "mean": lines.basis.mean,
            "basis": lines.basis.shapes,
            "band_response": calibration.response,
        }
        arrays |= vars(lines.regression) | {name: getattr(lines, name) for name in _ERROR_ARRAYS}
        stored = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        metadata = {**metadata, "dof": calibration.dof, "settings": asdict(lines.settings)}
        return cls(ModelFile(cls.KIND, stored, metadata))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.file.save(path, overwrite=overwrite)

    @cached_property
    def checksum(self) -> str:
        return self.file.checksum

    @cached_property
    def settings(self) -> FactorSettings:
        return stored_settings(self.file.metadata)

    @cached_property
    def lines(self) -> LineModel:
        arrays = self.file.arrays
        return LineModel(
            FactorBasis(arrays["mean"], arrays["basis"], self.settings),
            LineRegression(*(arrays[field.name] for field in fields(LineRegression))),
            *(arrays[name] for name in _ERROR_ARRAYS),
        )

    @cached_property
    def calibration(self) -> ErrorCalibration:
        return ErrorCalibration(self.file.arrays["band_response"], self.file.metadata["dof"])

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.lines.basis)

    def forecast(self, spectra: Sequence[Spectrum], red_min: float) -> Forecast:
        """ln F = ln L + ℓ + E ξ, in the frame of each spectrum's redshift (quasar method, eq. 18)."""
        settings = self.settings
        binned = bin_spectra(spectra, red_min, settings)
        lines = self.lines.predict(binned)
        shift = lines.alignment.shift
        log_flux, modes = lines.log_flux, self.calibration.modes(lines, settings)
        if red_min < settings.red_start:
            wing = binned.below(settings.red_start).shifted(shift)
            log_flux, modes = _conditioned(log_flux, modes, wing, settings)

        flags, not_quasars = self._screen(lines)
        positions = position(LINE_WAVELENGTH) - shift[:, None]
        log_level = np.log(np.where(binned.level > 0, binned.level, 1))[:, None]
        return Forecast(
            LINE_WAVELENGTH,
            cubic(log_flux, positions) + log_level,
            _modes_at(modes, positions).swapaxes(1, 2),
            self.calibration.dof,
            flags,
            not_quasars | unusable(binned, settings),
        )

    def line_strength(self, spectra: Sequence[Spectrum], red_min: float) -> tuple[Floats, Floats, Bools]:
        """α of eq. 21 of the quasar method, its error, and whether the pixels are too coarse to trust it."""
        lines = self.lines.predict(bin_spectra(spectra, red_min, self.settings))
        return *self._screen.strength(lines), lines.spacing > self.settings.coarse_spacing

    def __repr__(self) -> str:
        return f"<quasar model {self.name}: {len(self.file.metadata['trained_on'])} training spectra>"


def _conditioned(
    log_flux: Floats, modes: Floats, wing: BinnedSpectra, settings: FactorSettings
) -> tuple[Floats, Floats]:
    """Update lines with their own red wing, which the factor fit does not read (quasar method, eq. 17)."""
    change = np.zeros_like(log_flux)
    for slack in settings.wing_slacks:
        data, weight = linearised(wing, log_flux + change, slack, settings)
        offset = data - log_flux
        weighted = modes.swapaxes(1, 2) * (weight * inlier_share(offset - change, weight, settings))[:, None]
        precision = weighted @ modes + np.eye(modes.shape[2])
        change = (modes @ np.linalg.solve(precision, weighted @ offset[..., None]))[..., 0]
    narrowed = np.linalg.solve(np.linalg.cholesky(precision), modes.swapaxes(1, 2)).swapaxes(1, 2)
    # A Gaussian update narrows heavy-tailed errors too much.
    return log_flux + change, (settings.wing_widening * narrowed).astype(np.float32)


def _modes_at(modes: Floats, positions: Floats) -> Floats:
    """Linear interpolation along the bins of shape (spectra, bins, modes)."""
    left = positions.astype(int)
    rows = modes.reshape(-1, modes.shape[2])
    flat = left + LINE_BINS * np.arange(len(modes))[:, None]
    below, step = rows.take(flat, axis=0), rows.take(flat + 1, axis=0)
    step -= below
    step *= (positions - left).astype(np.float32)[..., None]
    step += below
    return step

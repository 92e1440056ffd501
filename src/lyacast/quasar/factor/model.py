"""The default quasar model."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lyacast.arrays import Floats
from lyacast.io.model_file import ModelFile
from lyacast.quasar.factor.bins import Binned, bin_spectra
from lyacast.quasar.factor.calibration import Band
from lyacast.quasar.factor.factors import LatentModel, inlier_share, linearised
from lyacast.quasar.factor.grid import EDGES, LINE_BINS, LINE_WAVELENGTH, cubic, position
from lyacast.quasar.factor.line import LineModel
from lyacast.quasar.factor.regression import LineRegression
from lyacast.quasar.factor.screening import Screen, unusable
from lyacast.quasar.model import DEFAULT_RED_MIN, Forecast
from lyacast.spectrum import Spectrum

# A Gaussian update narrows heavy-tailed errors too much; this restores held-out coverage.
_CONDITIONED_WIDENING = 1.15
_ERROR_ARRAYS = ("intrinsic_modes", "input_directions", "input_modes")


@dataclass(frozen=True, repr=False, eq=False)
class DefaultModel:
    """A factor model of the red side, a kernel regression to the line, and a calibrated band."""

    KIND: ClassVar[str] = "quasar-default"

    file: ModelFile
    name: str = "trained"
    windows: Sequence[tuple[float, float]] = ((1230.0, float(EDGES[-1])),)

    @classmethod
    def from_parts(cls, lines: LineModel, band: Band, metadata: Mapping[str, Any]) -> DefaultModel:
        arrays = vars(lines.latent) | vars(lines.regression) | {"band_response": band.response}
        arrays |= {name: getattr(lines, name) for name in _ERROR_ARRAYS}
        stored = {name: np.ascontiguousarray(a) for name, a in arrays.items() if isinstance(a, np.ndarray)}
        return cls(ModelFile(cls.KIND, stored, {**metadata, "dof": band.dof}))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.file.save(path, overwrite=overwrite)

    @cached_property
    def checksum(self) -> str:
        return self.file.checksum

    @cached_property
    def lines(self) -> LineModel:
        arrays = self.file.arrays
        return LineModel(
            LatentModel(arrays["mean"], arrays["basis"]),
            LineRegression(*(arrays[name] for name in LineRegression.__dataclass_fields__)),
            *(arrays[name] for name in _ERROR_ARRAYS),
        )

    @cached_property
    def band(self) -> Band:
        return Band(self.file.arrays["band_response"], self.file.metadata["dof"])

    @cached_property
    def _screen(self) -> Screen:
        return Screen(self.lines.latent)

    def forecast(self, spectra: Sequence[Spectrum], red_min: float) -> Forecast:
        binned = bin_spectra(spectra, red_min)
        raw = self.lines.predict(binned)
        shift = raw.alignment.shift
        log_flux, modes = raw.log_flux, self.band.modes(raw)
        if red_min < DEFAULT_RED_MIN:
            log_flux, modes = _conditioned(log_flux, modes, binned, shift)

        flags, not_quasars = self._screen(binned, raw)
        positions = position(LINE_WAVELENGTH) - shift[:, None]
        log_level = np.log(np.where(binned.level > 0, binned.level, 1))[:, None]
        return Forecast(
            LINE_WAVELENGTH,
            cubic(log_flux, positions) + log_level,
            _modes_at(modes, positions).swapaxes(1, 2),
            self.band.dof,
            flags,
            not_quasars | unusable(binned),
        )

    def __repr__(self) -> str:
        return f"<quasar model {self.name}: {len(self.file.metadata['trained_on'])} training spectra>"


def _conditioned(log_flux: Floats, modes: Floats, binned: Binned, shift: Floats) -> tuple[Floats, Floats]:
    """Update lines with the bins on their own red wing, which the factor fit does not read."""
    wing = binned.below(DEFAULT_RED_MIN).shifted(shift)
    change = np.zeros_like(log_flux)
    for slack in (0.15, 0.05, 0.035):
        data, weight = linearised(wing, log_flux + change, slack)
        offset = data - log_flux
        weighted = modes.swapaxes(1, 2) * (weight * inlier_share(offset - change, weight))[:, None]
        precision = weighted @ modes + np.eye(modes.shape[2])
        change = (modes @ np.linalg.solve(precision, weighted @ offset[..., None]))[..., 0]
    narrowed = np.linalg.solve(np.linalg.cholesky(precision), modes.swapaxes(1, 2)).swapaxes(1, 2)
    return log_flux + change, (_CONDITIONED_WIDENING * narrowed).astype(np.float32)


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

"""Predicted Lyα lines: of one quasar, and of many."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.estimate import SUFFIXES
from lyacast.limits import MAX_DRAWS, check_size
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.provenance import provenance
from lyacast.quasar.model import Forecast, QuasarModel
from lyacast.quasar.properties import draw_errors, half_width, line_flux_and_width, peak_velocity
from lyacast.result import Result
from lyacast.spectrum import FLUX_UNIT, Spectrum

if TYPE_CHECKING:
    from astropy.table import Table

_PROPERTY_LABELS = {
    "line_flux": "Lyα + N V flux",
    "ew": "rest EW (Å)",
    "peak_velocity": "peak (km/s)",
    "luminosity": "luminosity (erg/s)",
}


def _band(log_flux: Floats, error_modes: Floats, dof: float, level: float) -> tuple[Floats, Floats]:
    spread = half_width(level, dof) * np.sqrt(np.einsum("...mp,...mp->...p", error_modes, error_modes))
    return np.exp(log_flux - spread), np.exp(log_flux + spread)


def _property_columns(forecast: Forecast, spectra: Sequence[Spectrum]) -> dict[str, Floats]:
    z = np.array([spectrum.z for spectrum in spectra], dtype=float)
    rest_flux, width = line_flux_and_width(forecast)
    line_flux = rest_flux * (1 + z)
    area = np.where([spectrum.calibrated for spectrum in spectra], luminosity_per_flux(z), np.nan)
    values = (line_flux, width, peak_velocity(forecast), line_flux * area)
    return {
        name + suffix: column
        for name, triple in zip(_PROPERTY_LABELS, values, strict=True)
        for suffix, column in zip(SUFFIXES, triple, strict=True)
    }


@dataclass(frozen=True, repr=False, eq=False)
class QuasarPrediction(Result):
    """One quasar's intrinsic Lyα line: ln flux = ln `flux` + ξ @ `error_modes`.

    Attributes:
        spectrum, model, red_min: what it was predicted from.
        wavelength_rest: Å, in the frame of the spectrum's redshift.
        flux: the median, in the spectrum's flux unit.
        error_modes: shape (modes, pixels).
        dof: ξ is a multivariate Student t of unit scale with this many degrees of freedom.
        flags: reasons to distrust it; empty when there are none.
    """

    spectrum: Spectrum
    model: QuasarModel
    red_min: float
    wavelength_rest: Floats
    flux: Floats
    error_modes: Floats
    dof: float
    flags: tuple[str, ...]

    _drawn_by = "quasar.lines:draw_prediction"

    @property
    def wavelength(self) -> Floats:
        """Observed Å."""
        return self.wavelength_rest * (1 + (self.spectrum.z or 0.0))

    @property
    def pixels_read(self) -> Bools:
        """Which of the spectrum's pixels the model was given."""
        rest = self.spectrum.wavelength / (1 + (self.spectrum.z or 0.0))
        inside = np.any([(rest > low) & (rest < high) for low, high in self.model.windows], axis=0)
        return inside & (rest > self.red_min) & (self.spectrum.ivar > 0)

    def interval(self, level: float = 0.68) -> tuple[Floats, Floats]:
        """The band that holds a share `level` of the probability at each pixel."""
        return _band(np.log(self.flux), self.error_modes, self.dof, level)

    def sample(self, count: int, seed: int | None = 0) -> Floats:
        """Whole lines drawn with their correlations, shape (count, pixels)."""
        check_size(count, MAX_DRAWS, "draws")
        errors = draw_errors(count, len(self.error_modes), self.dof, np.random.default_rng(seed))
        draws = errors @ self.error_modes
        draws += np.log(self.flux)
        return np.exp(draws, out=draws)

    def properties(self) -> dict[str, float]:
        """`line_flux`, `ew`, `peak_velocity` and `luminosity` of Lyα + N V, each with `_p16` and `_p84`."""
        alone = Forecast(
            self.wavelength_rest, np.log(self.flux)[None], self.error_modes[None], self.dof, {}, {}
        )
        return {name: float(column[0]) for name, column in _property_columns(alone, [self.spectrum]).items()}

    def summary(self) -> str:
        values = self.properties()
        lines = [
            f"Intrinsic Lyα of {self.spectrum.name or 'a quasar'} at z = {self.spectrum.z:.4f} "
            f"({self.model.name} model, from rest λ > {self.red_min:g} Å)"
        ]
        for name, label in _PROPERTY_LABELS.items():
            median, low, high = (values[name + suffix] for suffix in SUFFIXES)
            if np.isfinite(median):
                lines.append(f"  {label:19} {median:.3g}  (68%: {low:.3g} to {high:.3g})")
        return "\n".join([*lines, f"  {'flags':19} {', '.join(self.flags) or 'none'}"])

    def to_table(self) -> Table:
        """A row a wavelength."""
        from astropy.table import Table

        low, high = self.interval()
        unit = FLUX_UNIT if self.spectrum.calibrated else None
        meta = provenance(model=self.model.name, checksum=self.model.checksum, red_min=self.red_min)
        return Table(
            {"wavelength_rest": self.wavelength_rest, "flux": self.flux, "flux_p16": low, "flux_p84": high},
            units=["Angstrom", unit, unit, unit],
            meta=meta | {"id": self.spectrum.name, "z": self.spectrum.z, "flags": ",".join(self.flags)},
        )


@dataclass(frozen=True, repr=False, eq=False)
class QuasarPredictions(Result):
    """The lines of many quasars. Indexing gives one's QuasarPrediction, or raises why it has none."""

    spectra: Sequence[Spectrum]
    model: QuasarModel
    red_min: float
    forecast: Forecast

    _drawn_by = "quasar.lines:draw_predictions"

    def __len__(self) -> int:
        return len(self.spectra)

    def __getitem__(self, row: int) -> QuasarPrediction:
        row, forecast = range(len(self))[row], self.forecast
        if row in forecast.refusals:
            name = self.spectra[row].name
            raise InputError(f"{name}: {forecast.refusals[row]}" if name else forecast.refusals[row])
        return QuasarPrediction(
            self.spectra[row],
            self.model,
            self.red_min,
            forecast.wavelength_rest,
            np.exp(forecast.log_flux[row]),
            forecast.error_modes[row],
            forecast.dof,
            self._flags(row),
        )

    def _flags(self, row: int) -> tuple[str, ...]:
        if row in self.forecast.refusals:
            return ()
        return (*self.spectra[row].flags, *(name for name, rows in self.forecast.flags.items() if rows[row]))

    def columns(self) -> dict[str, Any]:
        """Arrays with a row a quasar.

        `status` is "ok", or why the row's numbers are NaN. Fluxes are cgs where `calibrated`.
        """
        forecast, rows = self.forecast, range(len(self))
        low, high = _band(forecast.log_flux, forecast.error_modes, forecast.dof, 0.68)
        numbers = _property_columns(forecast, self.spectra) | {
            "wavelength_rest": np.tile(forecast.wavelength_rest, (len(self), 1)),
            "flux": np.exp(forecast.log_flux),
            "flux_p16": low,
            "flux_p84": high,
        }
        for column in numbers.values():
            column[list(forecast.refusals)] = np.nan
        return {
            "id": np.array([spectrum.name for spectrum in self.spectra], dtype=str),
            "z": np.array([spectrum.z for spectrum in self.spectra], dtype=float),
            "status": np.array([forecast.refusals.get(row, "ok") for row in rows], dtype=str),
            "flags": np.array([",".join(self._flags(row)) for row in rows], dtype=str),
            "calibrated": np.array([spectrum.calibrated for spectrum in self.spectra], dtype=bool),
            **numbers,
        }

    def summary(self) -> str:
        flagged = sum(bool(self._flags(row)) for row in range(len(self)))
        refused = len(self.forecast.refusals)
        return (
            f"Intrinsic Lyα of {len(self) - refused} quasars ({self.model.name} model): "
            f"{flagged} flagged, and {refused} more refused"
        )

    def to_table(self) -> Table:
        from astropy.table import Table

        meta = provenance(model=self.model.name, checksum=self.model.checksum, red_min=self.red_min)
        return Table(self.columns(), meta=meta)

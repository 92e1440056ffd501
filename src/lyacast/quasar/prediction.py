"""Predicted Lyα lines: of one quasar, and of many."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self, overload

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.estimate import SUFFIXES
from lyacast.limits import MAX_DRAWS, check_size
from lyacast.provenance import provenance
from lyacast.quasar.luminosity import dust_columns, dust_note, lya_luminosity_per_flux
from lyacast.quasar.model import Forecast, QuasarModel
from lyacast.quasar.properties import draw_errors, half_width, line_flux_and_width, peak_velocity
from lyacast.result import OK, Result
from lyacast.spectrum import FLUX_UNIT, Spectrum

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
    values = (line_flux, width, peak_velocity(forecast), line_flux * lya_luminosity_per_flux(spectra))
    return {
        name + suffix: column
        for name, triple in zip(_PROPERTY_LABELS, values, strict=True)
        for suffix, column in zip(SUFFIXES, triple, strict=True)
    }


@dataclass(frozen=True, repr=False, eq=False)
class QuasarPrediction(Result):
    """One quasar's intrinsic Lyα line: ln flux = ln `flux` + ξ @ `error_modes`.

    Attributes:
        spectrum, model: what it was predicted from.
        red_min: the rest wavelength in Å at and below which nothing was read.
        wavelength_rest: Å, in the frame of the spectrum's redshift; shape (pixels,).
        flux: the median, in the spectrum's flux unit.
        error_modes: independent errors of ln flux, shape (modes, pixels).
        dof: ξ is a multivariate Student t of unit scale with this many degrees of freedom.
        flags: reasons to distrust it; empty when there are none.
        status: always "ok". An entry of `predict_quasars` that was refused has its reason here instead.

    Example:
        >>> import lyacast
        >>> line = lyacast.predict_quasar(lyacast.simulate_quasar(seed=1))
        >>> line.sample(100).shape
        (100, 281)
    """

    spectrum: Spectrum
    model: QuasarModel
    red_min: float
    wavelength_rest: Floats
    flux: Floats
    error_modes: Floats
    dof: float
    flags: tuple[str, ...]

    status: ClassVar[str] = OK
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
        """The lower and upper edge of the band at each pixel, in the spectrum's flux unit.

        Args:
            level: the share of the probability that it holds, between 0 and 1.
        """
        return _band(np.log(self.flux), self.error_modes, self.dof, level)

    def sample(self, count: int, seed: int | None = 0) -> Floats:
        """Whole lines drawn with their correlations, shape (count, pixels), in the spectrum's flux unit.

        Args:
            count: how many.
            seed: of the draws; None for new ones each time.
        """
        check_size(count, MAX_DRAWS, "draws")
        errors = draw_errors(count, len(self.error_modes), self.dof, np.random.default_rng(seed))
        draws = errors @ self.error_modes
        draws += np.log(self.flux)
        return np.exp(draws, out=draws)

    def properties(self) -> dict[str, float]:
        """Numbers that sum up Lyα + N V, each with `_p16` and `_p84` partners.

        They are `line_flux` (the spectrum's flux unit × observed Å), `ew` (rest Å), `peak_velocity` (km/s)
        and `luminosity` (erg/s; NaN unless the spectrum is calibrated, and corrected for Galactic dust if its
        `ebv` is known).
        """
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
                note = f", {dust_note(self.spectrum)}" if name == "luminosity" else ""
                lines.append(f"  {label:19} {median:.3g}  (68%: {low:.3g} to {high:.3g}){note}")
        return "\n".join([*lines, f"  {'flags':19} {', '.join(self.flags) or 'none'}"])

    def to_table(self) -> Table:
        """A row a wavelength."""
        low, high = self.interval()
        unit = FLUX_UNIT if self.spectrum.calibrated else None
        meta = provenance(model=self.model.name, checksum=self.model.checksum, red_min=self.red_min)
        return Table(
            {"wavelength_rest": self.wavelength_rest, "flux": self.flux, "flux_p16": low, "flux_p84": high},
            units=["Angstrom", unit, unit, unit],
            meta=meta | {"id": self.spectrum.name, "z": self.spectrum.z, "flags": ",".join(self.flags)},
        )


@dataclass(frozen=True, eq=False)
class RefusedQuasar:
    """Holds the place of a spectrum without a prediction. Using it as a prediction raises the refusal.

    Attributes:
        spectrum: the one that was refused.
        status: why, for a person.
        kind: why, for a program.
    """

    spectrum: Spectrum
    status: str
    kind: Refusal

    def error(self) -> InputError:
        """The refusal, as `predict_quasar` raises it."""
        name = self.spectrum.name
        return InputError(f"{name}: {self.status}" if name else self.status, self.kind)

    def __getattr__(self, name: str) -> NoReturn:
        # Notebooks, pickle and numpy probe for private names, and expect AttributeError.
        if name.startswith("_") or name not in {*dir(QuasarPrediction), *QuasarPrediction.__annotations__}:
            raise AttributeError(f"A refused quasar has no attribute {name!r}.")
        raise self.error()


@dataclass(frozen=True, repr=False, eq=False)
class QuasarPredictions(Result):
    """The lines of many quasars: an entry for every spectrum, in order, to index, slice or loop over.

    An entry whose `status` is "ok" is what `predict_quasar` gives. Any other has only `spectrum`, `status`
    (the reason) and `kind` (a Refusal), and raises InputError if it is used as a prediction.

    Attributes:
        spectra, model: what the lines were predicted from.
        red_min: the rest wavelength in Å at and below which nothing was read.
        forecast: the model's arrays, NaN in refused rows. `columns` gives them in a handier form.

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=1), lyacast.simulate_quasar(seed=2).replace(z=None)]
        >>> lines = lyacast.predict_quasars(quasars)
        >>> [line.flux.shape for line in lines if line.status == "ok"]
        [(281,)]
        >>> print(lines[1].kind, len(lines[:1]))
        no_redshift 1
    """

    spectra: Sequence[Spectrum]
    model: QuasarModel
    red_min: float
    forecast: Forecast

    _drawn_by = "quasar.lines:draw_predictions"

    def __len__(self) -> int:
        return len(self.spectra)

    def __iter__(self) -> Iterator[QuasarPrediction | RefusedQuasar]:
        return map(self._entry, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> QuasarPrediction | RefusedQuasar: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: int | slice) -> QuasarPrediction | RefusedQuasar | Self:
        if not isinstance(index, slice):
            return self._entry(range(len(self))[index])
        rows, whole = range(len(self))[index], self.forecast
        part = replace(
            whole,
            log_flux=whole.log_flux[index],
            error_modes=whole.error_modes[index],
            flags={name: raised[index] for name, raised in whole.flags.items()},
            refusals={rows.index(row): refusal for row, refusal in whole.refusals.items() if row in rows},
        )
        return replace(self, spectra=self.spectra[index], forecast=part)

    def _entry(self, row: int) -> QuasarPrediction | RefusedQuasar:
        forecast = self.forecast
        if refusal := forecast.refusals.get(row):
            return RefusedQuasar(self.spectra[row], str(refusal), refusal.kind)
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
            "status": np.array([str(forecast.refusals.get(row, OK)) for row in rows], dtype=str),
            "flags": np.array([",".join(self._flags(row)) for row in rows], dtype=str),
            "calibrated": np.array([spectrum.calibrated for spectrum in self.spectra], dtype=bool),
            **dust_columns(self.spectra),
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
        """A row a quasar, as `columns` has them."""
        meta = provenance(model=self.model.name, checksum=self.model.checksum, red_min=self.red_min)
        return Table(self.columns(), meta=meta)

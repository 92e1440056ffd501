"""A linear relation: fitting one, predicting with it, and its file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.cuts import unusable
from lyacast.galaxy.linear.sample import FitSample
from lyacast.galaxy.linear.terms import LinearTerm, is_paper_set, own_columns, require, response_name
from lyacast.galaxy.relation import Target
from lyacast.galaxy.variables import OBSERVED_LYA
from lyacast.io.model_file import ModelFile

KIND = "galaxy-linear"
_ARRAYS = ("coefficients", "centre", "covariance", "low", "high")
# dex. At this width the mean is 14 times the median, and rests on a tail that nobody measured.
_MAX_WIDTH = 1.0
_DIVISORS = {"ew_lya": "lum_fuv", "ew_fuv": "lum_fuv", "fesc_lya": "sfr"}


@dataclass(frozen=True, eq=False)
class NormalPredictive:
    """A Gaussian for each galaxy: in log10 of the target if `log`, and otherwise in the target itself.

    In the second case a quantile at or below zero, which is net absorption, has the logarithm −inf.
    """

    centre: Floats
    width: Floats
    log: bool
    flags: dict[str, Bools]

    def quantile(self, probability: ArrayLike) -> Floats:
        value = self.centre + self.width * ndtri(probability)
        with np.errstate(divide="ignore"):
            return value if self.log else np.log10(np.maximum(value, 0))

    def cdf(self, log_value: ArrayLike) -> Floats:
        value = np.asarray(log_value, dtype=float)
        return ndtr(((value if self.log else 10**value) - self.centre) / self.width)

    def mean(self) -> Floats:
        return 10**self.centre * np.exp((np.log(10) * self.width) ** 2 / 2) if self.log else self.centre


@dataclass(frozen=True, eq=False)
class LinearRelation:
    """response = intercept + Σ coefficient × term. Arrays have one entry a term.

    Attributes:
        scatter: the leave-one-out RMS, and the least half-width of a 68% interval.
        noise: the scatter that would remain if the coefficients were exact.
        centre, covariance: the terms' means, and the covariance of the coefficients.
        low, high: the terms' range in training.
        usual_variance: the part of `scatter` that the training galaxies' measurement errors account for.
        beats_mean: whether cross-validation found the relation better than the mean response.
        settings: how it was fitted.
        ew_is_defined: whether the response is known to be the EW over the continuum at Lyα. A file of
            `ew_lya` without this may have been fitted to L(Lyα) / L(FUV), and is converted as if it was.
    """

    name: str
    response: LinearTerm
    terms: tuple[LinearTerm, ...]
    intercept: float
    coefficients: Floats
    scatter: float
    noise: float
    centre: Floats
    covariance: Floats
    low: Floats
    high: Floats
    usual_variance: float
    beats_mean: bool
    settings: Mapping[str, Any]
    ew_is_defined: bool = False

    @classmethod
    def fit(cls, sample: FitSample) -> Self:
        design, observed = sample.data[:, :-1], sample.data[:, -1]
        intercept, coefficients = least_squares.solve(sample.data)
        missed = least_squares.missed_when_left_out(sample.data)
        gain, gain_error = least_squares.gain(least_squares.missed_by_mean(observed), missed)
        # A left-out galaxy's residual has the variance noise² / (1 − leverage).
        noise = least_squares.rms(missed * np.sqrt(np.maximum(1 - least_squares.leverages(design), 0)))
        errors = [term.error(sample.values[:, i], sample.errors[:, i]) for i, term in enumerate(sample.terms)]
        return cls(
            name=f"linear-{sample.target}",
            response=sample.cuts.response,
            terms=sample.terms,
            intercept=float(intercept),
            coefficients=coefficients,
            scatter=least_squares.rms(missed),
            noise=noise,
            centre=design.mean(axis=0),
            covariance=noise**2 * least_squares.unit_covariance(design),
            low=design.min(axis=0),
            high=design.max(axis=0),
            usual_variance=min(float(np.mean(coefficients**2 @ np.square(errors))), noise**2),
            beats_mean=gain > gain_error,
            settings={**sample.settings, "galaxies": len(design)},
            ew_is_defined=sample.cuts.response.name == "ew_lya",
        )

    @property
    def own_columns(self) -> tuple[str, ...]:
        """The table columns that it reads and that lyacast has no name for."""
        return own_columns(self.terms)

    @property
    def has_paper_variables(self) -> bool:
        """Whether it is a relation of Runnholm et al. 2020, as published or refitted."""
        return is_paper_set(self.terms, self.response.name)

    @property
    def _ew_is_unknown(self) -> bool:
        return self.response.name == "ew_lya" and not self.ew_is_defined

    @property
    def checksum(self) -> str:
        return self.to_file().checksum

    def predict(self, galaxies: Galaxies, target: Target) -> NormalPredictive:
        """Predict for the rows that have every variable.

        The width is the cross-validated scatter. It grows where the coefficients' uncertainty is larger,
        and with measurement errors beyond those of the training galaxies.
        """
        factor, factor_error, flags = self._conversion(galaxies, target)
        galaxies = require(galaxies, [term.name for term in self.terms], user=f"The relation {self.name}")
        flags |= unusable(galaxies, self.terms)
        design = np.column_stack([term(galaxies.values[term.name]) for term in self.terms])
        for rows in flags.values():
            design[rows] = np.nan

        measurement_variance = sum(
            (coefficient * term.error(galaxies.values[term.name], galaxies.error(term.name))) ** 2
            for term, coefficient in zip(self.terms, self.coefficients, strict=True)
        )
        offsets = design - self.centre
        fit_variance = np.einsum("ij,ij->i", offsets @ self.covariance, offsets)
        variance = np.maximum(self.scatter**2, self.noise**2 + fit_variance)
        variance += np.maximum(measurement_variance - self.usual_variance, 0)
        centre = self.intercept + design @ self.coefficients + self.response.offset

        margin = 1e-6 * (self.high - self.low)
        beyond = (design < self.low - margin) | (design > self.high + margin)
        flags["outside_training_range"] = np.logical_or.reduce(beyond, axis=1)
        if not self.beats_mean:
            flags["no_better_than_mean"] = np.isfinite(centre)
        if self._ew_is_unknown:
            flags["ew_definition_unknown"] = np.isfinite(centre)
        if self.response.log:
            centre, width = centre + np.log10(factor), np.sqrt(variance + (factor_error / np.log(10)) ** 2)
            flags["too_uncertain"] = np.isfinite(centre) & (width > _MAX_WIDTH)
        else:
            centre, width = centre * factor, np.sqrt(variance + (centre * factor_error) ** 2) * factor
            flags["net_absorption_likely"] = centre <= 0
            flags["net_absorption_possible"] = (centre > 0) & (centre < width)
        if target == "fesc":
            flags["escape_fraction_above_one"] = centre > (0 if self.response.log else 1)
        return NormalPredictive(centre, width, self.response.log, flags)

    def _conversion(self, galaxies: Galaxies, target: Target) -> tuple[Floats, Floats, dict[str, Bools]]:
        """The target per unit of the response, its relative error, and the rows that have none."""
        response, wanted = self.response.name, response_name(target)
        if wanted == response:
            return np.ones(galaxies.size), np.zeros(galaxies.size), {}
        if "v_red" in (response, wanted):
            raise InputError(
                f"The relation {self.name} gives {response}, from which {wanted} does not follow. "
                f"Choose another `target=` or `relation=`, or fit one with `target={target!r}`."
            )
        response = "ew_fuv" if self._ew_is_unknown else response
        user = f"Turning the {response} of {self.name} into {wanted}"
        divisors = [_DIVISORS[name] for name in (response, wanted) if name in _DIVISORS]
        galaxies = require(galaxies, divisors, user=user)
        # Give every galaxy the same Lyα, and let the definitions of EW and escape fraction do the rest.
        measured = galaxies.measured()
        unit_source = replace(
            measured,
            values=_without_lya(measured.values) | {"lum_lya": np.ones(galaxies.size)},
            errors=_without_lya(measured.errors),
            upper_limits=_without_lya(measured.upper_limits),
        )
        unit_source = require(unit_source, [response, wanted], user=user)
        factor = unit_source.values[wanted] / unit_source.values[response]
        error = np.hypot(*(unit_source.error(name) / unit_source.values[name] for name in (wanted, response)))
        return factor, error, unusable(galaxies, [LinearTerm(name) for name in divisors])

    def to_file(self) -> ModelFile:
        fields = asdict(self)
        arrays = {name: fields.pop(name) for name in _ARRAYS}
        if not self.ew_is_defined:
            del fields["ew_is_defined"]  # so that a stored relation keeps its checksum
        return ModelFile(KIND, arrays, fields)

    @classmethod
    def from_file(cls, content: ModelFile) -> Self:
        if content.kind != KIND:
            raise InputError(
                f"This file holds a {content.kind} model. Give one from `lyacast galaxy fit`.",
                Refusal.UNREADABLE,
            )
        fields = {**content.metadata, **content.arrays}
        try:
            fields["response"] = LinearTerm(**fields["response"])
            fields["terms"] = tuple(LinearTerm(**term) for term in fields["terms"])
            return cls(**fields)
        except (KeyError, TypeError) as error:
            raise InputError(
                "This relation file is incomplete. Fit it again, or upgrade lyacast.", Refusal.UNREADABLE
            ) from error

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the file that `relation=` takes."""
        self.to_file().save(path, overwrite=overwrite)


def verdict(sample: FitSample, relation: LinearRelation) -> str:
    """For a summary: the leave-one-out error beside that of guessing the mean."""
    of_mean, amount = sample.rms_of_mean, sample.with_unit
    line = f"Leave-one-out RMS {amount(relation.scatter)}; the mean alone gives {amount(of_mean)}"
    if relation.beats_mean:
        return line
    doubt = ", within the standard error of the difference" if relation.scatter < of_mean else ""
    return f"{line}\nThis fit is no better than the mean{doubt}. Use fewer variables or more galaxies."


def _without_lya(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {name: column for name, column in columns.items() if name not in OBSERVED_LYA}

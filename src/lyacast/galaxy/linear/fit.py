"""Fitting a relation as Runnholm et al. 2020 do: least squares, with Monte Carlo errors (section 3.3)."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.reports import aligned, verdict
from lyacast.galaxy.linear.sample import Choices, Sample, gather_sample
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class RelationFit(Result):
    """A fitted relation and how well it describes the galaxies that it was fitted to.

    Attributes:
        relation: what `predict_galaxies(relation=...)` takes.
        coefficient_range: the 16th and 84th Monte Carlo percentiles, shape (2, terms + 1), intercept first.
        predicted_range: the same for each galaxy's prediction, shape (2, galaxies).
    """

    _drawn_by = "galaxy.fits:plot_fit"

    relation: LinearRelation
    sample: Sample
    coefficient_range: Floats
    predicted_range: Floats
    draws: int
    seed: int

    @property
    def observed(self) -> Floats:
        """The response, or its log10 in log space."""
        return self.sample.observed

    @property
    def predicted(self) -> Floats:
        relation = self.relation
        return (
            relation.intercept + self.sample.data[:, :-1] @ relation.coefficients + relation.response.offset
        )

    @property
    def r2(self) -> float:
        return least_squares.r_squared(self.observed, self.predicted)

    @property
    def rms(self) -> float:
        """Of the residuals: dex in log space, and otherwise in the response's unit."""
        return least_squares.rms(self.predicted - self.observed)

    @property
    def standard_errors(self) -> Floats:
        """The errors that the scatter about the fit implies, intercept first."""
        relation, size = self.relation, len(self.observed)
        noise_squared = self.rms**2 * size / (size - len(relation.terms) - 1)
        design = self.sample.data[:, :-1]
        inverse = least_squares.unit_covariance(design)
        intercept = 1 / size + relation.centre @ inverse @ relation.centre
        return np.sqrt(noise_squared * np.append(intercept, np.diag(inverse)))

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the file that `--relation` and `relation=` take."""
        self.relation.save(path, overwrite=overwrite)

    def _coefficients(self) -> dict[str, Any]:
        return {
            "term": ["intercept", *map(str, self.relation.terms)],
            "coefficient": np.append(self.relation.intercept, self.relation.coefficients),
            "standard_error": self.standard_errors,
            "resampled_p16": self.coefficient_range[0],
            "resampled_p84": self.coefficient_range[1],
        }

    def _table(self, columns: dict[str, Any]) -> Table:
        from astropy.table import Table

        record = provenance(
            model=self.relation.name,
            checksum=self.relation.checksum,
            seed=self.seed,
            draws=self.draws,
            **self.sample.settings,
        )
        return Table(columns, meta={**record, "r2": self.r2, "rms": self.rms})

    def to_table(self) -> Table:
        """A row a coefficient."""
        return self._table(self._coefficients())

    def predictions(self) -> Table:
        """A row a fitted galaxy. The percentiles show measurement errors alone, without the scatter."""
        response = self.relation.response
        name = f"log_{response.name}" if response.log else response.name
        low, high = self.predicted_range
        columns = {f"fit_{name}": self.predicted, f"fit_{name}_p16": low, f"fit_{name}_p84": high}
        return self._table({"id": self.sample.ids, f"observed_{name}": self.observed, **columns})

    def summary(self) -> str:
        sample = self.sample
        resampled = (
            f"Percentiles are of {self.draws:,} refits within the measurement errors. The added noise "
            "weakens slopes, so they need not enclose the coefficient."
            if sample.errors.any()
            else "The table has no errors to resample, so the percentiles have no width."
        )
        return "\n".join(
            [
                f"{self.relation.response}, fitted to {sample.describe()}",
                f"R² {self.r2:.3f}, RMS {sample.with_unit(self.rms)}",
                verdict(sample, self.relation),
                "",
                aligned(self._coefficients()),
                resampled,
            ]
        )


def fit_relation(
    source: Any = "lars", *, draws: int = 1000, seed: int = 0, **choices: Unpack[Choices]
) -> RelationFit:
    """Fit a linear relation to a table, a path, "lars" or "green-peas", and refit it to `draws` resamplings.

    `choices` are `variables`, `target`, `space`, `min_snr`, `min_ew` and `columns`: see `Choices`.
    """
    sample = check_fit(gather_sample(source, **choices))
    draws = sample.useful_draws(draws)
    coefficients, predictions = [], []
    for data in sample.resampled(draws, seed):
        intercepts, slopes = least_squares.solve(data)
        coefficients.append(np.column_stack([intercepts, slopes]))
        predictions.append(intercepts[:, None] + (data[..., :-1] @ slopes[..., None])[..., 0])
    coefficient_range, predicted_range = (
        np.percentile(np.concatenate(batches), [16, 84], axis=0, overwrite_input=True)
        for batches in (coefficients, predictions)
    )
    predicted_range += sample.cuts.response.offset
    return RelationFit(LinearRelation.fit(sample), sample, coefficient_range, predicted_range, draws, seed)

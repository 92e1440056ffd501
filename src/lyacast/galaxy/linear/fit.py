"""Fitting a relation as Runnholm et al. 2020 do: least squares, with Monte Carlo errors (section 3.3)."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.estimate import PROBABILITIES, SUFFIXES
from lyacast.galaxy.catalog.read import ColumnsLike
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.relation import LinearRelation, verdict
from lyacast.galaxy.linear.sample import FitSample, gather_sample, three_decimals
from lyacast.galaxy.linear.terms import FitSpace
from lyacast.galaxy.relation import Target
from lyacast.io.tables.write import format_table
from lyacast.provenance import provenance
from lyacast.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class RelationFit(Result):
    """A fitted relation and how well it describes the galaxies that it was fitted to.

    Attributes:
        relation: what `predict_galaxies` takes as its `relation`.
        sample: the galaxies and variables that were fitted, with `ids`, `names` and the rows `left_out`.
        coefficient_range: the 16th and 84th Monte Carlo percentiles, shape (2, terms + 1), intercept first.
        predicted_range: the same for each galaxy's prediction, in the unit of `observed`, shape
            (2, galaxies).
        draws: the number of Monte Carlo refits; 1 if the table has no errors.
        seed: of those refits.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_relation("lars", variables="sfr,ebv")
        >>> fit.to_table()["term"].tolist()
        ['intercept', 'log(sfr)', 'ebv']
        >>> fit.save("relation.npz")
    """

    _drawn_by = "galaxy.fits:plot_fit"

    relation: LinearRelation
    sample: FitSample
    coefficient_range: Floats
    predicted_range: Floats
    draws: int
    seed: int

    @property
    def observed(self) -> Floats:
        """The response in erg/s, Å, km/s or as a fraction, or its log10 in log space."""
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
        """Write the relation as a file, which every `relation=` takes.

        Args:
            path: the file, such as "relation.npz".
            overwrite: whether to replace a file that exists.
        """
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
        fitted = zip(SUFFIXES, [self.predicted, *self.predicted_range], strict=True)
        columns = {f"fit_{name}{suffix}": values for suffix, values in fitted}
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
                format_table(three_decimals(self._coefficients())),
                resampled,
            ]
        )


def fit_relation(
    source: Any = "lars",
    *,
    variables: str | Sequence[str] | None = None,
    target: Target = "luminosity",
    space: FitSpace | str | None = None,
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnsLike = None,
    draws: int = 1000,
    seed: int = 0,
) -> RelationFit:
    """Fit a linear relation by least squares, and refit it to resamplings within the measurement errors.

    Args:
        source: a table with measured Lyα, its path, "lars" or "green-peas".
        variables: "observable", "physical" and column names, listed or joined by commas. "log:NAME" takes a
            column's logarithm and "linear:NAME" does not. By default, what the table has of the set that
            it comes closest to holding, less what most rows lack.
        target: "luminosity" (erg/s), "ew" (rest Å), "ew_fuv" (the paper's EW, Lyα over the FUV luminosity,
            in Å), "fesc" or "v_red" (km/s).
        space: "log", "linear", or "semilog" for a linear response to logged variables. By default as in
            the paper: semilog for "fesc", and otherwise log.
        min_snr: the least signal-to-noise of the response. By default 1, and no cut in linear space.
        min_ew: keep only rest equivalent widths above this, in Å. By default 10 for the two EW targets,
            except in linear space, and otherwise no cut.
        columns: what the table's columns mean, as for `read_galaxies`.
        draws: how many resamplings to refit.
        seed: of the resamplings.

    Returns:
        The relation, with its coefficients' errors and its fit to each galaxy.

    Raises:
        InputError: if a column is missing, the variables are collinear or hold the response, or there are
            fewer galaxies than the variables plus three.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_relation("lars", variables="physical")
        >>> round(fit.r2, 2), round(fit.relation.scatter, 2)
        (0.85, 0.36)
    """
    sample = gather_sample(
        source,
        variables=variables,
        target=target,
        space=space,
        min_snr=min_snr,
        min_ew=min_ew,
        columns=columns,
    )
    check_fit(sample)
    draws = sample.useful_draws(draws)
    coefficients, predictions = [], []
    for data in sample.resampled(draws, seed):
        intercepts, slopes = least_squares.solve(data)
        coefficients.append(np.column_stack([intercepts, slopes]))
        predictions.append(intercepts[:, None] + (data[..., :-1] @ slopes[..., None])[..., 0])
    coefficient_range, predicted_range = (
        np.quantile(np.concatenate(batches), PROBABILITIES[1:], axis=0, overwrite_input=True)
        for batches in (coefficients, predictions)
    )
    predicted_range += sample.cuts.response.offset
    return RelationFit(LinearRelation.fit(sample), sample, coefficient_range, predicted_range, draws, seed)

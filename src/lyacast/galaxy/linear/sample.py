"""Choosing the galaxies and variables of a fit, and resampling them within their errors."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats, Ints
from lyacast.draws import check_seed
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.matching import match_columns
from lyacast.galaxy.catalog.read import Catalog, ColumnOptions, ColumnsLike
from lyacast.galaxy.catalog.sample import as_sample
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear.cuts import ResponseCuts, describe_left_out, row_ids, sift, unusable
from lyacast.galaxy.linear.least_squares import missed_by_mean, rms
from lyacast.galaxy.linear.terms import (
    FitSpace,
    LinearTerm,
    fit_space,
    listed,
    own_columns,
    parse_terms,
    require,
    usual_terms,
)
from lyacast.galaxy.relation import Target
from lyacast.galaxy.runnholm2020.tables import read_sample, source_name
from lyacast.galaxy.variables import LYA_STRENGTHS, VARIABLES
from lyacast.limits import MAX_DRAWS, check_size

MAX_RESAMPLED_ROWS = 100_000_000
_CELLS_AT_ONCE = 200_000


@dataclass(frozen=True, eq=False)
class FitSample:
    """The galaxies of one fit. Arrays have a row a galaxy and a column a term, with the response last.

    Attributes:
        rows: their places in the table.
        left_out: how many other rows were left out, by reason.
        values, errors: in the table's linear units.
        data: the terms' values, which the fit uses.
        sparse: variables that the default would have taken, if most galaxies had them.
    """

    source: str
    catalog: Catalog
    target: Target
    space: FitSpace
    terms: tuple[LinearTerm, ...]
    cuts: ResponseCuts
    rows: Ints
    left_out: dict[str, int]
    values: Floats
    errors: Floats
    data: Floats
    sparse: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def ids(self) -> np.ndarray:
        return row_ids(self.catalog, self.rows)

    @property
    def observed(self) -> Floats:
        """The response, or its log10 in log space."""
        return self.data[:, -1] + self.cuts.response.offset

    @property
    def rms_of_mean(self) -> float:
        """The error of predicting each galaxy by the mean of the others."""
        return rms(missed_by_mean(self.data[:, -1]))

    @property
    def is_large_enough(self) -> bool:
        """Whether a fit still has a galaxy to spare when one is left out."""
        return len(self.rows) >= len(self.terms) + 3

    @property
    def unit(self) -> str:
        """The unit of a residual."""
        return "dex" if self.cuts.response.log else VARIABLES[self.cuts.response.name].unit

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "table": self.source,
            "target": self.target,
            "space": self.space.value,
            "variables": [str(term) for term in self.terms],
            **self.cuts.settings,
            "column_options": self.catalog.mapping.options.settings(),
        }

    def with_terms(self, *terms: LinearTerm) -> FitSample:
        """The sample that the same table and cuts give for other variables."""
        return _select(self.source, self.catalog, self.target, self.space, terms, self.cuts)

    def holds(self, galaxies: Galaxies) -> Bools:
        """Which rows of another table repeat one of these galaxies, value for value."""
        names = [*self.names, self.cuts.response.name]
        theirs = require(galaxies, names, user="The test").values
        ours = set(map(tuple, self.values.tolist()))
        return np.array(
            [row in ours for row in zip(*(theirs[name].tolist() for name in names), strict=True)], bool
        )

    def describe(self) -> str:
        text = f"{len(self.rows):,} galaxies of {self.source}{describe_left_out(self.left_out)}"
        given, response = self.catalog.galaxies.values, self.cuts.response.name
        if response not in given and (response == "ew_lya" or "lum_lya" not in given):
            text += ", taking β as −2 where it is blank to go between EW and luminosity"
        if self.sparse:
            text += f", without {', '.join(self.sparse)}, which most of them lack"
        return text

    def with_unit(self, residual: float) -> str:
        return f"{residual:.3f} dex" if self.unit == "dex" else f"{residual:.3g} {self.unit}".strip()

    def useful_draws(self, draws: int) -> int:
        """How many of the `draws` asked for to make: without errors they would all be the same."""
        check_size(draws, MAX_DRAWS, "draws")
        if not self.errors.any():
            return 1
        if draws > (most := max(MAX_RESAMPLED_ROWS // len(self.rows), 1)):
            raise InputError(
                f"{len(self.rows):,} galaxies can be resampled at most {most:,} times. Lower `draws=`.",
                Refusal.TOO_LARGE,
            )
        return draws

    def resampled(self, draws: int, seed: int) -> Iterator[Floats]:
        """Batches of `data` redrawn from independent Gaussian errors, shape (batch, galaxies, terms + 1).

        A draw that a logarithm could not take is drawn again, which truncates its Gaussian at zero.
        """
        check_seed(seed)
        terms, generator = (*self.terms, self.cuts.response), np.random.default_rng(seed)
        logged = np.array([term.log for term in terms])
        step = max(1, _CELLS_AT_ONCE // self.values.size)
        for start in range(0, draws, step):
            noise = generator.standard_normal((min(step, draws - start), *self.values.shape))
            values = self.values + self.errors * noise
            again = np.nonzero(logged & (values <= 0))
            while again[0].size:
                cells = again[1:]
                values[again] = generator.normal(self.values[cells], self.errors[cells])
                again = tuple(axis[values[again] <= 0] for axis in again)
            yield np.stack([term(values[..., place]) for place, term in enumerate(terms)], axis=-1)


def gather_sample(
    source: Any,
    *,
    variables: str | Sequence[str] | None = None,
    target: Target = "luminosity",
    space: str | None = None,
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnsLike = None,
    later: Sequence[str] = (),
) -> FitSample:
    """The sample that `fit_relation`'s arguments describe. `later` is read too, for `with_terms`."""
    space = fit_space(space, target)
    cuts = ResponseCuts.choose(target, space, min_snr, min_ew)
    words = [*listed(variables), *later]
    own = own_columns(term for word in words for term in parse_terms([word], target, space))
    catalog = as_sample(read_sample(source, columns, extra=own))
    if space is not FitSpace.LINEAR:
        _refuse_skewed(catalog.galaxies, [name for name in own if name in words])
    sample = _select(source_name(source), catalog, target, space, parse_terms(variables, target, space), cuts)
    if variables is not None:
        return sample
    # One thinly measured column must not cost the fit most of its galaxies.
    usual = usual_terms(catalog.galaxies.values, target, space)
    values = require(catalog.galaxies, [term.name for term in usual], user="The fit").values
    sparse = tuple(term.name for term in usual if is_sparse(values[term.name][sample.rows]))
    return replace(sample.with_terms(*(term for term in usual if term.name not in sparse)), sparse=sparse)


def three_decimals(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A summary's columns with their floats as text, whose decimal points line up."""
    shown = dict(columns)
    for name, values in columns.items():
        if isinstance(values[0], float):
            form = ".3f" if 0.002 < np.abs(values).max() < 1e4 else ".3e"
            cells = [format(value, form) for value in values]
            shown[name] = np.strings.rjust(cells, max(map(len, [name, *cells])))
    return shown


def is_sparse(column: Floats) -> bool:
    """Whether most of it is blank."""
    return bool(np.isnan(column).sum() > len(column) / 2)


def _select(
    source: str,
    catalog: Catalog,
    target: Target,
    space: FitSpace,
    terms: tuple[LinearTerm, ...],
    cuts: ResponseCuts,
) -> FitSample:
    """The rows that have every variable and pass the cuts."""
    _refuse_response(catalog, terms, cuts.response)
    galaxies = require(catalog.galaxies, [*(term.name for term in terms), *cuts.needs], user="The fit")
    rows, left_out = sift(galaxies.size, cuts.failures(galaxies) | unusable(galaxies, terms))
    every = (*terms, cuts.response)
    values = np.column_stack([galaxies.values[term.name][rows] for term in every])
    errors = np.column_stack([np.abs(galaxies.error(term.name)[rows]) for term in every])
    data = np.column_stack([term(column) for term, column in zip(every, values.T, strict=True)])
    return FitSample(source, catalog, target, space, terms, cuts, rows, left_out, values, errors, data)


def _refuse_response(catalog: Catalog, terms: Sequence[LinearTerm], response: LinearTerm) -> None:
    """Refuse a predictor that is a measurement of Lyα."""
    # The red peak's velocity may predict how much Lyα escapes, as in Yang et al. 2017.
    barred = {response.name, *LYA_STRENGTHS}
    for term in terms:
        if barred & _meanings(catalog, term.name):
            raise own_response_error(term.name)


def _refuse_skewed(galaxies: Galaxies, names: Sequence[str]) -> None:
    """Refuse a column that would enter as it stands, though it spreads like a luminosity or a mass."""
    for name in names:
        values = galaxies.value(name)
        if (values := values[np.isfinite(values)]).size and values.min() > 0:
            low, median, high = np.percentile(values, [16, 50, 84])
            if high > 6 * low and values.mean() > 1.5 * median:
                raise InputError(
                    f"{name} runs from {values.min():.3g} to {values.max():.3g}, so it may belong in a power "
                    f"law. List it as log:{name}, or as linear:{name} to use it as it stands.",
                    Refusal.AMBIGUOUS,
                )


def _meanings(catalog: Catalog, name: str) -> set[str]:
    """The variables that a column holds, by the user's mapping or going by its name."""
    if name in VARIABLES or name not in catalog.table.colnames:
        return {name}
    by_name = match_columns(catalog.table[[name]][:0], ColumnOptions())[0].sources
    return {*by_name, *(variable for variable in VARIABLES if catalog.mapping.column(variable) == name)}


def own_response_error(name: str) -> InputError:
    return InputError(
        f"{name} is the response, or is worked out from it, so it cannot be its own predictor. "
        "Leave it out of the variables."
    )

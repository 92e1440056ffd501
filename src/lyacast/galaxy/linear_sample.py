"""Choosing the galaxies and variables of a fit, and resampling them within their errors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from lyacast.arrays import Bools, Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.catalog import Catalog, ColumnOptions, ColumnsLike
from lyacast.galaxy.columns.matching import match_columns
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.least_squares import collinear, correlations
from lyacast.galaxy.linear_cuts import Cuts, describe_left_out, row_ids, sift, unusable
from lyacast.galaxy.relation import Target
from lyacast.galaxy.samples import read_sample, source_name
from lyacast.galaxy.terms import Space, Term, own_columns, parse_terms, require, usual_terms
from lyacast.galaxy.variables import OBSERVED_LYA, VARIABLES
from lyacast.limits import MAX_DRAWS, check_size

MAX_VARIABLES = 100
MAX_RESAMPLED_ROWS = 100_000_000
_CELLS_AT_ONCE = 200_000


class Choices(TypedDict, total=False):
    """The options that fitting, validating and ranking share.

    Attributes:
        variables: "observable", "physical" and column names, listed or joined by commas. By default,
            what the table has of the set that it comes closest to holding.
        target: "luminosity" (the default), "ew", "fesc" or "v_red".
        space: "log", "linear", or "semilog" for a linear response to logged variables. By default as in
            the paper: semilog for "fesc", and otherwise log.
        min_snr: the least signal-to-noise of the response. By default 1, and no cut in linear space.
        min_ew: keep only Lyα equivalent widths above this, in Å. By default 10 for the target "ew",
            except in linear space, and otherwise no cut.
        columns: what the table's columns mean, as for `read_galaxies`.
    """

    variables: str | Sequence[str] | None
    target: Target
    space: Space | None
    min_snr: float | None
    min_ew: float | None
    columns: ColumnsLike


@dataclass(frozen=True, eq=False)
class Sample:
    """The galaxies of one fit. Arrays have a row a galaxy and a column a term, with the response last.

    Attributes:
        rows: their places in the table.
        left_out: how many other rows were left out, by reason.
        values, errors: in the table's linear units.
        data: the terms' values, which the fit uses.
    """

    source: str
    catalog: Catalog
    target: Target
    space: Space
    terms: tuple[Term, ...]
    cuts: Cuts
    rows: Ints
    left_out: dict[str, int]
    values: Floats
    errors: Floats
    data: Floats

    @property
    def names(self) -> list[str]:
        return [term.name for term in self.terms]

    @property
    def ids(self) -> np.ndarray:
        return row_ids(self.catalog, self.rows)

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
            "space": self.space,
            "variables": [str(term) for term in self.terms],
            **self.cuts.settings,
            "column_options": self.catalog.mapping.options.settings(),
        }

    def with_terms(self, *terms: Term) -> Sample:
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
            text += ", taking EW as L(Lyα) / L(FUV)"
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
                f"{len(self.rows):,} galaxies can be resampled at most {most:,} times. Lower --draws."
            )
        return draws

    def resampled(self, draws: int, seed: int) -> Iterator[Floats]:
        """Batches of `data` redrawn from independent Gaussian errors, shape (batch, galaxies, terms + 1).

        A draw that a logarithm could not take is drawn again, which truncates its Gaussian at zero.
        """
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
    space: Space | None = None,
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnsLike = None,
    extra: Sequence[str] = (),
) -> Sample:
    """The sample that `Choices` describe. The table's own columns `extra` are read too, for later use."""
    space = space or ("semilog" if target == "fesc" else "log")
    cuts = Cuts.choose(target, space, min_snr, min_ew)
    terms = () if variables is None else parse_terms(variables, target, space)
    catalog = read_sample(source, columns, extra=[*own_columns(terms), *extra])
    if variables is None:
        terms = usual_terms(catalog.galaxies.values, target, space)
    return _select(source_name(source), catalog, target, space, terms, cuts)


def _select(
    source: str, catalog: Catalog, target: Target, space: Space, terms: tuple[Term, ...], cuts: Cuts
) -> Sample:
    """The rows that have every variable and pass the cuts."""
    # The red peak's velocity may predict how much Lyα escapes, as in Yang et al. 2017.
    barred = {cuts.response.name} | set(OBSERVED_LYA) - {"v_red"}
    for term in terms:
        if barred & _meanings(catalog, term.name):
            raise _own_response(term.name)
    galaxies = require(catalog.galaxies, [*(term.name for term in terms), *cuts.needs], user="The fit")
    rows, left_out = sift(galaxies.size, cuts.failures(galaxies) | unusable(galaxies, terms))
    every = (*terms, cuts.response)
    values = np.column_stack([galaxies.values[term.name][rows] for term in every])
    errors = np.column_stack([np.abs(galaxies.error(term.name)[rows]) for term in every])
    data = np.column_stack([term(column) for term, column in zip(every, values.T, strict=True)])
    return Sample(source, catalog, target, space, terms, cuts, rows, left_out, values, errors, data)


def check_fit(sample: Sample) -> Sample:
    """Refuse a sample that least squares cannot fit and cross-validate."""
    names, count = sample.names, len(sample.terms)
    if not names:
        raise InputError("There is no variable to fit. Name some of the table's columns with --variables.")
    check_size(count, MAX_VARIABLES, "variables")
    if not sample.is_large_enough:
        raise InputError(
            f"Too few galaxies for {count} variable{'s' * (count > 1)}: a fit and its test take at least "
            f"{count + 3}, and there are {sample.describe()}. Use fewer variables or more galaxies."
        )
    for name, spread in zip([*names, sample.cuts.response.name], np.ptp(sample.data, axis=0), strict=True):
        if not spread:
            raise InputError(f"{name} is the same for every galaxy, so it cannot be in a fit. Leave it out.")
    for name in own_columns(sample.terms):
        if _copies_lya(sample, sample.values[:, names.index(name)]):
            raise _own_response(name)
    if group := collinear(sample.data[:, :-1]):
        raise InputError(
            f"The variables {', '.join(names[place] for place in group)} are collinear: one follows from the "
            "others, so their coefficients are not determined. Leave one of them out."
        )
    return sample


def _meanings(catalog: Catalog, name: str) -> set[str]:
    """The variables that a column holds, by the user's mapping or going by its name."""
    if name in VARIABLES or name not in catalog.table.colnames:
        return {name}
    by_name = match_columns(catalog.table[[name]][:0], ColumnOptions())[0].sources
    return {*by_name, *(variable for variable in VARIABLES if catalog.mapping.column(variable) == name)}


def _copies_lya(sample: Sample, column: Floats) -> bool:
    """Whether a column is the response in another unit, or as a logarithm or magnitude."""
    response = sample.values[:, -1]
    forms = [response, np.log10(response)] if response.min() > 0 else [response]
    return bool(np.abs(correlations(np.column_stack([*forms, column]))[-1, :-1]).max() > 0.9999)


def _own_response(name: str) -> InputError:
    return InputError(
        f"{name} is the response, or is worked out from it, so it cannot be its own predictor. "
        "Leave it out of the variables."
    )

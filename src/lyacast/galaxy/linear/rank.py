"""Forward and backward selection of variables, and its Monte Carlo (section 3.5).

Nothing is refitted. Eliminating a variable from the correlation matrix gives at once what every other one
would add to R², so a ranking takes one small update a variable, for all resamplings together.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats, Ints
from lyacast.galaxy.catalog.read import ColumnsLike
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.sample import FitSample, gather_sample, three_decimals
from lyacast.galaxy.linear.terms import FitSpace
from lyacast.galaxy.relation import Target
from lyacast.io.tables.write import format_table
from lyacast.provenance import provenance
from lyacast.result import Result


class SelectionMethod(StrEnum):
    """Adding the variable that raises R² most, or dropping the one that lowers it least."""

    FORWARD = "forward"
    BACKWARD = "backward"


def selection_ranks(data: Floats) -> tuple[Ints, Ints]:
    """Forward and backward ranks, 1 for the most important, shape (batch, variables).

    `data` has shape (batch, galaxies, variables + 1), with the response last.
    """
    matrix = least_squares.correlations(data)
    # Going backward is the same elimination on the inverse matrix, whose last column then holds the
    # coefficients: dropping a variable costs coefficient² / its diagonal element.
    backward = np.zeros_like(matrix)
    backward[:, :-1, :-1] = np.linalg.inv(matrix[:, :-1, :-1])
    backward[:, :-1, -1:] = backward[:, :-1, :-1] @ matrix[:, :-1, -1:]
    return _elimination_steps(matrix, 1) + 1, data.shape[-1] - 1 - _elimination_steps(backward, -1)


def _elimination_steps(matrix: Floats, sign: int) -> Ints:
    """The step at which each variable goes, by the largest (sign 1) or smallest change of R²."""
    matrix = matrix[:, :-1].copy()
    batch, count = np.arange(len(matrix)), matrix.shape[1]
    steps = np.full((len(matrix), count), -1)
    for step in range(count):
        waiting = steps < 0
        diagonal = np.where(waiting, np.diagonal(matrix, axis1=1, axis2=2), 1)
        chosen = np.argmax(np.where(waiting, sign * matrix[..., -1] ** 2 / diagonal, -np.inf), axis=1)
        steps[batch, chosen] = step
        row = matrix[batch, chosen]
        matrix -= row[:, :-1, None] * (row / diagonal[batch, chosen, None])[:, None, :]
    return steps


@dataclass(frozen=True, repr=False, eq=False)
class Ranking(Result):
    """Variables by importance. Each dict has the keys "forward" and "backward".

    Attributes:
        sample: the galaxies and variables that were ranked; its `names` give the order of the arrays.
        ranks: each variable's rank on the measured values, 1 for the most important, shape (variables,).
        frequencies: how often resampling gave each variable each rank, shape (variables, ranks).
        r2: of the fit to the first 1, 2, … variables of the forward order.
        leave_one_out_rms: of the same fits; dex in log space, and otherwise in the response's unit.
        draws: the number of resamplings; 1 if the table has no errors.
        seed: of the resamplings.

    Example:
        >>> import lyacast
        >>> ranking = lyacast.rank_variables("lars", variables="mass,ebv,sfr")
        >>> ranking.frequencies["forward"].shape, ranking.backward[0]
        ((3, 3), 'sfr')
    """

    _drawn_by = "galaxy.ranks:plot_ranking"

    sample: FitSample
    ranks: dict[str, Ints]
    frequencies: dict[str, Floats]
    r2: Floats
    leave_one_out_rms: Floats
    draws: int
    seed: int

    @property
    def forward(self) -> list[str]:
        """The variables' names, the most important first."""
        return [self.sample.names[place] for place in np.argsort(self.ranks[SelectionMethod.FORWARD])]

    @property
    def backward(self) -> list[str]:
        return [self.sample.names[place] for place in np.argsort(self.ranks[SelectionMethod.BACKWARD])]

    def mean_rank(self, method: str) -> Floats:
        """Each variable's mean rank over the resamplings, shape (variables,).

        Args:
            method: "forward" or "backward".
        """
        return self.frequencies[method] @ np.arange(1, len(self.sample.terms) + 1)

    def _columns(self) -> dict[str, Any]:
        order = np.argsort(self.ranks[SelectionMethod.FORWARD])
        return {
            "variable": self.forward,
            **{f"{method}_rank": self.ranks[method][order] for method in SelectionMethod},
            **{f"{method}_mean": self.mean_rank(method)[order] for method in SelectionMethod},
            "r2": self.r2,
            "leave_one_out_rms": self.leave_one_out_rms,
        }

    def to_table(self) -> Table:
        """A row a variable, in forward order. `forward_share_3` is how often it came third."""
        order = np.argsort(self.ranks[SelectionMethod.FORWARD])
        shares = {
            f"{method}_share_{rank}": column[order]
            for method in SelectionMethod
            for rank, column in enumerate(self.frequencies[method].T, 1)
        }
        record = provenance(seed=self.seed, draws=self.draws, **self.sample.settings)
        return Table(self._columns() | shares, meta=record)

    def summary(self) -> str:
        sample = self.sample
        resampled = (
            f"Means are over {self.draws:,} resamplings within the measurement errors."
            if sample.errors.any()
            else "The table has no errors to resample, so the means say nothing of the ranks' stability."
        )
        return "\n".join(
            [
                f"Variables for {sample.cuts.response.name}, ranked on {sample.describe()}",
                format_table(three_decimals(self._columns())),
                resampled,
                "The last two columns are for each variable with all above it. The order was chosen on these "
                "galaxies, so the lowest RMS is optimistic.",
            ]
        )


def rank_variables(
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
) -> Ranking:
    """Rank variables by forward and backward selection, as measured and resampled within their errors.

    Args:
        source: a table with measured Lyα, its path, "lars" or "green-peas".
        variables: "observable", "physical" and column names, as for `fit_relation`.
        target: "luminosity", "ew", "ew_fuv", "fesc" or "v_red".
        space: "log", "semilog" or "linear", as for `fit_relation`.
        min_snr: the least signal-to-noise of the response; by default as for `fit_relation`.
        min_ew: keep only rest equivalent widths above this, in Å; by default as for `fit_relation`.
        columns: what the table's columns mean, as for `read_galaxies`.
        draws: how many resamplings to rank.
        seed: of the resamplings.

    Returns:
        Each variable's rank as measured, and how often it took each rank.

    Raises:
        InputError: where `fit_relation` would refuse the same variables.

    Example:
        >>> import lyacast
        >>> lyacast.rank_variables("lars", variables="physical").forward[:3]
        ['sfr', 'ebv', 'f_cov']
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
    count = len(sample.terms)
    tallies = np.zeros((len(SelectionMethod), count, count))
    for data in sample.resampled(draws, seed):
        for tally, drawn in zip(tallies, selection_ranks(data), strict=True):
            np.add.at(tally, (np.arange(count), drawn - 1), 1)
    ranks: dict[str, Ints] = {
        method: rank[0]
        for method, rank in zip(SelectionMethod, selection_ranks(sample.data[None]), strict=True)
    }

    order = np.argsort(ranks[SelectionMethod.FORWARD])
    ordered = least_squares.standardised(sample.data[:, order])
    explained = least_squares.standardised(sample.data)[:, -1] @ np.linalg.qr(ordered).Q
    errors = [
        least_squares.rms(least_squares.missed_when_left_out(sample.data[:, [*order[:used], -1]]))
        for used in range(1, count + 1)
    ]
    frequencies: dict[str, Floats] = dict(zip(SelectionMethod, tallies / draws, strict=True))
    return Ranking(sample, ranks, frequencies, np.cumsum(explained**2), np.array(errors), draws, seed)

"""Which measurement to take next: the one that cuts the cross-validated error most."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnsLike
from lyacast.galaxy.derived import derivable
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.least_squares import missed_when_left_out, rms
from lyacast.galaxy.linear.sample import FitSample, gather_sample, is_sparse, three_decimals
from lyacast.galaxy.linear.terms import FitSpace, listed, parse_terms
from lyacast.galaxy.relation import Target
from lyacast.galaxy.runnholm2020.tables import is_packaged, read_sample, share_options
from lyacast.galaxy.variables import OBSERVED_LYA, VARIABLES
from lyacast.io.tables.write import format_table
from lyacast.provenance import provenance
from lyacast.result import Result

_MEASURABLE = [name for name in VARIABLES if name not in {*OBSERVED_LYA, "z", "distance", "ebv_mw"}]


class MeasurementGain(NamedTuple):
    """The leave-one-out RMS without and with one more variable, on the galaxies that have it."""

    variable: str
    galaxies: int
    rms_without: float
    rms_with: float
    gain: float
    gain_err: float


@dataclass(frozen=True, repr=False, eq=False)
class MeasurementPlan(Result):
    """What one more measurement would gain. Errors are in dex, or outside log space in the response's unit.

    Attributes:
        sample: the galaxies that judged it, with the variables already in hand.
        candidates: for each, its `variable`, `galaxies`, `rms_without`, `rms_with`, `gain` and `gain_err`.
            The largest gain comes first.
        current_rms: the leave-one-out RMS of the variables in hand.
        chosen_rms: the RMS after adding the best candidate, when each galaxy is left out of that choice too.
        unused: variables in hand that were left out, with the reason.

    Example:
        >>> import lyacast
        >>> plan = lyacast.next_measurement("sfr", variables="ebv,oh")
        >>> round(plan.current_rms, 2), round(plan.best.rms_with, 2), plan.is_clear
        (0.5, 0.4, True)
    """

    _drawn_by = "galaxy.ranks:plot_plan"

    sample: FitSample
    candidates: tuple[MeasurementGain, ...]
    current_rms: float
    chosen_rms: float
    unused: dict[str, str]

    @property
    def best(self) -> MeasurementGain:
        return self.candidates[0]

    @property
    def is_clear(self) -> bool:
        """Whether the best gain exceeds its standard error, and survives cross-validating the choice."""
        return self.best.gain > self.best.gain_err and self.chosen_rms < self.current_rms

    def _columns(self) -> dict[str, Any]:
        return {name: [getattr(each, name) for each in self.candidates] for name in MeasurementGain._fields}

    def to_table(self) -> Table:
        """A row a candidate."""
        return Table(self._columns(), meta=provenance(**self.sample.settings))

    def summary(self) -> str:
        sample, best, amount = self.sample, self.best, self.sample.with_unit
        change = f"{amount(best.rms_without)} becomes {amount(best.rms_with)} (± {amount(best.gain_err)})"
        response, in_hand = sample.cuts.response.name, ", ".join(sample.names) or "nothing"
        return "\n".join(
            [
                f"Leave-one-out RMS of {response} from {in_hand}: {amount(self.current_rms)}",
                f"on {sample.describe()}",
                *(f"Not used: {name}, which {reason}." for name, reason in self.unused.items()),
                f"Measure {best.variable} next: {change}."
                if self.is_clear
                else f"No measurement clearly helps. The best is {best.variable}: {change}.",
                f"With each galaxy also left out of choosing the best, the RMS is {amount(self.chosen_rms)}.",
                "",
                format_table(three_decimals(self._columns())),
            ]
        )


def next_measurement(
    have: Any,
    source: Any = "lars",
    *,
    variables: str | Sequence[str] | None = None,
    target: Target = "luminosity",
    space: FitSpace | str | None = None,
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnsLike = None,
) -> MeasurementPlan:
    """Judge each measurement that could be added to yours, by the fall in the leave-one-out error.

    Args:
        have: the variables in hand, listed or joined by commas; or your table or its path, whose columns
            count if half the rows have them.
        source: the galaxies to judge on: a table with measured Lyα, its path, "lars" or "green-peas".
        variables: the candidates, named as for `fit_relation`. By default, every variable of `source` that
            lyacast has a name for.
        target: "luminosity", "ew", "ew_fuv", "fesc" or "v_red".
        space: "log", "semilog" or "linear", as for `fit_relation`.
        min_snr: the least signal-to-noise of the response; by default as for `fit_relation`.
        min_ew: keep only rest equivalent widths above this, in Å; by default as for `fit_relation`.
        columns: what the columns mean, as for `read_galaxies`, in each of the tables that is your own.

    Returns:
        The candidates with their gains, the best first.

    Raises:
        InputError: if no candidate is new and shared by enough galaxies, or a variable holds the response.

    Example:
        >>> import lyacast
        >>> lyacast.next_measurement("sfr", variables="physical").best.variable
        'ebv'
    """
    sparse: list[str] = []
    if is_table(have):
        own_columns, columns = share_options(columns, have, source)
        have, sparse = _held_and_sparse(have, own_columns)
    empty = gather_sample(
        source,
        variables=(),
        target=target,
        space=space,
        min_snr=min_snr,
        min_ew=min_ew,
        columns=columns,
        later=[*listed(have), *listed(variables)],
    )
    sample, unused = _with_held(empty, have)
    options = _with_each_candidate(sample, variables, in_hand=derivable([*sample.names, *unused]))
    return MeasurementPlan(
        sample=sample,
        candidates=tuple(sorted(map(_judged, options), key=lambda candidate: -candidate.gain)),
        current_rms=rms(missed_when_left_out(sample.data)),
        chosen_rms=_chosen_rms(sample, options),
        unused=unused | dict.fromkeys(sparse, "most of your rows lack"),
    )


def _held_and_sparse(table: Any, columns: ColumnsLike) -> tuple[list[str], list[str]]:
    """The variables that at least half of a table's rows have, and its others."""
    values = read_sample(table, columns).galaxies.values
    names = [name for name in _MEASURABLE if name in values]
    sparse = [name for name in names if is_sparse(values[name])]
    return [name for name in names if name not in sparse], sparse


def _with_held(sample: FitSample, held: str | Sequence[str]) -> tuple[FitSample, dict[str, str]]:
    """The sample with the variables in hand, and why any of them is left out."""
    known, unused = derivable(sample.catalog.galaxies.values), {}
    for term in parse_terms(held, sample.target, sample.space):
        if term.name not in known:
            unused[term.name] = f"{sample.source} lacks"
        elif _redundant(larger := sample.with_terms(*sample.terms, term)):
            unused[term.name] = "follows from the others"
        else:
            check_fit(larger)
            sample = larger
    return sample, unused


def _with_each_candidate(
    sample: FitSample, wanted: str | Sequence[str] | None, in_hand: set[str]
) -> list[FitSample]:
    """The sample with one more variable, for each that is new and that enough galaxies have."""
    known = derivable(sample.catalog.galaxies.values)
    # m_uv is lum_fuv in another unit.
    wanted = wanted or [name for name in _MEASURABLE if name in known and name != "m_uv"]
    options = [
        sample.with_terms(*sample.terms, term)
        for term in parse_terms(wanted, sample.target, sample.space)
        if term.name not in in_hand
    ]
    options = [option for option in options if option.is_large_enough and not _redundant(option)]
    if not options:
        raise InputError(
            f"There is no further variable to judge: the {sample.describe()} have none that is new and that "
            "enough of them share. List fewer in `have=`, or name candidates with `variables=`."
        )
    for option in options:
        check_fit(option)
    return options


def is_table(have: Any) -> bool:
    """Whether `have` is a table, and not names of variables."""
    if isinstance(have, str):
        # Path.exists would raise for a list of names that is too long to be a file's.
        return is_packaged(have) or os.path.exists(have)  # noqa: PTH110
    return not isinstance(have, list | tuple)


def _redundant(sample: FitSample) -> bool:
    return sample.is_large_enough and bool(least_squares.collinear(sample.data[:, :-1]))


def _before_and_after(data: Floats) -> tuple[Floats, Floats]:
    """The leave-one-out residuals without and with the last variable."""
    return missed_when_left_out(np.delete(data, -2, axis=1)), missed_when_left_out(data)


def _judged(option: FitSample) -> MeasurementGain:
    before, after = _before_and_after(option.data)
    return MeasurementGain(
        option.names[-1], len(after), rms(before), rms(after), *least_squares.gain(before, after)
    )


def _chosen_rms(sample: FitSample, options: list[FitSample]) -> float:
    """Cross-validate the choice itself, since the best of many candidates owes part of its gain to luck."""
    size = len(sample.rows)
    groups = np.array_split(np.random.RandomState(0).permutation(size), size if size <= 50 else 5)
    predicted = np.empty(size)
    for group, without in zip(groups, least_squares.held_out(sample.data, groups), strict=True):
        predicted[group] = without  # Stands for a galaxy that lacks the chosen variable.
        hidden = [np.isin(option.rows, sample.rows[group]) for option in options]
        gains = [
            least_squares.gain(*_before_and_after(option.data[~rows]))[0] if np.sum(~rows) > 2 else -np.inf
            for option, rows in zip(options, hidden, strict=True)
        ]
        option, rows = options[np.argmax(gains)], np.flatnonzero(hidden[np.argmax(gains)])
        predicted[np.searchsorted(sample.rows, option.rows[rows])] = next(
            least_squares.held_out(option.data, [rows])
        )
    return rms(predicted - sample.data[:, -1])

"""Which measurement to take next: the one that cuts the cross-validated error most."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.derived import derivable
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.least_squares import missed_when_left_out, rms
from lyacast.galaxy.linear.reports import aligned
from lyacast.galaxy.linear.sample import Choices, Sample, gather_sample, is_sparse
from lyacast.galaxy.linear.terms import listed, parse_terms
from lyacast.galaxy.runnholm2020.tables import is_packaged, read_sample, share_options
from lyacast.galaxy.variables import OBSERVED_LYA, VARIABLES
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table

_MEASURABLE = [name for name in VARIABLES if name not in {*OBSERVED_LYA, "z", "distance"}]


class Candidate(NamedTuple):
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
        candidates: the largest gain first.
        current_rms: the leave-one-out RMS of the variables in hand.
        chosen_rms: the RMS after adding the best candidate, when each galaxy is left out of that choice too.
        unused: variables in hand that were left out, with the reason.
    """

    _drawn_by = "galaxy.ranks:plot_plan"

    sample: Sample
    candidates: tuple[Candidate, ...]
    current_rms: float
    chosen_rms: float
    unused: dict[str, str]

    @property
    def best(self) -> Candidate:
        return self.candidates[0]

    @property
    def is_clear(self) -> bool:
        """Whether the best gain exceeds its standard error, and survives cross-validating the choice."""
        return self.best.gain > self.best.gain_err and self.chosen_rms < self.current_rms

    def _columns(self) -> dict[str, Any]:
        return dict(zip(Candidate._fields, zip(*self.candidates, strict=True), strict=True))

    def to_table(self) -> Table:
        """A row a candidate."""
        from astropy.table import Table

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
                aligned(self._columns()),
            ]
        )


def next_measurement(have: Any, source: Any = "lars", **choices: Unpack[Choices]) -> MeasurementPlan:
    """Judge, on the galaxies of `source`, each measurement that could be added to those that you `have`.

    `have` is names, listed or joined by commas, or your table, whose columns count if half the rows have
    them. `choices` are as for `fit_relation`, except that `variables` names the candidates: by default every
    variable of `source` that lyacast has a name for.
    """
    held, wanted = have, choices.pop("variables", None)
    sparse: list[str] = []
    if is_table(have):
        columns, choices["columns"] = share_options(choices.get("columns"), have, source)
        values = read_sample(have, columns).galaxies.values
        sparse = [name for name in _MEASURABLE if name in values and is_sparse(values[name])]
        held = [name for name in _MEASURABLE if name in values and name not in sparse]
    sample = gather_sample(source, variables=(), later=[*listed(held), *listed(wanted)], **choices)  # type: ignore[misc]
    known, unused = derivable(sample.catalog.galaxies.values), {}
    for term in parse_terms(held, sample.target, sample.space):
        if term.name not in known:
            unused[term.name] = f"{sample.source} lacks"
        elif _redundant(larger := sample.with_terms(*sample.terms, term)):
            unused[term.name] = "follows from the others"
        else:
            sample = check_fit(larger)

    in_hand = derivable([*sample.names, *unused])
    unused |= dict.fromkeys(sparse, "most of your rows lack")
    # m_uv is lum_fuv in another unit.
    wanted = wanted or [name for name in _MEASURABLE if name in known and name != "m_uv"]
    options = [
        sample.with_terms(*sample.terms, term)
        for term in parse_terms(wanted, sample.target, sample.space)
        if term.name not in in_hand
    ]
    options = [check_fit(option) for option in options if option.is_large_enough and not _redundant(option)]
    if not options:
        raise InputError(
            f"There is no further variable to judge: the {sample.describe()} have none that is new and that "
            "enough of them share. List fewer in --have, or name candidates with --variables."
        )
    candidates = sorted(map(_judged, options), key=lambda candidate: -candidate.gain)
    return MeasurementPlan(
        sample,
        tuple(candidates),
        rms(missed_when_left_out(sample.data)),
        _chosen_rms(sample, options),
        unused,
    )


def is_table(have: Any) -> bool:
    """Whether `have` is a table, and not names of variables."""
    if isinstance(have, str):
        # Path.exists would raise for a list of names that is too long to be a file's.
        return is_packaged(have) or os.path.exists(have)  # noqa: PTH110
    return not isinstance(have, list | tuple)


def _redundant(sample: Sample) -> bool:
    return sample.is_large_enough and bool(least_squares.collinear(sample.data[:, :-1]))


def _before_and_after(data: Floats) -> tuple[Floats, Floats]:
    """The leave-one-out residuals without and with the last variable."""
    return missed_when_left_out(np.delete(data, -2, axis=1)), missed_when_left_out(data)


def _judged(option: Sample) -> Candidate:
    before, after = _before_and_after(option.data)
    return Candidate(
        option.names[-1], len(after), rms(before), rms(after), *least_squares.gain(before, after)
    )


def _chosen_rms(sample: Sample, options: list[Sample]) -> float:
    """Cross-validate the choice itself, since the best of many candidates owes part of its gain to luck."""
    size = len(sample.rows)
    groups: list[Ints] = next(least_squares.k_folds(size, size if size <= 50 else 5, repeats=1, seed=0))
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

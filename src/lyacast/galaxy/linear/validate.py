"""Cross-validating a fit (section 3.4 of Runnholm et al. 2020)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.least_squares import rms
from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.reports import verdict
from lyacast.galaxy.linear.sample import Choices, Sample, gather_sample
from lyacast.galaxy.linear.score import RelationScore, score_with_cuts
from lyacast.galaxy.linear.terms import response_term
from lyacast.galaxy.runnholm2020.tables import share_options
from lyacast.limits import check_size
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table

MAX_FOLDS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """The errors of a fit on galaxies left out of it: dex in log space, and otherwise in the response's unit.

    Attributes:
        relation: the fit to all the galaxies.
        fold_rms: the RMS on each held-out fold, shape (repeats, folds).
        held_out: each galaxy's response as the fit to all the others predicts it.
        test: the score on the second table, if one was given.
    """

    _drawn_by = "galaxy.fits:plot_validation"

    relation: LinearRelation
    sample: Sample
    fold_rms: Floats
    held_out: Floats
    test: RelationScore | None
    seed: int

    @property
    def k_fold_rms(self) -> float:
        """The mean over all folds, which the paper calls CVS."""
        return float(self.fold_rms.mean())

    @property
    def k_fold_spread(self) -> float:
        """The standard deviation of that from one repeat to the next."""
        return float(self.fold_rms.mean(axis=1).std())

    @property
    def leave_one_out_rms(self) -> float:
        return self.relation.scatter

    def to_table(self) -> Table:
        """A row a check."""
        from astropy.table import Table

        repeats, folds = self.fold_rms.shape
        size, unit = len(self.held_out), self.sample.unit
        rows = [
            (f"{folds}-fold x {repeats}", size, self.k_fold_rms, unit),
            ("leave-one-out", size, self.leave_one_out_rms, unit),
            ("mean alone", size, self.sample.rms_of_mean, unit),
        ]
        if self.test:
            rows.append((f"test on {self.test.source}", len(self.test.ids), self.test.rms, "dex"))
        record = provenance(
            model=self.relation.name, checksum=self.relation.checksum, seed=self.seed, **self.sample.settings
        )
        return Table(rows=rows, names=["check", "galaxies", "rms", "unit"], meta=record)

    def summary(self) -> str:
        sample, (repeats, folds) = self.sample, self.fold_rms.shape
        lines = [
            f"{self.relation.response} from {', '.join(sample.names)}",
            f"on {sample.describe()}",
            f"{folds}-fold × {repeats} RMS {sample.with_unit(self.k_fold_rms)} "
            f"(repeats differ by {sample.with_unit(self.k_fold_spread)})",
            verdict(sample, self.relation),
        ]
        return "\n".join([*lines, "", self.test.summary()] if self.test else lines)


def validate_relation(
    source: Any = "lars",
    *,
    test: Any = None,
    folds: int = 3,
    repeats: int = 100,
    seed: int = 0,
    **choices: Unpack[Choices],
) -> Validation:
    """Cross-validate a fit, by repeated folds and by leaving one out, and score it on the table `test`.

    `choices` are as for `fit_relation`, and apply to both tables. A row that is in both is no test,
    and is left out of the score.
    """
    if test is not None:
        choices["columns"], test_columns = share_options(choices.get("columns"), source, test)
    sample = check_fit(gather_sample(source, **choices))
    size, observed = len(sample.rows), sample.data[:, -1]
    if not 2 <= folds <= size:
        raise InputError(f"{size} galaxies can make 2 to {size} folds, not {folds}. Change --folds.")
    check_size(folds * repeats, MAX_FOLDS, "folds × repeats")
    if (training := size * (folds - 1) // folds) <= len(sample.terms):
        raise InputError(
            f"Too few galaxies: {folds} folds leave {training} to fit {len(sample.terms)} variables and an "
            "intercept. Use fewer variables, or raise --folds."
        )
    relation = LinearRelation.fit(sample)
    score = None
    if test is not None:
        cuts = replace(sample.cuts, response=response_term(sample.target, "log"))
        score = score_with_cuts(relation, test, sample.target, cuts, test_columns, fitted=sample)
    fold_rms = [
        [
            rms(predicted - observed[rows])
            for rows, predicted in zip(groups, least_squares.held_out(sample.data, groups), strict=True)
        ]
        for groups in least_squares.k_folds(size, folds, repeats, seed)
    ]
    held_out = least_squares.leave_one_out(sample.data) + relation.response.offset
    return Validation(relation, sample, np.array(fold_rms), held_out, score, seed)

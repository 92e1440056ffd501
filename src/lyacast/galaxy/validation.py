"""How well a relation predicts galaxies that it was not fitted to (sections 3.4 and 4.3.1)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.galaxy import least_squares
from lyacast.galaxy.column_options import ColumnOptions
from lyacast.galaxy.least_squares import rms
from lyacast.galaxy.linear import LinearRelation
from lyacast.galaxy.linear_sample import (
    Choices,
    Cuts,
    Sample,
    check_fit,
    describe_left_out,
    gather_sample,
    row_ids,
    sift,
)
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Target
from lyacast.galaxy.reports import verdict
from lyacast.galaxy.samples import read_sample, source_name
from lyacast.galaxy.terms import require
from lyacast.limits import check_size
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table

MAX_FOLDS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class RelationScore(Result):
    """A relation's predictions beside a table's measurements. Arrays are log10, with one entry a galaxy.

    Attributes:
        interval: the 68% intervals, shape (2, galaxies).
        outside: which galaxies lie outside the training range.
        left_out: how many other rows were left out, by reason.
    """

    _drawn_by = "galaxy_method:plot_score"

    source: str
    response: str
    ids: np.ndarray
    observed: Floats
    predicted: Floats
    interval: Floats
    outside: Bools
    left_out: dict[str, int]
    record: dict[str, Any]

    @property
    def rms(self) -> float:
        return rms(self.predicted - self.observed)

    @property
    def bias(self) -> float:
        """The mean of predicted − observed, in dex."""
        return float(np.mean(self.predicted - self.observed))

    @property
    def r2(self) -> float:
        return least_squares.r_squared(self.observed, self.predicted)

    @property
    def coverage(self) -> float:
        """The share of galaxies inside their 68% interval."""
        return float(np.mean((self.interval[0] <= self.observed) & (self.observed <= self.interval[1])))

    def to_table(self) -> Table:
        """A row a galaxy."""
        from astropy.table import Table

        name = f"pred_log_{self.response}"
        columns = {
            "id": self.ids,
            f"observed_log_{self.response}": self.observed,
            name: self.predicted,
            f"{name}_p16": self.interval[0],
            f"{name}_p84": self.interval[1],
            "outside_training_range": self.outside,
        }
        return Table(columns, meta=self.record)

    def summary(self) -> str:
        lines = [
            f"{self.record['model']} on {len(self.ids):,} galaxies of {self.source}"
            + describe_left_out(self.left_out),
            f"RMS {self.rms:.3f} dex, predicted − observed {self.bias:+.3f} dex, R² {self.r2:.3f}",
            f"{self.coverage:.0%} inside the 68% interval; {self.outside.sum():,} outside the training range",
        ]
        if self.r2 <= 0:
            lines.append(
                f"That is no better than the mean of these galaxies ({self.observed.std():.3f} dex)."
            )
        return "\n".join(lines)


def score_relation(
    relation: Any,
    source: Any,
    *,
    target: Target = "luminosity",
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnOptions | Mapping[str, str] | None = None,
) -> RelationScore:
    """Compare any relation (a name, a path or the object) with a table's detections, in dex.

    It is a test only if the relation never saw those galaxies. The cuts are those of `Choices`.
    """
    relation, cuts = load_relation(relation), Cuts.choose(target, "log", min_snr, min_ew)
    catalog = read_sample(source, columns, extra=getattr(relation, "own_columns", ()))
    predictive = relation.predict(catalog.galaxies, target)
    low, median, high = predictive.quantile(np.array([[0.16], [0.5], [0.84]]))
    galaxies = require(catalog.galaxies, cuts.needs, user="The test")
    unpredicted = {"without a prediction": np.isnan(median), "predicted to absorb": np.isinf(median)}
    rows, left_out = sift(galaxies.size, cuts.failures(galaxies) | unpredicted)
    if not rows.size:
        raise InputError(
            f"No galaxy of {source_name(source)} can test the relation{describe_left_out(left_out)}. "
            "Give a table with detections of Lyα and every variable."
        )
    record = provenance(
        model=relation.name,
        checksum=relation.checksum,
        table=source_name(source),
        target=target,
        **cuts.settings,
    )
    return RelationScore(
        source=source_name(source),
        response=cuts.response.name,
        ids=row_ids(catalog, rows),
        observed=np.log10(galaxies.values[cuts.response.name][rows]),
        predicted=median[rows],
        interval=np.stack([low[rows], high[rows]]),
        outside=predictive.flags["outside_training_range"][rows],
        left_out=left_out,
        record=record,
    )


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """The errors of a fit on galaxies left out of it: dex in log space, and otherwise in the response's unit.

    Attributes:
        relation: the fit to all the galaxies.
        fold_rms: the RMS on each held-out fold, shape (repeats, folds).
        held_out: each galaxy's response as the fit to all the others predicts it.
        test: the score on the second table, if one was given.
    """

    _drawn_by = "galaxy_method:plot_validation"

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
            ("mean alone", size, rms(least_squares.missed_by_mean(self.sample.data[:, -1])), unit),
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

    `choices` are as for `fit_relation`, and apply to both tables.
    """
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
        cuts = sample.cuts
        score = score_relation(
            relation, test, target=sample.target, min_snr=cuts.min_snr, min_ew=cuts.min_ew,
            columns=choices.get("columns"),
        )  # fmt: skip
    fold_rms = [
        [
            rms(predicted - observed[rows])
            for rows, predicted in zip(groups, least_squares.held_out(sample.data, groups), strict=True)
        ]
        for groups in least_squares.k_folds(size, folds, repeats, seed)
    ]
    held_out = least_squares.leave_one_out(sample.data) + relation.response.offset
    return Validation(relation, sample, np.array(fold_rms), held_out, score, seed)

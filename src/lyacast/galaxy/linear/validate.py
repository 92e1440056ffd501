"""Cross-validating a fit (section 3.4 of Runnholm et al. 2020)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import tee
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnsLike
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.checks import check_fit
from lyacast.galaxy.linear.least_squares import rms
from lyacast.galaxy.linear.relation import LinearRelation, verdict
from lyacast.galaxy.linear.sample import FitSample, gather_sample
from lyacast.galaxy.linear.score import RelationScore, score_with_cuts
from lyacast.galaxy.linear.terms import FitSpace, response_term
from lyacast.galaxy.relation import Target
from lyacast.galaxy.runnholm2020.tables import share_options
from lyacast.limits import check_size
from lyacast.provenance import provenance
from lyacast.result import Result

MAX_FOLDS = 100_000


@dataclass(frozen=True, repr=False, eq=False)
class Validation(Result):
    """The errors of a fit on galaxies left out of it: dex in log space, and otherwise in the response's unit.

    Attributes:
        relation: the fit to all the galaxies.
        sample: those galaxies and the variables, with `ids`, `names` and the rows `left_out`.
        fold_rms: the RMS on each held-out fold, shape (repeats, folds).
        held_out: each galaxy's response (its log10 in log space) as the fit to all the others predicts it.
        test: the score on the second table, if one was given.
        seed: of the folds.

    Example:
        >>> import lyacast
        >>> lyacast.validate_relation("lars", variables="sfr,ebv", folds=5, repeats=10).fold_rms.shape
        (10, 5)
    """

    _drawn_by = "galaxy.fits:plot_validation"

    relation: LinearRelation
    sample: FitSample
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
    variables: str | Sequence[str] | None = None,
    target: Target = "luminosity",
    space: FitSpace | str | None = None,
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnsLike = None,
    test: Any = None,
    folds: int = 3,
    repeats: int = 100,
    seed: int = 0,
) -> Validation:
    """Cross-validate a fit, by repeated folds and by leaving one out, and score it on a second table.

    Args:
        source: a table with measured Lyα, its path, "lars" or "green-peas".
        variables: "observable", "physical" and column names, as for `fit_relation`.
        target: "luminosity", "ew", "ew_fuv", "fesc" or "v_red".
        space: "log", "semilog" or "linear", as for `fit_relation`.
        min_snr: the least signal-to-noise of the response; by default as for `fit_relation`.
        min_ew: keep only rest equivalent widths above this, in Å; by default as for `fit_relation`.
        columns: what the columns mean, as for `read_galaxies`, in each of the two tables that is your own.
        test: a second table, given as `source` is, to score the fit on as `score_relation` does. The same
            cuts apply, and a row that is in both tables is left out.
        folds: how many groups the galaxies are split into.
        repeats: how many times they are split.
        seed: of the splits.

    Returns:
        The RMS errors on galaxies that were left out of the fit.

    Raises:
        InputError: where `fit_relation` would refuse the same variables, if a fold leaves too few galaxies
            to fit, or if no galaxy of `test` can be scored.

    Example:
        >>> import lyacast
        >>> validation = lyacast.validate_relation("lars", variables="lum_fuv", test="green-peas")
        >>> round(validation.leave_one_out_rms, 2), round(validation.test.rms, 2)
        (0.31, 0.42)
    """
    if test is not None:
        columns, test_columns = share_options(columns, source, test)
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
    fold_rms = _fold_rms(sample, folds, repeats, seed)
    relation = LinearRelation.fit(sample)
    score = None
    if test is not None:
        cuts = replace(sample.cuts, response=response_term(sample.target, FitSpace.LOG))
        score = score_with_cuts(relation, test, sample.target, cuts, test_columns, fitted=sample)
    held_out = least_squares.leave_one_out(sample.data) + relation.response.offset
    return Validation(relation, sample, fold_rms, held_out, score, seed)


def _fold_rms(sample: FitSample, folds: int, repeats: int, seed: int) -> Floats:
    """The RMS on each held-out fold, shape (repeats, folds)."""
    from sklearn.model_selection import RepeatedKFold

    size, observed = len(sample.rows), sample.data[:, -1]
    if not 2 <= folds <= size:
        raise InputError(f"{size} galaxies can make 2 to {size} folds, not {folds}. Change `folds=`.")
    check_size(folds * repeats, MAX_FOLDS, "folds × repeats")
    if (training := size * (folds - 1) // folds) <= len(sample.terms):
        raise InputError(
            f"Too few galaxies: {folds} folds leave {training} to fit {len(sample.terms)} variables and an "
            "intercept. Use fewer variables, or raise `folds=`."
        )
    splits = RepeatedKFold(n_splits=folds, n_repeats=repeats, random_state=seed % 2**32).split(observed)
    groups, to_predict = tee(rows for _, rows in splits)
    predictions = least_squares.held_out(sample.data, to_predict)
    errors = [rms(predicted - observed[rows]) for rows, predicted in zip(groups, predictions, strict=True)]
    return np.reshape(errors, (repeats, folds))

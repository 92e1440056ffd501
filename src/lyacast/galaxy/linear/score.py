"""Testing a relation on another table (section 4.3.1 of Runnholm et al. 2020)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.estimate import SUFFIXES
from lyacast.galaxy.catalog.read import Catalog, ColumnsLike
from lyacast.galaxy.catalog.sample import as_sample
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.cuts import ResponseCuts, describe_left_out, row_ids, sift
from lyacast.galaxy.linear.least_squares import rms
from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.sample import FitSample
from lyacast.galaxy.linear.terms import FitSpace, require, response_name
from lyacast.galaxy.predict import load_relation, read_for, reported_quantiles
from lyacast.galaxy.relation import Relation, Target
from lyacast.galaxy.runnholm2020.tables import source_name
from lyacast.provenance import provenance
from lyacast.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class RelationScore(Result):
    """A relation's predictions beside a table's measurements. Arrays are log10, with one entry a galaxy.

    Attributes:
        source: the table's name.
        catalog: the table, and how its columns were understood.
        target: what was predicted.
        ids: the galaxies' ids, or their row numbers from 1.
        observed, predicted: the measurement and the median, as log10 of erg/s, Å, km/s or the fraction.
        interval: the 68% intervals in the same unit, shape (2, galaxies).
        outside: which galaxies lie outside the training range.
        left_out: how many other rows were left out, by reason.
        record: the provenance.

    Example:
        >>> import lyacast
        >>> score = lyacast.score_relation("runnholm2020-physical", "lars")
        >>> score.interval.shape, score.left_out
        ((2, 37), {'non_positive_lum_lya': 2, 'S/N below 1': 3})
    """

    _drawn_by = "galaxy.fits:plot_score"

    source: str
    catalog: Catalog
    target: Target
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
        response = response_name(self.target)
        predicted = zip(SUFFIXES, [self.predicted, *self.interval], strict=True)
        columns = {
            "id": self.ids,
            f"observed_log_{response}": self.observed,
            **{f"pred_log_{response}{suffix}": values for suffix, values in predicted},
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
        return "\n".join([*lines, *(f"Note: {note}" for note in self.catalog.mapping.notes)])


def score_relation(
    relation: str | Path | Relation,
    source: Any,
    *,
    target: Target = "luminosity",
    min_snr: float | None = None,
    min_ew: float | None = None,
    columns: ColumnsLike = None,
) -> RelationScore:
    """Compare a relation with a table's detections, in dex. It is a test only if it never saw them.

    Args:
        relation: a name, file or fitted relation, as for `predict_galaxies`.
        source: a table with measured Lyα, its path, "lars" or "green-peas".
        target: "luminosity", "ew", "ew_fuv", "fesc" or "v_red".
        min_snr: the least signal-to-noise of the measurement; by default 1.
        min_ew: keep only rest equivalent widths above this, in Å; by default 10 for the two EW targets.
        columns: what the table's columns mean, as for `read_galaxies`.

    Returns:
        Each galaxy's prediction beside its measurement, with their `rms`, `bias` and `coverage`.

    Raises:
        InputError: if the table lacks a column that is needed, or no galaxy has a detection and a prediction.

    Example:
        >>> import lyacast
        >>> round(lyacast.score_relation("runnholm2020-observable", "green-peas").rms, 1)
        0.8
    """
    return score_with_cuts(
        load_relation(relation),
        source,
        target,
        ResponseCuts.choose(target, FitSpace.LOG, min_snr, min_ew),
        columns,
    )


def score_with_cuts(
    relation: Relation,
    source: Any,
    target: Target,
    cuts: ResponseCuts,
    columns: ColumnsLike,
    fitted: FitSample | None = None,
) -> RelationScore:
    """`score_relation` with the cuts already chosen, leaving out the galaxies of `fitted`."""
    catalog = as_sample(read_for(relation, source, columns))
    if not isinstance(relation, LinearRelation):
        _check_default_ew(catalog, target)
    predictive = relation.predict(catalog.galaxies, target)
    median, low, high = reported_quantiles(predictive)
    galaxies = require(catalog.galaxies, cuts.needs, user="The test")
    unpredicted = {"without a prediction": np.isnan(median), "predicted to absorb": np.isinf(median)}
    failures = cuts.failures(galaxies) | unpredicted
    if fitted:
        failures["also in the fit"] = fitted.holds(galaxies)
    rows, left_out = sift(galaxies.size, failures)
    if not rows.size:
        common = [name for name, flagged in predictive.flags.items() if flagged.size and flagged.all()]
        why = f"Every row is flagged {', '.join(common)}. " if common else ""
        raise InputError(
            f"No galaxy of {source_name(source)} can test the relation{describe_left_out(left_out)}. "
            f"{why}Give a table of other galaxies, with detections of Lyα and every variable."
        )
    record = provenance(
        model=relation.name,
        checksum=relation.checksum,
        table=source_name(source),
        target=target,
        **cuts.settings,
        column_options=catalog.mapping.options.settings(),
    )
    return RelationScore(
        source=source_name(source),
        catalog=catalog,
        target=target,
        ids=row_ids(catalog, rows),
        observed=np.log10(galaxies.values[cuts.response.name][rows]),
        predicted=median[rows],
        interval=np.stack([low[rows], high[rows]]),
        outside=predictive.flags["outside_training_range"][rows],
        left_out=left_out,
        record=record,
    )


def _check_default_ew(catalog: Catalog, target: Target) -> None:
    """Refuse to compare EWs that assume a UV slope with those of a relation that infers one."""
    if target == "ew" and not catalog.galaxies.values.keys() & {"ew_lya", "beta"}:
        raise InputError(
            "The default relation gives the EW over the continuum at Lyα, which needs the UV slope. "
            "Give a table with a measured ew_lya or beta, or use `target='ew_fuv'`."
        )

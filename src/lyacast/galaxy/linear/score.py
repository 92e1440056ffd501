"""Testing a relation on another table (section 4.3.1 of Runnholm et al. 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import Catalog, ColumnsLike
from lyacast.galaxy.linear import least_squares
from lyacast.galaxy.linear.cuts import Cuts, describe_left_out, row_ids, sift
from lyacast.galaxy.linear.least_squares import rms
from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.sample import Sample
from lyacast.galaxy.linear.terms import require, response_name
from lyacast.galaxy.predict import load_relation, own_columns, reported_quantiles
from lyacast.galaxy.relation import Relation, Target
from lyacast.galaxy.runnholm2020.tables import is_packaged, read_sample, source_name
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class RelationScore(Result):
    """A relation's predictions beside a table's measurements. Arrays are log10, with one entry a galaxy.

    Attributes:
        interval: the 68% intervals, shape (2, galaxies).
        outside: which galaxies lie outside the training range.
        left_out: how many other rows were left out, by reason.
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
        from astropy.table import Table

        response = response_name(self.target)
        name = f"pred_log_{response}"
        columns = {
            "id": self.ids,
            f"observed_log_{response}": self.observed,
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
    columns: ColumnsLike = None,
) -> RelationScore:
    """Compare any relation (a name, a path or the object) with a table's detections, in dex.

    It is a test only if the relation never saw those galaxies. The cuts are those of `Choices`.
    """
    return score_with_cuts(
        load_relation(relation), source, target, Cuts.choose(target, "log", min_snr, min_ew), columns
    )


def score_with_cuts(
    relation: Relation,
    source: Any,
    target: Target,
    cuts: Cuts,
    columns: ColumnsLike,
    fitted: Sample | None = None,
) -> RelationScore:
    """`score_relation` with the cuts already chosen, leaving out the galaxies of `fitted`."""
    catalog = read_sample(source, columns, extra=own_columns(relation))
    if not isinstance(relation, LinearRelation):
        _check_default_conventions(source, catalog, target)
    predictive = relation.predict(catalog.galaxies, target)
    median, low, high = reported_quantiles(predictive)
    galaxies = require(catalog.galaxies, cuts.needs, user="The test")
    unpredicted = {"without a prediction": np.isnan(median), "predicted to absorb": np.isinf(median)}
    failures = cuts.failures(galaxies) | unpredicted
    if fitted:
        failures["also in the fit"] = fitted.holds(galaxies)
    rows, left_out = sift(galaxies.size, failures)
    if not rows.size:
        raise InputError(
            f"No galaxy of {source_name(source)} can test the relation{describe_left_out(left_out)}. "
            "Give a table of other galaxies, with detections of Lyα and every variable."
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


def _check_default_conventions(source: Any, catalog: Catalog, target: Target) -> None:
    """Refuse a table in the paper's conventions where the default relation has others."""
    if target == "ew" and not catalog.galaxies.values.keys() & {"ew_lya", "beta"}:
        raise InputError(
            "The default relation gives the EW over the continuum at Lyα, which needs the UV slope. "
            "Give a table with a measured ew_lya or beta, or use `target='ew_fuv'`."
        )
    if is_packaged(source) and source == "green-peas" and not catalog.mapping.options.settings():
        raise InputError(
            "green-peas is Table 8 as printed: its f_cov is the residual flux and its lines are corrected "
            "for dust. For the default relation, add --unit f_cov=residual --dust-corrected."
        )

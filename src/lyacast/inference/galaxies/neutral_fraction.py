"""The IGM's neutral fraction from the Lyα of a sample of galaxies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.estimate import Estimate
from lyacast.galaxy.catalog.read import Catalog, ColumnsLike, TableLike
from lyacast.galaxy.catalog.redshifts import require_redshift
from lyacast.galaxy.catalog.sample import as_sample, is_galaxy
from lyacast.galaxy.predict import load_relation, read_for
from lyacast.galaxy.relation import Relation
from lyacast.inference.galaxies.anchor import AT_FACE_VALUE, ZeroPoint, anchored, zero_point
from lyacast.inference.galaxies.igm import BubbleModel, TabulatedModel
from lyacast.inference.galaxies.redshift_bins import RedshiftBin, posterior_densities, redshift_bin
from lyacast.inference.galaxies.sample import with_limit_sigma
from lyacast.inference.galaxies.survey import LyaSelection, Survey
from lyacast.limits import check_size
from lyacast.physics.bubbles import BUBBLE_SIZE
from lyacast.physics.cosmology import MAX_REDSHIFT
from lyacast.provenance import provenance
from lyacast.result import Result

MAX_GALAXIES = 200_000
LOWEST_Z, IONISED_BELOW_Z = 4.5, 6.0
_USUAL_EDGES = (LOWEST_Z, IONISED_BELOW_Z, 7.0, 8.0, 10.0, MAX_REDSHIFT)
_FEWEST_TO_ANCHOR = 10


@dataclass(frozen=True, repr=False, eq=False)
class NeutralFraction(Result):
    """The IGM's neutral fraction against redshift.

    Attributes:
        bins: those that hold galaxies, in order of redshift.
        zero_point, zero_point_error: the dex that the anchor adds to the relation, common to all bins.
        anchored: whether the zero point was tied to galaxies in an ionised IGM.
        anchor_galaxies: how many of the user's own galaxies went into the anchor.
        notes: what was left out or assumed.
        meta: the provenance.

    Example:
        >>> import lyacast
        >>> sample = {"z": [7.1, 7.3, 7.2], "m_uv": [-20.1, -19.5, -20.6], "ew_lya": ["30", "<15", "<10"]}
        >>> fit = lyacast.fit_neutral_fraction(sample, limit_sigma=3)
        >>> print(fit.bins[0].galaxies, fit.bins[0].detected, fit.bins[0].constraint)
        3 1 upper limit
    """

    bins: tuple[RedshiftBin, ...]
    zero_point: float
    zero_point_error: float
    anchored: bool
    anchor_galaxies: int
    notes: tuple[str, ...]
    meta: dict[str, Any]

    _drawn_by: ClassVar[str] = "galaxy.reionization:plot_neutral_fraction"

    @property
    def x_hi(self) -> Estimate:
        """The neutral fraction, when there is only one bin."""
        if len(self.bins) > 1:
            raise InputError(f"There are {len(self.bins)} redshift bins. Choose one, as in .bins[0].x_hi.")
        return self.bins[0].x_hi

    def summary(self, *, notes: bool = True) -> str:
        """A line for each bin, and one for the anchor.

        Args:
            notes: whether to add what was left out or assumed.
        """
        own = f" and {self.anchor_galaxies:,} of your galaxies" if self.anchor_galaxies else ""
        anchor = (
            f"Anchored on published z = 5–6 samples{own}: "
            f"zero point {round(self.zero_point, 2) + 0:+.2f} ± {self.zero_point_error:.2f} dex."
            if self.anchored
            else "Not anchored: any offset of the relation is read as neutral gas."
        )
        return "\n".join([*(each.summary() for each in self.bins), anchor, *(self.notes if notes else ())])

    def to_table(self) -> Table:
        rows = [
            {name: getattr(each, name) for name in ("z_low", "z_high", "z", "galaxies", "detected")}
            | each.x_hi.columns("x_hi")
            | {"x_hi_p05": each.x_hi.quantile(0.05), "x_hi_p95": each.x_hi.quantile(0.95)}
            | {"constraint": each.constraint.value}
            for each in self.bins
        ]
        anchor = {"zero_point": self.zero_point, "zero_point_error": self.zero_point_error}
        return Table(rows, meta=self.meta | anchor | {"notes": list(self.notes)})


def fit_neutral_fraction(
    source: TableLike,
    *,
    z_bins: Sequence[float] | None = None,
    relation: str | Path | Relation = "default",
    limit_sigma: float | None = None,
    min_ew: float = 0.0,
    min_flux: float = 0.0,
    complete: bool = False,
    anchor: bool | TableLike = True,
    bubble_size: float = BUBBLE_SIZE,
    transmission_table: TableLike | None = None,
    columns: ColumnsLike = None,
) -> NeutralFraction:
    """The posterior of x_HI in redshift bins, on a flat prior.

    Args:
        source: the galaxies, in any form that `read_galaxies` takes, with `z`, predictors and observed Lyα,
            non-detections included.
        z_bins: rising edges; by default 4.5, 6, 7, 8, 10 and 30. Galaxies at z = 4.5–6 that fall in no bin
            refine the anchor. Without `z_bins` they do so if the table has ten on each side of z = 6.
        relation: anything that `load_relation` takes.
        limit_sigma: how many times the noise the table's upper limits are. It is needed unless their
            columns' names or their own errors say.
        min_ew, min_flux: the cut in observed rest EW (Å) or flux (erg/s/cm²) that chose the sample.
        complete: a sample without non-detections really is every galaxy that was observed.
        anchor: True ties the relation to our z = 5–6 samples, and carries their error. A table of
            galaxies in an ionised IGM refines that. False takes the relation at face value.
        bubble_size: the median comoving Mpc from a galaxy to its bubble's edge when x_HI = 0.5.
        transmission_table: simulated sightlines to use in place of our bubbles, one a row, with `x_hi` and
            the whole line's `transmission`, and optionally `weight`, `z` and `m_uv`.
        columns: which columns hold which variables, as for `read_galaxies`, in the anchor's table too.

    Returns:
        A result with a posterior in each of its `bins`, and as `x_hi` if there is only one.

    Raises:
        InputError: if a column's meaning is open to doubt, the limits' significance is not stated, galaxies
            repeat, or no galaxy has a redshift of 4.5 or more, a predictor and an observed Lyα.

    Example:
        >>> import lyacast
        >>> sample = {"z": [7.1, 7.3, 7.2], "m_uv": [-20.1, -19.5, -20.6], "ew_lya": ["30", "<15", "<10"]}
        >>> round(lyacast.fit_neutral_fraction(sample, limit_sigma=3).x_hi.quantile(0.95), 1)
        0.9
    """
    loaded, selection = load_relation(relation), LyaSelection(min_ew, min_flux)
    igm = BubbleModel(bubble_size) if transmission_table is None else TabulatedModel.read(transmission_table)
    columns, notes = with_limit_sigma(columns, limit_sigma), list[str]()
    catalog = read_for(loaded, source, columns)
    survey = _usable(catalog, loaded, selection, "table", notes)
    bins, spare = _bin_rows(survey.galaxies.value("z"), z_bins, notes, may_anchor=anchor is not False)

    zero, own = AT_FACE_VALUE, list[Survey]()
    if anchor is not False:
        survey, offset, error = anchored(survey)
        own = [survey.rows(spare)] if spare.any() else []
        if anchor is not True:
            given = _usable(read_for(loaded, anchor, columns), loaded, selection, "anchor", notes)
            own.append(replace(survey, galaxies=given.galaxies))
        zero = zero_point(offset, error, [_selected(part, "The anchor", notes, complete) for part in own])

    parts = {
        (low, high): _selected(survey.rows(rows), f"The bin z = {low:g}–{high:g}", notes, complete)
        for (low, high), rows in bins.items()
        if rows.any()
    }
    meta = provenance(
        model=loaded.name,
        checksum=loaded.checksum,
        z_bins=np.unique(list(bins)).tolist(),
        columns=catalog.mapping.settings(),
        min_ew=min_ew,
        min_flux=min_flux,
        complete=complete,
        anchor=anchor if isinstance(anchor, bool) else _name(anchor),
        bubble_size=bubble_size if transmission_table is None else None,
        transmission_table=_name(transmission_table),
    )
    fitted, anchors = _fit_bins(parts, igm, zero), sum(part.galaxies.size for part in own)
    return NeutralFraction(fitted, *zero.moments, anchor is not False, anchors, tuple(notes), meta)


def _fit_bins(
    parts: dict[tuple[float, float], Survey], igm: BubbleModel | TabulatedModel, zero: ZeroPoint
) -> tuple[RedshiftBin, ...]:
    likelihoods = np.array([part.log_likelihood(zero.offsets, igm.shares) for part in parts.values()])
    densities = posterior_densities(likelihoods, igm.log_prior[:, None] + zero.log_prior, igm.x_hi)
    return tuple(
        redshift_bin(edges, part, igm.x_hi, density)
        for (edges, part), density in zip(parts.items(), densities, strict=True)
    )


def _name(source: TableLike | None) -> str | None:
    return None if source is None else str(source) if isinstance(source, str | Path) else "in memory"


def _usable(
    catalog: Catalog, relation: Relation, selection: LyaSelection, what: str, notes: list[str]
) -> Survey:
    check_size(catalog.galaxies.size, MAX_GALAXIES, f"galaxies in the {what}")
    require_redshift(catalog.mapping)
    survey = Survey(as_sample(catalog, needs_every_row=not selection).galaxies, relation, selection)
    counted = is_galaxy(survey.galaxies)
    if others := np.sum(~counted):
        notes.append(f"{others:,} rows of the {what} are summaries or repeats, and were left out.")
    usable = survey.usable() & (survey.galaxies.value("z") >= LOWEST_Z)
    needs = f"a redshift of {LOWEST_Z} or more, a predictor such as m_uv, and an observed Lyα"
    if survey.selection:
        needs += " that passes the selection"
    if not usable.any():
        raise InputError(f"No galaxy in the {what} has {needs}.")
    if lacking := np.sum(counted & ~usable):
        notes.append(f"{lacking:,} rows of the {what} were left out: each needs {needs}.")
    survey = survey.rows(usable)
    if unstated := survey.unstated_limits().sum():
        raise InputError(
            f"The {what} has {unstated:,} upper limits on Lyα, and does not say how many σ they are. "
            "x_HI depends on it, so look it up in the table's source, and give it with `limit_sigma=`.",
            Refusal.AMBIGUOUS,
        )
    if outside := survey.compared()[1].flags["outside_training_range"].sum():
        notes.append(
            f"{outside:,} galaxies of the {what} are outside the relation's training range, "
            "and were kept with wider predictions."
        )
    return survey


def _selected(survey: Survey, what: str, notes: list[str], complete: bool) -> Survey:
    """With its limits raised to 3σ and, unless it is `complete`, any cut that its lack of them shows."""
    survey = survey.with_sure_limits()
    if complete:
        return survey
    cut = survey.with_evident_selection()
    if cut is not survey:
        notes.append(
            f"{what} has no non-detections, so it was taken as selected at its faintest "
            f"(EW {cut.selection.min_ew:.3g} Å, flux {cut.selection.min_flux:.2g} erg/s/cm²). "
            "State the real cut with `min_ew=` or `min_flux=`, or that there is none with `complete=True`."
        )
    elif survey.emitters_only():
        notes.append(
            f"{what} has no non-detections, and was taken as all that were observed. "
            "If they were chosen for their Lyα, x_HI is too low: give `min_ew=` or `min_flux=`."
        )
    return cut


def _bin_rows(
    z: Floats, z_bins: Sequence[float] | None, notes: list[str], *, may_anchor: bool
) -> tuple[dict[tuple[float, float], Bools], Bools]:
    """The rows between each pair of edges, and the others that lie in an ionised IGM and can anchor."""
    edges = _edges(z_bins, z, may_anchor=may_anchor)
    outside = (z < edges[0]) | (z >= edges[-1])
    if outside.all():
        raise InputError(f"No galaxy is in a redshift bin: they span z = {z.min():.2f} to {z.max():.2f}.")
    spare = outside & (z < IONISED_BELOW_Z) & may_anchor
    if left_out := np.sum(outside & ~spare):
        notes.append(f"{left_out:,} galaxies lie outside the redshift bins, and were left out.")
    return {(low, high): (low <= z) & (z < high) for low, high in pairwise(edges)}, spare


def _edges(z_bins: Sequence[float] | None, z: Floats, *, may_anchor: bool) -> Floats:
    if z_bins is None:
        fewest = min(np.sum(z < IONISED_BELOW_Z), np.sum(z >= IONISED_BELOW_Z))
        return np.array(_USUAL_EDGES[1:] if may_anchor and fewest >= _FEWEST_TO_ANCHOR else _USUAL_EDGES)
    edges = np.asarray(z_bins, dtype=float)
    if edges.ndim != 1 or not 2 <= len(edges) <= 100 or not np.all(np.diff(edges, prepend=-1e-9) > 0):
        raise InputError(f"The redshift bins need 2 to 100 rising edges, such as 6.5,7.5,9; got {z_bins}.")
    return edges

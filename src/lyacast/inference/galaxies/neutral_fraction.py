"""The IGM's neutral fraction from the Lyα of a sample of galaxies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.galaxy.catalog.read import Catalog, ColumnsLike
from lyacast.galaxy.predict import load_relation, read_for
from lyacast.galaxy.relation import Relation
from lyacast.inference.galaxies.anchor import AT_FACE_VALUE, anchored, zero_point
from lyacast.inference.galaxies.igm import BubbleModel, TabulatedModel
from lyacast.inference.galaxies.neutral_fraction_result import NeutralFraction, RedshiftBin
from lyacast.inference.galaxies.sample import with_limit_sigma
from lyacast.inference.galaxies.survey import Selection, Survey
from lyacast.limits import check_size
from lyacast.physics.bubbles import BUBBLE_SIZE
from lyacast.physics.cosmology import MAX_REDSHIFT
from lyacast.provenance import provenance

MAX_GALAXIES = 200_000
LOWEST_Z, IONISED_BELOW_Z = 4.5, 6.0
_USUAL_EDGES = (LOWEST_Z, IONISED_BELOW_Z, 7.0, 8.0, 10.0, MAX_REDSHIFT)
_FEWEST_TO_ANCHOR = 10
_DRAWS = 4000


def fit_neutral_fraction(
    source: Any,
    *,
    z_bins: Sequence[float] | None = None,
    relation: str | Path | Relation = "default",
    limit_sigma: float | None = None,
    min_ew: float = 0.0,
    min_flux: float = 0.0,
    complete: bool = False,
    anchor: Any = True,
    bubble_size: float = BUBBLE_SIZE,
    transmission_table: Any = None,
    columns: ColumnsLike = None,
) -> NeutralFraction:
    """The posterior of x_HI in redshift bins, on a flat prior.

    Args:
        source: a table or file with `z`, observed Lyα (non-detections too) and predictors.
        z_bins: rising edges; by default 4.5, 6, 7, 8, 10 and 30. Galaxies at z = 4.5–6 that fall in no bin
            refine the anchor. Without `z_bins` they do so if the table has ten on each side of z = 6.
        limit_sigma: how many times the noise the table's upper limits are; 3 if nothing says.
        min_ew, min_flux: the cut in observed rest EW (Å) or flux (erg/s/cm²) that chose the sample.
        complete: a sample without non-detections really is every galaxy that was observed.
        anchor: True ties the relation to our z = 5–6 samples, and carries their error. A table of
            galaxies in an ionised IGM refines that. False takes the relation at face value.
        bubble_size: the median comoving Mpc from a galaxy to its bubble's edge when x_HI = 0.5.
        transmission_table: simulated sightlines to use in place of our bubbles; see `TabulatedModel.read`.
    """
    loaded, selection = load_relation(relation), Selection(min_ew, min_flux)
    igm = BubbleModel(bubble_size) if transmission_table is None else TabulatedModel.read(transmission_table)
    columns, notes = with_limit_sigma(columns, limit_sigma), list[str]()

    def usable(read: Catalog, what: str) -> Survey:
        return _usable(Survey(read.galaxies, loaded, selection), what, notes)

    def selected(part: Survey, what: str) -> Survey:
        part = part.with_sure_limits()
        return part if complete else _with_selection(part, what, notes)

    catalog = read_for(loaded, source, columns)
    survey = usable(catalog, "table")
    z = survey.galaxies.value("z")
    edges = _edges(z_bins, z, may_anchor=anchor is not False)
    spare = (z < IONISED_BELOW_Z) & ((z < edges[0]) | (z >= edges[-1])) & (anchor is not False)
    if outside := np.sum(((z < edges[0]) | (z >= edges[-1])) & ~spare):
        notes.append(f"{outside:,} galaxies lie outside the redshift bins, and were left out.")
    zero, own = AT_FACE_VALUE, list[Survey]()
    if anchor is not False:
        survey, offset, error = anchored(survey)
        own = [survey.rows(spare)] if spare.any() else []
        if anchor is not True and anchor is not None:
            given = usable(read_for(loaded, anchor, columns), "anchor")
            own.append(replace(survey, galaxies=given.galaxies))
        zero = zero_point(offset, error, [selected(part, "The anchor") for part in own])

    parts = {
        (low, high): selected(survey.rows(rows), f"The bin z = {low:g}–{high:g}")
        for low, high in pairwise(edges)
        if (rows := (low <= z) & (z < high)).any()
    }
    if not parts:
        raise InputError(f"No galaxy is in a redshift bin: they span z = {z.min():.2f} to {z.max():.2f}.")
    likelihoods = np.array([part.log_likelihood(zero.offsets, igm.shares) for part in parts.values()])
    densities = _posteriors(likelihoods, igm.log_prior[:, None] + zero.log_prior, igm.x_hi)
    bins = [_bin(*pair, igm.x_hi, density) for pair, density in zip(parts.items(), densities, strict=True)]
    meta = provenance(
        model=loaded.name,
        checksum=loaded.checksum,
        z_bins=edges.tolist(),
        columns=catalog.mapping.settings(),
        min_ew=min_ew,
        min_flux=min_flux,
        complete=complete,
        anchor=anchor if isinstance(anchor, bool) else _name(anchor),
        bubble_size=bubble_size if transmission_table is None else None,
        transmission_table=_name(transmission_table),
    )
    anchors = sum(part.galaxies.size for part in own)
    return NeutralFraction(tuple(bins), *zero.moments, anchors, tuple(notes), meta)


def _name(source: Any) -> str | None:
    return None if source is None else str(source) if isinstance(source, str | Path) else "in memory"


def _usable(survey: Survey, what: str, notes: list[str]) -> Survey:
    check_size(survey.galaxies.size, MAX_GALAXIES, f"galaxies in the {what}")
    if "z" not in survey.galaxies.values:
        raise InputError(f"The {what} has no redshifts. Give a column z, or say which column holds them.")
    usable = survey.usable() & (survey.galaxies.value("z") >= LOWEST_Z)
    needs = f"a redshift of {LOWEST_Z} or more, a predictor such as m_uv, and an observed Lyα"
    needs += " that passes the selection" * bool(survey.selection)
    if not usable.any():
        raise InputError(f"No galaxy in the {what} has {needs}.")
    if not usable.all():
        notes.append(f"{np.sum(~usable):,} rows of the {what} were left out: each needs {needs}.")
    survey = survey.rows(usable)
    limits, errors = survey.galaxies.upper_limits, survey.galaxies.error
    if any(np.any(limits[name] & (errors(name) == 0)) for name in limits.keys() & {"lum_lya", "ew_lya"}):
        notes.append(f"The {what}'s upper limits were taken as 3σ. If they are not, give --limit-sigma.")
    if outside := survey.compared()[1].flags["outside_training_range"].sum():
        notes.append(
            f"{outside:,} galaxies of the {what} are outside the relation's training range, "
            "and were kept with wider predictions."
        )
    return survey


def _with_selection(survey: Survey, what: str, notes: list[str]) -> Survey:
    cut = survey.with_evident_selection()
    if cut is not survey:
        notes.append(
            f"{what} has no non-detections, so it was taken as selected at its faintest "
            f"(EW {cut.selection.min_ew:.3g} Å, flux {cut.selection.min_flux:.2g} erg/s/cm²). "
            "State the real cut with --min-ew or --min-flux, or that there is none with --complete."
        )
    elif survey.emitters_only():
        notes.append(
            f"{what} has no non-detections, and was taken as all that were observed. "
            "If they were chosen for their Lyα, x_HI is too low: give --min-ew or --min-flux."
        )
    return cut


def _edges(z_bins: Sequence[float] | None, z: Floats, *, may_anchor: bool) -> Floats:
    if z_bins is None:
        fewest = min(np.sum(z < IONISED_BELOW_Z), np.sum(z >= IONISED_BELOW_Z))
        return np.array(_USUAL_EDGES[1:] if may_anchor and fewest >= _FEWEST_TO_ANCHOR else _USUAL_EDGES)
    edges = np.asarray(z_bins, dtype=float)
    if edges.ndim != 1 or not 2 <= len(edges) <= 100 or not np.all(np.diff(edges, prepend=-1e-9) > 0):
        raise InputError(f"The redshift bins need 2 to 100 rising edges, such as 6.5,7.5,9; got {z_bins}.")
    return edges


def _posteriors(log_likelihoods: Floats, log_prior: Floats, x_hi: Floats) -> Floats:
    """Each bin's density in x_HI. The bins share the bubble size and the zero point.

    `log_likelihoods` has shape (bins, variants, x_hi, offsets), and `log_prior` (variants, offsets).
    """
    from scipy.special import logsumexp

    widths = np.gradient(x_hi) * np.where((x_hi == x_hi[0]) | (x_hi == x_hi[-1]), 0.5, 1)
    evidence = logsumexp(log_likelihoods, axis=2, b=widths[:, None], keepdims=True)
    shared = log_prior[:, None] + evidence.sum(axis=0)
    return np.exp(log_likelihoods - evidence + shared - logsumexp(shared)).sum(axis=(1, 3))


def _bin(edges: tuple[float, float], survey: Survey, x_hi: Floats, density: Floats) -> RedshiftBin:
    fine = np.linspace(x_hi[0], x_hi[-1], 1001)
    below = np.cumsum(np.interp((fine[1:] + fine[:-1]) / 2, x_hi, density))
    draws = np.interp((np.arange(_DRAWS) + 0.5) / _DRAWS, np.append(0, below / below[-1]), fine)
    z = survey.galaxies.value("z")
    return RedshiftBin(
        z_low=float(edges[0]),
        z_high=float(edges[1]),
        z=float(np.median(z)),
        z_span=(float(z.min()), float(z.max())),
        galaxies=len(z),
        detected=int(survey.detected().sum()),
        x_hi=Estimate(np.random.default_rng(0).permutation(draws)),
        grid=x_hi,
        density=density,
    )

"""Tying a relation's zero point to galaxies after reionization, so that no offset passes for neutral gas."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.derived import complete
from lyacast.galaxy.likelihood import STEP
from lyacast.galaxy.pooled.properties import COLUMNS
from lyacast.galaxy.pooled.relation import PooledRelation
from lyacast.galaxy.predict import load_default
from lyacast.inference.galaxies.survey import Survey, ionised

# Given galaxies of the user's own: the prior chance that their survey lies far from ours, and how far.
_FAR_CHANCE, _FAR_DEX = 0.2, 0.5
# Dex that blur the relation's ceiling. Left sharp, one galaxy beside it would fix the zero point.
_CEILING_BLUR = 0.15
_RANKS = (np.arange(40)[:, None] + 0.5) / 40


@dataclass(frozen=True, eq=False)
class ZeroPoint:
    """The dex to add to every prediction, in steps of STEP, with their log probabilities."""

    offsets: range
    log_prior: Floats

    @property
    def moments(self) -> tuple[float, float]:
        """The mean and the standard deviation, in dex."""
        dex, weights = STEP * np.array(self.offsets), np.exp(self.log_prior - self.log_prior.max())
        mean = np.average(dex, weights=weights)
        return float(mean), float(np.sqrt(np.average((dex - mean) ** 2, weights=weights)))


AT_FACE_VALUE = ZeroPoint(range(1), np.zeros(1))


def without_errors(relation: PooledRelation) -> PooledRelation:
    """The relation as if its correction at high redshift were known exactly."""
    return relation.with_correction(replace(relation.distant.correction, offset_error=0.0, slope_error=0.0))


def anchored(survey: Survey) -> tuple[Survey, float, float]:
    """The survey as the z = 5–6 samples would have it, and the offset and error of its zero point.

    The default relation is fitted to those samples. Its error there is common to all galaxies, so it moves
    from each one's scatter to the zero point. Any other relation is shifted to agree with the default on the
    survey's mean, and widened to the default's scatter and their disagreement.
    """
    default = survey.relation if isinstance(survey.relation, PooledRelation) else load_default()
    correction = default.distant.correction
    fuv = np.log10(complete(survey.galaxies).value("lum_fuv"))
    typical = np.nanmean(fuv) if np.isfinite(fuv).any() else correction.faintest
    error = float(np.sqrt(correction.at(np.array(typical))[1]))
    if default is survey.relation:
        # The blur is taken out of the scatter that the ceiling cuts, so the whole is no wider.
        blur = min(_CEILING_BLUR, correction.scatter)
        narrower = replace(correction, scatter=float(np.sqrt(correction.scatter**2 - blur**2)))
        softened = without_errors(default.with_correction(narrower))
        return replace(survey, relation=softened, extra_scatter=blur), 0.0, error
    ours = replace(survey, relation=without_errors(default))
    # Moments, not medians: the default's scatter is lopsided, and the likelihood of a normal one is not.
    own = survey.compared()[1].quantile(_RANKS)
    known = bool(survey.galaxies.values.keys() & COLUMNS.keys())
    reference = ours.compared()[1].quantile(_RANKS) if known else np.nan * own
    both = np.isfinite(reference + own).all(axis=0)
    if not both.any():
        raise InputError(
            "Anchoring this relation needs a column that the default one knows, such as m_uv. Add one, "
            "or, if the relation was fitted to galaxies at z = 5–6, take it as it is with `anchor=False`."
        )
    residuals = (reference - own.mean(axis=0))[:, both]
    extra = float(np.sqrt(max(residuals.var() - own[:, both].var(axis=0).mean(), 0)))
    return replace(survey, extra_scatter=extra), float(residuals.mean()), error


def zero_point(offset: float, error: float, own: Sequence[Survey]) -> ZeroPoint:
    """A normal prior, updated by any of the user's `own` galaxies that lie in an ionised IGM."""
    span = 4 * (_FAR_DEX if own else error)
    offsets = range(round((offset - span) / STEP), round((offset + span) / STEP) + 1)
    dex = STEP * np.array(offsets) - offset
    near, far = (-((dex / width) ** 2) / 2 - np.log(width) for width in (error, _FAR_DEX))
    if not own:
        return ZeroPoint(offsets, near)
    log_prior = np.logaddexp(np.log(1 - _FAR_CHANCE) + near, np.log(_FAR_CHANCE) + far)
    log_prior += sum(survey.log_likelihood(offsets, ionised)[0, 0] for survey in own)
    likely = np.flatnonzero(log_prior > log_prior.max() - 9)
    kept = slice(likely[0], likely[-1] + 1)
    return ZeroPoint(offsets[kept], log_prior[kept])

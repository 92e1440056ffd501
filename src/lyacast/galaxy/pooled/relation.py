"""The default relation: Lyα from whichever columns each row has.

A joint normal distribution turns a row's columns into the galaxy's properties, with an uncertainty, and
log(Lyα / FUV) follows from them. Between z = 0.5 and 5 the local distribution gives way to a distant one, and
a correction measured at z = 5–6 comes in. docs/galaxies.md has the accuracy and the limits.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from lyacast.arrays import Bools, Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.derived import fuv_from_m_uv
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear.terms import response_name
from lyacast.galaxy.pooled.conditioning import PropertyDistribution
from lyacast.galaxy.pooled.properties import (
    BLANK,
    COLUMNS,
    CONTINUUM_AT_LYA,
    FUV,
    INTRINSIC_HALPHA,
    Measurement,
    measurements,
)
from lyacast.galaxy.pooled.regimes import Regimes
from lyacast.galaxy.pooled.scatter import CappedPredictive, Scatter
from lyacast.galaxy.relation import Target
from lyacast.io.model_file import ModelFile
from lyacast.physics.recombination import CASE_B_LYA_RATIO

KIND = "galaxy-default"
PIVOT_FUV = float(np.log10(fuv_from_m_uv(-20.5)))
SAMPLE_OFFSET = 0.07  # dex between samples, from apertures and calibrations
LOCAL_Z, DISTANT_Z, HIGHEST_CALIBRATED_Z = 0.5, 5.0, 6.6
NEAREST_VELOCITY_Z = 2.4  # the middle of the nearest sample that has velocities

# Assumed growth of the error, in dex, a standard deviation past the training range and a unit of z past it.
_EXTRAPOLATION_ERROR, _REDSHIFT_ERROR = 0.2, 0.03
# Three samples understate how much the unmeasured properties differ in a fourth, so their variance is raised.
_UNSEEN_VARIETY = 1.4
# A new local sample also shares an error: this times that variance, for each unit of χ² a column.
_SHARED_ERROR, _ODDEST = 1.0, 4.0
_RANGE_MARGIN = 0.1  # standard deviations past the range before a row is flagged
# Lyα is capped by case B, and by the most that the youngest stars make for their FUV (an EW near 650 Å).
# A cap is 2σ above what the row's columns imply, or exactly there if they fix it to within _WELL_KNOWN dex.
_LOG_CASE_B, _LOG_MOST_PER_FUV, _WELL_KNOWN = np.log10(CASE_B_LYA_RATIO), 3.0, 0.05
_DENOMINATORS = {
    "luminosity": 0 * FUV,
    "ew": CONTINUUM_AT_LYA,
    "ew_fuv": FUV,
    "fesc": INTRINSIC_HALPHA,
    "v_red": 0 * FUV,
}


def _distant_share(z: Floats, nearest: float) -> Floats:
    """0 up to `nearest` and where z is blank, 1 from DISTANT_Z, and linear in log(1 + z) between."""
    stretch = (1 + np.fmin(np.fmax(z, nearest), DISTANT_Z)) / (1 + nearest)
    return np.log(stretch) / np.log((1 + DISTANT_Z) / (1 + nearest))


@dataclass(frozen=True, eq=False)
class Trend:
    """A line in log FUV about M_UV = −20.5, level beyond its range, with the errors of its two terms."""

    offset: float
    slope: float
    scatter: float
    offset_error: float
    slope_error: float
    faintest: float
    brightest: float

    def at(self, fuv: Floats) -> tuple[Floats, Floats]:
        """The value, and the variance of the line itself."""
        held = np.clip(fuv, self.faintest, self.brightest) - PIVOT_FUV
        return self.offset + self.slope * held, self.offset_error**2 + (self.slope_error * held) ** 2


@dataclass(frozen=True, eq=False)
class Epoch:
    """The galaxies of one cosmic time.

    Attributes:
        distribution: their properties.
        correction: what log(Lyα / FUV) needs beyond the local relation.
        velocity: log v_red; the local one is measured at z = 2–3.
    """

    distribution: PropertyDistribution
    correction: Trend
    velocity: Trend


@dataclass(frozen=True, eq=False)
class PooledRelation:
    """The relation fitted to the pooled samples, which the module's description sets out.

    Attributes:
        ranges: for each of COLUMNS, the least and greatest value in training, and the standard deviation.
    """

    regimes: Regimes
    scatter: Scatter
    ranges: Floats
    local: Epoch
    distant: Epoch

    name: ClassVar[str] = "default"
    uses_redshift: ClassVar[bool] = True

    @cached_property
    def checksum(self) -> str:
        return self.to_file().checksum

    def predict(self, galaxies: Galaxies, target: Target) -> CappedPredictive:
        response_name(target)
        if not galaxies.values.keys() & COLUMNS.keys():
            raise InputError(
                f"The table has no column to predict Lyα from. Give any of {', '.join(COLUMNS)}, "
                "or say which of your columns they are."
            )
        measured, z = measurements(galaxies), galaxies.value("z")
        moments = np.zeros((5, galaxies.size))
        # Rows at once: enough to hide Python's overhead, and few enough to stay in the cache.
        step = max(2**19 // (len(measured) + 4) ** 2, 4000)
        for start in range(0, galaxies.size if measured else 0, step):
            rows = slice(start, start + step)
            moments[:, rows] = self._blend([column.rows(rows) for column in measured], z[rows], target)
        centre, variance, cap, excess, shared = moments
        known = _any_present(measured, galaxies.size)
        no_redshift = np.isnan(z) & ("z" in galaxies.values)
        centre[~known | no_redshift] = np.nan
        flags = {
            "no_usable_columns": ~known,
            "outside_training_range": known & ~no_redshift & (excess > _RANGE_MARGIN**2),
            "beyond_calibrated_redshift": z > HIGHEST_CALIBRATED_Z,
            "no_redshift": no_redshift,
        }
        if target == "luminosity":
            # A mass says next to nothing of the light, in samples that were chosen for their starbursts.
            scaled = [each for each in measured if each.name != "mass" and COLUMNS[each.name].weights @ FUV]
            flags["no_brightness"] = known & ~_any_present(scaled, galaxies.size)
        if target == "v_red":
            flags["beyond_calibrated_redshift"] |= ~(z > NEAREST_VELOCITY_Z - 0.5)
        scatter = _VELOCITY_SCATTER if target == "v_red" else self.scatter
        return CappedPredictive(centre, variance, cap, shared, scatter, flags)

    def _blend(self, measured: Sequence[Measurement], z: Floats, target: Target) -> Floats:
        share = _distant_share(z, NEAREST_VELOCITY_Z if target == "v_red" else LOCAL_Z)
        moments = np.zeros((5, len(z)))
        epochs = (self.local, self.regimes, 1 - share), (self.distant, self.regimes.compact(), share)
        for epoch, regimes, weight in epochs:
            used = weight > 1e-12
            if used.all():
                moments += weight * self._moments(epoch, regimes, measured, target)
            elif used.any():
                rows: Ints = np.flatnonzero(used)
                some = [column.rows(rows) for column in measured]
                moments[:, rows] += weight[rows] * self._moments(epoch, regimes, some, target)
        moments[4] *= 1 - share  # distant samples share the correction's error instead
        moments[1] += _EXTRAPOLATION_ERROR**2 * moments[3]
        moments[1] += (_REDSHIFT_ERROR * np.fmax(z - HIGHEST_CALIBRATED_Z, 0)) ** 2
        return moments

    def _moments(
        self, epoch: Epoch, regimes: Regimes, measured: Sequence[Measurement], target: Target
    ) -> Floats:
        """The centre, variance and cap of the log target, the squared distance past the range, and
        the variance that a whole sample may share."""
        distribution, denominator = epoch.distribution, _DENOMINATORS[target]
        trend = epoch.velocity if target == "v_red" else epoch.correction
        bounds = [INTRINSIC_HALPHA - denominator, FUV - denominator]
        if target == "v_red":
            seen = distribution.condition(measured, FUV[None])
        else:
            combinations = regimes.combinations(trend.slope * FUV + FUV - denominator)
            seen = distribution.condition(measured, np.array([*combinations, *bounds]))
        wanted = np.array([FUV, *bounds])
        expected = (wanted @ distribution.mean)[:, None] + wanted @ seen.gain @ seen.pulls
        fuv = expected[0]
        centre, variance = trend.at(fuv)
        variance += trend.scatter**2
        noise = np.array(np.broadcast_arrays(*(column.variance for column in measured)))
        count = np.sum(noise < BLANK, axis=0)
        excess = self._excess(measured, noise, np.sqrt(seen.chi_square) - np.sqrt(count))
        fuv_spread = self.ranges[list(COLUMNS).index("lum_fuv"), 2]
        excess = np.maximum(excess, ((np.clip(fuv, trend.faintest, trend.brightest) - fuv) / fuv_spread) ** 2)
        if target == "v_red":
            variance += _UNSEEN_VARIETY * trend.slope**2 * seen.covariance(0, 0)
            cap = np.full(len(fuv), np.log10(_FASTEST))
            return np.array([centre, variance - _VELOCITY_SCATTER.width**2, cap, excess, 0 * cap])

        ratio, unmeasured, fitted = regimes.moments(distribution.mean, seen)
        variance += _UNSEEN_VARIETY * unmeasured + fitted
        oddness = np.minimum(seen.chi_square / np.maximum(count, 1), _ODDEST)
        shared = _SHARED_ERROR * oddness * unmeasured
        doubts = np.array([seen.covariance(3, 3), seen.covariance(4, 4)])
        leeway = 2 * np.sqrt(np.maximum(doubts - _WELL_KNOWN**2, 0))
        cap = np.minimum(*(expected[1:] + leeway + np.array([[_LOG_CASE_B], [_LOG_MOST_PER_FUV]])))
        unit = _LOG_CASE_B if target == "fesc" else 0
        return np.array([centre + ratio + expected[2] - unit, variance, cap - unit, excess, shared])

    def _excess(self, measured: Sequence[Measurement], variances: Floats, misfit: Floats) -> Floats:
        """Squared standard deviations past the range: of single columns, and of their combination."""
        # `misfit` is √χ² less the root of the number of columns. It scatters by 0.7, so 3.5 is 5σ.
        odd = np.maximum(misfit - 3.5, 0)
        least, greatest, spread = self.ranges[[list(COLUMNS).index(m.name) for m in measured]].T[..., None]
        values = np.array([column.value for column in measured])
        # A value within its error of the range is not outside it, and so neither is a blank.
        beyond = np.maximum(np.maximum(least - values, values - greatest) - np.sqrt(variances), 0) / spread
        return odd**2 + np.einsum("kn,kn->n", beyond, beyond)

    def with_correction(self, correction: Trend) -> PooledRelation:
        """The same relation with another correction at high redshift."""
        return replace(self, distant=replace(self.distant, correction=correction))

    def to_file(self) -> ModelFile:
        arrays = {
            **asdict(self.regimes),
            "scatter": np.array(astuple(self.scatter)),
            "ranges": self.ranges,
        }
        for name, epoch in (("local", self.local), ("distant", self.distant)):
            arrays[f"{name}_mean"] = epoch.distribution.mean
            arrays[f"{name}_covariance"] = epoch.distribution.covariance
            arrays[f"{name}_correction"] = np.array(astuple(epoch.correction))
            arrays[f"{name}_velocity"] = np.array(astuple(epoch.velocity))
        return ModelFile(KIND, arrays, {"columns": list(COLUMNS)})

    @classmethod
    def from_file(cls, content: ModelFile) -> PooledRelation:
        if content.metadata.get("columns") != list(COLUMNS):
            raise InputError("This relation file is from another release of lyacast. Build it again.")
        arrays = content.arrays
        local, distant = (
            Epoch(
                PropertyDistribution(arrays[f"{name}_mean"], arrays[f"{name}_covariance"]),
                Trend(*arrays[f"{name}_correction"].tolist()),
                Trend(*arrays[f"{name}_velocity"].tolist()),
            )
            for name in ("local", "distant")
        )
        scatter = Scatter(*arrays["scatter"].tolist())
        regimes = Regimes(*(arrays[field.name] for field in fields(Regimes)))
        return cls(regimes, scatter, arrays["ranges"], local, distant)


# v_red is log-normal; `Trend.scatter` holds its width, of which this is the least.
_VELOCITY_SCATTER = Scatter(0.05)
_FASTEST = 2000.0  # km/s


def _any_present(measured: Sequence[Measurement], size: int) -> Bools:
    present = np.zeros(size, dtype=bool)
    for column in measured:
        present |= column.present
    return present

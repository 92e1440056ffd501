"""Galaxies' observed Lyα beside what a relation expects of them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnOptions, ColumnsLike
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed
from lyacast.galaxy.relation import Predictive, Relation

NON_DETECTION_SNR = 2.0  # a measurement below this many σ is no detection


@dataclass(frozen=True, eq=False)
class Expected:
    """A `Predictive` of each row's luminosity or, where `use_ew`, of its equivalent width."""

    relation: Relation
    galaxies: Galaxies
    use_ew: Bools

    @cached_property
    def luminosity(self) -> Predictive:
        return self.relation.predict(self.galaxies, "luminosity")

    @cached_property
    def ew(self) -> Predictive:
        return self.relation.predict(self.galaxies, "ew")

    @property
    def _only(self) -> Predictive | None:
        """The one prediction that serves every row, if there is one."""
        return self.luminosity if not self.use_ew.any() else self.ew if self.use_ew.all() else None

    @property
    def flags(self) -> dict[str, Bools]:
        if self._only:
            return self._only.flags
        none = np.zeros_like(self.use_ew)
        return {
            name: np.where(self.use_ew, self.ew.flags.get(name, none), self.luminosity.flags.get(name, none))
            for name in self.luminosity.flags | self.ew.flags
        }

    def _each(self, method: str, *arguments: ArrayLike) -> Floats:
        if self._only:
            return getattr(self._only, method)(*arguments)
        return np.where(self.use_ew, *(getattr(p, method)(*arguments) for p in (self.ew, self.luminosity)))

    def quantile(self, probability: ArrayLike) -> Floats:
        return self._each("quantile", probability)

    def cdf(self, log_value: ArrayLike) -> Floats:
        return self._each("cdf", log_value)

    def mean(self) -> Floats:
        return self._each("mean")


def with_limit_sigma(columns: ColumnsLike, limit_sigma: float | None) -> ColumnOptions:
    """The column options, with `limit_sigma` if it is given."""
    return ColumnOptions.of(columns).overridden_by(ColumnOptions(limit_sigma=limit_sigma))


def compare(galaxies: Galaxies, relation: Relation, *, prefer_ew: bool = False) -> tuple[Observed, Expected]:
    """Each row's luminosity, or its EW if that is all it has or it has no UV brightness.

    A value that is not positive and has no error could be a limit, an absorber or a blank, and becomes NaN.
    """
    if not galaxies.values.keys() & {"lum_lya", "ew_lya"}:
        raise InputError(
            "The table has no observed Lyα. Give lum_lya, ew_lya, or flux_lya with z, "
            "or say which of your columns they are."
        )
    luminosity, ew = (Observed.of(galaxies.measured(), name) for name in ("lum_lya", "ew_lya"))
    has_uv = np.isfinite(galaxies.value("m_uv")) | np.isfinite(galaxies.value("lum_fuv"))
    has_luminosity, has_ew = (np.isfinite(each.value) & (each.error > 0) for each in (luminosity, ew))
    use_ew = has_ew & (prefer_ew | ~has_uv | ~has_luminosity)
    observed = Observed(
        np.where(use_ew, ew.value, luminosity.value),
        np.where(use_ew, ew.error, luminosity.error),
        np.where(use_ew, ew.is_limit, luminosity.is_limit),
    )
    observed = replace(observed, value=np.where(observed.error > 0, observed.value, np.nan))
    return observed, Expected(relation, galaxies, use_ew)


def unclear_rows(galaxies: Galaxies, observed: Observed) -> Bools:
    """Rows that give a Lyα value which `compare` could not use."""
    given = np.isfinite(galaxies.value("lum_lya")) | np.isfinite(galaxies.value("ew_lya"))
    return given & np.isnan(observed.value)

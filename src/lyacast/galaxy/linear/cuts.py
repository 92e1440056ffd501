"""Which rows of a table a fit, a prediction or a test can use, and why not the others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lyacast.arrays import Bools, Ints
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import Catalog
from lyacast.galaxy.catalog.sample import NO_GALAXY
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear.terms import FitSpace, LinearTerm, response_term
from lyacast.galaxy.relation import Target
from lyacast.galaxy.variables import VARIABLES


@dataclass(frozen=True)
class ResponseCuts:
    """Which measurements of a response are good enough to fit or to test against."""

    response: LinearTerm
    min_snr: float
    min_ew: float

    @classmethod
    def choose(cls, target: Target, space: FitSpace, min_snr: float | None, min_ew: float | None) -> Self:
        if min_snr is None:
            min_snr = -np.inf if space is FitSpace.LINEAR else 1.0
        if min_ew is None:
            min_ew = 10.0 if target in ("ew", "ew_fuv") and space is not FitSpace.LINEAR else -np.inf
        if np.isnan([min_snr, min_ew]).any():
            raise InputError("The cuts on S/N and equivalent width must be numbers.")
        return cls(response_term(target, space), min_snr, min_ew)

    @property
    def _ew(self) -> str:
        """The paper's EW is cut on itself."""
        return "ew_fuv" if self.response.name == "ew_fuv" else "ew_lya"

    @property
    def needs(self) -> list[str]:
        """The variables that the cuts read."""
        cut_on_ew = self.min_ew > -np.inf and self._ew != self.response.name
        return [self.response.name, self._ew] if cut_on_ew else [self.response.name]

    @property
    def settings(self) -> dict[str, Any]:
        cuts = {"min_snr": self.min_snr, "min_ew": self.min_ew}
        return {name: float(cut) if np.isfinite(cut) else None for name, cut in cuts.items()}

    def failures(self, galaxies: Galaxies) -> dict[str, Bools]:
        name = self.response.name
        value, error = galaxies.values[name], galaxies.error(name)
        failures = {flag: galaxies.flags[flag] for flag in NO_GALAXY if flag in galaxies.flags}
        failures |= unusable(galaxies, [self.response])
        with np.errstate(invalid="ignore"):
            failures[f"S/N below {self.min_snr:g}"] = (error > 0) & (value < self.min_snr * error)
        if self.min_ew > -np.inf:
            failures[f"EW not above {self.min_ew:g} Å"] = ~(galaxies.values[self._ew] > self.min_ew)
        return failures


def unusable(galaxies: Galaxies, terms: Sequence[LinearTerm]) -> dict[str, Bools]:
    """The rows that cannot give each term, by reason."""
    reasons = {}
    for term in terms:
        value = galaxies.values[term.name]
        if (undimmed := f"no_ebv_to_redden_{term.name}") in galaxies.flags:
            reasons[undimmed] = galaxies.flags[undimmed]
        reasons[f"missing_{term.name}"] = ~np.isfinite(value)
        if term.name in galaxies.upper_limits:
            reasons[f"upper_limit_{term.name}"] = galaxies.upper_limits[term.name]
        if term.log or (term.name in VARIABLES and VARIABLES[term.name].positive):
            reasons[f"non_positive_{term.name}"] = value <= 0
    return {reason: rows for reason, rows in reasons.items() if rows.any()}


def sift(size: int, failures: Mapping[str, Bools]) -> tuple[Ints, dict[str, int]]:
    """The rows that fail nothing, and how many others fell, each counted at its first failure."""
    kept, counts = np.ones(size, bool), {}
    for reason, rows in failures.items():
        if count := int(np.sum(kept & rows)):
            counts[reason] = count
        kept &= ~rows
    return np.flatnonzero(kept), counts


def describe_left_out(counts: Mapping[str, int]) -> str:
    reasons = ", ".join(f"{count} {reason}" for reason, count in counts.items())
    return f" (left out: {reasons})" if counts else ""


def row_ids(catalog: Catalog, rows: Ints) -> np.ndarray:
    """The table's ids, or row numbers from 1 when it has none."""
    column = catalog.mapping.id_column
    return catalog.table[column][rows].data if column else rows + 1

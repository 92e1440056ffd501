"""The rows of a population that have no prediction, and the light that comes from flagged ones."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError

OUTSIDE = "outside_training_range"


class IncompletePopulationWarning(UserWarning):
    """Some rows have no prediction, so totals are too low."""


def tally(light: Floats, flags: Mapping[str, Bools], dark: Bools) -> dict[str, np.ndarray]:
    """One chunk's sums, which add over chunks. `light` is NaN for a row without a prediction."""
    missing = np.isnan(light)
    light = np.where(missing, 0, light) if missing.any() else light
    sums: dict[str, Any] = {
        "rows": len(light),
        "missing": np.count_nonzero(missing),
        "dark": np.count_nonzero(dark),
        "light": light.sum(),
        "light_squared": np.square(light).sum(),
    }
    for name, rows in flags.items():
        if rows.any():
            sums[f"light:{name}"] = (light * rows).sum()
            sums[f"missing:{name}"] = np.count_nonzero(missing & rows)
    return {name: np.asarray(total) for name, total in sums.items()}


@dataclass(frozen=True)
class PopulationCoverage:
    """The rows behind a total.

    Attributes:
        rows: how many the population has.
        without_prediction: how many of them are missing from every total.
        reasons: the flags on those rows, with their counts.
        dark: how many rows have no star formation, and so no Lyα.
        light_shares: for each flag, the share of the predicted light that comes from flagged rows.
        effective_rows: how many equally bright rows would concentrate the light as much.
    """

    rows: int
    without_prediction: int
    reasons: dict[str, int]
    dark: int
    light_shares: dict[str, float]
    effective_rows: float

    @classmethod
    def from_tally(cls, sums: Mapping[str, np.ndarray]) -> Self:
        def named(prefix: str) -> dict[str, np.ndarray]:
            return {
                key[len(prefix) :]: sums[key] for key in sorted(sums) if key.startswith(prefix) and sums[key]
            }

        if not sums.get("rows"):
            raise InputError("The table has no rows.")
        coverage = cls(
            int(sums["rows"]),
            int(sums["missing"]),
            {name: int(count) for name, count in named("missing:").items()},
            int(sums["dark"]),
            {name: float(light / sums["light"]) for name, light in named("light:").items()},
            float(sums["light"] ** 2 / sums["light_squared"]) if sums["light"] else 0.0,
        )
        if coverage.without_prediction == coverage.rows:
            raise InputError(
                f"No row has a prediction{coverage._why()}. Give a column that the relation uses, such as "
                "m_uv or sfr; `lyacast inspect` shows how the table is read."
            )
        return coverage

    @property
    def outside_share(self) -> float:
        """The share of the light that comes from galaxies outside the relation's training range."""
        return self.light_shares.get(OUTSIDE, 0.0)

    @property
    def warning(self) -> str | None:
        """What is missing from the totals, if anything."""
        if not self.without_prediction:
            return None
        return (
            f"{self.without_prediction:,} of {self.rows:,} rows have no prediction{self._why()}, "
            "so every total is a lower limit."
        )

    def warned(self) -> Self:
        """Itself, after warning the caller of the library if rows are missing."""
        if self.warning:
            warnings.warn(self.warning, IncompletePopulationWarning, stacklevel=3)
        return self

    def lines(self) -> list[str]:
        """For a result's summary."""
        lines = [f"Light from galaxies outside the training range: {self.outside_share:.1%}"]
        if others := [f"{name} {share:.1%}" for name, share in self.light_shares.items() if name != OUTSIDE]:
            lines.append(f"Light from otherwise flagged rows: {', '.join(others)}")
        if 0 < self.effective_rows < min(5, self.rows / 20):
            lines.append("A few rows give most of the light, so check them with `lyacast galaxy predict`.")
        if self.dark:
            lines.append(f"Rows whose SFR, Hα or UV is not above zero, counted as dark: {self.dark:,}")
        return lines + ([self.warning] if self.warning else [])

    def _why(self) -> str:
        counts = ", ".join(f"{name}: {count:,}" for name, count in self.reasons.items())
        return f" ({counts})" if counts else ""

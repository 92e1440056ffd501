"""A table's galaxies in lyacast's own names and units."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from lyacast.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Galaxies:
    """Rows of measurements, each array of shape (size,), in linear units. NaN is missing.

    Attributes:
        size: the number of rows.
        values: by variable name, such as "lum_fuv"; a variable that the table lacks is absent.
        errors: 1σ errors of `values`, where the table has them.
        upper_limits: where a value is an upper limit instead of a measurement.
        flags: for each problem met in reading, the rows that it applies to.
        first_row: the place of the first row in the whole table, when this is a chunk of it.
        derived: where a value was worked out from the row's others, and so is no further measurement.
    """

    size: int
    values: dict[str, Floats]
    errors: dict[str, Floats] = field(default_factory=dict)
    upper_limits: dict[str, Bools] = field(default_factory=dict)
    flags: dict[str, Bools] = field(default_factory=dict)
    first_row: int = 0
    derived: dict[str, Bools] = field(default_factory=dict)

    def value(self, name: str) -> Floats:
        """A variable's values, all NaN if the table lacks it."""
        return self.values[name] if name in self.values else np.full(self.size, np.nan)

    def error(self, name: str) -> Floats:
        """A variable's errors, 0 where there is none."""
        return np.nan_to_num(self.errors[name]) if name in self.errors else np.zeros(self.size)

    def is_limit(self, name: str) -> Bools:
        """Where a variable is an upper limit."""
        return self.upper_limits[name] if name in self.upper_limits else np.zeros(self.size, bool)

    def take(self, rows: slice | Ints, first_row: int = 0) -> Galaxies:
        """Some of the rows, numbered from `first_row`."""

        def part(columns: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: column[rows] for name, column in columns.items()}

        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        measurements = part(self.values), part(self.errors), part(self.upper_limits)
        return Galaxies(size, *measurements, part(self.flags), first_row, part(self.derived))

    def overlaid(self, other: Galaxies, cells: Mapping[str, Bools]) -> Galaxies:
        """With the values, errors and limits of `other` in these rows of each variable."""
        values, errors, limits = dict(self.values), dict(self.errors), dict(self.upper_limits)
        for name, rows in cells.items():
            values[name] = np.where(rows, other.value(name), self.value(name))
            if name in errors or name in other.errors:
                errors[name] = np.where(rows, other.errors.get(name, np.nan), errors.get(name, np.nan))
            if name in limits or name in other.upper_limits:
                limits[name] = np.where(rows, other.is_limit(name), self.is_limit(name))
        return replace(self, values=values, errors=errors, upper_limits=limits)

    def without(self, cells: Mapping[str, Bools]) -> Galaxies:
        """With blanks in these rows of each variable."""
        return self.overlaid(Galaxies(self.size, {}), cells)

    def set_aside(self, rows: Bools, flag: str) -> Galaxies:
        """With nothing in these rows, which are no galaxies of their own, but a flag that says why."""
        flags = {name: raised & ~rows for name, raised in self.flags.items()} | {flag: rows}
        return replace(self.without(dict.fromkeys(self.values, rows)), flags=flags)

    def measured(self) -> Galaxies:
        """With blanks for the derived values, so that no measurement counts twice."""
        return replace(self.without(self.derived), derived={})

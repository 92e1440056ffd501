"""A table's galaxies in lyacast's own names and units."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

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
    """

    size: int
    values: dict[str, Floats]
    errors: dict[str, Floats] = field(default_factory=dict)
    upper_limits: dict[str, Bools] = field(default_factory=dict)
    flags: dict[str, Bools] = field(default_factory=dict)
    first_row: int = 0

    def value(self, name: str) -> Floats:
        """A variable's values, all NaN if the table lacks it."""
        return self.values[name] if name in self.values else np.full(self.size, np.nan)

    def error(self, name: str) -> Floats:
        """A variable's errors, 0 where there is none."""
        return np.nan_to_num(self.errors[name]) if name in self.errors else np.zeros(self.size)

    def take(self, rows: slice | Ints, first_row: int = 0) -> Galaxies:
        """Some of the rows, numbered from `first_row`."""
        size = len(range(self.size)[rows] if isinstance(rows, slice) else rows)
        groups: list[dict[str, Any]] = [self.values, self.errors, self.upper_limits, self.flags]
        values, errors, limits, flags = ({key: each[rows] for key, each in group.items()} for group in groups)
        return Galaxies(size, values, errors, limits, flags, first_row)

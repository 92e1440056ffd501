"""The piece of a catalogue that a worker gets, and the sums that it gives back."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.galaxies import Galaxies

Sums = dict[str, np.ndarray]
Mapper = Callable[[Callable[["Chunk"], Sums], Iterable["Chunk"]], Iterable[Sums]]


def added(parts: Iterable[Sums]) -> Sums:
    """The sum, name by name."""
    total: Sums = {}
    for part in parts:
        total |= {name: total.get(name, 0) + values for name, values in part.items()}
    return total


def require_columns(header: Any, names: Iterable[str]) -> None:
    if absent := [name for name in names if name not in header.colnames]:
        raise InputError(f"The table has no column {absent[0]!r}. It has: {', '.join(header.colnames)}.")


def column_numbers(values: np.ndarray, name: str) -> Floats:
    """A column as floats, with NaN for a blank."""
    try:
        return np.ma.filled(values if values.dtype.kind == "f" else values.astype(float), np.nan)
    except ValueError as error:
        raise InputError(f"The column {name} holds text, and needs a number in every row.") from error


@dataclass(frozen=True)
class Chunk:
    """The chosen rows of a stretch of the table. `galaxies.first_row` counts chosen rows only.

    Attributes:
        columns: further columns of the same rows.
        rows_read: the length of the stretch.
        start, chosen: where it starts in the table, and which of its rows these are (None for all).
    """

    galaxies: Galaxies
    columns: Mapping[str, np.ndarray]
    rows_read: int
    start: int = 0
    chosen: Ints | None = None

    def carrying(self, **columns: np.ndarray) -> Chunk:
        """The same galaxies with only these columns, to send to a worker."""
        return Chunk(self.galaxies, columns, self.rows_read)

    def row_number(self, index: int | np.integer[Any]) -> int:
        """As a person counts the table's rows."""
        return self.start + 1 + int(index if self.chosen is None else self.chosen[index])

    def numbers(self, name: str, *, low: float = -np.inf, high: float = np.inf, component: int = 0) -> Floats:
        """A column that every row must have, or one component of a column of vectors."""
        values = column_numbers(self.columns[name], name)
        values = values[:, component] if values.shape[1:] == (3,) else values
        if values.ndim > 1:
            raise InputError(f"The column {name} must hold one number a row.")
        if not (good := np.isfinite(values) & (values >= low) & (values <= high)).all():
            row = good.argmin()
            allowed = f" from {low:g}" * (low > -np.inf) + f" to {high:g}" * (high < np.inf)
            raise InputError(
                f"Row {self.row_number(row):,} has {name} = {values[row]:g}, but needs a finite "
                f"number{allowed}. Correct it or remove the row."
            )
        return values

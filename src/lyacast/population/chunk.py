"""The piece of a catalogue that a worker gets, and the sums that it gives back."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.galaxy.galaxies import Galaxies


@dataclass(frozen=True)
class CatalogChunk:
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

    def carrying(self, name: str, values: np.ndarray) -> Self:
        """The same galaxies with only this column, to send to a worker."""
        return type(self)(self.galaxies, {name: values}, self.rows_read)

    def row_number(self, index: int | np.integer[Any]) -> int:
        """As a person counts the table's rows."""
        return self.start + 1 + int(index if self.chosen is None else self.chosen[index])

    def numbers(
        self, name: str, *, low: float = -np.inf, high: float = np.inf, component: int | None = None
    ) -> Floats:
        """A column that every row must have. With `component`, it may also be a column of 3-vectors."""
        values = column_numbers(self.columns[name], name, component)
        if not (good := np.isfinite(values) & (values >= low) & (values <= high)).all():
            row = good.argmin()
            found = f"no {name}" if np.isnan(values[row]) else f"{name} = {values[row]:g}"
            least = f" from {low:g}" if low > -np.inf else ""
            most = f" to {high:g}" if high < np.inf else ""
            raise InputError(
                f"Row {self.row_number(row):,} has {found}, but needs a finite number{least}{most}. "
                "Correct it or remove the row."
            )
        return values


Sums = dict[str, np.ndarray]
Mapper = Callable[[Callable[[CatalogChunk], Sums], Iterable[CatalogChunk]], Iterable[Sums]]


def added(parts: Iterable[Sums]) -> Sums:
    """The sum, name by name."""
    total: Sums = {}
    for part in parts:
        total |= {name: total.get(name, 0) + values for name, values in part.items()}
    return total


def is_plain(column: object) -> bool:
    """Whether a column has one number or text a row, and not an array, a coordinate or a time."""
    return isinstance(column, np.ndarray) and column.ndim == 1


def column_numbers(column: Any, name: str, component: int | None = None) -> Floats:
    """A column, or that component of a column of 3-vectors, as floats with NaN for a masked cell."""
    if component is not None and column.shape[1:] == (3,):
        column = column[:, component]
    if not is_plain(column):
        raise InputError(f"The column {name} must hold one number a row.")
    values, given = np.asarray(column), ~np.ma.getmaskarray(column)
    if values.dtype.kind == "f" and given.all():
        return values
    numbers = np.full(len(values), np.nan)
    try:
        numbers[given] = values[given]
    except (TypeError, ValueError) as error:
        raise InputError(f"The column {name} holds text, and needs a number in every row.") from error
    return numbers

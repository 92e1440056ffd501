"""Finding the galaxies that a sample lists more than once."""

from collections.abc import Iterable, Sequence

import numpy as np
from astropy.table import Column

from lyacast.arrays import Bools, Ints
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.labels import is_scope, plain_ids
from lyacast.galaxy.galaxies import Galaxies

REPEATED_ROW = "repeated_row"
WAYS_THROUGH = (
    "To count each galaxy once, by its first row, say `ColumnOptions(duplicates='first')`. If they are "
    "different galaxies, say `ColumnOptions(duplicates='keep')`."
)
# A longer table is judged by the keys with the smallest hashes, which no order of its rows changes.
KEYS_KEPT = 200_000
_CHANCE = 1e-3  # of rows agreeing by accident, below which they are taken for one galaxy


def _mixed(bits: np.ndarray) -> np.ndarray:
    """Unsigned 64-bit integers, scrambled one to one."""
    for multiplier in 0xBF58476D1CE4E5B9, 0x94D049BB133111EB:
        bits = (bits ^ (bits >> np.uint64(31))) * np.uint64(multiplier)
    return bits


def row_keys(columns: Iterable[np.ndarray]) -> np.ndarray:
    """A 64-bit hash of each row of these columns of numbers or text."""
    keys = np.zeros(1, np.uint64)
    for column in map(np.asarray, columns):
        if column.dtype.kind == "U":
            letters = np.ascontiguousarray(column)[:, None].view(np.uint32)
            bits = letters @ _mixed(np.arange(1, letters.shape[1] + 1, dtype=np.uint64))
        elif column.dtype.kind == "f":
            bits = np.where(np.isnan(column), np.nan, column.astype(float) + 0.0).view(np.uint64)
        else:
            bits = column.astype(np.uint64)
        keys = _mixed(keys + bits + np.uint64(1))
    return keys


def id_keys(columns: Sequence[Column], *, loosely: bool) -> tuple[np.ndarray, Bools]:
    """A hash of each row's ids, and whether it has any. `loosely`, they match as `plain_ids` do."""
    cells, blank = [], []
    for column in columns:
        if loosely or column.dtype.kind in "SO":
            ids = plain_ids(column)
        else:
            ids = np.ma.filled(np.ma.asarray(column.data), "" if column.dtype.kind == "U" else -99)
        cells.append(ids)
        if not is_scope(column.name):
            blank.append(np.isin(ids, ["", "-1", "-99", "-999"]) if ids.dtype.kind == "U" else ~(ids >= 0))
    return row_keys(cells), ~np.all(blank, axis=0)


def later_rows(keys: np.ndarray) -> Bools:
    """The rows whose key an earlier row has."""
    later = np.ones(len(keys), bool)
    later[np.unique(keys, return_index=True)[1]] = False
    return later


def copied_rows(galaxies: Galaxies) -> Bools:
    """The rows that repeat an earlier one in more digits than chance allows, whatever their ids."""
    varied = [values for values in galaxies.values.values() if np.unique(values).size > 1]
    if not varied or not (later := later_rows(row_keys(varied))).any():
        return np.zeros(galaxies.size, bool)
    # If the columns were independent, this many other rows would be like each one.
    expected = np.full(galaxies.size, float(galaxies.size))
    for values in varied:
        _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
        expected *= np.where(np.isnan(values), 1, counts[places] / galaxies.size)
    unlikely = later & (expected < 0.01)
    is_copy = unlikely & (expected * galaxies.size < _CHANCE)
    return unlikely if unlikely.sum() >= max(galaxies.size / 4, 5) else is_copy


class KeyCounts:
    """How often each key has come, over chunks, in flat memory."""

    def __init__(self) -> None:
        self._keys, self._bound = np.empty(0, np.uint64), np.uint64(2**64 - 1)
        self.counts: Ints = np.empty(0, int)

    def add(self, keys: np.ndarray) -> None:
        keys = keys[keys <= self._bound]
        distinct, places = np.unique(np.append(self._keys, keys), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, np.ones(len(keys), int))).astype(int)
        self._keys, self.counts = distinct[:KEYS_KEPT], counts[:KEYS_KEPT]
        if len(distinct) >= KEYS_KEPT:
            self._bound = self._keys[-1]


def repeats_error(cause: str) -> InputError:
    return InputError(f"{cause} {WAYS_THROUGH}", Refusal.AMBIGUOUS)

"""Finding the galaxies that a sample lists more than once."""

from collections.abc import Sequence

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
KEYS_KEPT = 100_000
_CHANCE = 1e-3  # of rows agreeing by accident, below which they are taken for one galaxy


def _mixed(bits: np.ndarray) -> np.ndarray:
    """Unsigned 64-bit integers, scrambled one to one, in place."""
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    return bits


def row_keys(columns: Sequence[np.ndarray]) -> np.ndarray:
    """A 64-bit hash of each row of these columns of numbers or text."""
    keys = np.ones(len(columns[0]), np.uint64)
    for column in map(np.asarray, columns):
        if column.dtype.kind == "U":
            letters = np.ascontiguousarray(column)[:, None].view(np.uint32)
            weights = np.random.PCG64(0).random_raw(letters.shape[1])  # the same at any width
            keys += np.einsum("ij,j->i", letters, weights)
        elif column.dtype.kind == "f":
            keys += column.astype(float, copy=False).view(np.uint64)
        else:
            keys += column.astype(np.uint64)
        _mixed(keys)
    return _mixed(keys)


def id_keys(columns: Sequence[Column], *, loosely: bool) -> tuple[np.ndarray, Bools]:
    """A hash of each row's ids, and whether it has any. `loosely`, they match as `plain_ids` do."""
    cells, blank = [], []
    for column in columns:
        if column.dtype.kind in ("USO" if loosely else "SO"):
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
    if not varied:
        return np.zeros(galaxies.size, bool)
    # NaN has many bit patterns.
    later = later_rows(row_keys([np.where(np.isnan(each), np.nan, each) for each in varied]))
    if not later.any():
        return later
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
        self._counts: Ints = np.empty(0, int)
        self._waiting = list[np.ndarray]()

    def add(self, keys: np.ndarray) -> None:
        self._waiting.append(keys[keys <= self._bound])
        if sum(map(len, self._waiting)) > KEYS_KEPT:
            self.counts()

    def counts(self) -> Ints:
        """For each key that is kept."""
        keys, counts = np.unique(np.concatenate([self._keys, *self._waiting]), return_counts=True)
        repeated = self._counts > 1
        counts[np.searchsorted(keys, self._keys[repeated])] += self._counts[repeated] - 1
        self._keys, self._counts, self._waiting = keys[:KEYS_KEPT], counts[:KEYS_KEPT], []
        if len(keys) >= KEYS_KEPT:
            self._bound = self._keys[-1]
        return self._counts


def repeats_error(cause: str) -> InputError:
    return InputError(f"{cause} {WAYS_THROUGH}", Refusal.AMBIGUOUS)

"""Running totals over a table's chunks, which depend neither on the rows' order nor on where chunks end."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

from lyacast.arrays import Bools, Floats

_SAMPLE_SIZE = 2000


class Evidence:
    """What the rows so far say on one point. `evidence[key]` holds what they say on a part of it.

    Each method takes one more chunk's arrays, and answers for all the chunks. A check that may stop the run
    must therefore hand in every chunk, before it branches on any answer.
    """

    def __init__(self) -> None:
        self._parts = defaultdict[Hashable, Evidence](Evidence)
        self._totals: Any = 0
        self._distinct = set[Any]()
        self._sample, self._step = np.empty(0), 1

    def __getitem__(self, key: Hashable) -> "Evidence":
        return self._parts[key]

    def totals(self, *arrays: Any) -> list[float]:
        """The sum of each."""
        sums = [
            np.count_nonzero(each) if each.dtype == bool else each.sum() for each in map(np.asarray, arrays)
        ]
        self._totals = self._totals + np.array(sums)
        return self._totals.tolist()

    def mostly(self, holds: Bools, among: Bools, *, fewest: int = 1) -> bool:
        """Whether something holds for at least half of those rows, and they number at least `fewest`."""
        count, rows = self.totals(holds & among, among)
        return rows >= fewest and 2 * count >= rows

    def distinct(self, values: ArrayLike, most: int) -> list[Any]:
        """The smallest distinct values."""
        smallest = sorted(self._distinct.union(np.unique(values)[:most].tolist()))[:most]
        self._distinct = set(smallest)
        return smallest

    def sample(self, values: Floats) -> Floats:
        """All the values but NaN or, if they are many, evenly spaced ones. Only all of them may decide."""
        self._sample = np.append(self._sample, values[~np.isnan(values)][:: self._step])
        while self._sample.size > _SAMPLE_SIZE:
            self._sample, self._step = self._sample[::2], 2 * self._step
        return self._sample

    def median(self, values: Floats) -> float:
        """That of the sample, to quote in a message."""
        sample = self.sample(values)
        return float(np.median(sample)) if sample.size else np.nan


class TableCounts:
    """Totals that tell what a column holds: in a table's first rows, until they are made again over all.

    A total is a function of some columns, and `merge` makes one total of two chunks'.
    """

    def __init__(self, head: Table) -> None:
        self._head, self._totals = head, dict[tuple[Callable[..., Any], tuple[str, ...], np.ufunc], Any]()

    def __call__(self, counter: Callable[..., Any], *columns: str, merge: np.ufunc = np.add) -> np.ndarray:
        if (key := (counter, columns, merge)) not in self._totals:
            self._totals[key] = counter(*(self._head[name] for name in columns))
        return self._totals[key]

    @property
    def columns(self) -> set[str]:
        return {name for _, columns, _ in self._totals for name in columns}

    def recount(self, tables: Iterable[Table]) -> None:
        """Make every total that was asked for again, over all of a table's chunks."""
        for index, table in enumerate(tables):
            for (counter, columns, merge), so_far in self._totals.items():
                total = counter(*(table[name] for name in columns))
                self._totals[counter, columns, merge] = merge(so_far, total) if index else total

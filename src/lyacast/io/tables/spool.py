"""Chunks as fixed-width records, for formats that must know every width before the first row."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from lyacast.io.tables.columns import Columns, encode, row_count, with_blanks


@dataclass(frozen=True)
class Records:
    """A whole table, ready to write.

    Attributes:
        dtype: one row, with text as UTF-8 bytes.
        nulls: the value that stands for a blank, in each integer column that has blanks.
        blocks: the rows, which can be gone through once.
    """

    dtype: np.dtype
    count: int
    nulls: dict[str, int]
    blocks: Iterator[Columns]

    def packed(self, dtype: np.dtype) -> Iterator[np.ndarray]:
        """The rows as record arrays of `dtype`, which may differ from `self.dtype` in byte order."""
        for block in self.blocks:
            records = np.empty(row_count(block), dtype)
            for name, field in zip(block, dtype.names or (), strict=True):
                records[field] = block[name]
            yield records


@contextmanager
def spooled(chunks: Iterator[Columns], folder: Path) -> Iterator[Records]:
    """Go through the chunks once, keeping all but the last in a nameless scratch file in `folder`."""
    kinds: dict[str, np.dtype] = {}
    blanked: set[str] = set()
    last: Columns = {}
    count = stored = 0
    with tempfile.TemporaryFile(dir=folder) as scratch:
        for chunk in chunks:
            if last:
                for values in last.values():
                    np.save(scratch, np.ma.getdata(values))
                    np.save(scratch, np.ma.getmask(values))
                stored += 1
            last = {
                name: encode(values) if values.dtype.kind == "U" else values for name, values in chunk.items()
            }
            kinds = {name: np.promote_types(kinds.get(name, v.dtype), v.dtype) for name, v in last.items()}
            blanked |= {name for name, values in last.items() if np.ma.is_masked(values)}
            count += row_count(last)
        # A blank needs a value that no row has, which a short integer or a boolean may not leave.
        kinds |= {name: np.dtype("i8") for name in blanked if kinds[name].itemsize < 4}
        nulls = {name: _null(kinds[name]) for name in kinds if name in blanked and kinds[name].kind in "iu"}
        scratch.seek(0)

        def load() -> Columns:
            return {name: with_blanks(np.load(scratch), np.load(scratch)) for name in kinds}

        def filled(block: Columns) -> Columns:
            return {
                name: np.ma.filled(values.astype(kinds[name], copy=False), nulls.get(name, np.nan))
                if np.ma.is_masked(values)
                else np.ma.getdata(values)
                for name, values in block.items()
            }

        dtype = np.dtype([(name, kind, last[name].shape[1:]) for name, kind in kinds.items()])
        yield Records(dtype, count, nulls, map(filled, chain((load() for _ in range(stored)), [last])))


def _null(kind: np.dtype) -> int:
    return int(np.iinfo(kind).min if kind.kind == "i" else np.iinfo(kind).max)

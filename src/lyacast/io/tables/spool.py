"""Writing in flat memory to formats that must know every column's width before the first row."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from lyacast.io.tables.columns import BLOCK_BYTES, encode, plain_columns, rechunk, replace_values, stacked

_Encoder = Callable[[np.ndarray], np.ndarray]


class Spool(NamedTuple):
    """A table that is ready to write, with its text as bytes.

    Attributes:
        start: for astropy to write, which makes the header. Its rows have the widest text, and a blank in
            each column that has one anywhere.
        blocks: all the rows, to replace those. None if `start` is the whole table, as it must be for
            coordinates, times and arrays that differ in length.
    """

    start: Table
    blocks: Iterator[Table] | None
    row_count: int


def in_blocks(chunks: Iterator[Table]) -> Iterator[Table]:
    """The same rows in pieces that are worth a write each."""
    first = next(chunks)
    row_bytes = sum(column[:1].nbytes for column in plain_columns(first, "biufSU"))
    return rechunk(chain([first], chunks), BLOCK_BYTES // max(row_bytes, 64) + 1)


@contextmanager
def spooled(chunks: Iterator[Table], folder: Path, to_bytes: _Encoder = encode) -> Iterator[Spool]:
    """Go through the chunks once, keeping them in a nameless scratch file in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as scratch:
        sample: list[Table] = []
        lengths = []
        for block in in_blocks(_encoded(chunk, to_bytes) for chunk in chunks):
            pickle.dump(block, scratch, pickle.HIGHEST_PROTOCOL)
            lengths.append(len(block))
            sample = [_telling_rows(stacked([*sample, _telling_rows(block)]))]
        scratch.seek(0)
        blocks = (pickle.load(scratch) for _ in lengths)
        if len(plain_columns(block, "biufS")) == len(block.columns):
            yield Spool(sample[0], blocks, sum(lengths))
        else:
            yield Spool(stacked(list(blocks)), None, sum(lengths))


def _encoded(table: Table, to_bytes: _Encoder) -> Table:
    """The table with its text as bytes, no wider than the longest cell."""
    table = Table(table, copy=False)
    for column in plain_columns(table, "U"):
        replace_values(table, column.name, to_bytes(np.asarray(column)))
    return table


def _telling_rows(table: Table) -> Table:
    blanks = [np.nonzero(column.mask)[0][0] for column in table.itercols() if np.ma.is_masked(column)]
    return table[sorted({0, *blanks})] if len(table) else table

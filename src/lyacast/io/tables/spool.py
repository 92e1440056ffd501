"""Writing in flat memory to formats that must know every column's width before the first row."""

import pickle
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from lyacast.io.tables.columns import BLOCK_BYTES, plain_columns, rechunk, replace_values, stacked


class Spool(NamedTuple):
    """A table in pieces that astropy lays out alike, because each starts with the same `extra` rows.

    Those rows have the widest text, and a blank in each column that has one anywhere. Text is UTF-8.
    """

    pieces: Iterator[Table]
    extra: int
    row_count: int


def in_blocks(chunks: Iterator[Table]) -> Iterator[Table]:
    """The same rows in pieces that are worth a write each."""
    first = next(chunks)
    row_bytes = sum(column[:1].nbytes for column in plain_columns(first, "biufSU"))
    return rechunk(chain([first], chunks), BLOCK_BYTES // max(row_bytes, 64) + 1)


@contextmanager
def spooled(chunks: Iterator[Table], folder: Path) -> Iterator[Spool]:
    """Go through the chunks once, keeping them in a nameless scratch file in `folder`."""
    with tempfile.TemporaryFile(dir=folder) as scratch:
        sample: list[Table] = []
        lengths = []
        for block in map(encoded, in_blocks(chunks)):
            pickle.dump(block, scratch, pickle.HIGHEST_PROTOCOL)
            lengths.append(len(block))
            sample = [_telling_rows(stacked([*sample, _telling_rows(block)]))]
        scratch.seek(0)
        pieces = (stacked([*sample, pickle.load(scratch)]) for _ in lengths)
        yield Spool(pieces, len(sample[0]), sum(lengths))


def encoded(table: Table) -> Table:
    """The table with its text as UTF-8, no wider than the longest cell."""
    table = Table(table, copy=False)
    for column in plain_columns(table, "U"):
        text = np.asarray(column)
        try:
            cells = text.astype(f"S{np.strings.str_len(text).max(initial=1)}")
        except UnicodeEncodeError:
            cells = np.strings.encode(text, "utf-8", "replace")
        replace_values(table, column.name, cells)
    return table


def _telling_rows(table: Table) -> Table:
    blanks = [np.nonzero(column.mask)[0][0] for column in table.itercols() if np.ma.is_masked(column)]
    return table[sorted({0, *blanks})] if len(table) else table

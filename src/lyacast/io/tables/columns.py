"""The form in which every table reaches the rest of lyacast, and cutting and joining such tables.

A table is an astropy Table whose numbers are in native byte order and whose text is str. A blank is NaN
among floats and "" in text, whether or not it is also masked. Among integers and booleans it is masked.
"""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from astropy import units as u
from astropy.table import Column, MaskedColumn, Table, vstack

from lyacast.errors import InputError, Refusal, listing
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size

# A column with the text of each row that has the wrong number of cells. Its other cells are blank.
MALFORMED = "malformed_row"
BLOCK_BYTES = 2**24  # about how much of a binary file is read or written at a time
_ID_NAME = re.compile(
    r"(?i)(.*[ _.-])?(obj|target|source|specobj)?(id|name)([ _.-].*)?|(?-i:ID[a-z]+)|file|object|galaxy|obj"
)


class OpenTable(NamedTuple):
    """A table that is ready to be read.

    Attributes:
        blocks: given the columns wanted (None for all) and a wished number of rows, yields at least one
            table, of any length, with those columns and perhaps others. No column's type changes on the way.
        row_count: None where only reading would tell.
    """

    blocks: Callable[[Collection[str] | None, int], Iterator[Table]]
    row_count: int | None


def held_whole(table: Table) -> OpenTable:
    return OpenTable(lambda columns, rows: iter([table]), len(table))


def is_id_name(name: str) -> bool:
    """Whether a column of this name holds labels, even if they look like numbers."""
    return bool(_ID_NAME.fullmatch(name))


def chosen_names(names: Sequence[str], wanted: Collection[str] | None) -> list[str]:
    """The wanted names in the table's order. There is always one, or the rows could not be counted."""
    return [name for name in names if wanted is None or name in wanted] or list(names[:1])


def require_columns(table: Table, names: Iterable[str]) -> None:
    if absent := [name for name in names if name not in table.colnames]:
        raise InputError(f"The table has no column {absent[0]!r}. It has: {listing(table.colnames)}.")


def choose_part(parts: Sequence[str], wanted: str | None, file_name: str) -> str:
    """The one table of a file that is meant, of those that it holds."""
    if not parts:
        raise InputError("it holds no table")
    if wanted in parts or (wanted is None and len(parts) == 1):
        return parts[0] if wanted is None else wanted
    advice = f"Name one, as in '{file_name}[{parts[0]}]'"
    raise InputError(f"it holds the tables {listing(parts)}. {advice}", Refusal.AMBIGUOUS)


@lru_cache(maxsize=256)
def as_unit(text: str) -> u.UnitBase:
    """The unit as astropy's, unless that would change its meaning: to astropy "A" is ampere and "h" hour."""
    if re.search(r"\b[Ah]\b|\[", text):
        return u.UnrecognizedUnit(text)
    with warnings.catch_warnings(action="ignore"):
        return u.Unit(text, parse_strict="silent")


def replace_values(table: Table, name: str, values: np.ndarray) -> None:
    """Give a column other values, keeping its unit, description, format and metadata."""
    kind, info = MaskedColumn if np.ma.is_masked(values) else Column, table[name].info
    labels = {key: getattr(info, key) for key in ("unit", "description", "meta")}
    same_format = info.format if (values.dtype.kind in "SU") == (info.dtype.kind in "SU") else None
    table.replace_column(name, kind(values, format=same_format, copy=False, **labels), copy=False)


def plain_columns(table: Table, kinds: str) -> list[Column]:
    """The columns of these numpy kinds, leaving out coordinates and times."""
    return [
        column for column in table.itercols() if isinstance(column, Column) and column.dtype.kind in kinds
    ]


def normalised(table: Table) -> Table:
    """The table in the form described above. The one given is not changed."""
    table = Table(table, copy=False)
    for column in plain_columns(table, "biufSU"):
        values = np.asarray(column).astype(column.dtype.newbyteorder("="), copy=False)
        if values.dtype.kind == "S":
            values = decode(values)
        if np.ma.is_masked(column):
            values = np.ma.array(with_blanks(values, column.mask), mask=column.mask)
        if values.dtype != column.dtype or isinstance(column, MaskedColumn):
            replace_values(table, column.name, values)
    return table


def decode(text: np.ndarray) -> np.ndarray:
    """UTF-8 bytes as str. Widening ASCII in place of decoding it is thirty times as fast."""
    check_size(max(4 * text.nbytes, 1), MAX_DECOMPRESSED_BYTES, "bytes of text in a column")
    codes = np.ascontiguousarray(text).view(np.uint8)
    if not codes.size or codes.max() >= 128:
        return np.strings.decode(text, "utf-8", "replace").astype(str)
    return codes.astype(np.uint32).view(f"U{text.itemsize}").reshape(text.shape)


def encode(text: np.ndarray) -> np.ndarray:
    """The inverse of `decode`, no wider than the longest cell."""
    width = np.strings.str_len(text).max(initial=1)
    codes = np.ascontiguousarray(text, dtype=f"U{width}").view(np.uint32)
    if codes.max(initial=0) >= 128:
        return np.strings.encode(text, "utf-8", "replace")
    return codes.astype(np.uint8).view(f"S{width}").reshape(text.shape)


def with_blanks(values: np.ndarray, blank: np.ndarray) -> np.ndarray:
    if not blank.any():
        return values
    if values.dtype.kind in "fU":
        return np.where(blank, np.nan if values.dtype.kind == "f" else "", values)
    return np.ma.array(values, mask=blank)


def spans(count: int, step: int) -> Iterator[tuple[int, int]]:
    """(start, stop) of each block; an empty table has one empty block."""
    return ((start, min(start + step, count)) for start in range(0, max(count, 1), step))


def stacked(tables: Sequence[Table]) -> Table:
    """Pieces of one table, joined."""
    if len(tables) == 1:
        return tables[0]
    whole = vstack(list(tables), join_type="exact", metadata_conflicts="silent")
    whole.meta = tables[0].meta  # astropy would repeat each list in it
    return whole


def rechunk(blocks: Iterable[Table], rows: int) -> Iterator[Table]:
    """Chunks of exactly `rows` rows, but for the last. A table with no rows gives one chunk."""
    held: list[Table] = []
    any_given = False
    for block in blocks:
        while len(block) >= (room := rows - sum(map(len, held))):
            yield stacked([*held, block[:room]])
            held, block, any_given = [], block[room:], True
        if len(block):
            held.append(block)
    if held or not any_given:
        yield stacked(held or [block])

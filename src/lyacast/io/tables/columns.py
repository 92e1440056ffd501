"""The form in which tables pass between formats: named numpy arrays."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size

# Blanks are NaN among floats, "" in text, and masked among integers and booleans.
Columns = dict[str, np.ndarray]
Units = dict[str, str]

# A column with the text of each row that has the wrong number of cells. Its other cells are blank.
MALFORMED = "malformed_row"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first.
FORMULA_STARTS = "=+-@\t\r"
_ID_NAME = re.compile(
    r"(?i)(.*[ _.-])?(obj|target|source|specobj)?(id|name)([ _.-].*)?|(?-i:ID[a-z]+)|file|object|galaxy|obj"
)


@dataclass(frozen=True)
class Stored:
    """A table that has been opened but not read.

    Attributes:
        names: its columns, in order.
        blocks: given some names and a wished number of rows, yields those columns: at least one block,
            of any length, and each column of one kind throughout.
        count: the number of rows, or None where only reading would tell.
        head: the first rows, where `blocks` would first have to look at them all.
    """

    names: list[str]
    blocks: Callable[[Sequence[str], int], Iterator[Columns]]
    count: int | None = None
    units: Units = field(default_factory=dict)
    meta: dict[str, Any] = field(default_factory=dict)
    head: Callable[[], Columns] | None = None


def is_id_name(name: str) -> bool:
    """Whether a column of this name holds labels, even if they look like numbers."""
    return bool(_ID_NAME.fullmatch(name))


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def rows_between(columns: Columns, start: int, stop: int | None) -> Columns:
    return {name: values[start:stop] for name, values in columns.items()}


def spans(count: int, step: int) -> Iterator[tuple[int, int]]:
    """(start, stop) of each block; an empty table has one empty block."""
    return ((start, min(start + step, count)) for start in range(0, max(count, 1), step))


def concatenate(blocks: Sequence[Columns]) -> Columns:
    if len(blocks) == 1:
        return blocks[0]
    joined = {}
    for name in blocks[0]:
        parts = [block[name] for block in blocks]
        joined[name] = np.ma.concatenate(parts) if any(map(np.ma.isMA, parts)) else np.concatenate(parts)
    return joined


def rechunk(blocks: Iterable[Columns], rows: int) -> Iterator[Columns]:
    """Chunks of exactly `rows` rows, but for the last."""
    held: list[Columns] = []
    count, yielded = 0, False
    for block in blocks:
        start, size = 0, row_count(block)
        while count + size - start >= rows:
            stop = start + rows - count
            yield concatenate([*held, rows_between(block, start, stop)])
            held, count, start, yielded = [], 0, stop, True
        if start < size or not (yielded or held):
            held.append(rows_between(block, start, None))
            count += size - start
    if count or not yielded:
        yield concatenate(held)


def plain(values: Any) -> np.ndarray:
    """Any column as native numbers, booleans or str, with blanks as `Columns` has them."""
    mask = getattr(values, "mask", None)
    if isinstance(values, list | tuple) and not all(np.ndim(cell) for cell in values[:1]):
        values = np.array(values, dtype=object)  # numpy would round long integers beside a NaN
    array = np.atleast_1d(np.asarray(getattr(values, "unmasked", values)))
    blank = np.broadcast_to(mask, array.shape) if isinstance(mask, np.ndarray) and mask.any() else None
    if array.dtype.kind == "O":
        return _from_objects(array if blank is None else np.where(blank, np.array(None), array))
    if array.dtype.kind == "S":
        array = decode(array)
    elif array.dtype.kind not in "biufU":
        array = np.array([str(cell) for cell in array.ravel()], dtype=str).reshape(array.shape)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return array if blank is None else with_blanks(array, blank)


def with_blanks(values: np.ndarray, blank: np.ndarray) -> np.ndarray:
    if not blank.any():
        return values
    if values.dtype.kind in "fU":
        return np.where(blank, np.nan if values.dtype.kind == "f" else "", values)
    return np.ma.array(values, mask=blank)


def _from_objects(cells: np.ndarray) -> np.ndarray:
    blank = np.array([_is_blank(cell) for cell in cells.flat], dtype=bool).reshape(cells.shape)
    given = cells[~blank]
    kinds = set(map(type, given))
    if kinds and all(issubclass(kind, Integral | np.bool_) for kind in kinds):
        whole = np.array(np.where(blank, False, cells).tolist())
        if whole.dtype.kind in "biu":
            return with_blanks(whole, blank)
        if max(map(abs, given)) < 1e25:  # an id too long for 64 bits, and not a luminosity
            return np.where(blank, "", cells).astype(str)
    if all(issubclass(kind, Real) for kind in kinds):
        return np.where(blank, np.nan, cells).astype(float)
    text = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells.flat]
    return with_blanks(np.array(text, dtype=str).reshape(cells.shape), blank)


def _is_blank(cell: Any) -> bool:
    return cell is None or cell is np.ma.masked or (isinstance(cell, float) and cell != cell)


def decode(text: np.ndarray) -> np.ndarray:
    """UTF-8 bytes as str. Widening ASCII in place of decoding it is thirty times as fast."""
    check_size(max(4 * text.nbytes, 1), MAX_DECOMPRESSED_BYTES, "bytes of text in a column")
    codes = np.ascontiguousarray(text).view(np.uint8)
    if not codes.size or codes.max() >= 128:
        return np.char.decode(text, "utf-8", "replace").astype(str)
    return codes.astype(np.uint32).view(f"U{text.itemsize}").reshape(text.shape)


def encode(text: np.ndarray) -> np.ndarray:
    """The inverse of `decode`, no wider than the longest cell."""
    width = max(int(np.char.str_len(text).max(initial=0)), 1)
    codes = np.ascontiguousarray(text, dtype=f"U{width}").view(np.uint32)
    if codes.max(initial=0) >= 128:
        return np.char.encode(text, "utf-8", "replace")
    return codes.astype(np.uint8).view(f"S{width}").reshape(text.shape)


def to_json(meta: Mapping[str, Any], **style: Any) -> str:
    return json.dumps(meta, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v), **style)


def choose_part(parts: Sequence[str], wanted: str | None, path: Any) -> str:
    """The one table of a file that is meant, of those that it holds."""
    if not parts:
        raise InputError(f"{path} holds no table.")
    if wanted in parts or (wanted is None and len(parts) == 1):
        return parts[0] if wanted is None else wanted
    raise InputError(
        f"{path} holds the tables {', '.join(parts[:20])}. Name one, as in '{path}[{parts[0]}]'."
    )

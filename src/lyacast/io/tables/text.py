"""Reading CSV, TSV and space-separated tables, a block of lines at a time.

A column's type is settled over the whole file before any row is handed out, so it cannot depend on
where a chunk ends. A file longer than a chunk is therefore parsed twice.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lyacast.errors import InputError
from lyacast.io.cells import NULL_MARKERS
from lyacast.io.tables.arrow import to_arrow, to_numpy
from lyacast.io.tables.columns import MALFORMED, Columns, Stored, is_id_name, row_count, spans
from lyacast.io.tables.text_layout import FRAME_MARKS, Layout, find_layout, is_comment, split

HEAD_CHARACTERS = 2**20
BLOCK_CHARACTERS = 2**23
_NULLS = to_arrow(np.array(NULL_MARKERS))


class Kind(IntEnum):
    """A column's kind only ever moves down this list."""

    BLANK = 0
    BOOLEAN = 1
    INTEGER = 2
    FLOAT = 3
    TEXT = 4


def open_text(path: Path, part: str | None = None) -> Stored:
    with path.open(encoding="utf-8-sig") as file:
        head = file.read(HEAD_CHARACTERS) + file.readline(BLOCK_CHARACTERS)
    if "\0" in head:
        raise InputError("it is neither text nor a table format that lyacast knows")
    layout = find_layout(head.split("\n"))

    def blocks(names: Sequence[str], rows: int) -> Iterator[Columns]:
        return _read(path, layout, names, rows)

    return Stored(
        layout.names,
        blocks,
        units=layout.units,
        meta={"comments": layout.comments} if layout.comments else {},
        head=lambda: next(_read(path, layout, layout.names, 1, block_limit=1)),
    )


def _read(
    path: Path, layout: Layout, names: Sequence[str], rows: int, block_limit: int | None = None
) -> Iterator[Columns]:
    kinds = dict.fromkeys(names, Kind.BLANK)
    held: list[pa.Table] = []
    count, malformed = 0, False
    for block in islice(_blocks(path, layout), block_limit):
        cells = _parse(block, layout, kinds)
        kinds = {name: _widen(kind, cells[name].combine_chunks(), name) for name, kind in kinds.items()}
        malformed |= MALFORMED in cells.column_names and MALFORMED not in names
        held = [*held, cells] if count <= rows else []
        count += len(cells)
    text = [name for name, kind in kinds.items() if kind == Kind.TEXT]
    if any(cells[name].type != pa.string() for cells in held for name in text):
        held = []  # read as numbers too soon
    for cells in held or (_parse(block, layout, kinds) for block in _blocks(path, layout)):
        columns = {name: _convert(cells[name].combine_chunks(), kind) for name, kind in kinds.items()}
        if malformed:
            has_some = MALFORMED in cells.column_names
            columns[MALFORMED] = to_numpy(cells[MALFORMED]) if has_some else np.full(row_count(columns), "")
        yield columns


def _blocks(path: Path, layout: Layout) -> Iterator[str]:
    """Whole rows of text. The first block is short, and there is always one."""
    with path.open(encoding="utf-8-sig") as file:
        for _ in range(layout.first_line):
            file.readline()
        size = HEAD_CHARACTERS
        while (block := file.read(size)) or size == HEAD_CHARACTERS:
            block += file.readline(BLOCK_CHARACTERS)
            if len(block) >= size + BLOCK_CHARACTERS:
                raise InputError(f"a line is longer than {BLOCK_CHARACTERS:,} characters")
            if '"' in block and block.count('"') % 2:  # the block may end inside a quoted cell
                block += "".join(_through_next_quote(file))
            yield block
            size = BLOCK_CHARACTERS


def _through_next_quote(lines: Iterator[str]) -> Iterator[str]:
    for line in islice(lines, 1000):
        yield line
        if line.count('"') % 2:
            return


def _parse(block: str, layout: Layout, kinds: dict[str, Kind]) -> pa.Table:
    """The cells as strings; as numbers already where the column is known to be of floats."""
    strings = dict.fromkeys(kinds, pa.string())
    floats = {name: pa.float64() for name, kind in kinds.items() if kind == Kind.FLOAT}
    for types in [strings | floats, strings] if floats and not layout.decimal_comma else [strings]:
        if (cells := _parse_regular(block, layout, types)) is not None:
            break
    else:
        cells = _parse_irregular(block, layout, list(kinds))
    if layout.decimal_comma:
        number = r"^(\s*[<>≤≥]?\s*[+−-]?\d*),(\d+([eEdD][+-]?\d+)?\s*)$"
        pointed = [pc.replace_substring_regex(column, number, r"\1.\2") for column in cells.columns]
        cells = pa.Table.from_arrays(pointed, names=cells.column_names)
    return cells


def _parse_regular(block: str, layout: Layout, types: dict[str, pa.DataType]) -> pa.Table | None:
    """The fast way, for a block with neither comments, empty rows nor rows of another length."""
    separator = layout.separator
    empty_row = "\n" + separator * (len(layout.names) - 1) + "\n"
    if ("#" in block or "%" in block) and re.search(r"(?m)^\s*[#%]" if separator != " " else "[#%]", block):
        return None
    if any(mark in block[-4096:] for mark in FRAME_MARKS):
        return None
    if separator != " " and (
        empty_row in block or block.startswith(empty_row[1:]) or block.endswith(empty_row[:-1])
    ):
        return None
    if '"' in block and (separator == " " or f'{separator} "' in block):
        return None
    if separator == " ":
        block = "\n".join(" ".join(line.split()) for line in block.split("\n"))
    try:
        return pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=2**30),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types, include_columns=list(types), null_values=NULL_MARKERS
            ),
        )
    except pa.ArrowInvalid:
        return None


def _parse_irregular(block: str, layout: Layout, names: list[str]) -> pa.Table:
    separator, width = layout.separator, len(layout.names)
    lines = [line for line in io.StringIO(block) if not is_comment(line, separator, width)]
    if separator == " ":
        rows = [split(line, " ") for line in lines]
    else:
        rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    # A row of bare separators is a spreadsheet's empty line, unless rows have only their place to go by.
    by_place = not any(map(is_id_name, layout.names))
    rows = [row for row in rows if "".join(row).strip() or (by_place and len(row) == width > 1)]
    rows = [row if any(row[width:]) else row[:width] for row in rows]
    odd = [row for row in rows if len(row) != width]
    if odd and odd[-1] is rows[-1] and len(odd[-1]) < width and not block.endswith("\n"):
        raise InputError(f"its last row has {len(odd[-1])} of {width} cells, so the file looks truncated")
    if 2 * len(odd) > len(rows) + 1 or any("\n" in cell for row in odd for cell in row):
        shown = separator.join(odd[0])[:60]
        raise InputError(
            f"it has {width} columns, but the row {shown!r} has {len(odd[0])} cells or an open quote"
        )
    places = {name: layout.names.index(name) for name in names}
    cells = {
        name: [row[place] if len(row) == width else "" for row in rows] for name, place in places.items()
    }
    if odd:
        cells[MALFORMED] = ["" if len(row) == width else separator.join(row) for row in rows]
    return pa.table({name: pa.array(column, pa.string()) for name, column in cells.items()})


def _numerals(cells: pa.Array) -> pa.Array:
    """The cells trimmed, with null markers as nulls."""
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, _NULLS), pa.nulls(len(cells), pa.string()), cells)


def _any_match(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _casts(cells: pa.Array, kind: pa.DataType) -> bool:
    try:
        for start, stop in chain([(0, 20)], spans(len(cells), 2**14)):  # a failing cast is slow
            cells[start:stop].cast(kind)
    except pa.ArrowInvalid:
        return False
    return True


def _widen(kind: Kind, cells: pa.Array, name: str) -> Kind:
    """The narrowest kind, from `kind` on, that loses nothing of these cells."""
    if kind == Kind.TEXT or cells.type != pa.string():
        return kind
    cells = _numerals(cells)
    if cells.null_count == len(cells):
        return kind
    if kind <= Kind.BOOLEAN:
        if not _any_match(cells, r"\d") and _casts(cells, pa.bool_()):
            return Kind.BOOLEAN
        if kind == Kind.BOOLEAN:
            return Kind.TEXT
    if kind <= Kind.INTEGER and _casts(cells, pa.int64()):
        return Kind.TEXT if _any_match(cells, r"^-?0.") else Kind.INTEGER
    if is_id_name(name) or not _casts(cells, pa.float64()):
        return Kind.TEXT
    too_long = kind <= Kind.INTEGER and _any_match(cells, r"^\d{19,24}$") and not _any_match(cells, r"[.eE]")
    return Kind.TEXT if too_long else Kind.FLOAT


def _convert(cells: pa.Array, kind: Kind) -> np.ndarray:
    if cells.type != pa.string():
        return to_numpy(cells)
    if kind == Kind.TEXT:
        # The apostrophe is the one that keeps a spreadsheet from running the cell.
        return to_numpy(pc.replace_substring_regex(pc.utf8_trim_whitespace(cells), r"^'([=+@-])", r"\1"))
    return to_numpy(_numerals(cells).cast({Kind.BOOLEAN: "bool", Kind.INTEGER: "int64"}.get(kind, "float64")))

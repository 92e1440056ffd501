"""Reading CSV, TSV and space-separated tables with pyarrow, a block of lines at a time.

A column's type is settled over the whole file before any row is handed out, so it cannot depend on
where a chunk ends. A long file is therefore parsed twice.
"""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from io import StringIO
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.cells import NULL_MARKERS
from lyacast.io.encoding import NOT_TEXT
from lyacast.io.tables.arrow import from_arrow
from lyacast.io.tables.columns import MALFORMED, OpenTable, as_unit, chosen_names, is_id_name, spans
from lyacast.io.tables.text.layout import FRAME_MARKS, Layout, is_comment, split
from lyacast.io.tables.text.source import TextSource

HEAD_CHARACTERS = 2**20
BLOCK_CHARACTERS = 2**23
# A column's type only ever moves down this list.
_TYPES = [pa.null(), pa.bool_(), pa.int64(), pa.float64(), pa.string()]
# Whole numbers that are labels: 007, and an id too long for 64 bits.
_LABELS = {pa.int64(): r"^\s*-?0\w", pa.float64(): r"^\s*(-?0\d+|\d{19,24})\s*$"}
_DECIMAL_COMMA = r"^(\s*[<>≤≥]?\s*[+−-]?\d*),(\d+([eEdD][+-]?\d+)?\s*)$"


def open_text_table(source: TextSource, *, head_only: bool) -> OpenTable:
    """With `head_only`, the first block stands for the file."""
    layout = _layout_of(source)
    is_short = head_only or source.size < 4 * BLOCK_CHARACTERS

    def blocks(columns: Collection[str] | None, rows: int) -> Iterator[Table]:
        types = dict.fromkeys(chosen_names(layout.names, columns), pa.null())
        names = list(types)
        held = list(islice(_cells(source, layout, names), 1 if head_only else None)) if is_short else None
        for cells in held or _cells(source, layout, names):
            types |= {name: _widened(types[name], cells[name], name) for name in names}
            if cells[MALFORMED].null_count < len(cells):
                types[MALFORMED] = pa.string()
        for cells in held or _cells(source, layout, names):
            block = from_arrow(pa.table({name: _converted(cells[name], types[name]) for name in types}))
            for name in layout.units.keys() & types:
                block[name].unit = as_unit(layout.units[name])
            block.meta = {"comments": list(layout.comments)} if layout.comments else {}
            yield block

    return OpenTable(blocks, None)


def cells_as_written(source: TextSource) -> Iterator[pa.Table]:
    """The file's own columns as text, so that 1234.10 can be copied with its last digit."""
    layout = _layout_of(source)
    for cells in _cells(source, layout, layout.names):
        yield pa.table({name: _converted(cells[name], pa.string()) for name in layout.names})


def _layout_of(source: TextSource) -> Layout:
    with source.open() as file:
        head = file.read(HEAD_CHARACTERS) + file.readline(BLOCK_CHARACTERS)
    if "\0" in head:
        raise InputError(NOT_TEXT)
    return source.layout(head.split("\n"))


def _cells(source: TextSource, layout: Layout, names: list[str]) -> Iterator[pa.Table]:
    """Blocks of whole rows, as text. The first block is short, and there is always one."""
    with source.open() as file:
        for _ in range(layout.first_line):
            file.readline()
        size = HEAD_CHARACTERS
        while (block := file.read(size)) or size == HEAD_CHARACTERS:
            block += file.readline(BLOCK_CHARACTERS)
            if len(block) >= size + BLOCK_CHARACTERS:
                raise InputError(f"a line is longer than {BLOCK_CHARACTERS:,} characters")
            quotes = block.count('"')
            for line in islice(file, 1000) if quotes % 2 else ():  # The block may end inside a quoted cell.
                block, quotes = block + line, quotes + line.count('"')
                if not quotes % 2:
                    break
            yield _parsed(_tidied(block, layout), layout, names, is_cut=not block.endswith("\n"))
            size = BLOCK_CHARACTERS


def _tidied(block: str, layout: Layout) -> str:
    """The block without its comments, frames, empty rows and padding."""
    separator, width = layout.separator, len(layout.names)
    if "#" in block or "%" in block or any(mark in block[-4096:] for mark in FRAME_MARKS):
        block = "\n".join(line for line in block.split("\n") if not is_comment(line, separator, width))
    if separator == " ":
        if '"' in block or "#" in block:
            writer = csv.writer(tidy := StringIO(), delimiter=" ", lineterminator="\n")
            writer.writerows(split(line, " ") for line in block.split("\n"))
            return tidy.getvalue()
        return "\n".join(" ".join(line.split()) for line in block.split("\n"))
    if '"' in block and f'{separator} "' in block:
        block = re.sub(f'("[^"]*")|(?<=[{separator}]) +(?=")', r"\1", block)
    # A row of bare separators or dashes is an empty line, unless rows have only their place to go by.
    if any(map(is_id_name, layout.names)):
        block = re.sub(f"\n[- {separator}]+(?=\n|$)", "", "\n" + block)
    return block


def _parsed(block: str, layout: Layout, names: list[str], *, is_cut: bool) -> pa.Table:
    """The cells. A row with the wrong number of them is left blank, with its text in `MALFORMED`."""
    odd: dict[int, pa.csv.InvalidRow] = {}

    def set_aside(row: pa.csv.InvalidRow) -> str:
        odd[row.number - 1] = row
        return "skip"

    separator, width = layout.separator, len(layout.names)
    cells = pyarrow.csv.read_csv(
        pa.py_buffer(block.encode() + b"\n"),
        pyarrow.csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=2**30),
        pyarrow.csv.ParseOptions(
            delimiter=separator, newlines_in_values='"' in block, invalid_row_handler=set_aside
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), include_columns=names),
    )
    spare_separators = (
        f'(?m)^((?:[^{separator}"\n]*[{separator}]){{{width - 1}}}[^{separator}"\n]*)[{separator}]+$'
    )
    if odd and (trimmed := re.sub(spare_separators, r"\1", block)) != block:
        return _parsed(trimmed, layout, names, is_cut=is_cut)
    if layout.decimal_comma:
        cells = pa.table(
            [pc.replace_substring_regex(each, _DECIMAL_COMMA, r"\1.\2") for each in cells], names
        )
    if not odd:
        return cells.append_column(MALFORMED, pa.nulls(len(cells), pa.string()))
    rows, first = len(cells) + len(odd), odd[min(odd)]
    if 2 * len(odd) > rows + 1 or any("\n" in row.text for row in odd.values()):
        found = f"the row {first.text[:60]!r} has {first.actual_columns} cells or an open quote"
        raise InputError(f"it has {width} columns, but {found}")
    if is_cut and rows - 1 in odd and (count := odd[rows - 1].actual_columns) < width:
        raise InputError(f"its last row has {count} of {width} cells, so the file looks truncated")
    is_odd = np.isin(np.arange(rows), list(odd))
    texts = pa.array([odd[row].text if row in odd else None for row in range(rows)])
    return cells.take(pa.array(np.cumsum(~is_odd) - 1, mask=is_odd)).append_column(MALFORMED, texts)


def _cast(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    """The cells as numbers or booleans, with null markers as nulls; None if they are not all of that kind."""
    for is_plain in True, False:  # Most columns need no cleaning, which takes longer than the cast.
        if not is_plain:
            cells = pc.utf8_trim_whitespace(cells)
            cells = pc.if_else(pc.is_in(cells, pa.array(NULL_MARKERS)), None, cells)
        with suppress(pa.ArrowInvalid):  # In pieces, since a cast is slow where it fails.
            return pa.chunked_array(
                [cells[start:stop].combine_chunks().cast(kind) for start, stop in spans(len(cells), 2**12)]
            )
    return None


def _widened(kind: pa.DataType, cells: pa.ChunkedArray, name: str) -> pa.DataType:
    """The narrowest type, from `kind` on, that loses nothing of these cells."""
    for wider in _TYPES[max(_TYPES.index(kind), 1) : -1]:
        if (values := _cast(cells, wider)) is None:
            continue
        if values.null_count == len(cells):
            return kind
        if wider == pa.bool_():
            if not _any_match(cells, r"\d"):
                return wider
        elif kind == pa.bool_() or (wider == pa.float64() and is_id_name(name)):
            break
        else:
            whole_numbers = cells.filter(pc.equal(values, pc.round(values)))
            return pa.string() if _any_match(whole_numbers, _LABELS[wider]) else wider
    return pa.string()


def _any_match(cells: pa.ChunkedArray, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _converted(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if kind != pa.string():
        return _cast(cells, pa.float64() if kind == pa.null() else kind)
    cells = pc.utf8_trim_whitespace(cells)
    # This apostrophe is the one that keeps a spreadsheet from running the cell.
    is_guarded = pc.any(pc.starts_with(cells, "'")).as_py()
    return pc.replace_substring_regex(cells, r"^'([=+@-])", r"\1") if is_guarded else cells

"""The text that a table is parsed from: a file's own, or the cells of a sheet or a LaTeX table."""

import csv
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from io import StringIO
from pathlib import Path
from typing import NamedTuple, TextIO

from lyacast.io.encoding import open_text
from lyacast.io.tables.text.layout import Layout, find_layout


class TextSource(NamedTuple):
    """Text that can be read again from its start, its rough length, and what gives its layout."""

    open: Callable[[], TextIO]
    size: int
    layout: Callable[[list[str]], Layout]


def file_source(path: Path) -> TextSource:
    return TextSource(partial(open_text, path), path.stat().st_size, find_layout)


def rows_source(rows: Iterable[Sequence[str]], layout: Layout | None = None) -> TextSource:
    """Cells as tab-separated text. Without a `layout`, titles, names and units are sought among them."""
    lines = StringIO()
    csv.writer(lines, delimiter="\t", lineterminator="\n").writerows(
        [" ".join(cell.split()) for cell in row] for row in rows
    )
    text = lines.getvalue()
    return TextSource(partial(StringIO, text), len(text), lambda head: layout or find_layout(head, "\t"))

"""Text formats that describe their own columns: ECSV, VOTable, CDS and IPAC. astropy reads them whole."""

import json
import re
import warnings
from collections.abc import Iterator
from io import StringIO
from pathlib import Path

import numpy as np
from astropy.io import votable
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.cells import NULL_MARKERS, as_text
from lyacast.io.encoding import open_text
from lyacast.io.gzipped import open_output
from lyacast.io.tables.columns import (
    OpenTable,
    as_unit,
    choose_part,
    held_whole,
    plain_columns,
    replace_values,
    stacked,
)
from lyacast.io.tables.memory import as_table
from lyacast.io.tables.metadata import to_json, without_mixins
from lyacast.io.tables.spool import in_blocks

_CDS_COLUMN = re.compile(r"(?m)^\s*\d+\s*(?:-\s*\d+)?\s+([AIFE])[\d.]+\s+(\S+)\s+(\S+)")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def open_ecsv(path: Path, part: str | None) -> OpenTable:
    return _unmasked(Table.read(_text(path).split("\n"), format="ascii.ecsv"), "U")


def open_ipac(path: Path, part: str | None) -> OpenTable:
    return _unmasked(Table.read(_fixed_width_lines(path), format="ascii.ipac"), "Uf")


def open_votable(path: Path, part: str | None) -> OpenTable:
    document = votable.parse(path, verify="ignore")
    tables = {element.name or str(place): element for place, element in enumerate(document.iter_tables(), 1)}
    table = tables[choose_part(list(tables), part, path.name)].to_table(use_names_over_ids=True)
    for info in document.infos:
        if info.name == "lyacast":
            table.meta = json.loads(info.value)
    return _unmasked(table, "Uf")


def cds_readme(path: Path) -> Path | None:
    """The ReadMe beside a table from CDS, if it describes that table."""
    readme = path.with_name("ReadMe")
    return readme if readme.is_file() and _description(readme, path) else None


def _description(readme: Path, table: Path) -> str:
    """The ReadMe from where it describes the table; empty if it does not."""
    name = re.escape(table.name.removesuffix(".gz"))
    found = re.search(rf"(?is)Byte-by-byte Description of file:[^\n]*\b{name}\b.*", _text(readme))
    return found[0] if found else ""


def open_cds(path: Path, readme: Path | None) -> OpenTable:
    lines = _fixed_width_lines(path)
    if readme:  # With its part of the ReadMe above it, the table describes itself.
        described = _description(readme, path).split("\n")
        rules = [place for place, line in enumerate(described) if line.startswith(("------", "======"))]
        lines = [*described[: rules[2] + 1], *lines]
    columns = _CDS_COLUMN.findall("\n".join(lines))
    # Authors put dashes in a column of numbers without declaring them.
    numeric = [name for kind, _, name in columns if kind != "A"]
    blanks = [(marker, "0", *numeric) for marker in (*NULL_MARKERS, *("-" * n for n in range(4, 13)))]
    table = Table.read(lines, format="ascii.cds", fill_values=[("", "0"), *(blanks if numeric else ())])
    # Units as they are written: astropy cannot parse all of the bracketed (logarithmic) ones.
    for _, unit, name in reversed(columns):
        if unit.startswith("[") and name in table.colnames:
            table[name].unit = as_unit(unit)
    return _unmasked(table, "Uf")


def _text(path: Path) -> str:
    with open_text(path) as file:
        return file.read()


def _unmasked(table: Table, kinds: str) -> OpenTable:
    """astropy masks every "" and NaN of these kinds, where the format cannot tell one from a blank."""
    table = as_table(table)
    for column in plain_columns(table, kinds):
        replace_values(table, column.name, np.asarray(column))
    return held_whole(table)


def _fixed_width_lines(path: Path) -> list[str]:
    """In fixed-width text, a row that is cut short would read as blanks."""
    *rows, last = _text(path).split("\n")
    if rows and 0 < len(last) < min(len(row.rstrip()) for row in rows[-2:]):
        raise InputError("its last row is short and has no line end, so the file looks truncated")
    return [*rows, last] if last else rows


def write_ecsv(chunks: Iterator[Table], path: Path) -> None:
    with open_output(path) as file:
        for place, block in enumerate(in_blocks(chunks)):
            content = StringIO()
            block.write(content, format="ascii.ecsv", delimiter=",")
            text = content.getvalue()
            # Only the first block keeps its header and its line of names.
            file.write((re.sub(r"(#.*\n)+.*\n", "", text, count=1) if place else text).encode())


def write_votable(chunks: Iterator[Table], path: Path) -> None:
    whole = stacked(list(chunks))
    table = without_mixins(whole)
    for column in plain_columns(table, "Uu"):
        if column.dtype.kind == "U" or column.dtype == np.uint64:  # which no VOTable number holds
            text = [_NOT_XML.sub(" ", cell) for cell in as_text(column).flat]
            replace_values(table, column.name, np.array(text, str).reshape(column.shape))
        else:
            replace_values(table, column.name, column.data.astype(np.int64))
    with warnings.catch_warnings(action="ignore"), open_output(path) as file:  # about unusual names and units
        document = votable.from_table(table)
        document.infos.append(votable.tree.Info(name="lyacast", value=to_json(whole.meta)))
        document.to_xml(file)

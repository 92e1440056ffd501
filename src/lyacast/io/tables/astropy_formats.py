"""Text formats that describe their own columns. astropy reads them, whole."""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.tables.columns import FORMULA_STARTS, Stored, choose_part
from lyacast.io.tables.memory import open_memory

_CDS_COLUMN = re.compile(r"(?m)^\s*\d+\s*(?:-\s*\d+)?\s+[AIFE][\d.]+\s+(\S+)\s+(\S+)")


def _read(path: Path, **options: Any) -> Table:
    with warnings.catch_warnings(action="ignore"):  # about units, which are parsed later and more widely
        return Table.read(path, **options)


def _check_last_row(path: Path) -> None:
    """In fixed-width text, a row that is cut short would read as blanks."""
    *rows, last = path.read_bytes()[-(2**16) :].split(b"\n")
    if rows and 0 < len(last) < min(len(row.rstrip()) for row in rows[-2:]):
        raise InputError("its last row is short and has no line end, so the file looks truncated")


def open_ecsv(path: Path, part: str | None = None) -> Stored:
    table = _read(path, format="ascii.ecsv", encoding="utf-8-sig")
    guarded = np.array(["'" + start for start in FORMULA_STARTS])
    for column in table.itercols():
        if column.dtype.kind == "U" and (rows := np.isin(np.asarray(column).astype("U2"), guarded)).any():
            column[rows] = [cell[1:] for cell in column[rows]]
    return open_memory(table)


def open_ipac(path: Path, part: str | None = None) -> Stored:
    _check_last_row(path)
    return open_memory(_read(path, format="ascii.ipac"))


def open_votable(path: Path, part: str | None = None) -> Stored:
    from astropy.io import votable

    with warnings.catch_warnings(action="ignore"):
        document = votable.parse(path, verify="ignore")
    tables = {element.name or str(place): element for place, element in enumerate(document.iter_tables(), 1)}
    table = tables[choose_part(list(tables), part, path.name)].to_table(use_names_over_ids=True)
    for info in document.infos:
        if info.name == "lyacast":
            table.meta = json.loads(info.value)
    return open_memory(table)


def cds_readme(path: Path) -> Path | None:
    """The ReadMe beside a table from CDS, if it describes that table."""
    readme = path.with_name("ReadMe")
    heading = rf"(?i)Byte-by-byte Description of file:.*\b{re.escape(path.name)}\b"
    return readme if readme.is_file() and re.search(heading, readme.read_text(errors="replace")) else None


def open_cds(path: Path, part: str | None = None) -> Stored:
    _check_last_row(path)
    readme = cds_readme(path)
    table = _read(path, format="ascii.cds", **({"readme": str(readme)} if readme else {}))
    stored = open_memory(table)
    description = (readme or path).read_text(errors="replace")
    description = description[description.find(f"file: {path.name}") + 1 :]
    # Units as they are written: astropy cannot parse all of the bracketed (logarithmic) ones.
    written = {name: unit for unit, name in reversed(_CDS_COLUMN.findall(description))}
    stored.units.update(
        {name: written[name] for name in stored.names if written.get(name, "").startswith("[")}
    )
    return stored

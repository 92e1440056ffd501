"""Reading a table of any format, whole or in chunks.

A source is a path, a folder of Parquet files, an astropy Table, a DataFrame or a dict of columns.
`file.fits[NAME]` and `file.h5[group]` choose among a file's tables. Blank cells arrive as NaN among
floats, as "" in text, and masked among integers.
"""

from __future__ import annotations

import csv
import os
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.errors import InputError, listing
from lyacast.io.gzipped import unzipped
from lyacast.io.tables.columns import Columns, Stored, concatenate, rechunk, rows_between
from lyacast.io.tables.memory import open_memory

if TYPE_CHECKING:
    from astropy.table import Table

CHUNK_ROWS = 250_000
HEAD_ROWS = 1000

# A file's first bytes pick its reader, as "module:function" in this package. Any other file is plain text.
READERS = {
    rb"SIMPLE  =[^\n]{160}": "fits_reader:open_fits_table",
    rb"PAR1": "parquet:open_parquet",
    rb"\x89HDF": "hdf5:open_hdf5",
    rb"# %ECSV": "astropy_formats:open_ecsv",
    rb"(?s)\s*<.*<VOTABLE|\s*<VOTABLE": "astropy_formats:open_votable",
    rb"(?si)[^#].*\nByte-by-byte Description": "astropy_formats:open_cds",
    rb"(\\.*\n)*\|.*\|\s*\n\|.*\|\s*\n(\|.*\n)* ": "astropy_formats:open_ipac",
}
_NOT_TABLES = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "it is a spreadsheet or a zip archive; export the table as CSV",
    rb"(?i)\s*<(!doctype html|html)": "it is a web page; the download may have failed",
    rb'\s*(\[\s*)?\{\s*"': "it is JSON; export the table as CSV",
    rb"(%.*\n|\s)*\\(begin|documentclass)": "it is LaTeX; use the journal's machine-readable table, or CSV",
    rb"\s*$": "it is empty",
}
_BINARY_EXTENSIONS = {".fits": "FITS", ".fit": "FITS", ".parquet": "Parquet", ".h5": "HDF5", ".hdf5": "HDF5"}


def read_table(source: Any) -> Table:
    """The whole table."""
    with _reading(source):
        stored = _open(source)
        table = _as_table(concatenate(list(stored.blocks(stored.names, 2**62))), stored)
    for name in source.colnames if hasattr(source, "itercols") else ():
        if not isinstance(source[name], np.ndarray):  # coordinates and times
            table[name] = source[name]
        table[name].info.description = source[name].info.description
    return table


def iter_table(
    source: Any, *, chunk_rows: int = CHUNK_ROWS, columns: Collection[str] | None = None
) -> Iterator[Table]:
    """The table, or some of its columns, in chunks of `chunk_rows`. A table with no rows gives one chunk."""
    if chunk_rows < 1:
        raise InputError(f"A chunk needs at least one row, not {chunk_rows}.")
    with _reading(source):
        stored = _open(source)
        if absent := [name for name in columns or () if name not in stored.names]:
            raise InputError(f"The table has no column {absent[0]!r}. It has: {listing(stored.names)}.")
        names = [name for name in stored.names if columns is None or name in columns] or stored.names[:1]
        for chunk in rechunk(stored.blocks(names, chunk_rows), chunk_rows):
            yield _as_table(chunk, stored)


def peek_table(source: Any) -> Table:
    """The first rows, quickly. In a text file, later rows may yet widen a column's type."""
    with _reading(source):
        stored = _open(source)
        head = (
            stored.head() if stored.head else next(rechunk(stored.blocks(stored.names, HEAD_ROWS), HEAD_ROWS))
        )
        return _as_table(rows_between(head, 0, HEAD_ROWS), stored)


def count_rows(source: Any) -> int | None:
    """The number of rows, or None for plain text, where only reading would tell."""
    with _reading(source):
        return _open(source).count


def split_part(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """A path, and the table in it that `path[part]` names."""
    path = Path(source).expanduser()
    found = None if path.exists() else re.fullmatch(r"(.+)\[(.+)\]", os.fspath(source))
    return (Path(found[1]).expanduser(), found[2]) if found else (path, None)


def _open(source: Any) -> Stored:
    if not isinstance(source, str | os.PathLike):
        return open_memory(source)
    path, part = split_part(source)
    if not path.exists():
        raise InputError("there is no such file")
    if not (path.is_file() or path.is_dir()):
        raise InputError("it is a pipe or a device; save the table to a file first")
    if path.is_file():
        path = unzipped(path)
    return resolve_name(f"lyacast.io.tables.{_reader(path)}")(path, part)


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(2**14).removeprefix(b"\xef\xbb\xbf")


def _reader(path: Path) -> str:
    start = b"PAR1" if path.is_dir() else _first_bytes(path)
    for pattern, cause in _NOT_TABLES.items():
        if re.match(pattern, start):
            raise InputError(cause)
    for pattern, reader in READERS.items():
        if re.match(pattern, start):
            return reader
    if kind := _BINARY_EXTENSIONS.get(path.suffix.lower()):
        raise InputError(f"its name says {kind}, but its content is not")
    if path.with_name("ReadMe").is_file():
        from lyacast.io.tables.astropy_formats import cds_readme

        if cds_readme(path):
            return "astropy_formats:open_cds"
    return "text:open_text"


@contextmanager
def _reading(source: Any) -> Iterator[None]:
    """Turn whatever the libraries raise over a bad file into one message that names it."""
    if not isinstance(source, str | os.PathLike):
        yield
        return
    try:
        yield
    except InputError as error:
        cause = str(error)
        raise InputError(cause if cause.endswith(".") else f"Cannot read {source}: {cause}.") from None
    except UnicodeDecodeError:
        raise InputError(f"Cannot read {source}: it is neither UTF-8 text nor a known format.") from None
    except PermissionError:
        raise InputError(f"Cannot read {source}: permission is denied.") from None
    except (OSError, ValueError, LookupError, TypeError, EOFError, csv.Error) as error:
        detail = " ".join(str(error).split())[:200]
        raise InputError(f"Cannot read {source}: it is truncated or corrupt ({detail}).") from error


def _as_table(columns: Columns, stored: Stored) -> Table:
    from astropy.table import Column, MaskedColumn, Table

    made = [
        (MaskedColumn if np.ma.isMA(values) else Column)(values, name, copy=False)
        for name, values in columns.items()
    ]
    for column in made:
        if column.name in stored.units:
            column.unit = _unit(stored.units[column.name])
    return Table(made, meta=dict(stored.meta), copy=False)


@lru_cache(maxsize=256)
def _unit(text: str) -> Any:
    """The unit as astropy's, unless that would change its meaning: to astropy "A" is ampere and "h" hour."""
    from astropy import units

    if re.search(r"\b[Ah]\b|\[", text):
        return units.UnrecognizedUnit(text)
    with warnings.catch_warnings(action="ignore"):
        return units.Unit(text, parse_strict="silent")

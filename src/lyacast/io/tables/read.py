"""Reading a table of any format, whole or in chunks."""

import csv
import os
import re
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import Any

from astropy.table import Table

from lyacast.errors import InputError, Refusal
from lyacast.io.encoding import NOT_TEXT, open_text
from lyacast.io.gzipped import unzipped
from lyacast.io.tables import described
from lyacast.io.tables.columns import (
    MALFORMED,
    OpenTable,
    chosen_names,
    held_whole,
    rechunk,
    require_columns,
    stacked,
)
from lyacast.io.tables.fits import open_fits_table
from lyacast.io.tables.memory import as_table
from lyacast.io.tables.text.latex import latex_source
from lyacast.io.tables.text.source import TextSource, file_source

CHUNK_ROWS = 250_000
HEAD_ROWS = 1000
_START_LENGTH = 2**14


class TableFormat(Enum):
    """Each format, by the first bytes of its files. Any other file is plain text."""

    FITS = rb"SIMPLE  =[^\n]{160}"
    PARQUET = rb"PAR1"
    HDF5 = rb"\x89HDF"
    SPREADSHEET = rb"PK\x03\x04|\xd0\xcf\x11\xe0"
    ECSV = rb"# %ECSV"
    VOTABLE = rb"(?s)\s*<.*<VOTABLE|\s*<VOTABLE"
    CDS = rb"(?si)[^#].*\nByte-by-byte Description"
    IPAC = rb"(\\.*\n)*\|.*\|\s*\n\|.*\|\s*\n(\|.*\n)* "
    LATEX = (
        rb"(?m)(.*\n)*?([ \t]*\\(begin\{|documentclass|startdata|tablehead)"
        rb"|[^#%&\n]*&.*\\\\[ \t]*(\\hline|%.*)?$)"
    )
    TEXT = rb""


_READERS = {
    TableFormat.FITS: open_fits_table,
    TableFormat.ECSV: described.open_ecsv,
    TableFormat.VOTABLE: described.open_votable,
    TableFormat.IPAC: described.open_ipac,
}
_BINARY_FORMATS = (TableFormat.FITS, TableFormat.PARQUET, TableFormat.HDF5, TableFormat.SPREADSHEET)
_NOT_TABLES = {
    rb"(?i)\s*<(!doctype html|html)": "it is a web page; the download may have failed",
    rb'\s*(\[\s*)?\{\s*"': "it is JSON; export the table as CSV",
    rb"\s*$": "it is empty",
}
_BINARY_EXTENSIONS = {".fits": "FITS", ".fit": "FITS", ".parquet": "Parquet", ".h5": "HDF5", ".hdf5": "HDF5"}


def read_table(source: Any) -> Table:
    """Read a whole table, in any format.

    Args:
        source: a file, a folder of Parquet files, an astropy Table, a DataFrame, an Arrow table or a dict of
            columns. `file.fits[NAME]`, `file.h5[group]` and `file.xlsx[Sheet]` choose among a file's tables.

    Returns:
        An astropy table with the source's units, descriptions and header. A blank cell is NaN among floats,
        "" in text, and masked among integers.

    Raises:
        InputError: if the file is missing, damaged or of no known format.

    Example:
        >>> import lyacast
        >>> lyacast.write_table({"id": ["007", "012"], "z": [5.7, 6.6]}, "galaxies.csv")
        >>> lyacast.read_table("galaxies.csv")["id"].tolist()
        ['007', '012']
    """
    with _reading(source):
        return as_table(stacked(list(_open(source).blocks(None, 2**62))))


def iter_table(
    source: Any, *, chunk_rows: int = CHUNK_ROWS, columns: Collection[str] | None = None
) -> Iterator[Table]:
    """The table, or some of its columns, in chunks of `chunk_rows`. A table with no rows gives one chunk."""
    if chunk_rows < 1:
        raise InputError(f"A chunk needs at least one row, not {chunk_rows}.")
    with _reading(source):
        for chunk in rechunk(_open(source).blocks(columns, chunk_rows), chunk_rows):
            if not (is_complete := set(columns or ()) <= set(chunk.colnames)):
                break
            names = chosen_names(chunk.colnames, None if columns is None else {*columns, MALFORMED})
            chunk.keep_columns(names)
            yield as_table(chunk)
    if not is_complete:  # The chunk has only the columns asked for, and the message lists them all.
        require_columns(peek_table(source), columns or ())


def peek_table(source: Any) -> Table:
    """The first rows, quickly. In a text file, later rows may yet widen a column's type."""
    with _reading(source):
        return as_table(next(rechunk(_open(source, head_only=True).blocks(None, HEAD_ROWS), HEAD_ROWS)))


def count_rows(source: Any) -> int | None:
    """The number of rows, or None for plain text, where only reading would tell."""
    with _reading(source):
        return _open(source).row_count


def split_part(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """A path, and the table in it that `path[part]` names."""
    path = Path(source).expanduser()
    found = None if path.exists() else re.fullmatch(r"(.+)\[(.+)\]", os.fspath(source))
    return (Path(found[1]).expanduser(), found[2]) if found else (path, None)


def files_of(source: str | os.PathLike[str]) -> list[Path]:
    """What reading a source may depend on: its file or folder, and for a table from CDS its ReadMe."""
    path = split_part(source)[0]
    is_cds = path.suffix in (".dat", ".gz") and path.with_name("ReadMe").is_file()
    return [path, path.with_name("ReadMe")] if is_cds else [path]


def locate(source: str | os.PathLike[str]) -> tuple[Path, str | None, TableFormat]:
    """Where a table's unpacked content is, which part of that it is, and its format."""
    given, part = split_part(source)
    if given.is_dir():
        return given, part, TableFormat.PARQUET
    if not given.is_file():
        raise InputError(
            "it is a pipe or a device; save it to a file" if given.exists() else "there is no such file"
        )
    with (path := unzipped(given)).open("rb") as file:
        found = _format_of(file.read(_START_LENGTH))
    if found in _BINARY_FORMATS:
        return path, part, found
    with open_text(path) as text:
        found = _format_of(start := text.read(_START_LENGTH).encode())
    for pattern, cause in _NOT_TABLES.items():
        if re.match(pattern, start):
            raise InputError(cause)
    if found is TableFormat.TEXT and (named := _BINARY_EXTENSIONS.get(path.suffix.lower())):
        raise InputError(f"its name says {named}, but its content is not")
    return path, part, TableFormat.CDS if found is TableFormat.TEXT and described.cds_readme(given) else found


def text_source(path: Path, part: str | None, found: TableFormat) -> TextSource | None:
    """The text of a located table, if its cells are typed text. calamine is loaded only for a spreadsheet."""
    if found is TableFormat.SPREADSHEET:
        from lyacast.io.tables.text.sheets import sheet_source

        return sheet_source(path, part)
    if found is TableFormat.LATEX:
        return latex_source(path, part)
    return file_source(path) if found is TableFormat.TEXT else None


def _format_of(start: bytes) -> TableFormat:
    return next(each for each in TableFormat if re.match(each.value, start))


def _open(source: Any, *, head_only: bool = False) -> OpenTable:
    """h5py and pyarrow are loaded only for a file that needs them."""
    if not isinstance(source, str | os.PathLike):
        return held_whole(as_table(source))
    path, part, found = locate(source)
    if text := text_source(path, part, found):
        from lyacast.io.tables.text.read import open_text_table

        return open_text_table(text, head_only=head_only)
    if found is TableFormat.PARQUET:
        from lyacast.io.tables.parquet import open_parquet

        return open_parquet(path)
    if found is TableFormat.HDF5:
        from lyacast.io.tables.hdf5 import open_hdf5

        return open_hdf5(path, part)
    with warnings.catch_warnings(action="ignore"):  # about units, which are parsed later and more widely
        if found is TableFormat.CDS:
            return described.open_cds(path, described.cds_readme(split_part(source)[0]))
        return _READERS[found](path, part)


@contextmanager
def _reading(source: Any) -> Iterator[None]:
    """Turn whatever the readers and their libraries raise over a bad file into one message that names it."""
    try:
        yield
    except (OSError, ValueError, LookupError, TypeError, EOFError, csv.Error) as error:
        if not isinstance(source, str | os.PathLike):
            raise
        kind, cause = Refusal.UNREADABLE, f"it is truncated or corrupt ({' '.join(str(error).split())[:200]})"
        if isinstance(error, InputError):
            kind, cause = kind if error.kind is Refusal.INVALID else error.kind, str(error).removesuffix(".")
        elif isinstance(error, UnicodeDecodeError):
            cause = NOT_TEXT
        elif isinstance(error, PermissionError):
            cause = "permission is denied"
        raise InputError(f"Cannot read {source}: {cause}.", kind, source) from error

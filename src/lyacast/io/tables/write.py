"""Writing a table in the format that its extension names, whole or in chunks."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from astropy.time import Time
from astropy.units import Quantity

from lyacast.errors import InputError, Refusal
from lyacast.io.atomic import atomic_path, check_output
from lyacast.io.tables.columns import as_unit, plain_columns, replace_values
from lyacast.io.tables.described import write_ecsv, write_votable
from lyacast.io.tables.display import format_table
from lyacast.io.tables.fits import write_fits
from lyacast.io.tables.memory import as_table
from lyacast.io.tables.metadata import to_json, without_mixins
from lyacast.io.tables.read import TableFormat, locate, split_part, text_source
from lyacast.version import __version__

__all__ = ["check_table_output", "format_table", "write_chunks", "write_table"]

EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv"], TableFormat.TEXT),
    ".ecsv": TableFormat.ECSV,
    **dict.fromkeys([".fits", ".fit"], TableFormat.FITS),
    **dict.fromkeys([".vot", ".votable", ".xml"], TableFormat.VOTABLE),
    **dict.fromkeys([".h5", ".hdf5"], TableFormat.HDF5),
    **dict.fromkeys([".parquet", ".pq"], TableFormat.PARQUET),
}
_WRITERS = {TableFormat.FITS: write_fits, TableFormat.ECSV: write_ecsv, TableFormat.VOTABLE: write_votable}


def _extension(path: str | Path) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def output_format(path: str | Path) -> TableFormat:
    found, is_gzipped = EXTENSIONS.get(_extension(path)), Path(path).suffix.lower() == ".gz"
    if found is None or (is_gzipped and found in (TableFormat.HDF5, TableFormat.PARQUET)):
        raise InputError(
            f"Cannot tell a table format from the name {path}. End it in {', '.join(EXTENSIONS)}."
        )
    return found


def sidecar_path(path: Path) -> Path | None:
    """Many programs cannot read comments in a CSV, so its provenance and units go in a file beside it."""
    return path.with_name(f"{path.name}.meta.json") if output_format(path) is TableFormat.TEXT else None


def check_table_output(path: str | Path, *, overwrite: bool = False, inputs: Iterable[Any] = ()) -> None:
    """Refuse an output that cannot or must not be written. Call it before the work."""
    path, sidecar = Path(path), sidecar_path(Path(path))
    sources = [split_part(source)[0] for source in inputs if isinstance(source, str | Path)]
    check_output(path, overwrite=overwrite, inputs=sources)
    folders = [source.resolve() for source in sources if output_format(path) is TableFormat.PARQUET]
    if any(map(path.resolve().is_relative_to, folders)):
        message = f"The output {path} would become part of the input folder. Write it elsewhere."
        raise InputError(message, Refusal.OUTPUT_TAKEN)
    if sidecar and sidecar.exists():
        left_behind = sidecar.is_file() and b'"lyacast":' in sidecar.read_bytes()
        check_output(sidecar, overwrite=overwrite or left_behind, inputs=sources)


def write_table(
    table: Any,
    path: str | Path,
    *,
    meta: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
    units: Mapping[str, str] | None = None,
) -> None:
    """Write a table, whole or not at all.

    Args:
        table: an astropy Table, a DataFrame or a dict of columns.
        path: the file. Its extension picks the format, and a further `.gz` compresses it.
        meta: the header to record; by default the table's own `meta`.
        overwrite: whether a file of that name may be replaced.
        inputs: files that must not be replaced, even with `overwrite`.
        units: by column, for plain arrays.

    Raises:
        InputError: if the name is taken or names no format, or the disk is full.

    Example:
        >>> import lyacast
        >>> lyacast.write_table({"size": [0.5, 1.2]}, "sizes.fits", units={"size": "kpc"})
        >>> print(lyacast.read_table("sizes.fits")["size"].unit)
        kpc
    """
    write_chunks([table], path, meta=meta, overwrite=overwrite, inputs=inputs, units=units)


def write_chunks(
    chunks: Iterable[Any],
    path: str | Path,
    *,
    meta: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
    units: Mapping[str, str] | None = None,
    extends: str | Path | None = None,
) -> None:
    """As `write_table`, for a table that comes in pieces with the same columns.

    `extends` is the file whose rows these are, in order, with its columns first. From one text file to
    another, its cells are then copied as they were written.
    """
    path = Path(path)
    check_table_output(path, overwrite=overwrite, inputs=inputs)
    tables = (_labelled(as_table(chunk), meta, units or {}) for chunk in chunks)
    if (first := next(tables, None)) is None:
        raise InputError(f"There are no rows to write to {path}.")
    with ExitStack() as stack:
        if sidecar := sidecar_path(path):
            stack.enter_context(atomic_path(sidecar)).write_text(_sidecar(first))
        _write(_alike(first, tables), stack.enter_context(atomic_path(path)), extends)


def _alike(first: Table, others: Iterator[Table]) -> Iterator[Table]:
    """The writers go by a column's place, so every chunk gets the first one's order."""
    names = first.colnames
    for table in chain([first], others):
        if set(table.colnames) != set(names):
            raise ValueError(f"A chunk has the columns {table.colnames}, but the first had {names}.")
        yield table if table.colnames == names else table[names]


def _labelled(table: Table, meta: Mapping[str, Any] | None, units: Mapping[str, str]) -> Table:
    """The table with these units, and a header of values that every format can hold."""
    given = {"lyacast": __version__, **(table.meta if meta is None else meta)}
    table.meta = json.loads(to_json(given))
    table.meta.update({key: value for key, value in given.items() if isinstance(value, Quantity | Time)})
    for name in units.keys() & table.colnames:
        table[name].unit = as_unit(units[name])
    return table


def _sidecar(table: Table) -> str:
    columns = list(without_mixins(table[:0]).itercols())
    notes = {"units": {column.name: str(column.unit) for column in columns if column.unit is not None}}
    if descriptions := {column.name: column.description for column in columns if column.description}:
        notes["descriptions"] = descriptions
    return to_json({**table.meta, **notes}, indent=2) + "\n"


def _write(tables: Iterator[Table], path: Path, extends: str | Path | None) -> None:
    """h5py and pyarrow are loaded only for a file that needs them."""
    found = output_format(path)
    if found is TableFormat.TEXT:
        from lyacast.io.tables.text.read import cells_as_written
        from lyacast.io.tables.text.write import write_text

        source = text_source(*locate(extends)) if extends else None
        originals = cells_as_written(source) if source else None
        separator = "\t" if _extension(path) == ".tsv" else ","
        write_text(map(_with_ragged_as_text, tables), path, separator, originals)
    elif found is TableFormat.PARQUET:
        from lyacast.io.tables.parquet import write_parquet

        write_parquet(tables, path)
    elif found is TableFormat.HDF5:
        from lyacast.io.tables.hdf5 import write_hdf5

        write_hdf5(map(_with_ragged_as_text, tables), path)
    else:
        _WRITERS[found](tables, path)


def _with_ragged_as_text(table: Table) -> Table:
    """Arrays that differ in length from row to row, written as [1, 2] where the format has no such cells."""
    for column in plain_columns(table, "O"):
        replace_values(table, column.name, np.array([str(np.asarray(cell).tolist()) for cell in column], str))
    return table

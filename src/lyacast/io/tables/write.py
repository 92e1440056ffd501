"""Writing a table in the format that its extension names, whole or in chunks."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from lyacast.errors import InputError
from lyacast.io.atomic import atomic_path, check_output
from lyacast.io.tables.columns import Columns, row_count, to_json
from lyacast.io.tables.display import format_table
from lyacast.io.tables.memory import unpack
from lyacast.io.tables.read import split_part
from lyacast.version import __version__

__all__ = ["check_table_output", "format_table", "write_chunks", "write_table"]

# By extension: the writer, as "module:function" in this package.
WRITERS = {
    ".csv": "text_writer:write_csv",
    ".tsv": "text_writer:write_tsv",
    ".ecsv": "text_writer:write_ecsv",
    **dict.fromkeys([".fits", ".fit"], "fits_writer:write_fits"),
    **dict.fromkeys([".vot", ".votable", ".xml"], "votable_writer:write_votable"),
    **dict.fromkeys([".h5", ".hdf5"], "hdf5:write_hdf5"),
    **dict.fromkeys([".parquet", ".pq"], "parquet:write_parquet"),
}
_CANNOT_GZIP = (".h5", ".hdf5", ".parquet", ".pq")
# Many programs cannot read comments in these, so their provenance and units go in a file beside them.
_NEED_SIDECAR = (".csv", ".tsv")


def _extension(path: Path) -> str:
    name = path.name.lower()
    extension = Path(name.removesuffix(".gz")).suffix
    if extension not in WRITERS or (name.endswith(".gz") and extension in _CANNOT_GZIP):
        raise InputError(f"Cannot tell a table format from the name {path}. End it in {', '.join(WRITERS)}.")
    return extension


def sidecar_path(path: Path) -> Path | None:
    return path.with_name(f"{path.name}.meta.json") if _extension(path) in _NEED_SIDECAR else None


def check_table_output(path: str | Path, *, overwrite: bool = False, inputs: Iterable[Any] = ()) -> None:
    """Refuse an output that cannot or must not be written. Call it before the work."""
    path, sidecar = Path(path), sidecar_path(Path(path))
    sources = [split_part(source)[0] for source in inputs if isinstance(source, str | Path)]
    check_output(path, overwrite=overwrite, inputs=sources)
    if _extension(path) in (".parquet", ".pq") and any(
        source.is_dir() and path.resolve().is_relative_to(source.resolve()) for source in sources
    ):
        raise InputError(f"The output {path} would become part of the input folder. Write it elsewhere.")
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
    """Write an astropy Table, a DataFrame or a dict of arrays, whole or not at all.

    Args:
        meta: the provenance to record; by default the table's own `meta`.
        inputs: files that must not be replaced, even with `overwrite`.
        units: by column, for plain arrays.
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
) -> None:
    """As `write_table`, for a table that comes in pieces with the same columns. Memory stays flat."""
    path = Path(path)
    check_table_output(path, overwrite=overwrite, inputs=inputs)
    chunks = iter(chunks)
    if (first := next(chunks, None)) is None:
        raise InputError(f"There are no rows to write to {path}.")
    columns, own_units = unpack(first)
    units = own_units | dict(units or {})
    if meta is None:
        meta = first.meta if hasattr(first, "colnames") else {}
    meta = {"lyacast": __version__, **meta}
    write = resolve_name(f"lyacast.io.tables.{WRITERS[_extension(path)]}")
    with ExitStack() as stack:
        if sidecar := sidecar_path(path):
            stack.enter_context(atomic_path(sidecar)).write_text(
                to_json({**meta, "units": units}, indent=2) + "\n"
            )
        write(_alike(columns, chunks), stack.enter_context(atomic_path(path)), units, meta)


def _alike(first: Columns, others: Iterator[Any]) -> Iterator[Columns]:
    """The chunks that have rows, with the first one's order of columns."""
    names, any_rows = list(first), False
    for columns in chain([first], (unpack(chunk)[0] for chunk in others)):
        if set(columns) != set(names):
            raise ValueError(f"A chunk has the columns {list(columns)}, but the first had {names}.")
        if row_count(columns):
            any_rows = True
            yield {name: columns[name] for name in names}
    if not any_rows:
        yield first

"""Parquet files, and folders of them, partitioned as key=value/ or not."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from astropy.table import Table, represent_mixins_as_columns
from astropy.table.meta import get_yaml_from_table

from lyacast.errors import InputError
from lyacast.io.tables.arrow import flattened, from_arrow, to_arrow, with_fixed_lengths
from lyacast.io.tables.columns import OpenTable, plain_columns
from lyacast.io.tables.metadata import AstropyHeader, to_json
from lyacast.io.tables.spool import in_blocks

# Reading ahead would hold whole row groups, however large they are.
_FORMAT = ds.ParquetFileFormat(pre_buffer=False, use_buffered_stream=True, buffer_size=2**20)
_ONE_AT_A_TIME = {"batch_readahead": 0, "fragment_readahead": 0, "use_threads": False}


def open_parquet(path: Path) -> OpenTable:
    files = [str(file) for file in (_data_files(path) if path.is_dir() else [path])]
    if not files:
        raise InputError("it is a folder with no .parquet files")
    schemas = [pq.read_schema(file) for file in files]
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    partitioning = _typed_keys(path, files, schema) if path.is_dir() else pa.schema([])
    dataset = ds.dataset(
        files,
        pa.unify_schemas([schema, partitioning]),
        _FORMAT,
        partitioning=ds.partitioning(partitioning, flavor="hive"),
        partition_base_dir=str(path),
    )
    header = AstropyHeader((schema.metadata or {}).get(b"table_meta_yaml", b"").decode().splitlines())
    names = [name for name in dataset.schema.names if not name.startswith("__")]  # pandas' row numbers
    count = dataset.count_rows()

    def blocks(columns: Collection[str] | None, rows: int) -> Iterator[Table]:
        parents = [name for name in names if any(each.startswith(f"{name}.") for each in columns or ())]
        needed = header.needed(names, None if columns is None else {*columns, *parents})
        head = dataset.schema.empty_table().select(needed)
        if any(map(pa.types.is_nested, head.schema.types)):
            head = dataset.head(1000, needed, **_ONE_AT_A_TIME)
        schema = with_fixed_lengths(flattened(head))
        for file in dataset.get_fragments():
            for group in file.split_by_row_group():
                for batch in group.to_batches(
                    dataset.schema, needed, batch_size=min(rows, 2**20), **_ONE_AT_A_TIME
                ):
                    yield header.applied_to(from_arrow(flattened(pa.table(batch)).cast(schema)))
        if not count:
            yield header.applied_to(from_arrow(schema.empty_table()))

    return OpenTable(blocks, count)


def _data_files(folder: Path) -> list[Path]:
    """A folder's data files, with part-2 before part-10."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _typed_keys(folder: Path, files: list[str], own: pa.Schema) -> pa.Schema:
    """The keys in the folders' names that are not columns already. Arrow would leave z=5.9 as text."""
    found = ds.dataset(
        files, format=_FORMAT, partitioning="hive", partition_base_dir=str(folder)
    ).partitioning
    keys = []
    for key, values in zip(found.schema, found.dictionaries, strict=True):
        if values is not None and key.name not in own.names:
            with suppress(pa.ArrowInvalid):
                values = values.cast("float64" if values.type == pa.string() else "int64")
            keys.append((key.name, values.type))
    return pa.schema(keys)


def write_parquet(chunks: Iterator[Table], path: Path) -> None:
    blocks = map(represent_mixins_as_columns, in_blocks(chunks))
    first = next(blocks)
    notes = {"lyacast": to_json(first.meta), "table_meta_yaml": "\n".join(get_yaml_from_table(first))}
    schema = pa.schema([(column.name, to_arrow(column.data[:1000]).type) for column in first.itercols()])
    widths = {column.name: 1 for column in plain_columns(first, "U")}  # astropy's reader needs them
    # Dictionaries and compression cost much time and gain nothing on measured numbers.
    packing = {column.name: "none" if column.dtype.kind == "f" else "snappy" for column in first.itercols()}
    with pq.ParquetWriter(
        path, schema, use_dictionary=list(widths), compression=packing, store_schema=False
    ) as writer:
        for block in chain([first], blocks):
            writer.write_table(
                pa.table([to_arrow(column.data) for column in block.itercols()], schema=schema)
            )
            for name in widths:
                widths[name] = np.strings.str_len(np.asarray(block[name])).max(initial=widths[name])
        writer.add_key_value_metadata(notes | {f"table::len::{name}": str(widths[name]) for name in widths})

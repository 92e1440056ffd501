"""Parquet files, and folders of them, partitioned as key=value/ or not."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from lyacast.errors import InputError
from lyacast.io.tables.arrow import to_arrow_table, to_numpy
from lyacast.io.tables.astropy_header import header_lines, read_units, with_masks
from lyacast.io.tables.columns import Columns, Stored, Units, plain, rechunk, to_json

_ROW_GROUP = 100_000


def parquet_files(folder: Path) -> list[Path]:
    """A folder's data files, with part-2 before part-10."""
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(folder).parts)
    ]
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def open_parquet(path: Path, part: str | None = None) -> Stored:
    files = parquet_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError("it is a folder with no .parquet files")
    schemas, count = [], 0
    for file in files:
        with pq.ParquetFile(file) as parquet:
            schemas.append(parquet.schema_arrow)
            count += parquet.metadata.num_rows
    schema = pa.unify_schemas(schemas, promote_options="permissive")
    keys = {name: values for name, values in _partition_keys(path, files).items() if name not in schema.names}

    def blocks(names: Sequence[str], rows: int) -> Iterator[Columns]:
        def column(batch: pa.RecordBatch, name: str, place: int) -> np.ndarray:
            if name in keys:
                return keys[name][place : place + 1].repeat(len(batch))
            kind = schema.field(name).type
            cells = batch[name] if name in batch.schema.names else pa.nulls(len(batch), kind)
            return to_numpy(cells if cells.type == kind else cells.cast(kind))

        for place, file in enumerate(files):
            # Reading ahead would hold whole row groups, however large they are.
            with pq.ParquetFile(file, pre_buffer=False, buffer_size=2**20) as parquet:
                held = parquet.schema_arrow.names
                wanted = [name for name in names if name in held] or held[:1]
                for batch in parquet.iter_batches(min(rows, 2**20), columns=wanted, use_threads=False):
                    yield {name: column(batch, name, place) for name in names}
        if not count:
            yield {name: column(pa.RecordBatch.from_pylist([]), name, 0) for name in names}

    notes = schema.metadata or {}
    units = read_units(notes[b"table_meta_yaml"].decode().splitlines()) if b"table_meta_yaml" in notes else {}
    names = [name for name in schema.names if not name.startswith("__")]  # pandas' and Dask's row numbers
    return with_masks(Stored([*names, *keys], blocks, count, units, json.loads(notes.get(b"lyacast", "{}"))))


def _partition_keys(folder: Path, files: list[Path]) -> Columns:
    """For each key in the folders' names, its value for each file."""
    pairs = [
        dict(part.split("=", 1) for part in file.relative_to(folder).parts[:-1] if "=" in part)
        for file in files
    ]
    keys = {}
    for name in dict.fromkeys(chain.from_iterable(pairs)):
        cells = [unquote(pair.get(name, "")).replace("__HIVE_DEFAULT_PARTITION__", "") for pair in pairs]
        numeric = all(re.fullmatch(r"(-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?)?", cell) for cell in cells)
        keys[name] = plain([json.loads(cell or "null") for cell in cells] if numeric else cells)
    return keys


def write_parquet(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    first = next(chunks)
    schema = to_arrow_table(first).schema
    text = [name for name, values in first.items() if values.dtype.kind == "U"]
    notes = {"lyacast": to_json(meta), "table_meta_yaml": "\n".join(header_lines(first, units, meta))}
    widths = dict.fromkeys(text, 1)
    # Dictionaries and compression cost much time and gain nothing on measured numbers.
    packing = {name: "none" if values.dtype.kind == "f" else "snappy" for name, values in first.items()}
    with pq.ParquetWriter(
        path, schema, use_dictionary=text, compression=packing, store_schema=False
    ) as writer:
        for chunk in rechunk(chain([first], chunks), min(_ROW_GROUP, 2**23 // _cells_per_row(first) + 1)):
            writer.write_table(to_arrow_table(chunk).cast(schema))
            widths = {name: max(widths[name], np.char.str_len(chunk[name]).max(initial=1)) for name in text}
        writer.add_key_value_metadata(notes | {f"table::len::{name}": str(widths[name]) for name in text})


def _cells_per_row(columns: Columns) -> int:
    return sum(int(np.prod(values.shape[1:])) for values in columns.values())

"""HDF5 tables: a compound dataset, as astropy writes, or a group with a dataset for each column."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lyacast.io.tables.astropy_header import header_lines, read_units, with_masks
from lyacast.io.tables.columns import Columns, Stored, Units, choose_part, plain, spans, to_json, with_blanks
from lyacast.io.tables.spool import spooled

_ASTROPY_HEADER = ".__table_column_meta__"


def open_hdf5(path: Path, part: str | None = None) -> Stored:
    with h5py.File(path) as file:
        tables = _find_tables(file)
        place = choose_part(list(tables), part and "/" + part.strip("/"), path.name)
        node, names = file[place], tables[place]
        compound = isinstance(node, h5py.Dataset)
        count = len(node if compound else node[names[0]])
        units = {} if compound else {name: unit for name in names if (unit := _unit(node[name]))}
        if place + _ASTROPY_HEADER in file:
            units = read_units([line.decode() for line in file[place + _ASTROPY_HEADER]])
        nulls = json.loads(node.attrs.get("lyacast_nulls", "{}"))
        meta = json.loads(node.attrs.get("lyacast", "{}"))

    def blocks(wanted: Sequence[str], rows: int) -> Iterator[Columns]:
        with h5py.File(path) as file:
            node = file[place]
            for start, stop in spans(
                count, min(rows, 2**25 // node.dtype.itemsize + 1) if compound else rows
            ):
                # Whole records come several times as fast as chosen fields.
                cells = node[start:stop] if compound else {name: node[name][start:stop] for name in wanted}
                block = {name: plain(cells[name]) for name in wanted}
                yield block | {
                    name: with_blanks(block[name], block[name] == nulls[name])
                    for name in block.keys() & nulls
                }

    return with_masks(Stored(names, blocks, count, units, meta))


def _find_tables(file: h5py.File) -> dict[str, list[str]]:
    """The columns of everything in the file that could be a table, by its path."""
    groups, tables = [file], {}
    file.visititems(lambda _, node: groups.append(node) if isinstance(node, h5py.Group) else None)
    for group in groups:
        arrays = {}
        for name in group:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink) or name.endswith(_ASTROPY_HEADER):
                continue
            if isinstance(node := group[name], h5py.Dataset) and node.shape:
                if node.dtype.names:
                    tables[node.name] = list(node.dtype.names)
                else:
                    arrays[name] = len(node)
        if arrays:
            length = max(Counter(arrays.values()).items(), key=lambda item: item[::-1])[0]
            tables[group.name] = [name for name in arrays if arrays[name] == length]
    return tables


def _unit(dataset: h5py.Dataset) -> str:
    found = [dataset.attrs[key] for key in dataset.attrs if key.lower() in ("unit", "units")]
    return str(plain(found[0])[0]) if found else ""


def write_hdf5(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    # Through a Python file, a full disk is an OSError at once, not a fault inside the library on closing.
    with spooled(chunks, path.parent) as records, path.open("w+b") as raw, h5py.File(raw, "w") as file:
        dataset = file.create_dataset("data", (records.count,), records.dtype)
        dataset.attrs["lyacast"] = to_json(meta)
        dataset.attrs["lyacast_nulls"] = to_json(records.nulls)
        empty = np.empty(0, records.dtype)
        lines = header_lines({name: plain(empty[name]) for name in records.dtype.names or ()}, units, meta)
        file["data" + _ASTROPY_HEADER] = np.array([line.encode() for line in lines])
        start = 0
        for block in records.packed(records.dtype):
            dataset[start : start + len(block)] = block
            start += len(block)

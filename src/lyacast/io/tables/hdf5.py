"""HDF5 tables: a compound dataset, as astropy writes, or a group with a dataset for each column."""

from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

import h5py
import numpy as np
from astropy.table import Table

from lyacast.io.tables.columns import BLOCK_BYTES, OpenTable, as_unit, choose_part, spans
from lyacast.io.tables.memory import as_table
from lyacast.io.tables.metadata import AstropyHeader, to_json
from lyacast.io.tables.spool import spooled

_HEADER_SUFFIX = ".__table_column_meta__"


def open_hdf5(path: Path, part: str | None) -> OpenTable:
    with h5py.File(path) as file:
        tables = _find_tables(file)
        place = choose_part(list(tables), part and "/" + part.strip("/"), path.name)
        node, names = file[place], tables[place]
        is_compound = isinstance(node, h5py.Dataset)
        count = len(node if is_compound else node[names[0]])
        most_rows = 2 * BLOCK_BYTES // node.dtype.itemsize + 1 if is_compound else count + 1
        units = {} if is_compound else {name: _unit(node[name]) for name in names}
        header = AstropyHeader([line.decode() for line in file.get(place + _HEADER_SUFFIX, ())])
        meta = {key: value for key, value in node.attrs.items() if key != "lyacast"}

    def blocks(columns: Collection[str] | None, rows: int) -> Iterator[Table]:
        needed = header.needed(names, columns)
        with h5py.File(path) as file:
            node = file[place]
            for start, stop in spans(count, min(rows, most_rows)):
                # Whole records come several times as fast as chosen fields.
                cells = node[start:stop] if is_compound else {name: node[name][start:stop] for name in needed}
                block = as_table(Table({name: cells[name] for name in needed}, units=units, meta=meta))
                yield header.applied_to(block)

    return OpenTable(blocks, count)


def _find_tables(file: h5py.File) -> dict[str, list[str]]:
    """The columns of everything in the file that could be a table, by its path."""
    groups, tables = [file], {}
    file.visititems(lambda _, node: groups.append(node) if isinstance(node, h5py.Group) else None)
    for group in groups:
        arrays = {}
        for name in group:
            if not isinstance(group.get(name, getlink=True), h5py.HardLink) or name.endswith(_HEADER_SUFFIX):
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


def _unit(dataset: h5py.Dataset) -> object:
    found = [np.ravel(dataset.attrs[key])[0] for key in dataset.attrs if key.lower() in ("unit", "units")]
    return as_unit(found[0].decode() if isinstance(found[0], bytes) else str(found[0])) if found else None


def write_hdf5(chunks: Iterator[Table], path: Path) -> None:
    # Through a Python file, a full disk is an OSError at once, not a fault inside the library on closing.
    with spooled(chunks, path.parent) as spool, path.open("w+b") as raw, h5py.File(raw, "w") as file:
        spool.start.write(file, path="data", serialize_meta=True)
        if spool.blocks is not None:
            row_type, start = file["data"].dtype, 0
            del file["data"]
            dataset = file.create_dataset("data", spool.row_count, row_type)
            for block in spool.blocks:
                rows = np.zeros(len(block), row_type)
                for column in block.itercols():
                    rows[column.name] = column
                    if np.ma.is_masked(column):
                        rows[f"{column.name}.mask"] = column.mask
                dataset[start : start + len(rows)] = rows
                start += len(rows)
        file["data"].attrs["lyacast"] = to_json(spool.start.meta)

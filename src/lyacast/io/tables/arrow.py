"""Between Arrow's arrays and astropy's columns. astropy's own way needs pandas, and rounds long ids."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from lyacast.io.tables.columns import decode, encode, with_blanks
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size


def from_arrow(table: pa.Table | pa.RecordBatch) -> Table:
    return Table([to_numpy(column) for column in table.columns], names=table.schema.names, copy=False)


def flattened(table: pa.Table) -> pa.Table:
    """The table with each struct, or list of structs, as columns named PARENT.CHILD."""
    columns = [part for name in table.column_names for part in _parts(name, table[name])]
    return pa.table([cells for _, cells in columns], [name for name, _ in columns]) if columns else table


def _parts(name: str, cells: pa.ChunkedArray) -> list[tuple[str, pa.ChunkedArray]]:
    if pa.types.is_struct(kind := cells.type):
        children = cells.flatten()
    elif _is_list(kind) and pa.types.is_struct(kind := kind.value_type):
        lists = cells.combine_chunks()
        offsets = pa.array(np.append(0, np.cumsum(lists.value_lengths().fill_null(0))), pa.int64())
        children = [
            pa.chunked_array([pa.LargeListArray.from_arrays(offsets, child)])
            for child in lists.flatten().flatten()
        ]
    else:
        return [(name, cells)]
    return [
        part
        for field, child in zip(kind, children, strict=True)
        for part in _parts(f"{name}.{field.name}", child)
    ]


def with_fixed_lengths(table: pa.Table) -> pa.Schema:
    """The table's schema, with each list that has one length in every row as a list of that fixed size."""

    def fixed(cells: pa.Array) -> pa.DataType:
        lengths = cells.value_lengths().unique().to_pylist() if _is_list(cells.type) else []
        return (
            pa.list_(fixed(cells.flatten()), lengths[0]) if len(lengths) == 1 and lengths[0] else cells.type
        )

    return pa.schema({name: fixed(table[name].combine_chunks()) for name in table.column_names})


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType)


def to_numpy(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    kind = array.type
    if pa.types.is_dictionary(kind):
        return to_numpy(array.dictionary_decode())
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        return (array if pa.types.is_floating(kind) else array.cast("float64")).to_numpy(False, writable=True)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
        values = array.fill_null(pa.scalar(0).cast(kind)).to_numpy(False, writable=True)
        return with_blanks(values, array.is_null().to_numpy(False))
    if pa.types.is_fixed_size_list(kind):
        values = to_numpy(array.flatten())
        return values.reshape(len(array), kind.list_size, *values.shape[1:])
    if _is_list(kind):
        return array.to_numpy(False)
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        cells = [
            cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in array.tolist()
        ]
        return np.array(["" if cell is None else str(cell) for cell in cells], dtype=str)
    text = array.cast(pa.large_string()).fill_null("")
    width = pc.max(pc.binary_length(text)).as_py() or 1
    check_size(max(4 * width * len(text), 1), MAX_DECOMPRESSED_BYTES, "bytes of text in a column")
    padded = pc.ascii_rpad(text, width, "\0").buffers()[2] or b""
    return decode(np.frombuffer(padded, f"S{width}", len(text)))


def to_arrow(values: np.ndarray) -> pa.Array:
    if values.ndim > 1:
        inner = to_arrow(values.reshape(len(values) * values.shape[1], *values.shape[2:]))
        return pa.FixedSizeListArray.from_arrays(inner, values.shape[1])
    if values.dtype.kind == "U":
        array = pa.array(encode(np.asarray(values))).cast(pa.string())
    else:
        array = pa.array(np.asarray(values), mask=np.ma.getmask(values) if np.ma.is_masked(values) else None)
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array

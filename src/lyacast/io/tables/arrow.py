"""Between numpy and Arrow arrays.

This goes through buffers: pyarrow's own conversions import pandas, which takes 0.3 s, and make a
Python object of each string.
"""

import numpy as np
import pyarrow as pa

from lyacast.io.tables.columns import Columns, decode, encode, plain, with_blanks
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size


def to_numpy(array: pa.Array | pa.ChunkedArray) -> np.ndarray:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if pa.types.is_dictionary(kind):
        return to_numpy(array.dictionary_decode())
    if pa.types.is_null(kind):
        return np.full(len(array), np.nan)
    if pa.types.is_fixed_size_list(kind) or pa.types.is_list(kind) or pa.types.is_large_list(kind):
        lengths = array.value_lengths().unique().to_pylist()
        if len(lengths) == 1 and lengths[0]:
            values = to_numpy(array.flatten())
            return values.reshape(len(array), lengths[0], *values.shape[1:])
    if pa.types.is_nested(kind) or pa.types.is_binary(kind) or pa.types.is_fixed_size_binary(kind):
        return plain(np.fromiter(array.to_pylist(), dtype=object))
    if pa.types.is_boolean(kind):
        values = _numbers(array.cast(pa.uint8()), "u").view(bool)
    elif pa.types.is_floating(kind):
        values = _numbers(array, "f")
    elif pa.types.is_integer(kind):
        values = _numbers(array, "i" if pa.types.is_signed_integer(kind) else "u")
    else:
        values = _text(array.cast(pa.large_string()))
    return with_blanks(values, to_numpy(array.is_null())) if array.null_count else values


def _numbers(array: pa.Array, kind: str) -> np.ndarray:
    values = np.frombuffer(
        array.buffers()[1] or b"", f"{kind}{array.type.byte_width}", array.offset + len(array)
    )
    return values[array.offset :]


def _text(array: pa.Array) -> np.ndarray:
    _, offsets, letters = array.buffers()
    ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    lengths = np.diff(ends)
    width = max(int(lengths.max(initial=0)), 1)
    check_size(max(4 * width * len(array), 1), MAX_DECOMPRESSED_BYTES, "bytes of text in a column")
    grid = np.zeros((len(array), width), np.uint8)
    grid[np.arange(width) < lengths[:, None]] = np.frombuffer(letters or b"", np.uint8)[ends[0] : ends[-1]]
    return decode(grid.view(f"S{width}")[:, 0])


def to_arrow(values: np.ndarray) -> pa.Array:
    if values.ndim > 1:
        inner = to_arrow(values.reshape(len(values) * values.shape[1], *values.shape[2:]))
        return pa.FixedSizeListArray.from_arrays(inner, values.shape[1])
    valid = _bits(~np.ma.getmaskarray(values)) if np.ma.is_masked(values) else None
    values = np.ascontiguousarray(values)
    if values.dtype.kind == "U":
        text = encode(values)
        lengths = np.char.str_len(text)
        letters = text.view(np.uint8).reshape(-1, text.itemsize)[np.arange(text.itemsize) < lengths[:, None]]
        buffers = [valid, pa.py_buffer(np.append(0, np.cumsum(lengths))), pa.py_buffer(letters)]
        return pa.Array.from_buffers(pa.large_string(), len(values), buffers).cast(pa.string())
    data = _bits(values) if values.dtype.kind == "b" else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def _bits(truths: np.ndarray) -> pa.Buffer:
    return pa.py_buffer(np.packbits(truths, bitorder="little"))


def to_arrow_table(columns: Columns) -> pa.Table:
    return pa.Table.from_arrays([to_arrow(values) for values in columns.values()], names=list(columns))

"""Tables that are already in memory: astropy Tables, DataFrames, dicts, record arrays and lists of rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.io.tables.columns import Columns, Stored, Units, plain, rows_between, spans


def unpack(table: Any) -> tuple[Columns, Units]:
    """A table's columns and their units. A single value stands for a whole column."""
    given = _named_columns(table)
    if not given:
        raise InputError("The table has no columns.")
    columns = {str(name): plain(values) for name, values in given.items()}
    single = [
        str(name) for name, values in given.items() if not isinstance(values, list) and not np.ndim(values)
    ]
    lengths = {name: len(values) for name, values in columns.items() if name not in single}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"The table's columns differ in length: {listed}.")
    columns |= {name: columns[name].repeat(max(lengths.values(), default=1)) for name in single}
    units = {str(name): str(getattr(values, "unit", None) or "") for name, values in given.items()}
    return columns, {name: unit for name, unit in units.items() if unit}


def _named_columns(table: Any) -> Mapping[Any, Any]:
    if isinstance(table, Mapping):
        return table
    if hasattr(table, "colnames"):
        return {name: table[name] for name in table.colnames}
    if hasattr(table, "iloc"):  # a DataFrame, or one row of it
        return _frame_columns(table) if hasattr(table, "columns") else table.to_dict()
    if hasattr(table, "__arrow_c_stream__"):
        import pyarrow as pa

        from lyacast.io.tables.arrow import to_numpy

        table = pa.table(table)
        return {name: to_numpy(table[name]) for name in table.column_names}
    if isinstance(table, np.ndarray) and table.dtype.names:
        return {name: table[name] for name in table.dtype.names}
    if isinstance(table, list | tuple) and all(isinstance(row, Mapping) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        return {name: [row.get(name) for row in table] for name in names}
    raise InputError(
        f"Expected a table, a DataFrame, a dict of columns or a path, not {type(table).__name__}."
    )


def _frame_columns(frame: Any) -> dict[Any, np.ndarray]:
    if not frame.columns.is_unique:
        raise InputError(f"The table has two columns named {frame.columns[frame.columns.duplicated()][0]!r}.")
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index()
    return {
        name: series.to_numpy()
        if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O"
        else series.to_numpy(dtype=object, na_value=None)
        for name, series in frame.items()
    }


def open_memory(table: Any) -> Stored:
    columns, units = unpack(table)
    count = len(next(iter(columns.values())))

    def blocks(names: Sequence[str], rows: int) -> Iterator[Columns]:
        wanted = {name: columns[name] for name in names}
        return (rows_between(wanted, *span) for span in spans(count, rows))

    return Stored(list(columns), blocks, count, units, dict(table.meta) if hasattr(table, "colnames") else {})

"""Tables that are already in memory: astropy Tables, DataFrames, dicts, record arrays and lists of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy import units as u
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.tables.columns import normalised, plain_columns, replace_values


def as_table(source: Any) -> Table:
    """Any table as lyacast holds one. Its arrays are shared, but changes to its columns are not."""
    table = _from_any(source)
    if not table.columns:
        raise InputError("The table has no columns.")
    for column in plain_columns(table, "O"):
        cells = column.tolist()
        if not any(np.ndim(cell) for cell in cells):
            replace_values(table, column.name, _from_cells(cells))
    return normalised(table)


def _from_any(source: Any) -> Table:
    if isinstance(source, Table) or (isinstance(source, np.ndarray) and source.dtype.names):
        return Table(source, copy=False)
    if hasattr(source, "iloc") and hasattr(source, "columns"):
        if repeated := source.columns[source.columns.duplicated()].tolist():
            raise InputError(f"The table has two columns named {repeated[0]!r}.")
        has_labels = any(name is not None and name not in source.columns for name in source.index.names)
        return Table.from_pandas(source.reset_index(drop=not has_labels).rename(columns=str))
    if isinstance(source, Mapping) or hasattr(source, "keys"):  # also one row of a Table or a DataFrame
        return _from_columns({str(name): source[name] for name in list(source.keys())})
    if hasattr(source, "__arrow_c_stream__"):
        import pyarrow as pa

        from lyacast.io.tables.arrow import flattened, from_arrow, with_fixed_lengths

        table = flattened(pa.table(source))
        return from_arrow(table.cast(with_fixed_lengths(table)))
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return _from_columns({name: [row.get(name) for row in source] for name in names})
    raise InputError(
        f"Expected a table, a DataFrame, a dict of columns or a path, not {type(source).__name__}."
    )


def _from_columns(given: Mapping[str, Any]) -> Table:
    """A single value stands for a whole column."""
    lengths = {name: len(cells) for name, cells in given.items() if isinstance(cells, list) or np.ndim(cells)}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise InputError(f"The table's columns differ in length: {listed}.")
    columns = {}
    for name, cells in given.items():
        if name not in lengths:
            cells = [cells] * max(lengths.values(), default=1)
        if isinstance(cells, list | tuple) and cells and isinstance(cells[0], u.Quantity):
            cells = u.Quantity(cells)
        # As objects, since numpy would round long integers that stand beside a NaN.
        is_flat_list = isinstance(cells, list | tuple) and not (cells and np.ndim(cells[0]))
        columns[name] = np.array(cells, dtype=object) if is_flat_list else cells
    return Table(columns, copy=False)


def _from_cells(cells: list[Any]) -> np.ndarray:
    """Python objects as the one type that holds them all, which in the last resort is text."""
    import pyarrow as pa

    from lyacast.io.tables.arrow import to_numpy

    cells = [None if cell is np.ma.masked else cell for cell in cells]
    try:
        return to_numpy(pa.array(cells, from_pandas=True))
    except (pa.ArrowException, OverflowError):
        return np.array(["" if cell is None or cell != cell else str(cell) for cell in cells])

"""Adding a second table's columns to the rows with the same id."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lyacast.errors import InputError
from lyacast.galaxy.catalog.matching import find_id
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.io.cells import as_text
from lyacast.io.tables.columns import with_blanks
from lyacast.io.tables.read import read_table

if TYPE_CHECKING:
    from astropy.table import Table


class Join:
    """The table of --join. A column that both tables have is taken from the main one."""

    def __init__(self, head: Table, options: ColumnOptions) -> None:
        other = read_table(options.join)
        key = options.columns.get("id") or find_id(head.colnames)
        other_key = key if key in other.colnames else find_id(other.colnames)
        if key is None or key not in head.colnames or other_key is None:
            raise InputError("--join needs an id column in both tables. Name it with --column id=COLUMN.")
        ids = as_text(other[other_key])
        self.key = key
        self._ids, order, counts = np.unique(ids[ids != ""], return_index=True, return_counts=True)
        if (counts > 1).any():
            raise InputError(
                f"{options.join} has the id {self._ids[counts > 1][0]} twice, so it cannot be joined."
            )
        if len(head) and not np.isin(as_text(head[key]), self._ids).any():
            raise InputError(f"No {key!r} among the table's first rows is a {other_key!r} of {options.join}.")
        added = [name for name in other.colnames if name not in head.colnames and name != other_key]
        self._columns = {name: other[name][ids != ""][order] for name in added}

    def __call__(self, table: Table) -> Table:
        ids = as_text(table[self.key])
        rows = np.minimum(np.searchsorted(self._ids, ids), self._ids.size - 1)
        absent = self._ids[rows] != ids
        for name, column in self._columns.items():
            values = column.data[rows]
            table[name] = with_blanks(values, np.broadcast_to(absent, values.shape[::-1]).T)
            table[name].unit = column.unit
        return table

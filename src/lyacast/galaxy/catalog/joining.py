"""Adding a second table's columns to the rows with the same id."""

import numpy as np
from astropy.table import Table, hstack, vstack

from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.cells import scalar_columns
from lyacast.galaxy.catalog.matching import find_id
from lyacast.galaxy.catalog.options import ColumnOptions, say_column
from lyacast.io.cells import as_text
from lyacast.io.tables.read import read_table


class Join:
    """The table of `ColumnOptions.join`. A column that both tables have is taken from the main one."""

    def __init__(self, head: Table, options: ColumnOptions) -> None:
        other = read_table(options.join)
        here, there = scalar_columns(head), scalar_columns(other)
        key = options.columns.get("id") or find_id(here)
        other_key = key if key in there else find_id(there)
        if key is None or key not in here or other_key is None:
            raise InputError(f"A join needs an id column in both tables. Say {say_column('id', 'COLUMN')}.")
        self.key, self._is_unmatched, self._has_rows = key, True, len(head) > 0
        self._unmatched = InputError(f"No {key!r} of the table is a {other_key!r} of {options.join}.")
        other = other[as_text(other[other_key]) != ""]
        ids, order, counts = np.unique(as_text(other[other_key]), return_index=True, return_counts=True)
        if (counts > 1).any():
            cause = f"{options.join} has the id {ids[counts > 1][0]} twice, so it cannot be joined."
            raise InputError(cause, Refusal.AMBIGUOUS)
        added = other[order]
        added.remove_columns({other_key, *head.colnames} & set(other.colnames))
        # A last row of blanks stands for every id that is absent.
        self._ids, self._other = np.append(ids, ""), vstack([added, Table({other_key: [0]})])
        self._other.remove_column(other_key)
        self._other.meta = {}

    @property
    def problems(self) -> list[InputError]:
        """With the rows so far."""
        return [self._unmatched] if self._has_rows and self._is_unmatched else []

    def __call__(self, table: Table) -> Table:
        ids = as_text(table[self.key])
        rows = np.searchsorted(self._ids[:-1], ids)
        is_found = (self._ids[rows] == ids) & (ids != "")
        self._is_unmatched &= not is_found.any()
        if not self._other.colnames:
            return table
        return hstack([table, read_table(self._other[np.where(is_found, rows, -1)])])

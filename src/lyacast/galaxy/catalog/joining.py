"""Adding a second table's columns to the rows with the same id."""

import numpy as np
from astropy.table import Table, hstack, vstack

from lyacast.arrays import Ints
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.cells import scalar_columns
from lyacast.galaxy.catalog.conversion import Rows
from lyacast.galaxy.catalog.evidence import Evidence
from lyacast.galaxy.catalog.labels import find_id, plain_ids, summary_rows
from lyacast.galaxy.catalog.options import ColumnOptions, say_column
from lyacast.io.cells import as_text
from lyacast.io.tables.read import read_table


class Join:
    """The table of `ColumnOptions.join`. A column that both tables have is taken from the main one.

    An id matches the same text or, failing that, the only id that is the same as `plain_ids` writes them.
    """

    def __init__(self, head: Table, options: ColumnOptions) -> None:
        other, self._name = read_table(options.join), options.join
        here, there = ({name.lower(): name for name in scalar_columns(table)} for table in (head, other))
        wanted = options.columns.get("id") or find_id(here.values()) or ""
        key, other_key = here.get(wanted.lower()), there.get(wanted.lower()) or find_id(there.values())
        if key is None or other_key is None:
            raise InputError(f"A join needs an id column in both tables. Say {say_column('id', 'COLUMN')}.")
        self.key, self._other_key = key, other_key
        if not options.keep_summaries and (summaries := summary_rows(other, [other_key])) is not None:
            other = other[~summaries]
        other = other[as_text(other[other_key]) != ""]
        ids, order, counts = np.unique(as_text(other[other_key]), return_index=True, return_counts=True)
        if (counts > 1).any():
            cause = f"{options.join} has the id {ids[counts > 1][0]} twice, so it cannot be joined."
            raise InputError(cause, Refusal.AMBIGUOUS)
        added = other[order]
        self._id_column, self._by_plain_id = added[other_key], dict[str, int]()
        added.remove_columns({other_key, *head.colnames} & set(other.colnames))
        # A last row of blanks stands for every id that is absent.
        self._ids, self._other = np.append(ids, ""), vstack([added, Table({other_key: [0]})])
        self._other.remove_column(other_key)
        self._other.meta = {}
        self._taken_by = np.full(len(ids), "", object)
        self._clashes = set[str]()

    def places(self, table: Table) -> Ints:
        """The row of the second table for each of these; -1 where it has none."""
        ids = as_text(table[self.key])
        rows = np.searchsorted(self._ids[:-1], ids)
        rows[(self._ids[rows] != ids) | (ids == "")] = -1
        if (absent := rows < 0).any():
            if not self._by_plain_id:
                for row, text in enumerate(plain_ids(self._id_column).tolist()):
                    self._by_plain_id[text] = -1 if text in self._by_plain_id or not text else row
            rows[absent] = [
                self._by_plain_id.get(text, -1) for text in plain_ids(table[self.key][absent]).tolist()
            ]
        return rows

    def __call__(self, table: Table, places: Ints) -> Table:
        return hstack([table, read_table(self._other[places])]) if self._other.colnames else table

    def judge(self, rows: Rows, seen: Evidence) -> tuple[list[InputError], list[str]]:
        """Reasons to stop and notes, on all the rows so far."""
        ids, places = as_text(rows.table[self.key]), np.asarray(rows.places)
        found = places >= 0
        lost = ~found if rows.summaries is None else ~found & ~rows.summaries
        matched, unmatched = seen.totals(found, lost)
        examples = seen.distinct(ids[lost], 1)
        if unmatched and not matched:
            return [InputError(f"No {self.key!r} of the table is a {self._other_key!r} of {self._name}.")], []
        ids, places = ids[found].astype(object), places[found]
        earlier = self._taken_by[places]
        self._taken_by[places] = ids
        self._clashes.update(
            self._ids[places[(self._taken_by[places] != ids) | (earlier != "") & (earlier != ids)]]
        )
        if self._clashes:
            cause = (
                f"Several {self.key!r} of the table are spelled like {min(self._clashes)!s} of {self._name}."
            )
            return [InputError(f"{cause} Write each id in the same way in both.", Refusal.AMBIGUOUS)], []
        notes = []
        if unmatched:
            notes.append(
                f"{self._name} has no row for {unmatched:,.0f} of the table's, such as {examples[0]!r}."
            )
        if (spare := self._ids[:-1][self._taken_by == ""]).size:
            notes.append(
                f"{spare.size:,} rows of {self._name}, such as {str(spare[0])!r}, match none of the table's."
            )
        return [], notes

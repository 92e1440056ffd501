"""The rows of a long table that a command prints and draws."""

import click
import numpy as np
from astropy.table import Table

from lyacast.galaxy.catalog.read import Catalog
from lyacast.io.tables.columns import stacked
from lyacast.io.tables.write import format_table

PRINTED_ROWS = 100
DRAWN_ROWS = 20_000


class Preview:
    """Is shown each chunk, and keeps the first rows to print and evenly spaced ones to draw.

    Args:
        added: how many of the last columns the command made.
        draw: whether to keep rows for a figure.
    """

    def __init__(self, added: int, *, draw: bool) -> None:
        self._first: list[Table] = []
        self._spaced: list[Table] = []
        self.redshifts = np.empty(0)  # of the rows to draw
        self._added, self._draw, self._step, self._rows = added, draw, 1, 0

    def __call__(self, catalog: Catalog) -> None:
        table, start, id_column = catalog.table, catalog.galaxies.first_row, catalog.mapping.id_column
        self._rows += len(table)
        if start < PRINTED_ROWS:
            head = table[: PRINTED_ROWS - start]
            labels = head[id_column] if id_column else range(start + 1, start + len(head) + 1)
            self._first.append(head[head.colnames[-self._added :]])
            self._first[-1].add_column(labels, name=id_column or "row", index=0)
        if self._draw:
            spaced = slice(-start % self._step, None, self._step)
            self._spaced.append(table[spaced].copy())
            self.redshifts = np.append(self.redshifts, catalog.galaxies.value("z")[spaced])
            while sum(map(len, self._spaced)) > DRAWN_ROWS:
                self._spaced, self.redshifts = [self.drawn()[::2]], self.redshifts[::2]
                self._step *= 2

    def print_first_rows(self) -> None:
        """The new columns, after each row's id or else its number."""
        click.echo(format_table(stacked(self._first)))
        if self._rows > PRINTED_ROWS:
            click.echo(f"… and {self._rows - PRINTED_ROWS:,} more rows. Write them all with -o.")

    def drawn(self) -> Table:
        return stacked(self._spaced)

    def say_if_thinned(self) -> None:
        if self._step > 1:
            click.echo(f"The figure shows {len(self.drawn()):,} evenly spaced rows.", err=True)

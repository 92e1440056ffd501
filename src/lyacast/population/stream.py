"""A catalogue read as one population, a chunk at a time."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.arrays import Ints
from lyacast.errors import InputError
from lyacast.galaxy.catalog import ColumnOptions, iter_galaxies
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.relation import Relation
from lyacast.io.tables.read import peek_table
from lyacast.population.chunk import Chunk, take
from lyacast.population.positions import find_positions
from lyacast.population.selection import RedshiftChoice, RepeatCheck

_ID = re.compile(r"(galaxy|gal|halo|subhalo|object|obj)?_?id", re.IGNORECASE)


def require_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"--{name.replace('_', '-')} must be a positive number; got {value}.")


class Stream:
    """Reads the rows of one snapshot or range of redshift.

    Attributes:
        header: the table's first rows.
        positions: the columns that hold positions, which are never taken for a redshift.
        single_z: the redshift of every row, if they share one. Chunks then carry no redshifts.
        mapping: how the columns were understood, once reading has begun.
    """

    def __init__(
        self,
        source: Any,
        relation: Relation,
        *,
        columns: ColumnOptions | Mapping[str, str] | None,
        z: float | None,
        z_range: tuple[float, float] | None,
        chunk_rows: int,
        positions: Sequence[str] | str | None = None,
    ) -> None:
        require_positive(chunk_rows=chunk_rows)
        self.source, self.relation, self.chunk_rows = source, relation, chunk_rows
        self.choice = RedshiftChoice(z, z_range)
        self.single_z = None if z_range else z
        self.header = peek_table(source)
        self.positions = find_positions(self.header, positions)
        self.columns = columns
        self.mapping: Any = None
        self.notes: list[str] = []
        self._z_sum = self._z_count = 0.0

    @property
    def mean_z(self) -> float | None:
        return self.choice.z or (round(self._z_sum / self._z_count, 4) if self._z_count else None)

    @property
    def settings(self) -> dict[str, Any]:
        """For the provenance."""
        table = str(self.source) if isinstance(self.source, str | Path) else None
        return {"table": table, "z": self.choice.z, "z_range": self.choice.z_range}

    def chunks(self, keep: list[str], *, refuse_repeats: bool = False) -> Iterator[Chunk]:
        names = self.header.colnames
        if absent := [name for name in keep if name not in names]:
            raise InputError(f"The table has no column {absent[0]!r}. It has: {', '.join(names)}.")
        checks = [RepeatCheck(name) for name in names if refuse_repeats and _ID.fullmatch(name)]
        kept = list(dict.fromkeys([*keep, *(check.column for check in checks)]))
        count = 0
        for catalog in iter_galaxies(self.source, self.columns, chunk_rows=self.chunk_rows, keep=kept):
            self.mapping, whole = catalog.mapping, catalog.galaxies
            if "z" in self.positions:
                whole.values.pop("z")
            galaxies, chosen = self._of_redshift(whole, count)
            columns = {name: catalog.table[name].data for name in kept}
            if chosen is not None:
                columns = {name: values[chosen] for name, values in columns.items()}
            for check in checks:
                check.add(columns[check.column])
            count += galaxies.size
            yield Chunk(galaxies, columns, whole.size, whole.first_row, chosen)
        self.choice.finish()
        if checks:
            min(checks, key=RepeatCheck.repeats).finish()

    def _of_redshift(self, galaxies: Galaxies, first_row: int) -> tuple[Galaxies, Ints | None]:
        chosen = None
        if "z" in galaxies.values:
            belongs = self.choice.choose(galaxies.values["z"], galaxies.first_row)
            chosen = None if belongs.all() else np.flatnonzero(belongs)
        elif self.choice.z_range is not None:
            raise InputError("--z-range needs a column of redshifts, and the table has none.")
        galaxies = take(galaxies, slice(None) if chosen is None else chosen, first_row)
        if self.single_z is not None:
            galaxies.values.pop("z", None)
        elif "z" in galaxies.values:
            self._z_sum += float(np.nansum(galaxies.values["z"]))
            self._z_count += np.isfinite(galaxies.values["z"]).sum()
        return galaxies, chosen

"""A catalogue read as one population, a chunk at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.cells import read_cells
from lyacast.galaxy.catalog.matching import match_columns
from lyacast.galaxy.catalog.read import Catalog, ColumnOptions, ColumnsLike, iter_galaxies, options_for
from lyacast.galaxy.catalog.redshifts import PLAIN_NAMES, redshift_advice
from lyacast.galaxy.catalog.sample import is_galaxy, require_joined
from lyacast.galaxy.catalog.units import ZERO_IS_LOCAL
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import check_mapping, own_columns
from lyacast.galaxy.relation import Relation
from lyacast.galaxy.runnholm2020.tables import is_local_sample
from lyacast.io.tables.columns import require_columns
from lyacast.io.tables.read import peek_table
from lyacast.physics.cosmology import MAX_REDSHIFT
from lyacast.population.chunk import CatalogChunk, column_numbers, is_plain
from lyacast.population.selection import RedshiftChoice, RepeatCheck

_POSITION_SPELLINGS = ("pos_{}", "pos{}", "{}_pos", "{}pos", "position_{}", "{}")
_POSITION_VECTORS = ("pos", "position", "positions", "coordinates", "subhalopos")


def require_positive(settings: Mapping[str, float | None]) -> None:
    """Each setting is keyed by its keyword, as a message names it."""
    for keyword, value in settings.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{keyword} must be a positive number; got {value}.")


def find_positions(header: Table, given: Sequence[str] | str | None) -> list[str]:
    """Three columns or one of 3-vectors: those given, or the usual names. Empty if there are none."""
    if given is not None:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)
    plain = {name.lower(): name for name in header.colnames if is_plain(header[name])}
    for spelling in _POSITION_SPELLINGS:
        if all(spelling.format(axis) in plain for axis in "xyz"):
            return [plain[spelling.format(axis)] for axis in "xyz"]
    vectors = {name.lower(): name for name in header.colnames if header[name].shape[1:] == (3,)}
    return [vectors[name] for name in _POSITION_VECTORS if name in vectors][:1]


def is_flat(spans: Floats) -> bool:
    """Whether the third of three positions spans much less than the others, as a redshift would."""
    return bool(spans[2] < 0.2 * spans[:2].min())


def _hides_redshift(header: Table, positions: Sequence[str]) -> bool:
    """Whether the `z` beside `x` and `y` looks like a redshift in these rows."""
    if [name.lower() for name in positions] != ["x", "y", "z"] or len(header) < 10:
        return False
    if any(header[name].dtype.kind not in "fiu" for name in positions):
        return False
    x, y, z = (np.ma.masked_invalid(column_numbers(header[name], name)) for name in positions)
    # A box that is sorted along z is flat at first too, but starts at 0.
    return bool(0.1 < z.min() <= z.max() <= MAX_REDSHIFT and is_flat(np.array([x.ptp(), y.ptp(), z.ptp()])))


def _uncopied(rows: Ints, size: int) -> slice | Ints:
    """An index for these rows, which copies nothing if they are all."""
    return slice(None) if len(rows) == size else rows


class PopulationReader:
    """Reads the rows of one snapshot or range of redshift.

    Attributes:
        header: the table's first rows.
        positions: the columns that hold positions, which are never taken for a redshift.
        single_z: the redshift of every row, if they share one. Chunks then carry no redshifts.
        mapping: how the columns were understood.
    """

    def __init__(
        self,
        source: Any,
        relation: Relation,
        *,
        columns: ColumnsLike,
        z: float | None,
        z_range: tuple[float, float] | None,
        chunk_rows: int,
        positions: Sequence[str] | str | None = None,
    ) -> None:
        require_positive({"`chunk_rows=`": chunk_rows})
        self.source, self.extra, self.chunk_rows = source, own_columns(relation), chunk_rows
        self.relation, self.choice = relation, RedshiftChoice(z, z_range)
        self.single_z = None if z_range else z
        self.header = peek_table(source.table if isinstance(source, Catalog) else source)
        self.positions = find_positions(self.header, positions)
        self.options = options_for(source, columns)
        self.mapping, _ = match_columns(self.header, self.options, self.extra)
        self._z_unexplained = "z" not in self.options.columns and "z" not in self.mapping.sources
        if "z" not in self.options.columns:
            self._refuse_unread_snapshots()
            self.options = self.options.overridden_by(ColumnOptions(columns=self._redshift_option()))
        redshifts = [
            term.column.lower() for term in self.mapping.terms(["z"]) if term.column not in self.positions
        ]
        if self.single_z and len(redshifts) == 1 and redshifts[0] in PLAIN_NAMES:
            # Among snapshots, z = 0 is one more.
            self.options = ColumnOptions(units={"z": ZERO_IS_LOCAL}).overridden_by(self.options)
        self._z_sum = self._z_count = 0.0

    def _refuse_unread_snapshots(self) -> None:
        """With `z=`, a column of redshifts that was not recognised would have its snapshots added up."""
        # A small z that was not recognised is a position or a magnitude.
        for name in sorted(
            set(self.mapping.possible_redshifts if self.single_z else ()) - {"z", *self.positions}
        ):
            values = read_cells(self.header[name]).values
            # Metallicities reach down towards 0.
            if values.size and (values > max(self.single_z or 0, 1) / 3).all():
                raise InputError(
                    f"The column {name} may hold redshifts. Say `columns={{'z': {name!r}}}` if it does, or "
                    "`columns={'z': 'none'}` if every row is at the redshift that you gave.",
                    Refusal.AMBIGUOUS,
                )

    def _redshift_option(self) -> dict[str, str]:
        """Keep a position from passing for the redshift, and let reading use the redshift that was given."""
        sources = self.mapping.sources
        found = [term.column for term in sources["z"].terms] if "z" in sources else []
        if redshifts := [name for name in found if name not in self.positions]:
            return {} if redshifts == found else {"z": ",".join(redshifts)}
        if self.single_z is not None and "distance" not in sources:
            return {"z": str(self.single_z)}
        return {"z": "none"} if found else {}

    def refuse_hidden_redshift(self) -> None:
        """Taken for a position, it would make the galaxies local and add up their snapshots."""
        if self._z_unexplained and _hides_redshift(self.header, self.positions):
            name = self.positions[2]
            raise InputError(
                f"The column {name} stands beside positions, but looks like a redshift. "
                f"Say which it is: `columns={{'z': {name!r}}}` for a redshift, or `columns={{'z': 'none'}}` "
                "for a position.",
                Refusal.AMBIGUOUS,
            )

    @property
    def mean_z(self) -> float | None:
        return self.choice.z or (round(self._z_sum / self._z_count, 4) if self._z_count else None)

    @property
    def settings(self) -> dict[str, Any]:
        """For the provenance."""
        table = str(self.source) if isinstance(self.source, str | Path) else None
        return {"table": table, "z": self.choice.z, "z_range": self.choice.z_range, **self.mapping.settings()}

    def chunks(
        self, keep: list[str], *, may_repeat: bool = False, advice: str = ""
    ) -> Iterator[CatalogChunk]:
        """The population's rows, with the columns `keep` beside their measurements.

        Args:
            may_repeat: whether each galaxy is known to have several rows.
            advice: as for `RepeatCheck`.
        """
        require_columns(self.header, keep)
        ids, duplicates = self.mapping.identifiers, self.options.duplicates
        is_checked = duplicates == "first" or not (duplicates or may_repeat)
        check = RepeatCheck(ids, keep_first=duplicates == "first", advice=advice)
        others, count = list(dict.fromkeys([*keep, *(self.positions if is_checked and not ids else ())])), 0
        catalogs = iter_galaxies(
            self.source, self.options, chunk_rows=self.chunk_rows, keep=[*others, *ids], extra=self.extra
        )
        for catalog in catalogs:
            unused = tuple(name for name in catalog.mapping.unused if name not in keep)
            self.mapping, whole = replace(catalog.mapping, unused=unused), catalog.galaxies
            require_joined(catalog)
            chosen = self._of_redshift(whole)
            if is_checked:
                rows = _uncopied(chosen, whole.size)
                chosen = chosen[check.first_rows(catalog.table[rows], whole.take(rows), others)]
            rows = _uncopied(chosen, whole.size)
            galaxies = self._counted(whole.take(rows, count))
            count += galaxies.size
            columns = {name: catalog.table[name][rows] for name in keep}
            places = None if galaxies.size == whole.size else chosen
            yield CatalogChunk(galaxies, columns, whole.size, whole.first_row, places)
        self.choice.finish()
        check.finish()

    def _of_redshift(self, galaxies: Galaxies) -> Ints:
        """The rows that are galaxies of the chosen redshifts."""
        rows = np.flatnonzero(is_galaxy(galaxies))
        if "z" in galaxies.values:
            return rows[self.choice.choose(galaxies.values["z"][rows], galaxies.first_row + rows)]
        if self.choice.z_range is not None:
            raise InputError(
                f"`z_range=` needs a column of redshifts. {redshift_advice(self.mapping)}",
                Refusal.NO_REDSHIFT,
            )
        if self.single_z is None and not is_local_sample(self.source):
            check_mapping(self.relation, self.mapping)
        return rows

    def _counted(self, galaxies: Galaxies) -> Galaxies:
        """Add their redshifts to the mean, or drop them where all share one."""
        if self.single_z is not None:
            galaxies.values.pop("z", None)
        elif "z" in galaxies.values:
            self._z_sum += float(galaxies.values["z"].sum())
            self._z_count += galaxies.size
        return galaxies

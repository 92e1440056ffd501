"""The cell of the cube that each galaxy is seen in."""

from collections.abc import Iterator

import numpy as np
from astropy.table import Table
from astropy.units import Unit

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError, Refusal, listing
from lyacast.io.tables.columns import require_columns
from lyacast.population.chunk import CatalogChunk, is_plain
from lyacast.population.intensity.box import PeriodicBox
from lyacast.population.lengths import column_length_unit, comoving_mpc, used_little_h
from lyacast.population.reader import PopulationReader, is_flat

MAX_VELOCITY = 30_000  # km/s
# Single precision can round a position this far past the edge, as a share of the box.
ROUNDING = 1e-6
# With this many galaxies, the part of the box that they fill is no accident.
ENOUGH_ROWS = 200


class CellFinder:
    """Puts chunks of galaxies in cells, and checks that positions and box agree."""

    def __init__(
        self,
        box: PeriodicBox,
        reader: PopulationReader,
        velocity: str | None,
        unit: str,
        little_h: float | None,
    ) -> None:
        header, positions = reader.header, reader.positions
        self.columns = [*positions, *([velocity] if velocity else [])]
        require_columns(header, self.columns)
        three = len(set(positions)) == len(positions) == 3 and all(
            is_plain(header[name]) for name in positions
        )
        if not (three or [header[name].shape[1:] for name in positions] == [(3,)]):
            raise InputError(
                "A map needs three different columns of positions, or one of 3-vectors. Name them with "
                f"`positions=['X', 'Y', 'Z']`. The table has: {listing(header.colnames)}."
            )
        self.box, self.reader, self.velocity = box, reader, velocity
        self.axes = positions if len(positions) == 3 else positions * 3
        self.units = [column_length_unit(header[name].info.unit, unit) for name in self.axes]
        self.little_h = used_little_h([unit, *self.units], little_h)
        self.sides = [box.size / comoving_mpc(unit, little_h, box.z) for unit in self.units]
        self.kms = _kms_per_unit(header, velocity) if velocity else 0.0
        self.rows, self.low, self.high = 0, np.full(3, np.inf), np.full(3, -np.inf)

    def located_chunks(self) -> Iterator[CatalogChunk]:
        """The catalogue's chunks, each with a `cell` column."""
        for chunk in self.reader.chunks(self.columns):
            yield chunk.carrying("cell", self._cells_of(chunk))
        self._check_spans()

    def _cells_of(self, chunk: CatalogChunk) -> Ints:
        """Indices into a flattened cube whose axes are (line of sight, second, first)."""
        cells = self.box.cells
        index = np.zeros(chunk.galaxies.size, np.int32)
        if not len(index):
            return index
        self.rows += len(index)
        for axis in 2, 1, 0:
            place = self._in_cells(chunk, axis)
            if axis == 2 and self.velocity:
                limit = MAX_VELOCITY / self.kms
                speed = chunk.numbers(self.velocity, low=-limit, high=limit, component=2)
                place = (place + speed * (self.kms * self.box.mpc_per_kms / self.box.cell_size)) % cells
            whole = place.astype(np.int32)
            whole[whole == cells] = 0
            index *= cells
            index += whole
        return index

    def _in_cells(self, chunk: CatalogChunk, axis: int) -> Floats:
        name, side = self.axes[axis], self.sides[axis]
        values = chunk.numbers(name, component=axis)
        low, high = values.min() / side, values.max() / side
        if low < -ROUNDING or high > 1 + ROUNDING:
            row = values.argmin() if low < -ROUNDING else values.argmax()
            raise InputError(
                f"Row {chunk.row_number(row):,} has {name} = {values[row]:.6g}, outside the box of 0 to "
                f"{side:.6g} {self.units[axis]}. Check `box_size=` and `length_unit=`, "
                "and put the box's corner at 0."
            )
        self.low[axis], self.high[axis] = min(self.low[axis], low), max(self.high[axis], high)
        return np.multiply(values, self.box.cells / side, dtype=float)

    def _check_spans(self) -> None:
        """Refuse positions that cannot be what they were taken for."""
        if self.rows < ENOUGH_ROWS:
            return
        spans = self.high - self.low
        if self.axes[2].lower() == "z" and is_flat(spans):
            raise InputError(
                f"The column {self.axes[2]} spans only {spans[2]:.1%} of the box, so it looks like a "
                "redshift and not a position. Name the positions with `positions=['X', 'Y', 'Z']`.",
                Refusal.AMBIGUOUS,
            )
        filled = self.high.max()
        if filled < 0.85 and (spans > 0.9 * filled).all():
            raise InputError(
                f"The positions fill only 0 to {filled * self.sides[0]:.4g} of a box of {self.sides[0]:.4g} "
                f"{self.units[0]}, which would dilute the intensity. Give `box_size=` in the positions' "
                "own unit, and name that with `length_unit=`.",
                Refusal.AMBIGUOUS,
            )


def _kms_per_unit(header: Table, name: str) -> float:
    unit = header[name].info.unit
    try:
        return float(Unit(unit).to("km/s")) if unit else 1.0
    except ValueError as error:
        raise InputError(f"The column {name} is in {unit}, which is not a velocity.") from error

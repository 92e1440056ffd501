"""Finding a catalogue's positions, and the cell of the cube that each falls in."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.physics.cosmology import MAX_REDSHIFT
from lyacast.population.chunk import Chunk, column_numbers, require_columns
from lyacast.population.intensity.box import Box
from lyacast.population.lengths import column_length_unit, comoving_mpc, used_little_h

if TYPE_CHECKING:
    from astropy.table import Table

_SPELLINGS = ("pos_{}", "pos{}", "{}_pos", "{}pos", "position_{}", "{}")
_VECTORS = ("pos", "position", "positions", "coordinates", "subhalopos")
MAX_VELOCITY = 30_000  # km/s
# Single precision can round a position this far past the edge, as a share of the box.
ROUNDING = 1e-6
# With this many galaxies, the part of the box that they fill is no accident.
ENOUGH_ROWS = 200


def find_positions(header: Table, given: Sequence[str] | str | None) -> list[str]:
    """Three columns or one of 3-vectors: those given, or the usual names. Empty if there are none."""
    if given is not None:
        return [name.strip() for name in given.split(",")] if isinstance(given, str) else list(given)
    names = {name.lower(): name for name in header.colnames}
    candidates = [[spelling.format(axis) for axis in "xyz"] for spelling in _SPELLINGS]
    candidates += [[name] for name in _VECTORS if name in names and header[names[name]].shape[1:] == (3,)]
    return next(([names[name] for name in group] for group in candidates if set(group) <= set(names)), [])


def hides_redshift(header: Table, positions: Sequence[str]) -> bool:
    """Whether the `z` beside `x` and `y` looks like a redshift in these rows."""
    if [name.lower() for name in positions] != ["x", "y", "z"] or len(header) < 10:
        return False
    if any(header[name].dtype.kind not in "fiu" for name in positions):
        return False
    x, y, z = (np.ma.masked_invalid(column_numbers(header[name].data, name)) for name in positions)
    # A box that is sorted along z is flat at first too, but starts at 0.
    return bool(0.1 < z.min() <= z.max() <= MAX_REDSHIFT and _is_flat(np.array([x.ptp(), y.ptp(), z.ptp()])))


def _is_flat(spans: Floats) -> bool:
    return bool(spans[2] < 0.2 * spans[:2].min())


class Placer:
    """Puts chunks of galaxies in cells, and checks that positions and box agree."""

    def __init__(
        self,
        box: Box,
        header: Table,
        positions: list[str],
        velocity: str | None,
        unit: str,
        little_h: float | None,
    ) -> None:
        self.columns = [*positions, *([velocity] if velocity else [])]
        require_columns(header, self.columns)
        shapes = [header[name].shape[1:] for name in positions]
        if shapes not in ([(), (), ()], [(3,)]) or len(set(positions)) < len(positions):
            raise InputError(
                "A map needs three different columns of positions, or one of 3-vectors. Name them with "
                f"--positions X,Y,Z. The table has: {', '.join(header.colnames)}."
            )
        self.box, self.velocity = box, velocity
        self.axes = positions if len(positions) == 3 else positions * 3
        self.units = [column_length_unit(header[name].unit, unit) for name in self.axes]
        self.little_h = used_little_h([unit, *self.units], little_h)
        self.sides = [box.size / comoving_mpc(unit, little_h, box.z) for unit in self.units]
        self.kms = _kms_per_unit(header[velocity]) if velocity else 0.0
        self.rows, self.low, self.high = 0, np.full(3, np.inf), np.full(3, -np.inf)

    def cells_of(self, chunk: Chunk) -> Ints:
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

    def _in_cells(self, chunk: Chunk, axis: int) -> Floats:
        name, side = self.axes[axis], self.sides[axis]
        values = chunk.numbers(name, component=axis)
        low, high = values.min() / side, values.max() / side
        if low < -ROUNDING or high > 1 + ROUNDING:
            row = values.argmin() if low < -ROUNDING else values.argmax()
            raise InputError(
                f"Row {chunk.row_number(row):,} has {name} = {values[row]:.6g}, outside the box of 0 to "
                f"{side:.6g} {self.units[axis]}. Check --box-size and --length-unit, "
                "and put the box's corner at 0."
            )
        self.low[axis], self.high[axis] = min(self.low[axis], low), max(self.high[axis], high)
        return np.multiply(values, self.box.cells / side, dtype=float)

    def finish(self) -> None:
        """Refuse positions that cannot be what they were taken for."""
        if self.rows < ENOUGH_ROWS:
            return
        spans = self.high - self.low
        if self.axes[2].lower() == "z" and _is_flat(spans):
            raise InputError(
                f"The column {self.axes[2]} spans only {spans[2]:.1%} of the box, so it looks like a "
                "redshift and not a position. Name the positions with --positions X,Y,Z."
            )
        filled = self.high.max()
        if filled < 0.85 and (spans > 0.9 * filled).all():
            raise InputError(
                f"The positions fill only 0 to {filled * self.sides[0]:.4g} of a box of {self.sides[0]:.4g} "
                f"{self.units[0]}, which would dilute the intensity. Give --box-size in the positions' "
                "own unit, and name that with --length-unit."
            )


def _kms_per_unit(column: Table) -> float:
    try:
        return float(column.unit.to("km/s")) if column.unit else 1.0
    except ValueError as error:
        raise InputError(f"The column {column.name} is in {column.unit}, which is not a velocity.") from error

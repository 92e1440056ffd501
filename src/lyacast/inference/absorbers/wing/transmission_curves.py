"""A user's table of IGM transmission curves, such as sightlines through a simulation."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TypeAlias

import numpy as np
from astropy.table import Column, Table
from numpy.typing import ArrayLike

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError
from lyacast.inference.absorbers.result import is_blank
from lyacast.io.tables.read import read_table
from lyacast.limits import check_size
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH

MAX_CURVES = 100_000
_MIN_RED_KMS = 1000.0
_LAYOUT = (
    "It needs the columns x_hi, transmission, and velocity (km/s from the source, positive redward) or "
    "wavelength_rest (Å): a row a curve with arrays in its cells, or a row a point with a column sightline."
)


@dataclass(frozen=True, eq=False)
class TransmissionCurves:
    """Curves in order of x_HI, and within one x_HI from the most to the least absorbed.

    Attributes:
        x_hi: the mean neutral fraction that each curve was drawn at, shape (curves,).
        velocity: km/s from the source, ascending, positive redward; shape (points,).
        transmission: shape (curves, points).
    """

    x_hi: Floats
    velocity: Floats
    transmission: Floats

    @property
    def x_hi_range(self) -> tuple[float, float]:
        return float(self.x_hi[0]), float(self.x_hi[-1])

    @property
    def checksum(self) -> str:
        arrays = (self.x_hi, self.velocity, self.transmission)
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]

    def at(self, velocity: Floats) -> Floats:
        """Every curve at these velocities. Past the table's red end the depth falls as 1 / velocity."""
        inside = np.array([np.interp(velocity, self.velocity, curve) for curve in self.transmission])
        return inside ** (self.velocity[-1] / np.maximum(velocity, self.velocity[-1]))

    def pick(self, x_hi: Floats, rank: Floats) -> Ints:
        """The curve at a rank from 0 to 1 among those of the nearest tabulated x_HI."""
        levels, first, count = self._levels
        level = np.searchsorted((levels[1:] + levels[:-1]) / 2, x_hi)
        return first[level] + np.minimum(rank * count[level], count[level] - 1).astype(int)

    @cached_property
    def _levels(self) -> tuple[Floats, Ints, Ints]:
        return np.unique(self.x_hi, return_index=True, return_counts=True)


CurvesLike: TypeAlias = str | PathLike[str] | Table | Mapping[str, ArrayLike] | TransmissionCurves


def read_transmission_curves(source: CurvesLike) -> TransmissionCurves:
    """Read curves from a table or its path. All must share one grid."""
    if isinstance(source, TransmissionCurves):
        return source
    table = read_table(source)
    columns = {name.lower(): table[name] for name in table.colnames}
    axis = "velocity" if "velocity" in columns else "wavelength_rest"
    if missing := [name for name in ("x_hi", axis, "transmission") if name not in columns]:
        raise InputError(f"The table of transmission curves has no {' or '.join(missing)}. {_LAYOUT}")
    x_hi, transmission = _numbers(columns["x_hi"], ""), _numbers(columns["transmission"], "")
    grid = _numbers(columns[axis], "km/s" if axis == "velocity" else "Angstrom")
    if transmission.ndim == 1 and grid.ndim == 1:
        x_hi, grid, transmission = _gather(x_hi, columns.get("sightline"), grid, transmission)
    if x_hi.ndim != 1 or grid.shape != transmission.shape or np.any(grid != grid[0]):
        raise InputError(f"The transmission curves do not share one grid of {axis}. {_LAYOUT}")
    velocity = grid[0] if axis == "velocity" else C_KMS * np.log(np.maximum(grid[0], 1) / LYA_WAVELENGTH)
    order = np.argsort(velocity)
    return _checked(x_hi, velocity[order], transmission[:, order])


def _numbers(column: Column, unit: str) -> Floats:
    try:
        values = np.ma.filled(np.ma.asarray(column).astype(float), np.nan)
        values = np.asarray(values) * (1 if column.unit is None else column.unit.to(unit))
    except (TypeError, ValueError) as error:
        raise InputError(f"Cannot use the transmission curves' column {column.name}: {error}") from error
    if not values.size or not np.isfinite(values).all():
        raise _has_blanks(column)
    return values


def _has_blanks(column: Column) -> InputError:
    return InputError(f"The transmission curves' column {column.name} has blanks. Fill or drop them.")


def _gather(
    x_hi: Floats, sightline: Column | None, grid: Floats, transmission: Floats
) -> tuple[Floats, Floats, Floats]:
    """A row a point, turned into a row a curve."""
    if sightline is not None and any(map(is_blank, sightline.tolist())):
        raise _has_blanks(sightline)
    label = (
        np.zeros(x_hi.size) if sightline is None else np.unique(np.asarray(sightline), return_inverse=True)[1]
    )
    order = np.lexsort((grid, label, x_hi))
    points = np.unique(grid).size
    if x_hi.size % points or np.any(np.ptp(x_hi[order].reshape(-1, points), axis=1)):
        raise InputError(f"The transmission curves do not share one grid. {_LAYOUT}")
    return x_hi[order][::points], grid[order].reshape(-1, points), transmission[order].reshape(-1, points)


def _checked(x_hi: Floats, velocity: Floats, transmission: Floats) -> TransmissionCurves:
    check_size(x_hi.size, MAX_CURVES, "transmission curves")
    if x_hi.min() < 0 or x_hi.max() > 1 or x_hi.min() == x_hi.max():
        raise InputError("The transmission curves need at least two values of x_hi, all from 0 to 1.")
    if transmission.min() < 0 or transmission.max() > 1 + 1e-6:
        raise InputError("Transmission must lie from 0 to 1. If these are optical depths, give exp(−τ).")
    if np.any(np.diff(velocity) == 0):
        raise InputError(f"The transmission curves repeat a point of their grid. {_LAYOUT}")
    if velocity[0] > 0 or velocity[-1] < _MIN_RED_KMS:
        raise InputError(
            f"The transmission curves run from {velocity[0]:.0f} to {velocity[-1]:.0f} km/s, but must cover "
            f"0 to {_MIN_RED_KMS:.0f} km/s. Check the unit, and that positive is redward."
        )
    if transmission[:, -1].mean() < transmission[:, 0].mean():
        raise InputError("The transmission curves darken to the red. Positive velocities must be redward.")
    order = np.lexsort((transmission.mean(axis=1), x_hi))
    return TransmissionCurves(x_hi[order], velocity, np.minimum(transmission[order], 1))

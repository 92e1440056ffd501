"""A relation's answers on a grid, for large catalogues that have only a few predictors.

Interpolating is several times as fast as asking the relation. Each cell of the grid is checked against
the relation first, and rows in a cell that fails, or off the grid, are predicted directly.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import log, pi, prod

import numpy as np

from lyacast.arrays import Bools, Floats, Ints
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.relation import Predictive, Relation, Target
from lyacast.galaxy.variables import OBSERVED_LYA, VARIABLES
from lyacast.population.chunk import take

TOLERANCE = 0.002  # dex
# The table takes over at a multiple of this many rows, where every way of cutting a catalogue has a cut.
BLOCK_ROWS = 2**16
MAX_ENTRIES = 2**25
LOG_STEP = 0.1
LINEAR_STEPS = {"m_uv": 0.125, "beta": 0.1, "ebv": 0.05, "oh": 0.1, "f_cov": 0.05}
# Quantiles are stored at even steps in `_deviate`, out to a probability of 10⁻⁹.
REACH, KNOTS = 5.5, 97
_NOT_AXES = {"z", "distance", *OBSERVED_LYA}


@dataclass(frozen=True)
class Axis:
    """Even steps over a variable's typical values."""

    name: str
    low: float
    step: float
    nodes: int

    @classmethod
    def of(cls, name: str) -> Axis:
        typical, step = VARIABLES[name].typical, LINEAR_STEPS.get(name, LOG_STEP)
        low, high = typical if name in LINEAR_STEPS else np.log10(typical).tolist()
        return cls(name, low, step, round((high - low) / step) + 1)

    def values(self, offset: float) -> Floats:
        scaled = self.low + self.step * (np.arange(self.nodes) + offset)
        return scaled if self.name in LINEAR_STEPS else 10**scaled

    def place(self, values: Floats) -> Floats:
        """In steps. Blanks and values off the grid go to the last node, whose cell is never trusted."""
        with np.errstate(all="ignore"):
            if self.name in LINEAR_STEPS:
                place = (values - self.low).astype(np.float32) * (1 / self.step)
            else:
                place = np.log((values * 10**-self.low).astype(np.float32)) * (1 / log(10) / self.step)
        place[~((place >= 0) & (place < self.nodes - 1))] = self.nodes - 1
        return place


def grid_for(galaxies: Galaxies) -> tuple[Axis, ...] | None:
    """The axes for these galaxies, if a table suits them and has become worth its cost by their first row."""
    names = sorted(galaxies.values.keys() - _NOT_AXES)
    if not names or galaxies.errors.keys() & names or not VARIABLES.keys() >= set(names):
        return None
    axes = tuple(map(Axis.of, names))
    entries = KNOTS * prod(axis.nodes for axis in axes)
    rows_so_far = galaxies.first_row - galaxies.first_row % BLOCK_ROWS
    return axes if entries <= min(MAX_ENTRIES, 4 * rows_so_far) else None


def _deviate(probability: Floats) -> Floats:
    """Pólya's approximation to the normal deviate, which is much quicker than the exact one."""
    depth = np.log((4 * probability * (1 - probability)).astype(np.float32))
    return np.copysign(np.sqrt(depth * (-pi / 2)), (probability - 0.5).astype(np.float32))


def _probability(deviate: Floats) -> Floats:
    return 0.5 + 0.5 * np.sign(deviate) * np.sqrt(-np.expm1(-2 / pi * deviate**2))


def _interpolate(table: Floats, index: Ints, steps: Sequence[tuple[int, Floats | float]]) -> Floats:
    """Multilinear, in a flat table. Each step is an axis's stride and the fraction to go along it."""
    if not steps:
        return table.take(index, mode="clip")
    (stride, fraction), *rest = steps
    near, far = _interpolate(table, index, rest), _interpolate(table[stride:], index, rest)
    far -= near
    far *= fraction
    return np.add(near, far, out=near)


class Lookup:
    """One target of a relation at one redshift. Arrays are flat over the nodes, which also name the cells."""

    def __init__(self, relation: Relation, target: Target, axes: tuple[Axis, ...], z: float | None) -> None:
        self.relation, self.target, self.axes = relation, target, axes
        shape = [axis.nodes for axis in axes]
        self.strides = [prod(shape[place + 1 :]) for place in range(len(axes))]
        cells = np.arange(prod(shape))

        def predicted(offset: float) -> Predictive:
            mesh = np.meshgrid(*(axis.values(offset) for axis in axes), indexing="ij")
            values = {axis.name: grid.ravel() for axis, grid in zip(axes, mesh, strict=True)}
            values |= {} if z is None else {"z": np.full(len(cells), z)}
            return relation.predict(Galaxies(len(cells), values), target)

        nodes, centres = predicted(0), predicted(0.5)
        probabilities = _probability(np.linspace(-REACH, REACH, KNOTS))
        quantiles = np.stack([nodes.quantile(each).astype(np.float32) for each in probabilities], axis=1)
        self.quantiles, self.flags = quantiles.ravel(), centres.flags
        self.trusted = np.all(
            [place < n - 1 for place, n in zip(np.unravel_index(cells, shape), shape, strict=True)], 0
        )
        with np.errstate(all="ignore"):
            self.log_means = np.log10(nodes.mean()).astype(np.float32)
            checks = [(quantiles[:, knot], centres.quantile(probabilities[knot])) for knot in (24, 48, 72)]
            for table, truth in [*checks, (self.log_means, np.log10(centres.mean()))]:
                middle = _interpolate(table, cells, [(stride, 0.5) for stride in self.strides])
                self.trusted &= np.abs(middle - truth) < TOLERANCE
        for corner in product(*((0, stride) for stride in self.strides)):
            for name, rows in nodes.flags.items():
                self.trusted &= rows.take(cells + sum(corner), mode="clip") == self.flags[name]
        self.flags = {name: rows for name, rows in self.flags.items() if rows.any()}

    def predict(self, galaxies: Galaxies) -> Interpolated:
        cell, fractions = np.zeros(galaxies.size, np.intp), []
        for axis, stride in zip(self.axes, self.strides, strict=True):
            place = axis.place(galaxies.values[axis.name])
            whole = np.floor(place)
            cell += whole.astype(np.intp) * stride
            fractions.append(place - whole)
        direct = ~self.trusted.take(cell)
        for limits in galaxies.upper_limits.values():
            direct |= limits
        rows = np.flatnonzero(direct)
        flags = {name: cells.take(cell) & ~direct for name, cells in self.flags.items()}
        exact = self.relation.predict(take(galaxies, rows), self.target) if rows.size else None
        for name, flagged in exact.flags.items() if exact else ():
            flags.setdefault(name, np.zeros(galaxies.size, bool))[rows] = flagged
        return Interpolated(self, cell, fractions, rows, exact, flags)


@dataclass(frozen=True)
class Interpolated:
    """A `Predictive` without `cdf`. `exact` answers for the `rows` that the table cannot."""

    lookup: Lookup
    cell: Ints
    fractions: list[Floats]
    rows: Ints
    exact: Predictive | None
    flags: dict[str, Bools]

    def quantile(self, probability: Floats) -> Floats:
        """`probability` has shape (draws, galaxies)."""
        place = (_deviate(probability) + REACH) * ((KNOTS - 1) / (2 * REACH))
        knot = np.floor(place).clip(0, KNOTS - 2)
        steps = [
            (KNOTS * stride, part) for stride, part in zip(self.lookup.strides, self.fractions, strict=True)
        ]
        index = self.cell * KNOTS + knot.astype(np.intp)
        result = _interpolate(self.lookup.quantiles, index, [*steps, (1, place - knot)]).astype(float)
        if self.exact:
            result[:, self.rows] = self.exact.quantile(probability[:, self.rows])
        return result

    def mean(self) -> Floats:
        steps = list(zip(self.lookup.strides, self.fractions, strict=True))
        # Single precision is far quicker, and with 20 dex set aside it holds a luminosity or a width.
        exponent = log(10) * (_interpolate(self.lookup.log_means, self.cell, steps) - 20)
        result = np.multiply(np.exp(exponent), 1e20, dtype=float)
        if self.exact:
            result[self.rows] = self.exact.mean()
        return result

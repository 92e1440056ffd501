"""Distributions of a galaxy's transmission against the neutral fraction: ours, or a user's table."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.cells import scalar_columns
from lyacast.galaxy.catalog.read import TableLike
from lyacast.galaxy.derived import complete
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import STEP
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.variables import VARIABLES
from lyacast.io.tables.read import read_table
from lyacast.physics import bubbles

# log10 of the transmission, in steps of STEP. A user's sightline may beat the typical ionised one.
TRANSMISSION_STEPS = range(-120, 21)
_X_HI_POINTS = 51
BUBBLE_SIZE_ERROR = 0.2  # dex; assumed, and marginalised over
_SIZE_DEVIATES = np.array([-2.0, -1.0, 0.0, 1.0, 2.0])


def single(probabilities: Floats) -> Floats:
    """In single precision, which is twice as fast once the values that would underflow are zero."""
    return np.where(probabilities > 1e-12, probabilities, 0).astype(np.float32)


def _spread(values: Floats, grid: Floats) -> Floats:
    """Share each value between its two neighbours on a rising grid, along a new last axis."""
    place = np.interp(values, grid, np.arange(len(grid)))
    return np.maximum(1 - np.abs(place[..., None] - np.arange(len(grid))), 0)


def _on_steps(transmission: Floats) -> Floats:
    return _spread(np.log10(np.maximum(transmission, 1e-10)), STEP * np.array(TRANSMISSION_STEPS))


@dataclass(frozen=True)
class BubbleModel:
    """`physics.bubbles`, in several variants whose bubbles are larger or smaller than `bubble_size`."""

    bubble_size: float = bubbles.BUBBLE_SIZE

    def __post_init__(self) -> None:
        if not 0.1 <= self.bubble_size <= 1000:
            raise InputError(
                f"The bubble size must be from 0.1 to 1000 comoving Mpc; got {self.bubble_size}."
            )

    @property
    def x_hi(self) -> Floats:
        return np.linspace(0, 1, _X_HI_POINTS)

    @property
    def log_prior(self) -> Floats:
        """Of the variants."""
        return -(_SIZE_DEVIATES**2) / 2

    def shares(self, galaxies: Galaxies) -> Floats:
        """The probability of each transmission, shape (galaxies, variants, x_hi, steps)."""
        grid = bubbles.LOG_VELOCITIES
        below = load_relation().predict(galaxies, "v_red").cdf((grid[1:, None] + grid[:-1, None]) / 2)
        weights = np.diff(below, axis=0, prepend=0, append=1).T
        v_red = galaxies.value("v_red")
        measured = v_red > 2 * galaxies.error("v_red")
        weights[measured] = _spread(np.log10(v_red[measured]), grid)
        z = galaxies.value("z").round(1)
        shares = np.empty((len(z), len(_SIZE_DEVIATES), _X_HI_POINTS, len(TRANSMISSION_STEPS)), np.float32)
        for each in np.unique(z).tolist():
            shares[z == each] = np.tensordot(single(weights[z == each]), _bubble_table(self, each), 1)
        return shares


@lru_cache(maxsize=32)
def _bubble_table(model: BubbleModel, z: float) -> Floats:
    """Shape (velocities, variants, x_hi, steps)."""
    sizes = model.bubble_size * 10 ** (BUBBLE_SIZE_ERROR * _SIZE_DEVIATES)
    medians = bubbles.log_median_radius(model.x_hi[:, None], sizes)
    weights = np.exp(-(((bubbles.LOG_RADII - medians[..., None]) / bubbles.BUBBLE_SCATTER) ** 2) / 2)
    weights /= weights.sum(-1, keepdims=True)
    radii, velocities = 10**bubbles.LOG_RADII, 10 ** bubbles.LOG_VELOCITIES[:, None]
    transmissions = bubbles.line_transmission(z, model.x_hi[:, None, None], radii, velocities)
    return single(np.stack([w @ _on_steps(t) for w, t in zip(weights, transmissions, strict=True)], axis=2))


@dataclass(frozen=True, eq=False)
class TabulatedModel:
    """A user's simulated sightlines. Each galaxy takes those nearest in `z`, and then in `m_uv`.

    Attributes:
        nodes: the distinct (z, m_uv), shape (nodes, 2); 0 for a column that the table lacks.
        table: shape (nodes, x_hi, steps).
    """

    x_hi: Floats
    nodes: Floats
    table: Floats

    @property
    def log_prior(self) -> Floats:
        return np.zeros(1)

    def shares(self, galaxies: Galaxies) -> Floats:
        m_uv = complete(galaxies).value("m_uv")
        if np.ptp(self.nodes[:, 1]) and np.isnan(m_uv).any():
            raise InputError("The transmission table depends on m_uv, so every galaxy needs m_uv or lum_fuv.")
        apart = np.abs(np.column_stack([galaxies.value("z"), np.nan_to_num(m_uv)])[:, None] - self.nodes)
        return self.table[(apart @ [1e6, 1]).argmin(axis=1), None]

    @classmethod
    def read(cls, source: TableLike) -> TabulatedModel:
        """Read rows of `x_hi` and `transmission`, with `weight`, `z` and `m_uv` if the table has them.

        Transmissions are divided by their median at the lowest `x_hi`, since the relation already holds
        what an ionised IGM absorbs. Between the tabulated `x_hi` the distributions are mixed linearly.
        """
        x_hi, transmission, weight, *places = _sightlines(source)
        nodes, node = np.unique(np.column_stack(places), axis=0, return_inverse=True)
        grid = np.linspace(x_hi.min(), x_hi.max(), _X_HI_POINTS)
        edges = STEP * (np.array([-np.inf, *TRANSMISSION_STEPS[1:], np.inf]) - 0.5)
        table = []
        for rows in (node.ravel() == index for index in range(len(nodes))):
            levels = np.unique(x_hi[rows])
            if len(levels) < 2 or levels[0] > 0.1 or np.abs(levels[[0, -1]] - grid[[0, -1]]).max() > 0.1:
                raise InputError(
                    "The transmission table needs, at each z and m_uv, the same range of two or more x_hi, "
                    "starting from an ionised IGM (0.1 or less)."
                )
            lowest = rows & (x_hi == levels[0])
            ionised = np.quantile(transmission[lowest], 0.5, weights=weight[lowest], method="inverted_cdf")
            if ionised == 0:
                raise InputError("The transmission table lets no light through at its lowest x_hi.")
            dex = np.log10(np.maximum(transmission[rows] / ionised, 1e-10))
            counts = np.histogram2d(x_hi[rows], dex, [np.append(levels, 2), edges], weights=weight[rows])[0]
            table.append(_spread(grid, levels) @ (counts / counts.sum(axis=1, keepdims=True)))
        return cls(grid, nodes, np.array(table))


def _sightlines(source: TableLike) -> list[Floats]:
    """x_hi, transmission, weight, z and m_uv of the rows that have any weight."""
    table = read_table(source)
    names = {name.lower(): name for name in table.colnames}
    if not {"x_hi", "transmission"} <= names.keys() or names.keys() & {"wavelength", "wavelength_rest"}:
        raise InputError(
            "A transmission table needs the columns x_hi and transmission, with one row a sightline: "
            "the share of the whole line that arrives, not a curve against wavelength."
        )
    ranges = {
        "x_hi": (0, 1),
        "transmission": (0, 1.001),
        "weight": (0, 1e300),
        "z": VARIABLES["z"].possible,
        "m_uv": VARIABLES["m_uv"].possible,
    }
    columns = []
    for name, (low, high) in ranges.items():
        values = np.full(len(table), float(name == "weight"))
        if name in names:
            column = table[names[name]]
            is_numbers = names[name] in scalar_columns(table) and column.dtype.kind in "fiu"
            values[:] = np.ma.filled(column.data.astype(float), np.nan) if is_numbers else np.nan
        if not np.all((low <= values) & (values <= high)):
            raise InputError(f"The transmission table's {name} must be numbers from {low:.3g} to {high:.3g}.")
        columns.append(values)
    if not columns[2].any():
        raise InputError("The transmission table has no rows with any weight.")
    return [column[columns[2] > 0] for column in columns]

"""The default model's rest-frame grid, and operations on stacks of curves along it."""

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.physics.constants import C_KMS

STEP = 0.001  # in ln λ
BIN_KMS = STEP * C_KMS
GRID = 1130.0 * np.exp(STEP * np.arange(572))
EDGES = GRID[0] * np.exp(STEP * (np.arange(GRID.size + 1) - 0.5))
LINE_BINS = 152  # The first bins, to 1314 Å, hold the line at any redshift offset that is searched.
LINE_WAVELENGTH = np.arange(1150.0, 1290.1, 0.5)

_BLOCK_ROWS = 8  # BLAS treats the rows of a larger block unequally.


def between(low: float, high: float) -> Bools:
    return (low < GRID) & (high > GRID)


def span(low: float, high: float) -> slice:
    """`between` as a slice, which leaves rows contiguous and so sums each in one order."""
    return slice(*GRID.searchsorted([low, high]))


def position(wavelength: Floats | float) -> Floats:
    """Where a wavelength falls on the grid, in bins."""
    return np.log(wavelength / GRID[0]) / STEP


def times(rows: Floats, matrix: Floats) -> Floats:
    """`rows @ matrix`, in blocks of one shape so that a row's rounding ignores its neighbours."""
    blocks = np.ascontiguousarray(rows, matrix.dtype)
    if spare := -len(rows) % _BLOCK_ROWS:
        blocks = np.concatenate([blocks, np.zeros((spare, rows.shape[1]), matrix.dtype)])
    product = matrix.T @ blocks.reshape(-1, _BLOCK_ROWS, rows.shape[1]).swapaxes(1, 2)
    return product.swapaxes(1, 2).copy().reshape(len(blocks), -1)[: len(rows)]


def box_sum(curves: Floats, width: int) -> Floats:
    """The sum over `width` (odd) bins around each bin."""
    rows, bins = curves.shape
    # Laid end to end with zeros between them, the curves add up as one contiguous array.
    padded = np.zeros((rows + 1, bins + width), curves.dtype)
    padded[:-1, width // 2 : width // 2 + bins] = curves
    flat, size = padded.ravel(), rows * (bins + width)
    total = flat[:size].copy()
    for offset in range(1, width):
        total += flat[offset : offset + size]
    return total.reshape(rows, bins + width)[:, :bins]


def shifted(curves: Floats, shift: Floats) -> Floats:
    """Each curve read `shift` bins further to the red; zero past its ends."""
    whole = np.floor(shift).astype(int)
    margin = int(np.abs(whole).max(initial=0)) + 1
    padded = np.zeros((len(curves), curves.shape[1] + 2 * margin), curves.dtype)
    padded[:, margin:-margin] = curves
    windows = np.lib.stride_tricks.sliding_window_view(padded, curves.shape[1] + 1, axis=1)
    moved = windows[np.arange(len(curves)), whole + margin]
    return moved[:, :-1] + (shift - whole).astype(curves.dtype)[:, None] * np.diff(moved, axis=1)


def cubic(curves: Floats, positions: Floats) -> Floats:
    """Catmull–Rom interpolation of each curve at its own positions, in bins."""
    left = np.clip(positions.astype(int), 1, curves.shape[1] - 3)
    t = np.clip(positions - left, 0, 1).astype(curves.dtype)
    flat = left + curves.shape[1] * np.arange(len(curves))[:, None]
    a, b, c, d = (curves.ravel().take(flat + offset) for offset in (-1, 0, 1, 2))
    return b + t / 2 * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))

"""Random numbers addressed by row, so that results do not depend on how a table is cut into chunks."""

import zlib

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError


def check_seed(seed: int) -> None:
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more; got {seed!r}.")


def row_uniforms(seed: int, purpose: str, first_row: int, rows: int, per_row: int = 1) -> Floats:
    """Uniform numbers on [0, 1) for consecutive rows, shape (per_row, rows).

    Each depends only on the seed, the purpose, `per_row` and its row's number: PCG64 jumps straight to
    any place in its sequence.
    """
    check_seed(seed)
    bits = np.random.PCG64([seed, zlib.crc32(purpose.encode()), per_row])
    bits.advance(first_row * per_row)
    return np.random.Generator(bits).random((rows, per_row)).T

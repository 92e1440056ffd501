"""Size limits, far above real use, past which lyacast refuses instead of exhausting memory."""

from lyacast.errors import InputError, Refusal

MAX_PIXELS = 5_000_000
MAX_DECOMPRESSED_BYTES = 4 * 2**30
MAX_MODEL_BYTES = 256 * 2**20
MAX_GRID_CELLS = 1024**3
MAX_DRAWS = 1_000_000


def check_size(count: int, limit: int, what: str) -> None:
    """Refuse a count of `what` (a plural noun) that is below 1 or past its limit."""
    if not 1 <= count <= limit:
        kind = Refusal.TOO_LARGE if count > limit else Refusal.INVALID
        raise InputError(f"{count:,} {what} is outside the allowed 1 to {limit:,}.", kind)

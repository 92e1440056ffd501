"""Which pixels a file's mask or quality column rules out."""

from dataclasses import replace

import numpy as np

from lyacast.arrays import Bools, Ints
from lyacast.errors import InputError, Refusal
from lyacast.io.cells import is_null
from lyacast.io.spectra.columns import MASK_ROLES, Roles, SpectrumColumn

# SDSS's other bits either describe the whole fibre, or have already set the inverse variance to 0.
SDSS_BRIGHT_SKY = 1 << 23
JWST_DO_NOT_USE = 1
_EUCLID_DO_NOT_USE = 1 | ~63  # odd, or 64 and above
_SDSS_PIXEL_BITS = 1 << 16  # and above; LAMOST uses lower ones
# A mask's name and that of another column beside it → the bits that spoil a pixel. They go by the names, so
# that a survey's table keeps its meaning when it is saved in another format.
_SERIOUS_BITS = {("dq", "fluxerror"): JWST_DO_NOT_USE, ("mask", "signal"): _EUCLID_DO_NOT_USE}


def unmasked(piece: Roles) -> Bools:
    """The pixels that none of a piece's masks rules out."""
    shape = piece["flux"].values.shape
    good = np.ones(shape, bool)
    for role in piece.keys() & MASK_ROLES:
        column = piece[role]
        if column.values.shape != shape:  # a flag of the whole row
            continue
        if column.values.dtype.kind == "b" and role != "mask" and not np.ma.is_masked(column.values):
            good &= column.values == (role == "good")
        elif role != "good" and (bits := _serious_bits(column, piece)) is not None:
            good &= ~with_flag_bits(column, bits).values
        else:
            good &= _by_sense(column, role)
    return good


def _serious_bits(column: SpectrumColumn, piece: Roles) -> int | None:
    if column.name == "andmask":
        flags = _integers(column)
        return SDSS_BRIGHT_SKY if flags.max() >= _SDSS_PIXEL_BITS else ~int(np.bitwise_and.reduce(flags))
    beside = (_SERIOUS_BITS.get((column.name, other.name)) for other in piece.values())
    return next(filter(None, beside), None)


def with_flag_bits(column: SpectrumColumn, bits: int) -> SpectrumColumn:
    """A column of bit flags, cut down to whether each has one of these bits or is null.

    Flags that were saved as floating point have NaN where none was set.
    """
    is_unset = np.isnan(np.ma.filled(column.values, 0)) if column.values.dtype.kind == "f" else False
    return replace(column, values=(_integers(column) & bits != 0) & ~np.asarray(is_unset))


def _integers(column: SpectrumColumn) -> Ints:
    """A null cell has every bit."""
    flags = column.numbers()
    return np.where(np.isfinite(flags), flags, -1).astype(np.int64)


def _by_sense(column: SpectrumColumn, role: str) -> Bools:
    """Pipelines disagree on whether a set "mask" means good or bad, so the few it singles out are the bad."""
    values = column.numbers()
    is_set = (values != 0) & ~is_null(values)
    if role == "bad" and ((values > 0) & (values < 1)).any():  # a score, such as Euclid's QUALITY
        return np.ones(values.shape, bool)
    if role == "mask":
        share = is_set.mean()
        role = "bad" if share <= 1 / 3 or (values.max() > 1 and share < 1) else "good"
        if role == "good" and share < 2 / 3:
            raise InputError(
                f"{column} is set on {share:.0%} of the pixels, which may be the good or the bad ones. Say "
                f"which with `parts={{'good': {column.label!r}}}` or `parts={{'bad': {column.label!r}}}`.",
                Refusal.AMBIGUOUS,
            )
    return (is_set == (role == "good")) & ~np.isnan(values)

"""Simulations' length units, turned into comoving Mpc."""

import re
from collections.abc import Collection

from lyacast.errors import InputError, Refusal
from lyacast.physics.cosmology import LITTLE_H

# c is comoving and p is proper.
LENGTH_UNITS = ("cMpc", "cMpc/h", "ckpc", "ckpc/h", "pMpc", "pkpc")
# Comoving Mpc. The upper end is wider than the observable Universe.
SIDE_RANGE = (0.01, 24_000)


def comoving_mpc(unit: str, little_h: float | None, z: float | None) -> float:
    """The comoving Mpc in one `unit`. By default h is that of lyacast's cosmology."""
    little_h = LITTLE_H if little_h is None else little_h
    if unit not in LENGTH_UNITS:
        raise InputError(
            f"The length unit {unit!r} is none of {', '.join(LENGTH_UNITS)} (c is comoving, p is proper)."
        )
    if not 0.4 <= little_h <= 1:
        raise InputError(f"h is H0 / (100 km/s/Mpc), between 0.4 and 1; got {little_h}.")
    scale = (1e-3 if "kpc" in unit else 1.0) / (little_h if unit.endswith("/h") else 1.0)
    if unit.startswith("c"):
        return scale
    if z is None:
        raise InputError(
            f"Proper lengths ({unit}) need the redshift. Give it with `z=`.", Refusal.NO_REDSHIFT
        )
    return scale * (1 + z)


def used_little_h(units: Collection[str], little_h: float | None) -> float | None:
    """The h that these units need, if any. One given in vain shows that the lengths were meant to have it."""
    if any(unit.endswith("/h") for unit in units):
        return LITTLE_H if little_h is None else little_h
    if little_h is not None:
        raise InputError(
            f"`little_h=` has no effect on lengths in {', '.join(sorted(set(units)))}. If they carry an h, "
            "say so, as in `length_unit='cMpc/h'`; if not, leave it out.",
            Refusal.AMBIGUOUS,
        )
    return None


def check_side(side: float, keyword: str) -> None:
    """Refuse a size that no simulation has, which is how a forgotten kpc shows."""
    if not SIDE_RANGE[0] <= side <= SIDE_RANGE[1]:
        raise InputError(
            f"{keyword} makes the box {side:.3g} comoving Mpc across, outside {SIDE_RANGE[0]:g} to "
            f"{SIDE_RANGE[1]:,}. If it is in other units, name them with `length_unit=`."
        )


def column_length_unit(declared: object, default: str) -> str:
    """The unit that a column declares, if any. It is comoving or proper as `default` is, unless it says."""
    text = re.sub(r"h-1|/littleh|littleh-1", "/h", re.sub(r"[\s^()]", "", str(declared or "")))
    if not text:
        return default
    return text if text[0] in "cp" else default[0] + text

"""The properties that describe a galaxy to the default relation, and the columns that measure them.

Each column is a linear function of the properties, once logged. A table with `m_uv`, `sfr` and `ebv` and one
with `lum_fuv`, `lum_halpha` and `lum_hbeta` therefore say the same thing about a galaxy.
"""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Bools, Floats, Ints
from lyacast.galaxy.galaxies import Galaxies
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.dust import ATTENUATION, BALMER_DEX_PER_EBV
from lyacast.physics.magnitudes import FUV_AT_ZERO_MAG, FUV_WAVELENGTH
from lyacast.physics.recombination import CASE_B_BALMER_RATIO, SFR_PER_HALPHA

# Logarithms, but for beta, ebv and oh. Hα is corrected for dust; the FUV is as observed.
PROPERTIES = (
    *("fuv", "beta", "u/fuv", "b/u", "i/b", "halpha/fuv", "ebv", "oiii/hbeta", "o32", "nii/halpha"),
    *("size", "v95", "w90", "leak", "mass/fuv", "oh"),
)


def _combination(*names: str) -> Floats:
    return np.isin(PROPERTIES, names).astype(float)


FUV = _combination("fuv")
INTRINSIC_HALPHA = _combination("fuv", "halpha/fuv")
CONTINUUM_AT_LYA = FUV + np.log10(LYA_WAVELENGTH / FUV_WAVELENGTH) * _combination("beta")

_EBV = _combination("ebv")
_HALPHA = INTRINSIC_HALPHA - 0.4 * ATTENUATION["lum_halpha"] * _EBV
_HBETA = _HALPHA - BALMER_DEX_PER_EBV * _EBV
_OIII = _HBETA + _combination("oiii/hbeta")
_LOG_BALMER_RATIO = np.log10(CASE_B_BALMER_RATIO)


@dataclass(frozen=True)
class PropertyColumn:
    """How a column measures the properties: `weights @ properties = scale * (its log or its value) + zero`.

    `floor` is the error, in the units of that equation, that it has beyond its `_err` partner:
    calibrations differ between authors, and columns that repeat one another never quite agree.
    """

    weights: Floats
    floor: float
    zero: float = 0.0
    scale: float = 1.0
    logged: bool = True


COLUMNS = {
    "lum_fuv": PropertyColumn(FUV, 0.01),
    "m_uv": PropertyColumn(FUV, 0.01, float(np.log10(FUV_AT_ZERO_MAG)), -0.4, logged=False),
    "beta": PropertyColumn(_combination("beta"), 0.1, logged=False),
    "lum_u": PropertyColumn(_combination("fuv", "u/fuv"), 0.03),
    "lum_b": PropertyColumn(_combination("fuv", "u/fuv", "b/u"), 0.03),
    "lum_i": PropertyColumn(_combination("fuv", "u/fuv", "b/u", "i/b"), 0.03),
    "lum_halpha": PropertyColumn(_HALPHA, 0.01),
    "lum_hbeta": PropertyColumn(_HBETA, 0.01, _LOG_BALMER_RATIO),
    "lum_oiii": PropertyColumn(_OIII, 0.02, _LOG_BALMER_RATIO),
    "lum_oii": PropertyColumn(_OIII - _combination("o32"), 0.02, _LOG_BALMER_RATIO),
    "lum_nii": PropertyColumn(_HALPHA + _combination("nii/halpha"), 0.02),
    "sfr": PropertyColumn(INTRINSIC_HALPHA, 0.01, -np.log10(SFR_PER_HALPHA)),
    "ebv": PropertyColumn(_EBV, 0.03, logged=False),
    "o32": PropertyColumn(_combination("o32"), 0.05),
    "uv_size": PropertyColumn(_combination("size"), 0.05),
    "v95": PropertyColumn(_combination("v95"), 0.03),
    "w90": PropertyColumn(_combination("w90"), 0.03),
    "f_cov": PropertyColumn(_combination("leak"), 0.05),
    "mass": PropertyColumn(_combination("fuv", "mass/fuv"), 0.25),
    "oh": PropertyColumn(_combination("oh"), 0.1, logged=False),
}

# Beside a Balmer line, an SFR may well come from the continuum or from another calibration.
_SFR_FLOOR_BESIDE_LINES = 0.25
# Lyα follows the uncovered share, 1 − f_cov. This much is added to it, since some escapes even at 0.
_LEAST_LEAK = 0.15
# A variance so large that the measurement has no weight.
BLANK = 1e30


@dataclass(frozen=True)
class Measurement:
    """One column's rows as `weights @ properties`.

    `variance` is BLANK where `present` is false. Both have shape (1,) if every row shares them.
    """

    name: str
    value: Floats
    variance: Floats
    present: Bools

    def rows(self, rows: slice | Ints) -> "Measurement":
        variance = self.variance if len(self.variance) == 1 else self.variance[rows]
        present = self.present if len(self.present) == 1 else self.present[rows]
        return Measurement(self.name, self.value[rows], variance, present)


def measurements(galaxies: Galaxies) -> list[Measurement]:
    """The columns that say anything. Limits, derived values and those without a logarithm count as blanks."""
    found: dict[str, Measurement] = {}
    for name, column in COLUMNS.items():
        if name not in galaxies.values:
            continue
        raw = np.asarray(galaxies.values[name], dtype=float)
        if name == "f_cov":
            raw = np.maximum(1 - raw, 0) + _LEAST_LEAK
        with np.errstate(all="ignore"):
            value = column.scale * (np.log10(raw) if column.logged else raw) + column.zero
            variance = np.array([column.floor**2])
            if name in galaxies.errors:
                error = galaxies.error(name) * (1 / (raw * np.log(10)) if column.logged else column.scale)
                variance = np.fmin(variance + error**2, BLANK)
        present = np.isfinite(value)
        if name in galaxies.upper_limits:
            present &= ~galaxies.upper_limits[name]
        if name in galaxies.derived:
            present &= ~galaxies.derived[name]
        if name == "m_uv" and "lum_fuv" in found:
            present &= ~found["lum_fuv"].present
        if name == "sfr":
            for line in found.keys() & {"lum_halpha", "lum_hbeta"}:
                variance = np.maximum(variance, found[line].present * _SFR_FLOOR_BESIDE_LINES**2)
        if present.all():
            found[name] = Measurement(name, value, variance, np.array([True]))
        elif present.any():
            found[name] = Measurement(
                name, np.where(present, value, 0), np.where(present, variance, BLANK), present
            )
    return list(found.values())

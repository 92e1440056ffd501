"""Reading a unit, such as "log Msun" or "1e-17 erg/s/cm2", and applying it to a column."""

import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES
from lyacast.labels import split_scale
from lyacast.physics.constants import MPC_CM
from lyacast.physics.cosmology import LITTLE_H
from lyacast.physics.magnitudes import FUV_HZ_PER_ANGSTROM, FUV_WAVELENGTH

SOLAR_OH = 8.69  # Asplund et al. 2009
LINES = (*NEBULAR_LINES, "lum_lya")
_ARCSEC = np.pi / 180 / 3600

# Words for a convention that no unit expresses, and the variables that each applies to.
CONVENTIONS = {
    "unsigned": ("m_uv", "v95", "w90"),
    "apparent": ("m_uv",),
    "residual": ("f_cov",),
    "1+z": ("z",),
    "observed": ("ew_lya",),
    "negated": ("ew_lya",),
    "solar": ("oh",),
}
_RESPELLINGS = {
    r"\\?(?<![A-Za-z])(AA?|ang(stroms?)?|Ang|Angstroms)(?![A-Za-z])|[ÅÅ]": "Angstrom",
    r"(?i)\bm_?\\?(sun|sol(ar)?|odot|[☉⊙])": "solMass",
    r"(?i)\bl_?\\?(sun|sol(ar)?|odot|[☉⊙])": "solLum",
    r"\bergs\b": "erg",
    r"\bsec\b": "s",
    r"\byears?\b": "yr",
    r"\bp(kpc|pc)\b": r"\1",
}


@dataclass(frozen=True)
class Meaning:
    """How a column's numbers become a variable: 10^ if `log`, times `scale`, then `form`.

    Attributes:
        form: "" for nothing more; "flux", "flux density" or "angle", which need a distance; or a convention.
        stated: whether the user or the file gave the unit, which is then trusted further.
    """

    log: bool = False
    scale: float = 1.0
    form: str = ""
    text: str = ""
    stated: bool = False

    @property
    def needs_redshift(self) -> bool:
        return self.form in ("flux", "f_nu", "f_lambda", "angle", "apparent", "observed")

    def apply(self, variable: str, raw: Floats, z: Floats, distance: Floats) -> tuple[Floats, Floats | float]:
        """The values, and the size of their change with `raw`, which carries errors over."""
        factor = self.scale * self._distance_factor(z, distance)
        value = 10**raw if self.log else raw
        value = value if np.ndim(factor) == 0 and factor == 1 else value * factor
        slope = np.log(10) * value if self.log else factor
        match self.form:
            case "unsigned":
                return np.abs(value) * (-1 if variable == "m_uv" else 1), slope
            case "negated":
                return -value, slope
            case "residual":
                return 1 - value, slope
            case "1+z":
                return value - 1, slope
            case "solar":
                return SOLAR_OH + np.log10(value), slope / (np.log(10) * value)
            case "apparent":
                return value - 5 * np.log10(distance * 1e5) + 2.5 * np.log10(1 + z), slope
        return value, slope

    def _distance_factor(self, z: Floats, distance: Floats) -> Any:
        match self.form:
            case "observed":
                return 1 / (1 + z)
            case "angle":
                return _ARCSEC * 1000 * distance / (1 + z) ** 2
            case "flux":
                return 4 * np.pi * (distance * MPC_CM) ** 2
            case "f_nu" | "f_lambda":
                return 4 * np.pi * (distance * MPC_CM) ** 2 * (1 + z) ** (-1 if self.form == "f_nu" else 1)
        return 1.0


def read_meaning(variable: str, *, log: bool, implied: str, in_file: str, given: str) -> Meaning:
    """Combine what a column's name implies, what its file says and what the user says; later ones win."""
    unit, form, stated = "", "", False
    for place, text in enumerate([implied, in_file, given]):
        said_log, said_form, said_unit = _split(text)
        log = log if said_log is None else said_log
        if said_form and variable not in CONVENTIONS[said_form]:
            raise InputError(f"{said_form!r} applies only to {', '.join(CONVENTIONS[said_form])}")
        if said_unit:  # a bare number scales the unit so far
            unit = f"{said_unit} {implied}" if _is_number(said_unit) and implied == "erg/s/cm2" else said_unit
        form = said_form or form
        stated |= bool(place and (said_unit or said_form or said_log is not None))
    # These are logarithms already.
    log &= form == "solar" or variable not in ("oh", "m_uv", "ebv", "beta")
    scale, unit_form = _scale(variable, unit)
    words = ["log"] * log + [unit if not _is_number(unit) else f"× {unit}", form]
    return Meaning(log, scale, unit_form or form, " ".join(filter(None, words)), stated)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+(e[+-]?\d+)?", text, re.IGNORECASE))


def _split(text: str) -> tuple[bool | None, str, str]:
    """Whether it says log or linear, its convention, and the rest."""
    text, log = text.strip(), None
    if found := re.fullmatch(r"(?i)(log10|log|dex|linear)(?![a-z])[\s_]*(?:[(\[](.*)[)\]]|(.*))", text):
        text, log = found[2] or found[3] or "", found[1].lower() != "linear"
    elif found := re.fullmatch(r"\[(.*)\]", text):  # as CDS writes a logarithm
        text, log = found[1], True
    form = next((word for word in text.split() if word in CONVENTIONS), "")
    rest = " ".join(word for word in text.split() if word != form)
    return log, form, "" if re.fullmatch(r"(?i)-*|none|dimensionless|unitless", rest) else rest


@lru_cache(maxsize=256)
def _scale(variable: str, text: str) -> tuple[float, str]:
    """The factor to our unit, or to the cgs flux or arcseconds of the form that comes with it."""
    from astropy import units

    own = VARIABLES[variable].unit if variable in VARIABLES else ""
    if not text or (own == "mag" and re.fullmatch(r"(?i)(ab)?\s*(mags?)?\s*(\(?ab\)?)?", text)):
        return 1.0, ""
    scale, unit = _parse(text)
    if unit == units.dimensionless_unscaled:
        return scale, "flux" if variable in LINES and scale < 1e-5 else ""
    choices = [(own, 1.0, "")]
    if variable in LINES:
        choices += [("erg/(s cm2)", 1.0, "flux")]
    elif variable == "uv_size":
        choices += [("arcsec", 1.0, "angle")]
    elif variable == "lum_fuv":
        choices += [
            ("erg/(s Hz)", FUV_HZ_PER_ANGSTROM, ""),
            ("erg/(s cm2 Hz)", FUV_HZ_PER_ANGSTROM, "f_nu"),
            ("erg/(s cm2 Angstrom)", 1.0, "f_lambda"),
            ("erg/s", 1 / FUV_WAVELENGTH, ""),  # λ L_λ
        ]
    for target, factor, form in choices:
        if unit.is_equivalent(target):
            return float(scale * factor * unit.to(target)), form
    raise InputError(f"{text!r} cannot be turned into {own or 'a pure number'}")


def _parse(text: str) -> tuple[float, Any]:
    from astropy import units

    scale, rest = split_scale(text)
    for pattern, replacement in _RESPELLINGS.items():
        rest = re.sub(pattern, replacement, rest)
    rest, per_h = re.subn(r"/\s*h\b|\bh(\^|\*\*)?-1\b", "", rest)
    scale *= LITTLE_H**-per_h
    with warnings.catch_warnings(action="ignore"):
        try:
            return scale, units.Unit(rest.strip())
        except ValueError:
            raise InputError(f"{text!r} is not a unit that lyacast knows") from None

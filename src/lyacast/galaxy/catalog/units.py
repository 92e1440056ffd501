"""Reading a unit, such as "log Msun" or "1e-17 erg/s/cm2", and applying it to a column."""

import re
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.spellings import SAYS_OBSERVED_FRAME, SAYS_REST_FRAME
from lyacast.galaxy.variables import NEBULAR_LINES, VARIABLES
from lyacast.physics.constants import MPC_CM
from lyacast.physics.cosmology import LITTLE_H
from lyacast.physics.magnitudes import FUV_HZ_PER_ANGSTROM, FUV_WAVELENGTH
from lyacast.units import parse_unit

SOLAR_OH = 8.69  # Asplund et al. 2009
LINES = (*NEBULAR_LINES, "lum_lya")
_ARCSEC = np.pi / 180 / 3600


class UnitForm(StrEnum):
    """What a column's numbers need beyond a scale."""

    PLAIN = ""
    FLUX = "flux"
    F_NU = "f_nu"
    F_LAMBDA = "f_lambda"
    ANGLE = "angle"
    RELATIVE = "relative"  # an error in dex
    UNSIGNED = "unsigned"
    APPARENT = "apparent"
    RESIDUAL = "residual"
    ONE_PLUS_Z = "1+z"
    OBSERVED = "observed"
    SOLAR = "solar"


NEGATED, EMISSION_POSITIVE, REST, ZERO_IS_LOCAL = "negated", "emission-positive", "rest", "zero-is-local"
# What a user says in words, since no unit expresses it, and the variables that each word applies to.
CONVENTIONS: dict[str, tuple[str, ...]] = {
    UnitForm.UNSIGNED: ("m_uv", "v95", "w90"),
    UnitForm.APPARENT: ("m_uv",),
    UnitForm.RESIDUAL: ("f_cov",),
    UnitForm.ONE_PLUS_Z: ("z",),
    UnitForm.OBSERVED: ("ew_lya",),
    UnitForm.SOLAR: ("oh",),
    REST: ("ew_lya",),
    NEGATED: ("ew_lya", "ew_fuv", "lum_lya"),
    EMISSION_POSITIVE: ("ew_lya", "ew_fuv", "lum_lya"),
    ZERO_IS_LOCAL: ("z",),
}
# A flux times 4π d_L², and times this power of 1 + z, is a luminosity.
_FLUXES = {UnitForm.FLUX: 0, UnitForm.F_NU: -1, UnitForm.F_LAMBDA: 1}
# Units other than a variable's own that it may come in, each with its factor and its form.
_ALTERNATIVES = {
    **{line: [("erg/(s cm2)", 1.0, UnitForm.FLUX)] for line in LINES},
    "uv_size": [("arcsec", 1.0, UnitForm.ANGLE)],
    "lum_fuv": [
        ("erg/(s Hz)", FUV_HZ_PER_ANGSTROM, UnitForm.PLAIN),
        ("erg/(s cm2 Hz)", FUV_HZ_PER_ANGSTROM, UnitForm.F_NU),
        ("erg/(s cm2 Angstrom)", 1.0, UnitForm.F_LAMBDA),
        ("erg/s", 1 / FUV_WAVELENGTH, UnitForm.PLAIN),  # λ L_λ
    ],
}


@dataclass(frozen=True)
class ColumnUnit:
    """How a column's numbers become a variable: 10^ if `log`, times `scale`, then `form`.

    Attributes:
        text: the unit, for a person.
        stated: whether the user or the file gave the unit, which is then trusted further.
        words: the conventions that were named and are no form, such as "negated" or "rest".
    """

    log: bool = False
    scale: float = 1.0
    form: UnitForm = UnitForm.PLAIN
    text: str = ""
    stated: bool = False
    words: frozenset[str] = frozenset()

    @property
    def is_observed_light(self) -> bool:
        """Whether it is a flux or an apparent magnitude."""
        return self.form in (*_FLUXES, UnitForm.APPARENT)

    @property
    def needs_redshift(self) -> bool:
        return self.is_observed_light or self.form in (UnitForm.ANGLE, UnitForm.OBSERVED)

    @property
    def reverses_order(self) -> bool:
        """Whether an upper limit on the column may be a lower limit on the variable."""
        return self.form in (UnitForm.RESIDUAL, UnitForm.UNSIGNED)

    def apply(self, variable: str, raw: Floats, z: Floats, distance: Floats) -> tuple[Floats, Floats | float]:
        """The values, and the size of their change with `raw`, which carries errors over."""
        factor = self.scale * self._distance_factor(z, distance)
        value = 10**raw if self.log else raw
        value = value if np.ndim(factor) == 0 and factor == 1 else value * factor
        slope = np.log(10) * value if self.log else factor
        match self.form:
            case UnitForm.UNSIGNED:
                return np.abs(value) * (-1 if variable == "m_uv" else 1), slope
            case UnitForm.RESIDUAL:
                return 1 - value, slope
            case UnitForm.ONE_PLUS_Z:
                return value - 1, slope
            case UnitForm.SOLAR:
                return SOLAR_OH + np.log10(value), slope / (np.log(10) * value)
            case UnitForm.APPARENT:
                return value - 5 * np.log10(distance * 1e5) + 2.5 * np.log10(1 + z), slope
        return value, slope

    def _distance_factor(self, z: Floats, distance: Floats) -> Floats | float:
        if self.form in _FLUXES:
            return 4 * np.pi * (distance * MPC_CM) ** 2 * (1 + z) ** _FLUXES[self.form]
        if self.form == UnitForm.ANGLE:
            return _ARCSEC * 1000 * distance / (1 + z) ** 2
        return 1 / (1 + z) if self.form == UnitForm.OBSERVED else 1.0


def read_unit(
    variable: str, *, log: bool = False, implied: str = "", in_file: str = "", given: str = ""
) -> ColumnUnit:
    """Combine what a column's name implies, what its file says and what the user says; later ones win."""
    unit, form, stated, named = "", UnitForm.PLAIN, False, set[str]()
    for place, text in enumerate([implied, in_file, given]):
        said_log, said_words, said_unit = _split(text)
        log = log if said_log is None else said_log
        for word in said_words:
            if variable not in CONVENTIONS[word]:
                raise InputError(f"{word!r} applies only to {', '.join(CONVENTIONS[word])}")
            if word in tuple(UnitForm):
                form, named = UnitForm(word), named - {REST}
            else:
                form, named = UnitForm.PLAIN if word == REST else form, named | {word}
        if said_unit:  # a bare number scales the unit so far
            unit = f"{said_unit} {implied}" if _is_number(said_unit) and implied == "erg/s/cm2" else said_unit
        stated |= bool(place and (said_unit or said_words or said_log is not None))
    # These are logarithms already.
    log &= form == UnitForm.SOLAR or variable not in ("oh", "m_uv", "ebv", "ebv_mw", "beta")
    scale, unit_form = _scale(variable, unit)
    words = [
        "log" if log else "",
        f"× {unit}" if _is_number(unit) else unit,
        form,
        *sorted(named - {ZERO_IS_LOCAL}),
    ]
    return ColumnUnit(log, scale, unit_form or form, " ".join(filter(None, words)), stated, frozenset(named))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[\d.]+(e[+-]?\d+)?", text, re.IGNORECASE))


def _split(text: str) -> tuple[bool | None, list[str], str]:
    """Whether it says log or linear, its conventions, and the rest."""
    text, log = text.strip(), None
    if found := re.fullmatch(r"(?i)(log10|log|dex|linear)(?![a-z])[\s_]*(?:[(\[](.*)[)\]]|(.*))", text):
        text, log = found[2] or found[3] or "", found[1].lower() != "linear"
    elif found := re.fullmatch(r"\[(.*)\]", text):  # as CDS writes a logarithm
        text, log = found[1], True
    text = re.sub(f"(?i){SAYS_OBSERVED_FRAME}|\\bobs(erved)?\\b", UnitForm.OBSERVED, text)
    text = re.sub(f"(?i){SAYS_REST_FRAME}", REST, text)
    parts = {part: part.strip("(),;") for part in text.split()}
    words = [word for word in parts.values() if word in CONVENTIONS]
    rest = " ".join(part for part in text.split() if parts[part] not in words).strip(",;")
    return log, words, "" if re.fullmatch(r"(?i)-*|none|dimensionless|unitless", rest) else rest


@lru_cache(maxsize=256)
def _scale(variable: str, text: str) -> tuple[float, UnitForm]:
    """The factor to our unit, or to the cgs flux or arcseconds of the form that comes with it."""
    own = VARIABLES[variable].unit if variable in VARIABLES else ""
    if not text or (own == "mag" and re.fullmatch(r"(?i)(ab)?\s*(mags?)?\s*(\(?ab\)?)?", text)):
        return 1.0, UnitForm.PLAIN
    rest, per_h = re.subn(r"/\s*h\b|\bh(\^|\*\*)?(-1|\{-1\}|⁻¹)(?!\d)", "", text)
    if (unit := parse_unit(rest)) is None:
        raise InputError(f"{text!r} is not a unit that lyacast knows")
    if not unit.bases:
        scale = float(unit.scale * LITTLE_H**-per_h)
        return scale, UnitForm.FLUX if variable in LINES and scale < 1e-5 else UnitForm.PLAIN
    for target, factor, form in [(own, 1.0, UnitForm.PLAIN), *_ALTERNATIVES.get(variable, [])]:
        if unit.is_equivalent(target):
            return float(factor * unit.to(target) * LITTLE_H**-per_h), form
    raise InputError(f"{text!r} cannot be turned into {own or 'a pure number'}")

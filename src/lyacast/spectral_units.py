"""Unit strings as spectra really carry them, most of which no standard parser accepts."""

import re
import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.labels import split_scale
from lyacast.physics.constants import C_ANGSTROM

# Each kind of noise, as a power of σ.
NOISE_POWERS = {"ivar": -2, "error": 1, "variance": 2}
_HC_ERG_ANGSTROM = 6.62607015e-27 * C_ANGSTROM
_LENGTHS = {"A": 1.0, "nm": 10.0, "um": 1e4, "mm": 1e7, "cm": 1e8, "m": 1e10}
_SPELLINGS = {
    "A": r"a[a]?ngstr(?:o|oe|ö)ms?|ångstr[oö]ms?|angs?|aa|å|a",
    "nm": r"nanomet(?:er|re)s?|nm",
    "um": r"micromet(?:er|re)s?|microns?|mum|[uμ]m",
    "mm": r"mm",
    "cm": r"cm",
    "m": r"met(?:er|re)s?|m",
    "erg": r"ergs?",
    "W": r"watts?|w",
    "J": r"j",
    "photon": r"photons?|ph",
    "s": r"seconds?|sec|s",
    "Hz": r"hz",
}
_TOKEN = re.compile("|".join(f"(?P<{name}>{spelling})" for name, spelling in _SPELLINGS.items()))
_JANSKY = re.compile(r"\(?(n|nano|u|μ|mu|micro|m|milli|mega|)[-\s]?(?:jy|janskys?)\b(.*)")
_PREFIXES = {"": 1, "n": 1e-9, "nano": 1e-9, "m": 1e-3, "milli": 1e-3, "mega": 1e6}
_PER_AREA = re.compile(r"sr|arcsec|pix(?:el)?|spaxel|beam")
_COUNTS = re.compile(r"\b(?:adu|counts?|cts?|dn|electrons?|e-|data numbers?)(?![a-z])")


class WavelengthUnit(NamedTuple):
    """Å = scale × value, or scale × base^value for a logarithm."""

    scale: float
    base: float | None = None

    def to_angstrom(self, values: Floats) -> Floats:
        if self.base is None:
            return values * self.scale
        with np.errstate(over="ignore"):  # A logarithm of exactly 0 is padding, not 1 Å.
            return np.where(values == 0, 0.0, self.scale * np.exp(values * np.log(self.base)))


class FluxUnit(NamedTuple):
    """f_λ = scale × value × λ^power. Unless `absolute` only the shape is known; `counts` lack that too."""

    scale: float = 1.0
    power: int = 0
    absolute: bool = False
    counts: bool = False

    def to_flambda(self, wavelength: Floats) -> Floats | float:
        if not self.power:
            return self.scale if self.absolute else 1.0
        with np.errstate(all="ignore"):
            shape = wavelength**self.power
        return shape * (self.scale if self.absolute else 1 / np.median(shape[wavelength > 0]))


_NAMED = {
    "flam": FluxUnit(1.0, 0, True),
    "photlam": FluxUnit(_HC_ERG_ANGSTROM, -1, True),
    "fnu": FluxUnit(power=-2),
    **dict.fromkeys(("nanomaggy", "nanomaggies", "nmgy"), FluxUnit(3.631e-29 * C_ANGSTROM, -2, True)),
    **dict.fromkeys(
        ("flambda", "arbitrary", "arbitraryunits", "arb", "arbunits", "relative", "relativeflux"), FluxUnit()
    ),
}


@lru_cache(maxsize=256)
def parse_wavelength_unit(text: str) -> WavelengthUnit | None:
    """Read "Angstroms", "nm", "0.1 nm", "log10", "log(nm)" and the like; None if it is no such unit."""
    text = text.replace("\\", "").lower().strip()
    if logarithm := re.fullmatch(r"(log10|log|ln)[\s_(\[]*(.*?)[\s)\]]*", text):
        inner = parse_wavelength_unit(logarithm[2] or "A")
        return inner and WavelengthUnit(inner.scale, np.e if logarithm[1] == "ln" else 10.0)
    scale, rest = split_scale(text)
    names = _tokens(rest)
    if names and len(names) == 1 and names[0] in _LENGTHS and not re.search(r"[-/\d]", rest):
        return WavelengthUnit(scale * _LENGTHS[names[0]])
    return None


@lru_cache(maxsize=256)
def parse_flux_unit(text: str) -> FluxUnit | None:
    """Read a flux density such as "1E-17 erg/cm^2/s/Ang", "Wm-2um-1" or "uJy"; None if it is not one."""
    if is_magnitude(text):
        return None
    return _usual_flux_unit(text) or (_any_flux_unit(text) if re.search("[A-Za-z]", text) else None)


def parse_noise_unit(text: str, kind: str) -> FluxUnit | None:
    """The unit of σ, from that of an "error", "variance" or "ivar"; None if it is no flux density."""
    if kind == "error" or not text:
        return parse_flux_unit(text)
    unit = _astropy_unit(text)
    # Many files give a variance the flux's own unit, which has no whole root.
    if unit is None or any(power % 2 for power in unit.powers):
        return None
    return parse_flux_unit(str(unit ** (1 / NOISE_POWERS[kind])))


def _usual_flux_unit(text: str) -> FluxUnit | None:
    """A flux density can hold its factors in only one way, so their exponents are not read."""
    scale, rest = split_scale(text.replace("MJy", "megaJy").replace("\\", "").lower())
    if named := _NAMED.get(re.sub(r"[\W_]", "", rest)):
        return named._replace(scale=scale * named.scale)
    if _COUNTS.search(rest):
        return FluxUnit(counts=True)
    if jansky := _JANSKY.fullmatch(rest):
        scale *= _PREFIXES.get(jansky[1], 1e-6) * 1e-23 * C_ANGSTROM
        return FluxUnit(scale, -2, absolute=not re.search("[a-z]", jansky[2]))

    per_volume_split = re.sub(r"(c?m)[\s^*({-]*3", r"\1 \1", rest)
    names = _tokens(_PER_AREA.sub("", per_volume_split)) or []
    area = next((name for name in ("cm", "m") if name in names), None)
    energy = next((name for name in ("erg", "W", "J", "photon") if name in names), None)
    if area:
        names.remove(area)
    interval = [name for name in names if name in _LENGTHS or name == "Hz"]
    if energy is None or len(interval) != 1 or re.search(r"\d\d|e[-+]\d", rest):
        return None
    scale *= {"erg": 1.0, "photon": _HC_ERG_ANGSTROM}.get(energy, 1e7) * (1e-4 if area == "m" else 1.0)
    scale *= C_ANGSTROM if interval == ["Hz"] else 1 / _LENGTHS[interval[0]]
    power = -2 * (interval == ["Hz"]) - (energy == "photon")
    return FluxUnit(scale, power, absolute=area is not None and not _PER_AREA.search(rest))


def _any_flux_unit(text: str) -> FluxUnit | None:
    """Rarer forms, such as "mW/(m2 nm)" or SI base units, which are worth importing astropy for."""
    unit = _astropy_unit(text)
    for target, scale, power in ("erg/(s cm2 Angstrom)", 1.0, 0), ("erg/(s cm2 Hz)", C_ANGSTROM, -2):
        if unit is not None and unit.is_equivalent(target):
            return FluxUnit(scale * unit.to(target), power, absolute=True)
    return None


def _astropy_unit(text: str) -> Any:
    from astropy import units

    with warnings.catch_warnings(action="ignore"):
        unit = units.Unit(re.sub(r"\bA(?![A-Za-z])", "Angstrom", text), parse_strict="silent")
    return None if isinstance(unit, units.UnrecognizedUnit | units.FunctionUnitBase) else unit


def is_magnitude(text: str) -> bool:
    return bool(re.search(r"(?i)mag(?!g)|\b(ab|st|vega|dex|log(10)?)\b", text))


def _tokens(text: str) -> list[str] | None:
    """The units that make up the text, or None if it holds any other word."""
    if re.search(r"[^\W\d_]", _TOKEN.sub("", text)):
        return None
    return [str(token.lastgroup) for token in _TOKEN.finditer(text)]

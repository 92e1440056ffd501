"""Unit strings as spectra really carry them, most of which no standard parser accepts."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lyacast.arrays import Floats
from lyacast.physics.constants import C_KMS

_C_ANGSTROM = C_KMS * 1e13
_HC_ERG_ANGSTROM = 6.62607015e-27 * _C_ANGSTROM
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
_SCALE = re.compile(
    r"[\s(x*]*(?:(?P<mantissa>\d+\.?\d*)\s*[x*]\s*(?=10))?"
    r"(?:10\s*(?:\*\*|\^|(?=[-+]))[\s({]*(?P<power>[-+]?\d+)|(?P<plain>\d+\.?\d*(?:[ed][-+]?\d+)?))"
)
_JANSKY = re.compile(r"(n|nano|u|μ|mu|micro|m|milli|mega|)[-\s]?(?:jy|janskys?)\b(.*)")
_PREFIXES = {"": 1, "n": 1e-9, "nano": 1e-9, "m": 1e-3, "milli": 1e-3, "mega": 1e6}
_PER_AREA = re.compile(r"sr|arcsec|pix(?:el)?|spaxel|beam")
_COUNTS = re.compile(r"\b(?:adu|counts?|cts?|dn|electrons?|e-|data numbers?)(?![a-z])")
_PLAIN = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹−×µ", "-0123456789-xμ", "$\\")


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
    **dict.fromkeys(("nanomaggy", "nanomaggies", "nmgy"), FluxUnit(3.631e-29 * _C_ANGSTROM, -2, True)),
    **dict.fromkeys(
        ("flambda", "arbitrary", "arbitraryunits", "arb", "arbunits", "relative", "relativeflux"), FluxUnit()
    ),
}


@lru_cache(maxsize=256)
def parse_wavelength_unit(text: str) -> WavelengthUnit | None:
    """Read "Angstroms", "nm", "0.1 nm", "log10", "log(nm)" and the like; None if it is no such unit."""
    text = text.translate(_PLAIN).lower().strip()
    if logarithm := re.fullmatch(r"(log10|log|ln)[\s_(\[]*(.*?)[\s)\]]*", text):
        inner = parse_wavelength_unit(logarithm[2] or "A")
        return inner and WavelengthUnit(inner.scale, np.e if logarithm[1] == "ln" else 10.0)
    scale, rest = _split_scale(text)
    names = _tokens(rest)
    if names and len(names) == 1 and names[0] in _LENGTHS and not re.search(r"[-/\d]", rest):
        return WavelengthUnit(scale * _LENGTHS[names[0]])
    return None


@lru_cache(maxsize=256)
def parse_flux_unit(text: str) -> FluxUnit | None:
    """Read a flux density such as "1E-17 erg/cm^2/s/Ang", "Wm-2um-1" or "uJy"; None if it is not one.

    A flux density can hold its factors in only one way, so their exponents are not read.
    """
    scale, rest = _split_scale(text.replace("MJy", "megaJy").translate(_PLAIN).lower().strip())
    if named := _NAMED.get(re.sub(r"[\W_]", "", rest)):
        return named._replace(scale=scale * named.scale)
    if _COUNTS.search(rest):
        return FluxUnit(counts=True)
    if jansky := _JANSKY.fullmatch(rest):
        scale *= _PREFIXES.get(jansky[1], 1e-6) * 1e-23 * _C_ANGSTROM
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
    scale *= _C_ANGSTROM if interval == ["Hz"] else 1 / _LENGTHS[interval[0]]
    power = -2 * (interval == ["Hz"]) - (energy == "photon")
    return FluxUnit(scale, power, absolute=area is not None and not _PER_AREA.search(rest))


def _split_scale(text: str) -> tuple[float, str]:
    """A power of ten that leads or ends the text, and the rest."""
    found = _SCALE.match(text) or re.search(rf"(?<=[\s*x(])(?=1(?:0|\.?0*e)){_SCALE.pattern}[\s)}}]*$", text)
    if not found:
        return 1.0, text
    scale = float(
        found["plain"].replace("d", "e") if found["plain"] else f"{found['mantissa'] or 1}e{found['power']}"
    )
    return scale, (text[: found.start()] + text[found.end() :]).strip(" *x.(){}")


def _tokens(text: str) -> list[str] | None:
    """The units that make up the text, or None if it holds any other word."""
    if re.search(r"[^\W\d_]", _TOKEN.sub("", text)):
        return None
    return [str(token.lastgroup) for token in _TOKEN.finditer(text)]

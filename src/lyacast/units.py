"""Units as files and people write them, respelled so that astropy can read them."""

import re
import warnings
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from astropy import units as u
from numpy.typing import ArrayLike

from lyacast.arrays import Floats
from lyacast.errors import InputError

FLAMBDA = u.Unit("erg / (s cm2 Angstrom)")
# Each kind of noise, as a power of σ.
NOISE_POWERS = {"ivar": -2, "error": 1, "variance": 2}

_BRACKETED = re.compile(r"(.+?)[\s_/]*(?:\[([^\[\]]+)\]|\(((?:[^()]|\([^()]*\))+)\))")
_SUPERSCRIPTS = "⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_TYPOGRAPHY = str.maketrans(_SUPERSCRIPTS + "−×µ·~", "+-0123456789-xμ  ", "${}\\")
# "1e-17", "10**(-17)", "2x10^9", CDS's "10-7", and the "1040" that copying 10⁴⁰ from a paper leaves.
_SCALE = (
    r"(?i:[\s(x*]*(?:(?P<mantissa>\d+\.?\d*)\s*[x*]\s*(?=10))?"
    r"(?:10\s*(?:\*\*|\^|(?=\(?[-+]|[1-4]\d\s*[a-z]))[\s(]*(?P<power>[-+]?\d+)"
    r"|(?P<plain>\d+\.?\d*(?:[ed][-+]?\d+)?))[\s)]*)"
)
# Where a factor runs into the next, as in "Wm-2um-1", "ergs-1" and "ergss-1cm-2A-1".
_RUN_TOGETHER = re.compile(r"(?i)\d(?=[^\W\d_])|\berg(?=s[\^*(]*-1)|\b(?:ergs?|w)(?=c?m(?![a-z])|s[\^*(]*-1)")
_SUN = r"[_ ]?(?:sun|sol(?:ar)?|odot|[☉⊙])"
# Whole words, in any letter case, and astropy's names for them.
_RESPELLINGS = {
    r"aa?|å|angs?|(?:aa?|å)ngstr(?:o|oe|ö)ms?": "Angstrom",
    r"nm|nanomet(?:er|re)s?": "nm",
    r"[uμ]m|mu ?m|microns?|micromet(?:er|re)s?": "um",
    rf"m{_SUN}": "solMass",
    rf"l{_SUN}": "solLum",
    r"mm": "mm",
    r"cm": "cm",
    r"m|met(?:er|re)s?": "m",
    r"pkpc": "kpc",
    r"ppc": "pc",
    r"s|sec|seconds?": "s",
    r"years?": "yr",
    r"hz": "Hz",
    r"ergs?": "erg",
    r"w|watts?": "W",
    r"j": "J",
    r"ph|photons?": "ph",
    r"sr": "sr",
    r"arcsec": "arcsec",
    r"pix|pixel|spaxel": "pix",
    r"beam": "beam",
    r"(?:n|nano)[- ]?(?:jy|janskys?)": "nJy",
    r"(?:u|μ|mu|micro)[- ]?(?:jy|janskys?)": "uJy",
    r"(?!(?-i:MJy))(?:m|milli)[- ]?(?:jy|janskys?)": "mJy",
    r"mega[- ]?(?:jy|janskys?)": "MJy",
    r"jy|janskys?": "Jy",
    r"nmgy|nanomagg(?:y|ies)": "3.631 uJy",
    r"f_?lam": "erg / (s cm2 Angstrom)",
    r"photlam": "ph / (s cm2 Angstrom)",
    r"erg/(?:cm/s|s/cm)(?=/Angstrom)": "erg/cm2/s",  # SDSS's spSpec files leave the square out.
}

# Each kind of flux density, and the power of λ that turns it into f_λ.
_DENSITIES = {FLAMBDA: 0, u.Jy: -2, u.ph / u.erg * FLAMBDA: -1, u.ph / u.erg * u.Jy: -3}
# Names that give a flux's kind but no scale, with the same powers.
_SHAPES = {r"fnu": -2, r"flambda|arb(?:itrary)?(?:units)?|relative(?:flux)?": 0}
_APERTURES = (u.sr, u.arcsec, u.pix, u.beam)
_COUNTS = re.compile(r"\b(?:adu|counts?|cts?|dn|electrons?|e-|data numbers?)(?![a-z])")
_PER_WAVENUMBER = re.compile(r"(?i)/[\s(]*cm[\^*({\s]*-1")


def split_brackets(label: str) -> tuple[str, str]:
    """The name and what is in its last brackets, as in "SFR (Msun/yr)"; the second is "" without any."""
    found = _BRACKETED.fullmatch(label.strip())
    return (found[1], (found[2] or found[3]).strip()) if found else (label.strip(), "")


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> u.UnitBase | None:
    """Read a unit such as "1E-17 erg/cm^2/s/Ang", "10**40 ergs/s", "M☉/yr" or "10-7W". "A" is Ångström.

    Returns:
        The unit, with the number that leads or ends the text as its scale. Empty text and a bare number are
        dimensionless. None if the text is no unit, or a logarithmic one such as "mag(AB)".
    """
    scale, rest = _split_scale(text)
    rest = _RUN_TOGETHER.sub(r"\g<0> ", rest)
    for spelling, name in _RESPELLINGS.items():
        rest = re.sub(rf"(?i)(?<![^\W\d])(?:{spelling})(?![^\W\d])", name, rest)
    try:
        with warnings.catch_warnings(action="ignore"):
            unit = u.Unit(rest)
    except (ValueError, TypeError):
        return None
    return u.Unit(scale * unit) if isinstance(unit, u.UnitBase) and 0 < scale < np.inf else None


def _split_scale(text: str) -> tuple[float, str]:
    """The number that leads a unit, or the power of ten that ends it, and the rest in plain characters."""
    text = re.sub(f"([{_SUPERSCRIPTS}]+)", r"^\1", text.replace("\\,", " "))
    text = text.translate(_TYPOGRAPHY).strip().rstrip(".")
    if found := re.match(_SCALE, text):
        rest = text[found.end() :].lstrip(" *x.")
    elif found := re.search(rf"(?<=[\s*x(])(?=1(?:0|\.?0*[eE])){_SCALE}$", text):
        rest = text[: found.start()].rstrip(" *x(")
    else:
        return 1.0, text
    number = found["plain"] or f"{found['mantissa'] or 1}e{found['power']}"
    return float(number.lower().replace("d", "e")), rest


class WavelengthUnit(NamedTuple):
    """Å = scale × value; scale × base^value for a logarithm; scale / value for a frequency or an energy."""

    scale: float
    base: float | None = None
    inverse: bool = False

    def to_angstrom(self, values: Floats) -> Floats:
        if self.inverse:
            with np.errstate(divide="ignore"):
                return self.scale / values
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
            return self.scale
        with np.errstate(all="ignore"):
            shape = wavelength**self.power
        return shape * (self.scale if self.absolute else 1 / np.median(shape[wavelength > 0]))


@lru_cache(maxsize=256)
def parse_wavelength_unit(text: str) -> WavelengthUnit | None:
    """Read "Angstroms", "nm", "0.1 nm", "log10", "log(nm)", "THz" and the like; None for anything else."""
    if logarithm := re.fullmatch(r"(log10|log|ln)[\s_(\[]*(.*?)[\s)\]]*", text.lower().strip()):
        inner = parse_wavelength_unit(logarithm[2] or "A")
        base = np.e if logarithm[1] == "ln" else 10.0
        return WavelengthUnit(inner.scale, base) if inner and not inner.inverse else None
    unit = parse_unit(_unwrapped(text))
    if unit is None or not unit.is_equivalent(u.AA, u.spectral()):
        return None
    return WavelengthUnit(_rounded(unit.to(u.AA, 1.0, u.spectral())), inverse=not unit.is_equivalent(u.AA))


@lru_cache(maxsize=256)
def parse_flux_unit(text: str) -> FluxUnit | None:
    """Read a flux density such as "1E-17 erg/cm^2/s/Ang", "Wm-2um-1" or "uJy"; None if it is not one."""
    if is_magnitude(text) or _PER_WAVENUMBER.search(text):
        return None
    words = _split_scale(text.lower())[1]
    if _COUNTS.search(words):
        return FluxUnit(counts=True)
    for name, power in _SHAPES.items():
        if re.fullmatch(name, re.sub(r"[\W_]", "", words)):
            return FluxUnit(power=power)
    # A column's name has "_" between its factors, as in "flux_erg_s_cm2_A".
    unit = parse_unit(re.sub(r"(?i)(?<!\bf)_", " ", _unwrapped(text)))
    return None if unit is None else _flux_unit(_as_meant(unit))


@lru_cache(maxsize=256)
def parse_noise_unit(text: str, kind: str) -> FluxUnit | None:
    """The unit of σ, from that of an "error", "variance" or "ivar"; None if it is no flux density."""
    if kind == "error":
        return parse_flux_unit(text)
    unit = parse_unit(text)
    # Many files give a variance the flux's own unit, which has no whole root.
    if unit is None or any(power % 2 for power in unit.powers):
        return None
    return _flux_unit(unit ** (1 / NOISE_POWERS[kind]))


def is_magnitude(text: str) -> bool:
    """Whether a unit is a magnitude or another logarithm."""
    return bool(re.search(r"(?i)mag(?!g)|\b(ab|st|vega|dex|log(10)?)\b", text))


def _unwrapped(text: str) -> str:
    """The text without brackets round the whole of it."""
    return re.sub(r"^\s*(?:\[(.*)\]|\(([^()]*)\))\s*$", r"\1\2", text)


def _rounded(factor: float) -> float:
    """astropy converts through metres, which leaves 10.000000000000002 Å in a nanometre."""
    return float(f"{factor:.14g}")


def _flux_unit(unit: u.UnitBase) -> FluxUnit | None:
    """A surface brightness or a luminosity density has a flux density's shape, but no scale."""
    whole = u.Unit(1)
    for base, power in zip(unit.bases, unit.powers, strict=True):
        whole *= base ** (0 if base in _APERTURES else power)
    for density, power in _DENSITIES.items():
        if unit.is_equivalent(density):
            scale = unit.to(FLAMBDA, equivalencies=u.spectral_density(1 * u.AA))
            return FluxUnit(_rounded(scale), power, absolute=True)
        # A bare "erg" has the dimensions of erg/s/Hz.
        is_luminosity = len(whole.bases) > 1 and whole.is_equivalent(density * u.cm**2)
        if is_luminosity or whole.is_equivalent(density):
            return FluxUnit(power=power)
    return None


def _as_meant(unit: u.UnitBase) -> u.UnitBase:
    """Mend a flux density's signs, as in "erg s cm2 A" and "erg/s/cm^-2/A", or its missing second."""
    if unit.is_equivalent(tuple(_DENSITIES)):
        return unit
    powers = [
        power if base.is_equivalent((u.erg, u.W, u.ph, u.Jy)) else -abs(power)
        for base, power in zip(unit.bases, unit.powers, strict=True)
    ]
    unit = u.CompositeUnit(unit.scale, unit.bases, powers)
    return unit / u.s if unit.is_equivalent(FLAMBDA * u.s) else unit


def unit_of(values: ArrayLike) -> u.UnitBase | None:
    """The unit of a Quantity or table column, masked or not; None if it has none or is dimensionless."""
    wrapped = values.data if isinstance(values, np.ma.MaskedArray) else None
    unit = getattr(values, "unit", getattr(wrapped, "unit", None))
    return unit if unit is not None and str(unit) else None


def to_angstrom(values: Floats, unit: u.UnitBase) -> Floats:
    """Wavelengths in Å from lengths, frequencies or energies."""
    if not (parsed := parse_wavelength_unit(str(unit))):  # by its text, since astropy takes "A" for ampere
        raise InputError(f"The wavelength is in '{unit}', which is not a length, frequency or energy.")
    return parsed.to_angstrom(values)


def flambda_factor(wavelength: Floats, unit: u.UnitBase) -> tuple[Floats | float, bool]:
    """What turns a flux into f_λ, and whether that is then in erg/s/cm²/Å."""
    if is_magnitude(str(unit)):
        raise InputError(f"The flux is in {unit}. Convert magnitudes to a flux density first.")
    density = u.spectral_density(wavelength * u.AA)
    if unit.is_equivalent(FLAMBDA, density):
        return unit.to(FLAMBDA, 1.0, density), True
    parsed = parse_flux_unit(str(unit))
    return (parsed.to_flambda(wavelength), parsed.absolute) if parsed else (1.0, False)


def sigma_in_flux_units(
    wavelength: Floats, kind: str, unit: u.UnitBase, flux_unit: u.UnitBase | None
) -> Floats | float:
    """The size, in the flux's unit, of a σ whose error, variance or ivar is 1 in `unit`."""
    if flux_unit is not None and kind == "error" and unit == flux_unit:
        return 1.0
    try:
        sigma_unit = unit ** (1 / NOISE_POWERS[kind])
        return sigma_unit.to(flux_unit, 1.0, u.spectral_density(wavelength * u.AA))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {kind} is in {unit}, which does not suit a flux in {flux_unit or 'no unit'}."
        ) from error

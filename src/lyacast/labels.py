"""Taking apart the column labels and unit strings of spectra and tables."""

import re

_BRACKETED = re.compile(r"(.+?)[\s_/]*(?:\[([^\[\]]+)\]|\(((?:[^()]|\([^()]*\))+)\))")
_SUPERSCRIPTS = "⁺⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
_TYPOGRAPHY = str.maketrans(_SUPERSCRIPTS + "−×µ", "+-0123456789-xμ", "${}")
# "1e-17", "10**(-17)", "2x10^9", CDS's "10-7", and the "1040" that copying 10⁴⁰ from a paper leaves.
_SCALE = (
    r"(?i:[\s(x*]*(?:(?P<mantissa>\d+\.?\d*)\s*[x*]\s*(?=10))?"
    r"(?:10\s*(?:\*\*|\^|(?=[-+]|[1-4]\d\s*[a-z]))[\s(]*(?P<power>[-+]?\d+)"
    r"|(?P<plain>\d+\.?\d*(?:[ed][-+]?\d+)?))[\s)]*)"
)


def split_brackets(label: str) -> tuple[str, str]:
    """The name and what is in its last brackets, as in "SFR (Msun/yr)"; the second is "" without any."""
    found = _BRACKETED.fullmatch(label.strip())
    return (found[1], (found[2] or found[3]).strip()) if found else (label.strip(), "")


def split_scale(unit: str) -> tuple[float, str]:
    """The number that leads a unit, or the power of ten that ends it, and the rest in plain characters."""
    unit = re.sub(f"([{_SUPERSCRIPTS}]+)", r"^\1", unit).translate(_TYPOGRAPHY).strip()
    if found := re.match(_SCALE, unit):
        rest = unit[found.end() :].lstrip(" *x.")
    elif found := re.search(rf"(?<=[\s*x(])(?=1(?:0|\.?0*[eE])){_SCALE}$", unit):
        rest = unit[: found.start()].rstrip(" *x(")
    else:
        return 1.0, unit
    number = found["plain"] or f"{found['mantissa'] or 1}e{found['power']}"
    return float(number.lower().replace("d", "e")), rest

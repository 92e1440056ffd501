"""The columns or images of a file, and the names and units in their labels."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.io.cells import parse_cells
from lyacast.units import parse_flux_unit, parse_wavelength_unit, split_brackets

_IMPLIED_UNITS = {"f(lux)?(nu|ν)(?!m)": "fnu", "f(lux)?(lam|λ)": "flambda", "^counts$": "counts"}
_FRAME_WORDS = re.compile(r"\b(?:air|vac(?:uum)?|rest(?:[ -]?frame)?|obs(?:erved)?)\b", re.I)


@dataclass(frozen=True)
class Part:
    """A column or image. `label` is what --parts calls it, `title` what the file does, if that differs."""

    label: str
    read: Callable[[], np.ndarray]
    unit: str = ""
    title: str = ""
    description: str = ""

    @property
    def name(self) -> str:
        return split_label(self.title or self.label)[0]

    @property
    def stated_unit(self) -> str:
        return self.unit or split_label(self.title or self.label)[1]

    @property
    def implied_unit(self) -> str:
        """The kind of flux that the name shows, as in "obs_fnu"."""
        return next((unit for pattern, unit in _IMPLIED_UNITS.items() if re.search(pattern, self.name)), "")

    def or_in(self, unit: str) -> "Part":
        """The part, in `unit` unless it states its own."""
        return self if self.stated_unit else replace(self, unit=unit)

    def numbers(self, rows: Any = ...) -> np.ndarray:
        """Some rows as floats, with NaN for blank cells."""
        cells = parse_cells(values := self.read()[rows])
        for marked in cells.marks.values():
            raise InputError(f"Column {self} should hold only numbers, not {str(values[marked][0])[:40]!r}.")
        return cells.values

    def __str__(self) -> str:
        return f"{self.label} ({self.title})" if self.title else self.label


@lru_cache(maxsize=1024)
def split_label(label: str) -> tuple[str, str]:
    """The name, in lower case and without punctuation, and the unit of "Wavelength (nm)" or "flux_uJy"."""
    (name, inside), unit = split_brackets(label.strip("# ")), ""
    if re.fullmatch("(?i)nm|[uµμ]m|microns?|angstroms?|å", name):
        return "wavelength", name
    if inside:
        if name.lower() in ("log", "log10", "ln"):
            inner, unit = split_label(inside)
        else:
            inner, unit = "".join(_FRAME_WORDS.findall(inside)), _FRAME_WORDS.sub("", inside).strip(" ,;")
        name += inner
    else:
        for gap in re.finditer(r"[_/\s,]+", name):
            head, tail = name[: gap.start()], name[gap.end() :]
            # "e_flam" and "flux_a" are whole names, though their tails could be units.
            is_flux_unit = re.search("jy|erg", tail, re.I) and parse_flux_unit(tail)
            if is_flux_unit or (re.search("w|λ|(?<!f)lam", head, re.I) and parse_wavelength_unit(tail)):
                name, unit = head, tail
                break
    return re.sub(r"[\W_]", "", name.lower()), unit

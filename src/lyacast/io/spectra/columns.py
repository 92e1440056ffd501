"""A file's columns or images, the roles that they play, and the objects that they make up."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal, listing
from lyacast.io.cells import parse_cells
from lyacast.io.spectra.spellings import IMPLIED_UNITS, LIKE_MASK, LIKE_NOISE, ROLE_PATTERNS
from lyacast.spectrum import PLAUSIBLE_EBV, PLAUSIBLE_REDSHIFTS, Spectrum
from lyacast.units import NOISE_POWERS, parse_flux_unit, parse_wavelength_unit, split_brackets

NOISE_ROLES = tuple(NOISE_POWERS)
MASK_ROLES = ("good", "bad", "mask")
NAME_THE_COLUMNS = "`parts={'wavelength': 'NAME', 'flux': 'NAME', 'error': 'NAME'}`"

_FRAME_WORDS = re.compile(r"\b(?:air|vac(?:uum)?|rest(?:[ -]?frame)?|obs(?:erved)?)\b", re.I)


@dataclass(frozen=True, eq=False)
class SpectrumColumn:
    """A column or image. `label` is what `parts` calls it, and `title` what the file does, if that differs.

    Null cells of `values` are masked or NaN.
    """

    label: str
    values: np.ndarray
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
        return next((unit for pattern, unit in IMPLIED_UNITS.items() if re.search(pattern, self.name)), "")

    def or_in(self, unit: str) -> Self:
        """The column, in `unit` unless it states its own."""
        return self if self.stated_unit else replace(self, unit=unit)

    def numbers(self) -> Floats:
        """The values as floats, with NaN for blank cells."""
        cells = parse_cells(self.values)
        for marked in cells.marks.values():
            text = str(self.values[marked][0])[:40]
            raise InputError(f"Column {self} should hold only numbers, not {text!r}.", Refusal.UNREADABLE)
        return cells.values

    def __str__(self) -> str:
        return f"{self.label} ({self.title})" if self.title else self.label


# The column that plays each role. With one-dimensional columns it is a piece: an arm, order or exposure.
Roles = dict[str, SpectrumColumn]


@dataclass(frozen=True, kw_only=True)
class RawSpectrum:
    """One object of a file, in the file's own units.

    Attributes:
        pieces: read once, so a reader may make them on demand. A Spectrum needs no conversion.
        name: its label; empty for the file's only object, which takes the file's name.
        aliases: other names that a catalogue may know it by.
        notes: what `lyacast inspect` should show that the pieces do not.
        z, z_origin, z_doubted: the file's own redshift, where it stands, and whether the survey doubts it.
        air: whether the format's wavelengths are in air; None if that is for `remarks` to say.
        remarks: what the header says of that, in words.
        ebv, dereddened: the Milky Way's E(B−V), and whether the flux is already corrected for it.
        flux_unit: what the header states, for a flux that states none itself.
        flags: what the format shows that results should carry.
    """

    pieces: Iterable[Roles | Spectrum] = ()
    name: str = ""
    aliases: tuple[str, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)
    z: float | None = None
    z_origin: str = ""
    z_doubted: bool = False
    air: bool | None = None
    remarks: Sequence[str] = ()
    ebv: float | None = None
    dereddened: bool = False
    flux_unit: str = ""
    flags: tuple[str, ...] = ()
    resolution: float | None = None
    position: tuple[float, float] | None = None


def usable_redshift(value: Any) -> float | None:
    """A stored redshift, or None for a null marker such as -1, -9999 or NaN."""
    return _usable(value, *PLAUSIBLE_REDSHIFTS)


def usable_ebv(value: Any) -> float | None:
    """A stored E(B−V), or None for a null marker. No sightline has exactly 0."""
    return _usable(value, *PLAUSIBLE_EBV) or None


def _usable(value: Any, low: float, high: float) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if low <= number <= high and not isinstance(value, bool) else None


def rows_of(roles: Roles, rows: Any) -> Roles:
    """The columns, each indexed with `rows`."""
    return {role: replace(column, values=column.values[rows]) for role, column in roles.items()}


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


@lru_cache(maxsize=1024)
def _role_of(name: str) -> tuple[str, int]:
    for role, patterns in ROLE_PATTERNS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, name):
                return role, rank
    return "", 0


def say_parts(chosen: Mapping[str, str | int], **roles: str) -> str:
    """The user's `parts=` with these roles set, to be pasted whole. A new noise replaces the old."""
    replaced = NOISE_ROLES if roles.keys() & NOISE_ROLES else ()
    return f"`parts={ ({role: name for role, name in chosen.items() if role not in replaced} | roles)!r}`"


def noise_advice(chosen: Mapping[str, str | int], kind: str | None, column: SpectrumColumn) -> str:
    """How to name the noise, if the scatter has shown its `kind`, and how to do without it."""
    otherwise = say_parts(chosen, error="none")
    if kind is None:
        return f"Name the noise with `parts=`, or have it estimated with {otherwise}."
    return f"Say {say_parts(chosen, **{kind: column.label})}, or have the noise estimated with {otherwise}."


def role_of(label: str) -> str:
    """The role that a label's name shows; empty if none."""
    return _role_of(split_label(label)[0])[0]


def assign_roles(columns: Sequence[SpectrumColumn], chosen: Mapping[str, str | int]) -> Roles:
    """The column for each role: as the user chose, or else by name. Choosing "none" leaves a role empty."""
    roles = {role: _named(columns, str(name)) for role, name in chosen.items() if str(name).lower() != "none"}
    settled = set(chosen)
    for group in (NOISE_ROLES, MASK_ROLES):
        settled.update(group if settled.intersection(group) else ())
    for role in ROLE_PATTERNS:
        free = [column for column in columns if column not in roles.values()]
        if role in settled or (role in NOISE_ROLES and "flux" not in roles):
            continue
        best = _noise_of(roles["flux"], free, role) if role in NOISE_ROLES else _best(free, role)
        if len(best) > 1 and role in ("flux", *NOISE_ROLES) and ("wavelength" in roles or columns[0].title):
            raise InputError(
                f"{' and '.join(map(str, best))} could each be the {role}. "
                f"Choose with {say_parts(chosen, **{role: best[0].label})}.",
                Refusal.AMBIGUOUS,
            )
        if best:
            roles[role] = best[0]
            settled.update(NOISE_ROLES if role in NOISE_ROLES else ())
    if {"wavelength", "flux"} <= roles.keys() and settled.isdisjoint(NOISE_ROLES):
        _check_no_noise_is_missed(roles["flux"], [each for each in columns if each not in roles.values()])
    if {"wavelength", "flux"} <= roles.keys() and {*settled, *roles}.isdisjoint(MASK_ROLES):
        _check_no_mask_is_missed(roles["flux"], columns, chosen)
    return roles


def _best(columns: Sequence[SpectrumColumn], role: str, without: str = "") -> list[SpectrumColumn]:
    """The columns whose names fit a role best, once the word `without`, which they must have, is out."""
    fits = {each: _role_of(each.name.replace(without, "", 1)) for each in columns if without in each.name}
    top = min((rank for own, rank in fits.values() if own == role), default=None)
    return [column for column, fit in fits.items() if fit == (role, top)]


def _noise_of(flux: SpectrumColumn, columns: Sequence[SpectrumColumn], role: str) -> list[SpectrumColumn]:
    """The noise that belongs to a flux: ERR_FLUX_CORR, not ERR_FLUX, goes with FLUX_CORR."""
    qualifier = re.sub("flux(?:density|spectrum)?|flam(?:bda)?|fnu|counts", "", flux.name, count=1)
    for word in (flux.name, qualifier):
        if word and any(_best(columns, kind, word) for kind in NOISE_ROLES):
            return _best(columns, role, word)
    is_main_flux = _role_of(flux.name) in (("flux", 0), ("flux", 1))
    return _best(columns, role) if is_main_flux or not _best(columns, "flux") else []


def _check_no_noise_is_missed(flux: SpectrumColumn, unused: Sequence[SpectrumColumn]) -> None:
    if likely := [column for column in unused if re.search(LIKE_NOISE, column.name)]:
        raise InputError(
            f"No column is clearly the noise of {flux}; it may be among: {listing(likely)}. Name it with "
            "`parts={'error': 'NAME'}` for a 1σ error, or as variance or ivar; error=none estimates it.",
            Refusal.AMBIGUOUS,
        )


def _check_no_mask_is_missed(
    flux: SpectrumColumn, columns: Sequence[SpectrumColumn], chosen: Mapping[str, str | int]
) -> None:
    for column in (column for column in columns if re.search(LIKE_MASK, column.name)):
        values = column.values
        if values.shape == flux.values.shape and values.dtype.kind in "biuf" and np.unique(values).size > 1:
            bad, good = say_parts(chosen, bad=column.label), say_parts(chosen, good=column.label)
            raise InputError(
                f"{column} may be a mask. Say {bad} if it is set on bad pixels, {good} if on good ones, or "
                f"{say_parts(chosen, bad='none')}.",
                Refusal.AMBIGUOUS,
            )


def _named(columns: Sequence[SpectrumColumn], label: str) -> SpectrumColumn:
    found = [column for column in columns if label.lower() in (column.label.lower(), column.title.lower())]
    if found := found or [column for column in columns if label.lower() == column.name]:
        return found[0]
    if label.isdecimal() and 1 <= int(label) <= len(columns) and not columns[0].label[0].isdecimal():
        return columns[int(label) - 1]
    raise InputError(f"`parts=` names '{label}', but the file has only: {listing(columns)}.")

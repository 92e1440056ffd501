"""Telling which column or image is the wavelength, the flux, the noise and the mask."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.io.spectra.options import NOISE_ROLES
from lyacast.io.spectra.record import Segment
from lyacast.io.spectra.units import parse_flux_unit, parse_wavelength_unit
from lyacast.pixels import pixel_scatter

_WAVE = r"(?:wavelengths?|wavelen|wavel|waves?|wav|wvl|wl|lambda|lamb?|λ|spectralaxis|disp(?:ersion)?|w)"
_FRAME = r"(?:obs(?:erved)?|vac(?:uum)?|air|rest(?:frame)?|rf|opt)"
_FLUX = r"(?:flux(?:density)?|flam(?:bda)?|fnu|fλ|fν|spec(?:trum)?|sci|data|fl|fx|f|counts|intensity)"
_ERROR = r"(?:err(?:ors?|s)?|sig(?:ma)?|σ|unc(?:ert(?:ainty)?)?|noise|std(?:dev)?|stdev|er|e)"
# Patterns for lower-case names without punctuation. Within a role, an earlier pattern wins.
_PATTERNS = {
    "wavelength": (
        rf"(?:obs(?:erved)?|vac(?:uum)?)*{_WAVE}(?:obs(?:erved)?|vac(?:uum)?)*",
        rf"(?:log|log10|ln)?{_FRAME}*{_WAVE}{_FRAME}*",
    ),
    "flux": ("flux", _FLUX, rf"(?:obs(?:erved)?|opt|cal){_FLUX}|{_FLUX}(?:obs(?:erved)?|opt|cal|reduced)"),
    "ivar": (rf"{_FLUX}?(?:ivar|invvar|inversevariance){_FLUX}?",),
    "error": (rf"{_FLUX}?{_ERROR}|{_ERROR}{_FLUX}|d{_FLUX}|{_FLUX}staterr(?:or)?|1sigma", "rms"),
    "variance": (rf"{_FLUX}?(?:var|variance){_FLUX}?|stat",),
    "good": ("gpm|good(?:pix(?:els?)?)?|valid|use",),
    "bad": ("bpm|bad(?:pix(?:els?)?)?|masked|dq|qual(?:ity)?",),
    "mask": ("mask|flags?",),
}
_BRACKETED = re.compile(r"(.*?\S)\s*(?:\((.*)\)|\[(.*)\])\s*")
_NULLS = (-99.0, -999.0, -9999.0)


@dataclass(frozen=True)
class Part:
    """A column or image. `label` is what --parts calls it, and `title` what the file does, if that differs."""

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

    def numbers(self, rows: Any = ...) -> np.ndarray:
        """Some rows as floats, with NaN for blank cells."""
        values = self.read()[rows]
        if values.dtype.kind in "USO":
            spelled = {"true": "1", "false": "0", "": "nan"}
            values = np.array(
                [spelled.get(cell.lower(), cell) for cell in values.astype(str).tolist()], object
            )
        try:
            with np.errstate(invalid="ignore"):
                return values.astype(float)
        except ValueError as error:
            raise InputError(f"Column {self} should hold numbers, but {error}.") from error

    def __str__(self) -> str:
        return f"{self.label} ({self.title})" if self.title else self.label


@lru_cache(maxsize=1024)
def split_label(label: str) -> tuple[str, str]:
    """The bare name and the unit of a label such as "Wavelength (nm)", "flux_uJy" or "lambda/A"."""
    name, unit = label.strip("# "), ""
    if bracketed := _BRACKETED.fullmatch(name):
        name, unit = bracketed[1], (bracketed[2] or bracketed[3] or "").strip()
        if name.lower() in ("log", "log10", "ln") or unit.lower() in ("air", "vac", "vacuum", "rest", "obs"):
            inner, unit = split_label(unit)
            name += inner
    else:
        for gap in re.finditer(r"[_/\s,]+", name):
            tail = name[gap.end() :]
            # "f_nu" and "e_flam" are names, though their tails could be units.
            is_flux_unit = parse_flux_unit(tail) and re.search("jy|erg", tail, re.I)
            if is_flux_unit or parse_wavelength_unit(tail):
                name, unit = name[: gap.start()], tail
                break
    return re.sub(r"[\W_]", "", name.lower()), unit


@lru_cache(maxsize=1024)
def _role_of(name: str) -> tuple[str, int]:
    for role, patterns in _PATTERNS.items():
        for rank, pattern in enumerate(patterns):
            if re.fullmatch(pattern, name):
                return role, rank
    return "", 0


def role_of(label: str) -> str:
    """The role that a label's name shows; empty if none."""
    return _role_of(split_label(label)[0])[0]


def assign_roles(parts: Sequence[Part], chosen: Mapping[str, str | int]) -> dict[str, Part]:
    """The part for each role: as the user chose, or else by name. Choosing "none" leaves a role empty."""
    roles = {
        role: _named(parts, str(label)) for role, label in chosen.items() if str(label).lower() != "none"
    }
    settled = set(chosen)
    for group in (NOISE_ROLES, ("good", "bad", "mask")):
        settled.update(group if settled.intersection(group) else ())
    free = [part for part in parts if part not in roles.values()]
    for role in _PATTERNS:
        if role in settled or (role in NOISE_ROLES and "flux" not in roles):
            continue
        best = _noise_of(roles["flux"], free, role) if role in NOISE_ROLES else _best(free, role)
        if len(best) > 1 and role in ("flux", *NOISE_ROLES) and ("wavelength" in roles or parts[0].title):
            raise InputError(
                f"{' and '.join(map(str, best))} could each be the {role}. "
                f"Choose with --parts {role}={best[0].label}."
            )
        if best:
            roles[role] = best[0]
            settled.update(NOISE_ROLES if role in NOISE_ROLES else ())
    if {"wavelength", "flux"} <= roles.keys() and settled.isdisjoint(NOISE_ROLES):
        _check_no_noise_is_missed(roles["flux"], [part for part in free if part not in roles.values()])
    return roles


def _best(parts: Sequence[Part], role: str, without: str = "") -> list[Part]:
    """The parts whose names fit a role best, once the word `without`, which they must have, is taken out."""
    found = [(_role_of(part.name.replace(without, "", 1)), part) for part in parts if without in part.name]
    top = min((rank for (own, rank), _ in found if own == role), default=None)
    return [part for fit, part in found if fit == (role, top)]


def _noise_of(flux: Part, parts: Sequence[Part], role: str) -> list[Part]:
    """The noise that belongs to a flux: ERR_FLUX_CORR, not ERR_FLUX, goes with FLUX_CORR."""
    qualifier = re.sub("flux(?:density)?|flam(?:bda)?|fnu|counts", "", flux.name, count=1)
    for word in (flux.name, qualifier):
        if word and any(_best(parts, kind, word) for kind in NOISE_ROLES):
            return _best(parts, role, word)
    is_main_flux = _role_of(flux.name)[0] == "flux" and _role_of(flux.name)[1] < 2
    return _best(parts, role) if is_main_flux or not _best(parts, "flux") else []


def _check_no_noise_is_missed(flux: Part, unused: Sequence[Part]) -> None:
    if likely := [part for part in unused if re.search("err|sig|unc|noise|var", part.name)]:
        raise InputError(
            f"No column is clearly the noise of {flux}; it may be among: {listing(likely)}. Name it with "
            f"--parts error={likely[0].label} (or variance=, ivar=; error=none estimates it)."
        )


def _named(parts: Sequence[Part], label: str) -> Part:
    for names in (lambda p: (p.label.lower(), p.title.lower()), lambda p: (p.name,)):
        if found := [part for part in parts if label.lower() in names(part)]:
            return found[0]
    if label.isdecimal() and 1 <= int(label) <= len(parts) and not parts[0].label[0].isdecimal():
        return parts[int(label) - 1]
    raise InputError(f"--parts names '{label}', but the file has only: {listing(parts)}.")


def listing(parts: Sequence[object]) -> str:
    """Names for a message, cut short if there are many."""
    return ", ".join(map(str, parts[:20])) + (f" and {len(parts) - 20:,} more" if len(parts) > 20 else "")


def is_rest_frame(wavelength: Part) -> bool:
    return bool(re.search("rest|rf", wavelength.name))


def segment_of(roles: Mapping[str, Part], rows: object = ..., *, air: bool | None = None) -> Segment:
    """The segment in some rows of the parts. `air` is what the header says; the parts' own labels win."""
    values = {role: part.numbers(rows) for role, part in roles.items()}
    wavelength, flux = roles["wavelength"], roles["flux"]
    kind = next((role for role in NOISE_ROLES if role in roles), "error")

    wave_unit = wavelength.stated_unit
    if (logarithm := re.match("log|ln", wavelength.name)) and not wave_unit.lower().startswith(logarithm[0]):
        wave_unit = f"{logarithm[0]} {wave_unit or 'Angstrom'}"
    words = f"{wavelength.name} {wavelength.description}".lower()
    if re.search(r"vac|\bair\b|obs\.atmos", words) or "air" in wavelength.name:
        air = "vac" not in words
    implied = {"fnu": "fnu", "fν": "fnu", "counts": "counts", "flam": "flambda", "flambda": "flambda"}

    good = ~np.isin(values["flux"], _NULLS)
    for role in {"good", "bad", "mask"}.intersection(roles):
        if values[role].shape != good.shape:
            continue  # A flag of the whole row, not of its pixels.
        is_set = (values[role] != 0) & ~np.isin(values[role], _NULLS)
        good &= _unmasked(is_set, values[role], roles[role]) if role == "mask" else is_set == (role == "good")
    return Segment(
        wavelength=values["wavelength"],
        flux=values["flux"],
        noise=values.get(kind),
        noise_kind=kind,
        good=good,
        wave_unit=wave_unit,
        flux_unit=flux.stated_unit or implied.get(flux.name, ""),
        error_unit=roles["error"].stated_unit if "error" in roles else "",
        air=air,
    )


def check_is_error(noise: Part, flux: Part) -> None:
    """Refuse to take an unnamed column as σ when the flux's own scatter shows it to be something else."""
    values, fluxes = noise.numbers(), flux.numbers()
    usable = (values > 0) & (values < np.inf) & np.isfinite(fluxes)
    size = usable.sum() // 8
    advice = f"Say which with --parts error={noise.label} (or variance=, ivar=, or error=none)."
    if (values[~np.isin(values, (-1.0, *_NULLS))] < 0).mean() > 0.2 or np.isin(values, (0, 1)).all():
        raise InputError(f"{noise} has no name, and may be a mask or another flux, not an error. {advice}")
    if size < 20:
        return
    scatter = pixel_scatter(fluxes[usable][: 8 * size].reshape(8, size))
    level = np.median(values[usable][: 8 * size].reshape(8, size), axis=1)
    if not scatter.all():
        return
    error, variance, ivar = (np.abs(np.log(level**power / scatter)).mean() for power in (1, 0.5, -0.5))
    if error > 0.3 and min(variance, ivar) < min(error / 2, 1.5):
        likely = "a variance" if variance < ivar else "an inverse variance"
        raise InputError(f"{noise} has no name, and looks more like {likely} than a 1σ error. {advice}")


def _unmasked(is_set: np.ndarray, values: np.ndarray, part: Part) -> np.ndarray:
    """Pipelines disagree on whether a set mask means good or bad, so the pixels it singles out are the bad."""
    share = is_set.mean()
    if share <= 1 / 3 or (values.max() > 1 and share < 1):
        return ~is_set
    if share >= 2 / 3:
        return is_set
    raise InputError(
        f"{part} is set on {share:.0%} of the pixels, which may be the good or the bad ones. "
        f"Say which with --parts good={part.label} or --parts bad={part.label}."
    )

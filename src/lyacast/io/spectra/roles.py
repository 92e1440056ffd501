"""Telling which column or image is the wavelength, the flux, the noise and the mask."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from lyacast.errors import InputError, listing
from lyacast.io.spectra.options import NOISE_ROLES
from lyacast.io.spectra.parts import Part, split_label

_WAVE = r"(?:wavelengths?|wavelen|wavel|waves?|wav|wvl|wl|lambda|lamb?|λ|spectralaxis|disp(?:ersion)?|w)"
_FRAME = r"(?:obs(?:erved)?|vac(?:uum)?|air|rest(?:frame)?|rf|opt)"
_DENSITY = r"(?:fluxf?|f)(?:lam(?:bda)?|nu|λ|ν)"
_FLUX = rf"(?:{_DENSITY}|flux(?:density)?|spec(?:trum)?|sci|data|fl|fx|f|counts|intensity)"
_KIND = r"(?:obs(?:erved)?|opt|cal|cgs|reduced)"
_ERROR = r"(?:err(?:ors?|s)?|sig(?:ma)?|σ|unc(?:ert(?:ainty)?)?|noise|std(?:dev)?|stdev|er|e)"
# Patterns for lower-case names without punctuation. Within a role, an earlier pattern wins.
_PATTERNS = {
    "wavelength": (
        rf"(?:obs(?:erved)?|vac(?:uum)?)*{_WAVE}(?:obs(?:erved)?|vac(?:uum)?)*",
        rf"(?:log|log10|ln)?{_FRAME}*{_WAVE}{_FRAME}*",
    ),
    "flux": ("flux", _FLUX, f"{_KIND}{_FLUX}|{_FLUX}{_KIND}"),
    "ivar": (rf"{_FLUX}?(?:ivar|inv?var|inv(?:erse)?variance|1var){_FLUX}?",),
    "error": (rf"{_FLUX}?{_ERROR}|{_ERROR}{_FLUX}|d{_FLUX}|{_FLUX}staterr(?:or)?|1sigma", "rms"),
    "variance": (rf"{_FLUX}?(?:var|variance){_FLUX}?|stat",),
    "good": ("gpm|good(?:pix(?:els?)?)?|valid|use",),
    "bad": ("bpm|bad(?:pix(?:els?)?)?|masked|dq|qual(?:ity)?",),
    "mask": ("mask|flags?",),
}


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
    for role in _PATTERNS:
        free = [part for part in parts if part not in roles.values()]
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
        _check_no_noise_is_missed(roles["flux"], [part for part in parts if part not in roles.values()])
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
    if likely := [part for part in unused if re.search("err|sig|unc|noise|var|^weights?$", part.name)]:
        raise InputError(
            f"No column is clearly the noise of {flux}; it may be among: {listing(likely)}. Name it with "
            "--parts error=NAME for a 1σ error, variance=NAME or ivar=NAME; error=none estimates it."
        )


def _named(parts: Sequence[Part], label: str) -> Part:
    for names in (lambda p: (p.label.lower(), p.title.lower()), lambda p: (p.name,)):
        if found := [part for part in parts if label.lower() in names(part)]:
            return found[0]
    if label.isdecimal() and 1 <= int(label) <= len(parts) and not parts[0].label[0].isdecimal():
        return parts[int(label) - 1]
    raise InputError(f"--parts names '{label}', but the file has only: {listing(parts)}.")

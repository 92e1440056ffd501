"""What a header's customary cards say of its object, whether they are FITS cards or lines of comment."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from lyacast.io.redshift_columns import redshift_cards
from lyacast.io.spectra import spellings
from lyacast.io.spectra.columns import RawSpectrum, split_label, usable_ebv, usable_redshift
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.remarks import says_converted_to_vacuum, says_dereddened

_CARD = re.compile(
    r"\s*(?:HIERARCH )?([^=:]{1,24}?)\s*[=:]\s*(\d+\.?\d*(?:[eE]-?\d+)?)\s*(?:$|/|\+|±|\(|mag|,)"
)
_FALSE = ("f", "false", "no", "n", "0", "none", "omit", "skipped")


def header_labels(*hdus: Hdu) -> RawSpectrum:
    """An object with no pixels yet, labelled from FITS headers. Earlier headers win."""

    def cards(keys: Iterable[str]) -> list[Any]:
        return [value for hdu in hdus for key in keys if (value := hdu.get(key)) not in (None, "")]

    redshifts = [(key, usable_redshift(hdu.get(key))) for hdu in hdus for key in _redshift_keys(*hdu.keys)]
    key, z = next((found for found in redshifts if found[1] is not None), ("", None))
    powers = [value for value in cards(spellings.RESOLUTION_CARDS) if isinstance(value, int | float)]
    dust = [(hdu, key) for hdu in hdus for key in hdu.keys if is_ebv_name(key)]
    remarks = [line for hdu in hdus for line in hdu.remarks()]
    air = next((air for hdu in hdus if (air := _is_air(hdu)) is not None), None)
    is_dereddened = any(str(value).lower() not in _FALSE for value in cards(spellings.DEREDDENED_CARDS))
    # Cards outlive the step that made them untrue.
    is_disputed = air and says_converted_to_vacuum(remarks)
    return RawSpectrum(
        z=z,
        z_origin=f"header card {key}",
        aliases=tuple(str(value).strip() for value in cards(spellings.OBJECT_CARDS)),
        resolution=next((power for power in powers if 20 <= power <= 1e6), None),
        air=None if is_disputed else air,
        remarks=("converted to air", "converted to vacuum") if is_disputed else (),
        ebv=next(filter(None, (usable_ebv(hdu.get(key)) for hdu, key in dust)), None),
        dereddened=is_dereddened or says_dereddened([*remarks, *(f"E(B-V) {h.comment(k)}" for h, k in dust)]),
    )


def comment_labels(comments: list[str], meta: Mapping[str, Any]) -> RawSpectrum:
    """The same, from a table's comments, such as "z = 2.5", and its metadata."""
    cards = {str(key): value for key, value in meta.items()}
    cards |= {found[1]: found[2] for line in reversed(comments) if (found := _CARD.match(line))}
    redshifts = (usable_redshift(cards[key]) for key in redshift_cards(cards))
    return RawSpectrum(
        z=next((z for z in redshifts if z is not None), None),
        z_origin="the file's header",
        remarks=comments,
        ebv=next(filter(None, (usable_ebv(value) for key, value in cards.items() if is_ebv_name(key))), None),
        dereddened=says_dereddened(comments),
    )


def noise_role(hdu: Hdu) -> str:
    """The kind of noise that an image's cards say it is; empty if they do not."""
    stated = [re.sub(r"[\W_]", "", hdu.text(key).lower()) for key in spellings.NOISE_CARDS]
    kinds = spellings.NOISE_CARD_VALUES.items()
    return next((role for word in stated for role, pattern in kinds if re.fullmatch(pattern, word)), "")


@lru_cache(maxsize=4096)
def is_ebv_name(label: str) -> bool:
    names = (re.sub(r"[\W_]", "", label.lower()), split_label(label)[0])
    return any(re.fullmatch(spellings.GALACTIC_EBV, name) for name in names)


@lru_cache(maxsize=64)
def _redshift_keys(*keys: str) -> list[str]:
    return redshift_cards(keys)


def _is_air(hdu: Hdu) -> bool | None:
    if isinstance(vacuum := hdu.get("VACUUM"), int):
        return not vacuum
    for key in spellings.MEDIUM_CARDS:
        if (word := hdu.text(key).lower()[:3]) in ("air", "vac"):
            return word == "air"
    # The standard's codes, which a label such as "Wavelength" is not.
    return {"AWAV": True, "WAVE": False}.get(hdu.text("CTYPE1").upper().partition("-")[0])

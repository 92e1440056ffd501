"""What a header says of its object, whether in FITS cards, a table's metadata or lines of comment."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from lyacast.io.redshift_columns import redshift_cards
from lyacast.io.spectra import spellings
from lyacast.io.spectra.columns import RawSpectrum, split_label, usable_ebv, usable_redshift
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.remarks import OTHER_DUST, conversions, says_dereddened
from lyacast.physics.extinction import R_V

# "z = 2.5 ± 0.01", or a FITS card with its comment. Commas and semicolons part several on a line.
_WRITTEN_CARD = re.compile(
    r"(?:^|[,;])\s*(?:HIERARCH )?(?P<key>[^=:,;]{1,24}?)\s*[=:]\s*"
    r"(?:'(?P<text>[^']*)'|(?P<word>[^\s,;±(]+?))(?=\s*(?:$|[,;±(]|\+|\s/|mag\b))(?P<comment>[^,;]*)"
)
_NO, _YES = ("f", "false", "no", "n", "0", "none", "omit", "skipped"), ("t", "true", "yes", "y", "1")
# The standard's codes, which a label such as "Wavelength" is not.
_AXIS_IN_AIR = {"AWAV": True, "WAVE": False}


class HeaderCard(NamedTuple):
    key: str
    value: Any
    comment: str = ""


def header_labels(*hdus: Hdu) -> RawSpectrum:
    """An object with no pixels yet, labelled from FITS headers. Earlier headers win."""
    cards = [HeaderCard(key, hdu.get(key), hdu.comment(key)) for hdu in hdus for key in _known(*hdu.keys)]
    remarks = [line for hdu in hdus for line in hdu.remarks()]
    # A pipeline's history mentions air in many ways, so only a conversion counts.
    return _labels(cards, remarks, conversions(remarks))


def comment_labels(comments: list[str], meta: Mapping[str, Any]) -> RawSpectrum:
    """The same, from a table's comments, such as "z = 2.5", and its metadata."""
    cards = [
        HeaderCard(found["key"], found["word"] or found["text"].strip(), found["comment"])
        for line in comments
        for found in _WRITTEN_CARD.finditer(line)
    ]
    cards += [
        HeaderCard(str(key), value) for key, value in meta.items() if isinstance(value, str | int | float)
    ]
    prose = [
        _WRITTEN_CARD.sub(lambda found: "" if card_meaning(found["key"]) else found[0], line)
        for line in comments
    ]
    return _labels(cards, prose, prose)


def _labels(cards: list[HeaderCard], remarks: list[str], on_medium: list[str]) -> RawSpectrum:
    cards = [card for card in cards if card.value not in (None, "")]

    def values(meaning: str) -> list[Any]:
        return [card.value for card in cards if card_meaning(card.key) == meaning]

    by_key = {card.key: usable_redshift(card.value) for card in reversed(cards)}
    redshifts = [(key, z) for key in redshift_cards(by_key) if (z := by_key[key]) is not None]
    key, z = min(redshifts, key=lambda found: found[1] == 0, default=("", None))
    powers = [value for value in values("resolution") if isinstance(value, int | float)]
    ebv, dereddened = _dust(cards, remarks)
    return RawSpectrum(
        z=z,
        z_origin=f"header card {key}",
        aliases=tuple(str(value).strip() for value in values("object")),
        resolution=next((power for power in powers if 20 <= power <= 1e6), None),
        remarks=_on_medium(cards, on_medium),
        ebv=ebv,
        dereddened=dereddened,
        flux_unit=next(map(str, values("flux unit")), ""),
    )


def _dust(cards: list[HeaderCard], remarks: list[str]) -> tuple[float | None, bool]:
    """The Milky Way's E(B−V), and whether the flux is already corrected for it."""
    dust = [
        (ebv / (R_V if meaning == "av" else 1), f"E(B-V) {card.comment}")
        for card in cards
        if (meaning := card_meaning(card.key)) in ("ebv", "av") and (ebv := usable_ebv(card.value))
        if not OTHER_DUST.search(card.comment)
    ]
    signs = ("dereddened", "extinction corrected") if dust else ("dereddened",)
    by_card = any(card_meaning(card.key) in signs and _says_done(card) for card in cards)
    by_remark = says_dereddened([*remarks, *(comment for _, comment in dust)], has_ebv=bool(dust))
    return dust[0][0] if dust else None, by_card or by_remark


def _says_done(card: HeaderCard) -> bool:
    """A fraction is an amount of dust, and no answer."""
    word = str(card.value).lower()
    return not (word in _NO or re.fullmatch(r"-?\d*\.\d+|not? .*", word) or OTHER_DUST.search(card.comment))


def _on_medium(cards: list[HeaderCard], remarks: list[str]) -> list[str]:
    """The remarks, with the first card's word on the medium among them."""
    stated = (
        air
        for card in sorted(cards, key=lambda card: card_meaning(card.key) == "axis")
        if (air := _is_air(card)) is not None
    )
    if (air := next(stated, None)) is None:
        return remarks
    # As a conversion, since a card can outlive the step that made it untrue, and neither should then win.
    return [f"converted to {'air' if air else 'vacuum'}", *conversions(remarks)]


def _is_air(card: HeaderCard) -> bool | None:
    meaning, word = card_meaning(card.key), str(card.value).strip().lower()
    if meaning in ("in air", "in vacuum") and word in (*_YES, *_NO):
        return (word in _YES) == (meaning == "in air")
    if meaning == "medium":
        return {"air": True, "vac": False}.get(word[:3])
    return _AXIS_IN_AIR.get(word.upper().partition("-")[0]) if meaning == "axis" else None


def noise_role(hdu: Hdu) -> str:
    """The kind of noise that an image's cards say it is; empty if they do not."""
    stated = [re.sub(r"[\W_]", "", hdu.text(key).lower()) for key in spellings.NOISE_CARDS]
    kinds = spellings.NOISE_CARD_VALUES.items()
    return next((role for word in stated for role, pattern in kinds if re.fullmatch(pattern, word)), "")


@lru_cache(maxsize=4096)
def card_meaning(label: str) -> str:
    """What a card or a column of this name states, as a key of `CARD_PATTERNS`; empty if nothing."""
    names = (re.sub(r"[\W_]", "", label.lower()), split_label(label)[0])
    patterns = spellings.CARD_PATTERNS.items()
    return next(
        (meaning for meaning, pattern in patterns for name in names if re.fullmatch(pattern, name)), ""
    )


@lru_cache(maxsize=64)
def _known(*keys: str) -> Iterable[str]:
    """Reading a card's value is slow, and a survey's headers have the same few that matter."""
    return [*redshift_cards(keys), *filter(card_meaning, keys)]

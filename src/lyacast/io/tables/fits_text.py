"""Fitting names, text and headers to FITS, which holds only printable ASCII, so that they can be restored."""

import json
import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.io import fits

from lyacast.io.tables.columns import decode, encode
from lyacast.io.tables.metadata import to_json

# The card with all that has no card of its own, as JSON.
RECORD_CARD = "LYAMETA"
# CHECKSUM has another meaning in FITS.
_PROVENANCE_CARDS = {"lyacast": "LYACAST", "model": "MODEL", "checksum": "MODELSUM", "seed": "SEED"}
_CARDS_OF_THE_FILE = ("CHECKSUM", "DATASUM", "LONGSTRN")  # which say nothing of the table
_VALUE_LENGTH = 68
# Keywords that describe a file's own structure, or an image, or that the standard has withdrawn.
_RESERVED = re.compile(
    r"SIMPLE|XTENSION|BITPIX|EXTEND|END|[PG]COUNT|GROUPS|TFIELDS|THEAP|CONTINUE|HIERARCH|CHECKSUM|DATASUM|"
    r"BSCALE|BZERO|BUNIT|BLANK|DATAM(IN|AX)|BLOCKED|EPOCH|ZIMAGE|ZTABLE|LONGSTRN|LYAMETA|(NAXIS|WCSAXES).*|"
    r"(T(TYPE|FORM|UNIT|NULL|SCAL|ZERO|DISP|DIM|BCOL|CTYP|CUNI|CRVL|CDLT|CRPX|CROT)|P(TYPE|SCAL|ZERO)|"
    r"C(TYPE|UNIT|RVAL|RPIX|DELT|ROTA|RDER|SYER|NAME|D)|P[CVS])\d.*"
)
# Keywords whose values the standard prescribes, and a pattern for the value's repr.
_PRESCRIBED = {
    "EXTNAME|ORIGIN|AUTHOR|CREATOR|REFERENC|TELESCOP|INSTRUME|OBSERVER|OBJECT": "['\"].*",
    "EXTVER|EXTLEVEL": r"\d+",
    "MJD-(OBS|AVG)|OBSGEO-[XYZ]|(EQUINOX|RESTFRE?Q|RESTWAV|VELOSYS|ZSOURCE|VELANGL|L..POLE).?": r"-?\d.*",
    "DATE.*": r"'\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])(T([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d+)?)?'",
    "RADESYS.?|RADECSYS": "'(ICRS|FK5|FK4|FK4-NO-E|GAPPT)'",
    "(SPECSYS|SSYSOBS|SSYSSRC).?": "'(TOPOCENT|GEOCENTR|BARYCENT|HELIOCEN|LSR[KD]|GALACTOC|SOURCE)'",
}
_ESCAPE = r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"
_TO_ESCAPE = re.compile(rf"[^ -~]|(?={_ESCAPE})\\")


def escaped(text: str) -> str:
    r"""Text in printable ASCII, with β as \u03b2."""

    def code(found: re.Match[str]) -> str:
        character = found[0]
        return f"\\x{ord(character):02x}" if character.isascii() else ascii(character)[1:-1]

    return _TO_ESCAPE.sub(code, text)


def unescaped(text: str) -> str:
    return re.sub(_ESCAPE, lambda found: chr(int(found[0][2:], 16)), text)


def escaped_cells(text: np.ndarray) -> np.ndarray:
    """A column of str as bytes that FITS allows."""
    stored = encode(text)
    codes = stored.view(np.uint8)
    if not ((codes > 126) | (codes == ord("\\")) | ((codes < 32) & (codes > 0))).any():
        return stored
    distinct, places = np.unique(text, return_inverse=True)
    return np.array([escaped(cell) for cell in distinct.tolist()], "S")[places].reshape(text.shape)


def unescaped_cells(stored: np.ndarray) -> np.ndarray:
    """The inverse of `escaped_cells`; the same array if nothing in it is escaped."""
    if b"\\" not in stored.tobytes():
        return stored
    distinct, places = np.unique(stored, return_inverse=True)
    return np.array([unescaped(cell) for cell in decode(distinct).tolist()])[places].reshape(stored.shape)


def fits_one_card(text: str) -> bool:
    return len(text.replace("'", "''")) <= _VALUE_LENGTH


def stored_names(names: Sequence[str]) -> list[str]:
    """Each name as it is if FITS can hold it and tell it from the others, whatever their case."""
    stored: dict[str, str] = {}
    taken = {name.lower() for name in names}
    for name in names:
        new = name
        if name != escaped(name).strip() or not fits_one_card(name) or name.lower() in stored:
            stem, number = _spelled_out(name), 1
            new = stem
            while new.lower() in taken:
                new = f"{stem}_{(number := number + 1)}"
            taken.add(new.lower())
        stored[new.lower()] = new
    return list(stored.values())


def _spelled_out(name: str) -> str:
    """A name in the letters, digits and underscores that the standard recommends: Lyα (Å) is Lyalpha_A."""

    def spelled(character: str) -> str:
        greek = re.fullmatch(r"GREEK \w+ LETTER (\w+)", unicodedata.name(character, ""))
        return greek[1].lower().replace("lamda", "lambda") if greek else character

    letters = re.sub(r"μ(?=m|Jy)", "u", unicodedata.normalize("NFKD", name))
    letters = "".join(spelled(each) for each in letters if not unicodedata.combining(each))
    return re.sub("[^A-Za-z0-9]+", "_", letters).strip("_")[: _VALUE_LENGTH - 8] or "col"


def header_cards(meta: dict[str, Any]) -> dict[str, Any]:
    """Entries that are FITS cards as they stand, then the provenance, and all else as JSON."""
    own = {key: value for key, value in meta.items() if _is_card(key, value)}
    rest = {key: value for key, value in meta.items() if key not in own}
    named = {card: rest[key] for key, card in _PROVENANCE_CARDS.items() if rest.get(key) is not None}
    ours = {card: value if isinstance(value, int) else escaped(str(value)) for card, value in named.items()}
    recorded = to_json(rest | {card: own[card] for card in sorted(own.keys() & ours)})
    return {"LONGSTRN": "OGIP 1.0", **ours, **own, RECORD_CARD: recorded}


def header_meta(cards: dict[str, Any]) -> dict[str, Any]:
    """The inverse of `header_cards`."""
    recorded = json.loads(cards.pop(RECORD_CARD, "{}"))
    ours = [card for key, card in _PROVENANCE_CARDS.items() if recorded.get(key) is not None]
    own = {key: value for key, value in cards.items() if key not in ("", *_CARDS_OF_THE_FILE, *ours)}
    return {key: None if value is fits.card.UNDEFINED else value for key, value in own.items()} | recorded


def _is_card(key: str, value: Any) -> bool:
    if key in ("comments", "COMMENT", "HISTORY"):
        lines = value if isinstance(value, list) else [value]
        return bool(lines) and all(isinstance(line, str) and line == escaped(line) for line in lines)
    if not re.fullmatch(r"[A-Z0-9_-]+( [A-Z0-9_-]+)*", key) or _RESERVED.fullmatch(key):
        return False
    if isinstance(value, str):
        is_simple = value == escaped(value) and not value.endswith("&")
    else:
        is_simple = isinstance(value, int | float) and math.isfinite(value)
    # Only a short keyword's value can go on over several cards.
    has_room = (
        re.fullmatch(r"\S{1,8}", key) or len(key) + len(repr(value).replace("'", "''")) <= _VALUE_LENGTH
    )
    forms = [form for keys, form in _PRESCRIBED.items() if re.fullmatch(keys, key)]
    return bool(is_simple and has_room) and all(re.fullmatch(form, repr(value)) for form in forms)

"""What a row's label says: which galaxy it is, or that it sums up other rows."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import product

import numpy as np
from astropy.table import Column, Table

from lyacast.arrays import Bools
from lyacast.galaxy.catalog.spellings import BARE_SUMMARIES, ID_SCOPE, LOOSE_ID, SUMMARIES, normalise
from lyacast.io.cells import NULL_MARKERS, as_text
from lyacast.io.tables.columns import is_id_name

_DECORATION = " *_#$\\{}()[]<>:.=\"'"
_QUALIFIERS = ("sample", "weighted", "grand")  # which may come first


def find_id(columns: Collection[str]) -> str | None:
    return min(filter(is_id_name, columns), key=lambda name: name.lower() != "id", default=None)


def label_columns(columns: Sequence[str], given_ids: Sequence[str]) -> tuple[str, ...]:
    """The columns in which a summary may be labelled: the ids, and the first."""
    return tuple(dict.fromkeys([*given_ids, *filter(is_id_name, columns), *columns[:1]]))


def is_scope(column: str) -> bool:
    """Whether it names a field or a snapshot, within which alone ids need differ."""
    return bool(re.fullmatch(ID_SCOPE, normalise(column)))


def identifying_columns(columns: Collection[str], given_ids: Sequence[str] | None) -> tuple[str, ...]:
    """The columns that together tell galaxies apart: the ids, with any field or snapshot that they are in."""
    ids = list(filter(is_id_name, columns) if given_ids is None else given_ids)
    if not ids and given_ids is None:
        ids = [name for name in list(columns)[:1] if re.fullmatch(LOOSE_ID, normalise(name))]
    scopes = list(filter(is_scope, columns))
    return tuple(dict.fromkeys([*ids, *scopes])) if set(ids) - set(scopes) else ()


def plain_ids(column: Column) -> np.ndarray:
    """A column's ids as text that is the same for "GS 012", "gs-12" and "GS_12.0". A blank is ""."""
    distinct, places = np.unique(as_text(column), return_inverse=True)
    return np.array([_plain(text) for text in distinct.tolist()], str)[places]


def _plain(text: str) -> str:
    if (text := text.strip()) in NULL_MARKERS:
        return ""
    # Digits after a point are kept as they are: the lensed images 1.1 and 1.10 differ.
    text = re.sub(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$", "", text.casefold())
    return re.sub(r"(?<=[^\W\d_])[\s_-]+|[\s_]+(?=[^\W\d_])", "", " ".join(text.split()))


def summary_rows(table: Table, labels: Collection[str]) -> Bools | None:
    """The rows labelled "Total", "Sample mean" or the like in any of these columns; None if none is."""
    found = np.zeros(len(table), bool)
    for name in labels:
        if name in table.colnames and table[name].dtype.kind == "U" and len(table):
            cells = np.asarray(table[name])
            rows = np.flatnonzero(_may_be_summary(cells))
            distinct, places = np.unique(cells[rows], return_inverse=True)
            found[rows] |= np.array([_is_summary(text) for text in distinct.tolist()], bool)[places]
    return found if found.any() else None


def _is_summary(label: str) -> bool:
    if ".fit" in label.lower():  # one galaxy's spectrum may be a stack of exposures
        return False
    words = re.findall(r"[^\W\d_]+|\d+%?", re.sub(r"\\[a-z]+|^text[a-z]+{", " ", label.lower()))
    return " ".join(words) in BARE_SUMMARIES or not set(SUMMARIES).isdisjoint(words)


def _may_be_summary(cells: np.ndarray) -> Bools:
    """Whether each starts or ends as such a label does, which spares reading a long column cell by cell."""
    width = max(cells.dtype.itemsize // 4, 2)
    letters = np.ascontiguousarray(cells, f"U{width}").view(np.uint32).reshape(len(cells), width)
    last = np.arange(len(cells)) * width + np.maximum(np.strings.str_len(cells), 2) - 1
    starts, ends = _letter_pairs()
    first, second, before, final = (
        codes.astype(np.uint8)
        for codes in (letters[:, 0], letters[:, 1], letters.take(last - 1), letters.take(last))
    )
    return starts[first, second] | ends[before, final]


@cache
def _letter_pairs() -> tuple[Bools, Bools]:
    """By the low bytes of two characters, whether such a label may start with them, and end with them."""
    starts, ends = np.zeros((2, 256, 256), bool)
    firsts = [word.ljust(2, "\0")[:2] for word in (*SUMMARIES, *BARE_SUMMARIES, *_QUALIFIERS)]
    for table, pairs in (starts, firsts), (ends, [word[-2:] for word in SUMMARIES]):
        for pair in pairs:
            for one, other in product(*({letter, letter.upper()} for letter in pair)):
                table[ord(one) % 256, ord(other) % 256] = True
    decoration = list(map(ord, _DECORATION))
    starts[decoration], ends[:, decoration] = True, True
    return starts, ends

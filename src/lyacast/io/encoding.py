"""Opening a text file in whichever of the usual encodings it was saved."""

from functools import lru_cache
from pathlib import Path
from typing import TextIO

from lyacast.errors import InputError, Refusal

# In order of preference, since nearly any bytes are valid Windows-1252, which includes Latin-1.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]
_BLOCK_BYTES = 2**18
NOT_TEXT = "it is neither a known format nor text in one of UTF-8, UTF-16 and Windows-1252"


def open_text(path: Path) -> TextIO:
    """The file as text, without a byte-order mark and with every line end as a newline."""
    status = path.stat()
    return path.open(encoding=_encoding(path.absolute(), status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=16)
def _encoding(path: Path, *version: int) -> str:
    from charset_normalizer import from_bytes

    # Its scores are made for prose: they take a short table's "µm" in UTF-8 for "Âµm". So all that fit count.
    fits = from_bytes(_sample(path), cp_isolation=_ENCODINGS, threshold=float("inf"))
    if not fits:
        raise InputError(NOT_TEXT, Refusal.UNREADABLE)
    return min((fit.encoding for fit in fits), key=_ENCODINGS.index).replace("utf_8", "utf_8_sig")


def _sample(path: Path) -> bytes:
    """The first block that can tell encodings apart, in whole characters. In a survey it may come late."""
    with path.open("rb") as file:
        while (block := file.read(_BLOCK_BYTES)) and block.isascii():
            pass
        block += file.readline(_BLOCK_BYTES)
    return block + bytes(-len(block) % 4)

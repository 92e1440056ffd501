"""A view of a FITS file that decodes only the cards and columns asked for.

astropy spends 30 ms building the 237 columns beside an SDSS redshift, and CFITSIO refuses real files whose
cards are out of order. Headers, images and fixed-width binary tables are therefore viewed in place here; the
rarer encodings are left to astropy.
"""

import io
import math
import mmap
import re
import stat
from collections.abc import Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lyacast.errors import InputError
from lyacast.io.gzipped import unzipped
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size

_BLOCK, _CARD = 2880, 80
_SIGNATURE = b"SIMPLE  ="
_IMAGE_TYPES = {8: "u1", 16: ">i2", 32: ">i4", 64: ">i8", -32: ">f4", -64: ">f8"}
_COLUMN_TYPES = {"L": "S1", "B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8"}
_WIDTHS = dict(zip("XLBAIJEKDCPMQ", (1 / 8, 1, 1, 1, 2, 4, 4, 8, 8, 8, 8, 16, 16), strict=True))
_STRING = re.compile(r"\s*'((?:[^']|'')*)'")
_COLUMN_CARD = re.compile(rb"T(TYPE|FORM)(\d+) *= *'([^']*)'")
_CUT_SHORT = "The file is cut short. Copy or download it again."


class _Column(NamedTuple):
    number: int
    name: str
    offset: int
    repeat: int
    code: str


class Hdu:
    """One header and its data. Column names are matched without regard to case."""

    def __init__(self, content: Any, start: int, number: int) -> None:
        self._content, self._start, self.number = content, start, number
        end = content.find(b"END", start)
        while end >= 0 and ((end - start) % _CARD or content[end + 3 : end + 8].strip()):
            end = content.find(b"END", end + 1)
        if end < 0:
            raise InputError(_CUT_SHORT)
        self._header = bytes(content[start:end])
        self._cards = _index_cards(self._header)
        self._data_start = _whole_blocks(end + _CARD)
        count, bits, heap = self.get("NAXIS"), self.get("BITPIX"), self.get("PCOUNT", 0)
        axes = [self.get(f"NAXIS{n}") for n in range(int(count), 0, -1)] if count in range(100) else [-1]
        if bits not in _IMAGE_TYPES or not all(type(n) is int and n >= 0 for n in (*axes, heap)):
            raise InputError(f"The header of HDU {number} is corrupt: it does not give the size of its data.")
        self._axes = tuple(axes)
        cells = math.prod(axes) + heap if axes else 0
        self._data_end = self._data_start + cells * abs(int(bits)) // 8
        if self._data_end > len(content):
            raise InputError(_CUT_SHORT)
        self.next_start = _whole_blocks(self._data_end)
        self._kind = self.get("XTENSION", "IMAGE") if number else "IMAGE"

    def get(self, key: str, default: Any = None, *, strip: bool = True) -> Any:
        """A card's value as str, bool, int or float."""
        at = self._cards.get(f"{key:<8}=".encode())
        if at is None:
            return default
        field = self._header[at + 9 : at + _CARD].decode("latin-1")
        if quoted := _STRING.match(field):
            return quoted[1].replace("''", "'").strip(None if strip else "")
        word = field.partition("/")[0].strip()
        if word.lstrip("+-").isdecimal():
            return int(word)
        try:
            return float(word.upper().replace("D", "E"))
        except ValueError:
            return {"T": True, "F": False}.get(word, word or default)

    def text(self, key: str) -> str:
        """A card's value as text; empty if there is none."""
        return str(self.get(key, ""))

    @cached_property
    def name(self) -> str:
        return self.text("EXTNAME").upper()

    @cached_property
    def is_table(self) -> bool:
        return self._kind != "IMAGE" and not self.get("ZIMAGE")

    @property
    def shape(self) -> tuple[int, ...]:
        """An image's shape, slowest axis first; (rows,) for a table."""
        if self._kind == "IMAGE":
            return self._axes
        if self.is_table:
            return self._axes[:1]
        return tuple(self.get(f"ZNAXIS{axis}") for axis in range(self.get("ZNAXIS"), 0, -1))

    def image(self, rows: Any = ...) -> np.ndarray:
        """The image, or some rows of it."""
        if self._kind != "IMAGE":
            check_size(8 * math.prod(self.shape), MAX_DECOMPRESSED_BYTES, "decompressed bytes")
            return self._decoded[rows]
        return physical_values(self._stored[rows], *self._scaling)

    @cached_property
    def _stored(self) -> np.ndarray:
        return np.ndarray(self._axes, _IMAGE_TYPES[self.get("BITPIX")], self._content, self._data_start)

    @cached_property
    def _scaling(self) -> tuple[float, float]:
        return self.get("BSCALE", 1), self.get("BZERO", 0)

    @cached_property
    def _columns(self) -> dict[str, _Column]:
        if not self.is_table:
            return {}
        columns, row_bytes = _lay_out(self._header)
        if len(self._axes) != 2 or (self._kind != "TABLE" and row_bytes != self._axes[1]):
            raise InputError(f"The header of HDU {self.number} is corrupt: its columns do not fill its rows.")
        return columns

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self._columns.values()]

    def has(self, *names: str) -> bool:
        """Whether this is a table with all these columns."""
        return all(name.lower() in self._columns for name in names)

    def about(self, name: str, key: str = "TUNIT") -> str:
        """A column's unit, or another of its cards such as TUCD."""
        return self.text(f"{key}{self._columns[name.lower()].number}")

    def column(self, name: str) -> np.ndarray:
        """Shape (rows,), or (rows, n) where cells are arrays. Short variable-length cells end in NaN."""
        if not self.has(name):
            raise InputError(f"HDU {self.number} has no column {name}, only {', '.join(self.column_names)}.")
        number, _, offset, repeat, code = self._columns[name.lower()]
        if self._kind == "TABLE" or code not in (*_COLUMN_TYPES, "A"):
            return _padded(self._decoded.field(number - 1))
        rows, row_bytes = self._axes
        kind = np.dtype(f"S{repeat}" if code == "A" else _COLUMN_TYPES[code])
        shape = (rows, 1 if code == "A" else repeat)
        cells = np.ndarray(
            shape, kind, self._content, self._data_start + offset * (rows > 0), (row_bytes, kind.itemsize)
        )
        cells = cells[:, 0] if shape[1] == 1 else cells
        if code == "A":
            return np.strings.strip(np.strings.decode(cells, "latin-1"))
        if code == "L":
            return cells == b"T"
        return physical_values(cells, self.get(f"TSCAL{number}", 1), self.get(f"TZERO{number}", 0))

    @cached_property
    def _decoded(self) -> Any:
        from astropy.io import fits

        empty_primary = fits.PrimaryHDU().header.tostring().encode()
        try:
            return fits.open(io.BytesIO(empty_primary + self._content[self._start : self.next_start]))[1].data
        except Exception as error:  # astropy has many kinds for a bad file.
            raise InputError(f"HDU {self.number} is corrupt ({error}).") from error


class FitsFile:
    """The HDUs of a file. Opening it checks that none is cut short."""

    def __init__(self, path: Path, content: Any) -> None:
        self.path, self.primary = path, Hdu(content, 0, 0)
        self._hdus = [self.primary]
        while (start := self._hdus[-1].next_start) < len(content):
            if not b"XTENSION".startswith(content[start : start + 8]):
                break
            self._hdus.append(Hdu(content, start, len(self._hdus)))

    def __iter__(self) -> Iterator[Hdu]:
        return iter(self._hdus)

    def find(self, key: int | str) -> Hdu | None:
        """The HDU with this number or upper-case name."""
        return next((hdu for hdu in self if key == (hdu.name if isinstance(key, str) else hdu.number)), None)


def open_fits(path: Path) -> FitsFile | None:
    """Open a FITS file, gzipped or not. None means that it is some other kind of file."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("It is a folder, a pipe or a device, and a file is needed.")
    with unzipped(path).open("rb", buffering=0) as stream:
        if stream.read(len(_SIGNATURE)) != _SIGNATURE:
            return None
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    # A header printed above a text table starts the same way, but has line ends.
    return None if b"\n" in content[: 2 * _CARD] else FitsFile(path, content)


def _index_cards(header: bytes) -> dict[bytes, int]:
    """Where each keyword first stands."""
    keys = np.ndarray(len(header) // _CARD, "S9", header, strides=(_CARD,))[::-1].tolist()
    return dict(zip(keys, range(len(header) - _CARD, -1, -_CARD), strict=True))


@lru_cache(maxsize=64)
def _lay_out(header: bytes) -> tuple[dict[str, _Column], int]:
    """Where each column sits in a row, and the row's size. Cached: a survey's files share their headers."""
    found = (card for card in _COLUMN_CARD.finditer(header) if card.start() % _CARD == 0)
    cards = {(card[1], int(card[2])): card[3].decode("latin-1").strip() for card in found}
    columns: dict[str, _Column] = {}
    offset = 0
    for number in sorted(n for key, n in cards if key == b"FORM"):
        form = cards[b"FORM", number].upper()
        code = form.lstrip("0123456789")[:1]
        repeat = int(form[: form.index(code)] or 1)
        name = cards.get((b"TYPE", number)) or f"col{number}"
        columns.setdefault(name.lower(), _Column(number, name, offset, repeat, code))
        offset += math.ceil(repeat * _WIDTHS.get(code, 0))
    return columns, offset


def _whole_blocks(size: int) -> int:
    return -(-size // _BLOCK) * _BLOCK


def physical_values(stored: np.ndarray, scale: float, zero: float) -> np.ndarray:
    """Stored numbers with their scale and offset applied. Unsigned integers keep every digit."""
    if scale == 1 and zero == 0:
        return stored
    if scale == 1 and stored.dtype.kind == "i" and zero == 2 ** (8 * stored.itemsize - 1):
        unsigned = stored.astype(f"u{stored.itemsize}")
        unsigned ^= unsigned.dtype.type(zero)
        return unsigned
    return stored.astype(float) * scale + zero


def _padded(cells: Any) -> np.ndarray:
    if cells.dtype != object:
        return np.asarray(cells)
    padded = np.full((len(cells), max(map(len, cells))), np.nan)
    for row, cell in zip(padded, cells, strict=True):
        row[: len(cell)] = cell
    return padded

"""The first two tables of an SDSS `spec` file, viewed in place.

These files come by the hundred thousand, and astropy takes far longer to build the 100 to 250 columns beside
the redshift than lyacast takes to predict the line. Every other FITS file is read by astropy.
"""

import math
import mmap
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits

from lyacast.errors import InputError, Refusal
from lyacast.io.gzipped import unzipped
from lyacast.io.spectra.formats.hdus import Scaling

COADD_COLUMNS = ("loglam", "flux", "ivar", "and_mask")
_BLOCK, _CARD = 2880, 80
_HEADER = re.compile(rb"(?s)(?:.{80})*?END {5}")
_SIZE_CARD = re.compile(rb"(BITPIX|NAXIS[1-9]|PCOUNT) *= *-?(\d+)")
_COLUMN_CARD = re.compile(rb"(T(?:TYPE|FORM|SCAL|ZERO|NULL)\d+) *= *(?:' *([^']*?) *')?")
_REDDEN_CARD = re.compile(rb"REDDEN(?:  |0[1-5])=([^/A-Z]*)")
_DECIMAL = re.compile(rb"-?\d+\.\d+")
_WIDTHS = dict(zip("XLBAIJEKDCPMQ", (1 / 8, 1, 1, 1, 2, 4, 4, 8, 8, 8, 8, 16, 16), strict=True))
_TYPES = {"B": "u1", "I": ">i2", "J": ">i4", "K": ">i8", "E": ">f4", "D": ">f8", "A": "S"}

_Layout = dict[str, tuple[int, tuple[str, int], Scaling]]


class SpecTable:
    """A binary table's columns of text and numbers, by lower-case name, and its file's `primary` header."""

    def __init__(self, header: bytes, sizes: dict[bytes, int], data: memoryview, primary: bytes) -> None:
        self.primary = primary
        self.columns, self._row_bytes = _lay_out(header)
        self.rows, self._data = sizes.get(b"NAXIS2", 0), data
        if self.columns and self._row_bytes != sizes.get(b"NAXIS1"):
            raise ValueError("the columns do not fill the rows")

    def values(self, name: str, dtype: type) -> np.ndarray:
        """A column, flattened, with NaN for TNULL cells. As `object`, long integers keep every digit."""
        offset, stored_as, scaling = self.columns[name]
        stored = np.ndarray(self.rows, stored_as, self._data[offset:], strides=(self._row_bytes,))
        if stored.dtype.kind == "S":
            stored = np.strings.strip(np.strings.decode(stored, "latin-1"))
        with np.errstate(invalid="ignore"):
            return scaling.apply(stored.astype(dtype).ravel())


def read_spec_tables(path: Path) -> list[SpecTable]:
    """The coadd, then its catalogue row if it has one. Empty for any other kind of FITS file."""
    with unzipped(path).open("rb", buffering=0) as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    tables, primary = [], b""
    try:
        for number, hdu in enumerate(_hdus(content)):
            primary = primary or hdu[0]
            if number in (1, 2):
                tables.append(SpecTable(*hdu, primary))
            if number == 1 and not tables[0].columns.keys() >= set(COADD_COLUMNS):
                return []
    except (ValueError, LookupError, fits.VerifyError) as error:
        if tables:  # Read as a plain table, it would lose its unit, mask and redshift.
            raise InputError(f"It is cut short or corrupt ({error}).", Refusal.UNREADABLE) from error
    return tables


def plate_extinction(primary: bytes) -> list[float]:
    """The plate's median extinction in ugriz: all in the card REDDEN, or in REDDEN01 to REDDEN05."""
    return [float(number) for card in _REDDEN_CARD.findall(primary) for number in _DECIMAL.findall(card)]


def _hdus(content: memoryview) -> Iterator[tuple[bytes, dict[bytes, int], memoryview]]:
    """Each HDU's header, the cards at its top that give its size, and its data."""
    start = 0
    while content[start : start + 1] in (b"S", b"X"):  # SIMPLE or XTENSION
        if (header := _HEADER.match(content, start)) is None:
            raise ValueError("a header has no end")
        sizes = {key: int(value) for key, value in _SIZE_CARD.findall(content, start, start + 12 * _CARD)}
        axes = [size for key, size in sizes.items() if key.startswith(b"NAXIS")]
        size = sizes[b"BITPIX"] // 8 * (math.prod(axes) + sizes.get(b"PCOUNT", 0)) if axes else 0
        start = math.ceil(header.end() / _BLOCK) * _BLOCK
        if start + size > len(content):
            raise ValueError("the data are cut short")
        yield header[0], sizes, content[start : start + size]
        start += math.ceil(size / _BLOCK) * _BLOCK


@lru_cache(maxsize=64)
def _lay_out(header: bytes) -> tuple[_Layout, int]:
    """Each column's offset, type and scaling, and a row's bytes. A survey's files share their headers."""
    cards = {card[1].decode(): card for card in _COLUMN_CARD.finditer(header) if card.start() % _CARD == 0}

    def number(key: str, default: int | None) -> Any:
        return fits.Card.fromstring(header[cards[key].start() :][:_CARD]).value if key in cards else default

    columns: _Layout = {}
    offset = 0
    for n in range(1, sum(key.startswith("TFORM") for key in cards) + 1):
        repeat, code = re.findall(r"(\d*)([A-Z])", (cards[f"TFORM{n}"][2] or b"").decode())[0]
        count, name = int(repeat or 1), (cards[f"TTYPE{n}"][2] or b"").decode().lower()
        if code in _TYPES and count:
            scaling = Scaling(number(f"TSCAL{n}", 1), number(f"TZERO{n}", 0), number(f"TNULL{n}", None))
            columns.setdefault(name, (offset, (_TYPES[code], count), scaling))
        offset += math.ceil(count * _WIDTHS[code])
    return columns, offset

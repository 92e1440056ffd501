"""A FITS file's HDUs, read by astropy, with its null pixels marked and its customary cards understood."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from lyacast.errors import InputError, Refusal
from lyacast.io.gzipped import unzipped
from lyacast.io.spectra.columns import SpectrumColumn
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size

SURVEY_FLUX_UNIT = "1e-17 erg/s/cm2/A"


class Scaling(NamedTuple):
    """BSCALE, BZERO and BLANK of an image, or TSCAL, TZERO and TNULL of a column."""

    scale: float
    zero: float
    null: int | None

    def apply(self, stored: np.ndarray) -> np.ndarray:
        """The physical values, with NaN for null ones."""
        values = stored
        if self.scale != 1 or self.zero != 0:
            values = stored.astype(np.result_type(stored, float)) * self.scale + self.zero
        return values if self.null is None else np.where(stored == self.null, np.nan, values)


class Hdu:
    """One header and its data. Column names are matched without regard to case.

    Attributes:
        shape: an image's shape, slowest axis first; (rows,) for a table.
    """

    def __init__(self, hdu: Any, number: int, path: Path) -> None:
        self._hdu, self.number, self.path = hdu, number, path
        self.name = self.text("EXTNAME").upper()
        self.is_table = isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        self.shape: tuple[int, ...] = (self.get("NAXIS2"),) if self.is_table else hdu.shape

    @cached_property
    def column_names(self) -> list[str]:
        """astropy reads no table with a repeated or missing name, so such a column is named by its number."""
        names: list[str] = []
        for n in range(1, min(self.get("TFIELDS", 0), 999) + 1):
            self.get(f"TUNIT{n}")  # which mends a unit that has no quotes
            if (name := self.text(f"TTYPE{n}")).lower() in ("", *map(str.lower, names)):
                self._hdu.header[f"TTYPE{n}"] = name = f"col{n}"
            names.append(name)
        return names

    def get(self, key: str, default: Any = None) -> Any:
        """A card's value. One that breaks the standard, such as a word without quotes, comes as text."""
        if key not in self._hdu.header:
            return default
        card = self._hdu.header.cards[key]
        try:
            value = card.value
        except fits.VerifyError:
            card.verify("silentfix+ignore")
            value = card.value
        return default if isinstance(value, fits.Undefined) else value

    def text(self, key: str) -> str:
        """A card's value as text; empty if there is none."""
        return str(self.get(key, "")).strip()

    @cached_property
    def keys(self) -> list[str]:
        return list(self._hdu.header)

    def comment(self, key: str) -> str:
        return self._hdu.header.comments[key]

    def remarks(self) -> list[str]:
        """The COMMENT and HISTORY cards."""
        return [str(line) for key in ("COMMENT", "HISTORY") for line in self._hdu.header.get(key, ())]

    def has(self, *names: str) -> bool:
        """Whether this is a table with all these columns."""
        return {name.lower() for name in names} <= {name.lower() for name in self.column_names}

    def stored(self) -> tuple[np.ndarray, Scaling]:
        """An image as it is stored, and what its numbers mean."""
        if isinstance(self._hdu, fits.CompImageHDU):
            check_size(8 * math.prod(self.shape), MAX_DECOMPRESSED_BYTES, "decompressed bytes")
        null = self.get("BLANK") if self.get("BITPIX") > 0 else None  # It means nothing among floats.
        return self._hdu.data, Scaling(self.get("BSCALE", 1), self.get("BZERO", 0), null)

    def image(self) -> np.ndarray:
        """The image, with NaN for BLANK pixels."""
        stored, scaling = self.stored()
        return scaling.apply(stored)

    def column(self, name: str) -> SpectrumColumn:
        """Shape (rows,), or (rows, n) where cells are arrays. TNULL cells are masked."""
        n = [each.lower() for each in self.column_names].index(name.lower()) + 1
        table = self._hdu.data
        if isinstance(self._hdu, fits.BinTableHDU) and table.itemsize != self.get("NAXIS1"):
            raise ValueError(f"the columns of HDU {self.number} do not fill its rows")
        values = stored = _rectangular(table.field(n - 1))
        if (null := self.get(f"TNULL{n}")) is not None:
            if table.field(n - 1).dtype != object:
                stored = _rectangular(np.asarray(table)[table.dtype.names[n - 1]])
            values = np.ma.masked_where(_is_null(stored, values, null), values, copy=False)
        description = f"{self.text(f'TUCD{n}')} {self.text(f'TCOMM{n}')}"
        return SpectrumColumn(self.column_names[n - 1], values, self.text(f"TUNIT{n}"), "", description)

    def columns(self) -> list[SpectrumColumn]:
        """Every column of a table."""
        return [self.column(name) for name in self.column_names]


def is_fits(path: Path) -> bool:
    """Whether a file is FITS, gzipped or not."""
    if path.exists() and not path.is_file():
        raise InputError("It is a folder, a pipe or a device, and a file is needed.", Refusal.UNREADABLE)
    with unzipped(path).open("rb", buffering=0) as file:
        start = file.read(160)
    # A header printed above a text table starts the same way, but has line ends.
    return start.startswith(b"SIMPLE  =") and b"\n" not in start


@contextmanager
def open_fits(path: Path) -> Iterator[list[Hdu]]:
    """The HDUs of a file, none of which is cut short. Arrays taken from them outlive the block."""
    if not is_fits(path):
        raise InputError(f"{path} is not a FITS file.", Refusal.UNREADABLE, path)
    with unzipped(path).open("rb") as file, warnings.catch_warnings(action="ignore", category=AstropyWarning):
        size = file.seek(0, 2)
        file.seek(0)
        try:
            with fits.open(file, do_not_scale_image_data=True, ignore_missing_simple=True) as hdus:
                place = hdus[-1].fileinfo()
                # Some writers leave the last block unpadded, and astropy passes over a broken last header.
                needed = place["datSpan"] if isinstance(hdus[-1], fits.CompImageHDU) else hdus[-1].size
                file.seek(min(place["datLoc"] + place["datSpan"], size))
                if place["datLoc"] + needed > size or file.read(1) == b"X":
                    raise InputError(
                        f"{path} is cut short or corrupt. Copy it again.", Refusal.UNREADABLE, path
                    )
                yield [Hdu(hdu, number, path) for number, hdu in enumerate(hdus)]
        except (InputError, MemoryError):
            raise
        except Exception as error:  # astropy has many kinds for a bad file.
            raise InputError(
                f"{path} is cut short or corrupt ({error}).", Refusal.UNREADABLE, path
            ) from error


def _rectangular(cells: np.ndarray) -> np.ndarray:
    """A column with at most one axis to a cell. Short variable-length cells end in NaN."""
    if cells.dtype == object and all(cell.dtype.kind in "biuf" for cell in cells):
        padded = np.full((len(cells), max(map(np.size, cells), default=0)), np.nan)
        for row, cell in zip(padded, cells, strict=True):
            row[: cell.size] = cell.ravel()
        return padded
    if cells.dtype.kind in "SU":
        cells = np.strings.strip(np.strings.decode(cells, "latin-1") if cells.dtype.kind == "S" else cells)
    width = math.prod(cells.shape[1:])
    return np.asarray(cells).reshape(-1 if width == 1 else (len(cells), width))


def _is_null(stored: np.ndarray, values: np.ndarray, null: int | str) -> np.ndarray:
    if stored.dtype.kind == "U":  # in an ASCII table
        return stored == str(null).strip()
    # The standard gives TNULL as it is stored, but astropy writes an unsigned column's with TZERO added.
    return (stored == null) | ((values == null) & (values.dtype.kind == "u"))

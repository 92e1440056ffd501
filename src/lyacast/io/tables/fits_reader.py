"""Reading a FITS table. Plain columns come straight from the file's bytes, a block at a time."""

import json
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from astropy.io import fits

from lyacast.errors import InputError
from lyacast.io.fits import physical_values
from lyacast.io.tables.columns import Columns, Stored, choose_part, plain, spans, with_blanks

_BLOCK_BYTES = 2**25


def open_fits_table(path: Path, part: str | None = None) -> Stored:
    """The first table of the file, unless `part` gives an extension's name or number."""
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        tables = {
            place: hdu for place, hdu in enumerate(hdus) if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        }
        if not tables:
            raise InputError("it holds no table, only images, or it is truncated")
        labels = {hdu.name or str(place): place for place, hdu in reversed(tables.items())}
        if part is None or (part.isdigit() and int(part) in tables):
            place = int(part or min(tables))
        else:
            place = labels[choose_part(list(labels)[::-1], part.upper(), path.name)]
        hdu, offset = tables[place], hdus.fileinfo(place)["datLoc"]
        header, columns, row_type = hdu.header, list(hdu.columns), hdu.columns.dtype.newbyteorder(">")
    count, row_bytes = header["NAXIS2"], header["NAXIS1"]
    if path.stat().st_size < offset + count * row_bytes:
        raise InputError(f"it is truncated: its header promises {count:,} rows")
    by_name = {_unescape(column.name): column for column in columns}
    direct = isinstance(hdu, fits.BinTableHDU) and row_type.itemsize == row_bytes

    def blocks(names: Sequence[str], rows: int) -> Iterator[Columns]:
        with path.open("rb") as file:
            file.seek(offset)
            step = rows if rows * row_bytes <= 2 * _BLOCK_BYTES else max(_BLOCK_BYTES // row_bytes, 1)
            for start, stop in spans(count, step):
                records = np.fromfile(file, row_type, stop - start) if direct else None
                yield {name: column_between(by_name[name], records, start, stop) for name in names}

    def column_between(column: fits.Column, records: np.ndarray | None, start: int, stop: int) -> np.ndarray:
        if records is None or re.search("[XPQ]", column.format):
            with fits.open(path) as hdus:
                return plain(np.array(hdus[place].data[start:stop][column.name]))
        return _physical(records[column.name], column)

    units = {name: _unescape(column.unit) for name, column in by_name.items() if column.unit}
    return Stored(list(by_name), blocks, count, units, json.loads(header.get("LYAMETA", "{}")))


def _unescape(text: str) -> str:
    return re.sub(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4}))", lambda m: chr(int(m[1] or m[2], 16)), text)


def _physical(raw: np.ndarray, column: fits.Column) -> np.ndarray:
    """Stored values with the column's null value, offset and scale applied."""
    if column.format.endswith("L"):
        return with_blanks(raw == ord("T"), raw == 0)
    values = plain(raw)
    if values.dtype.kind == "U":
        return np.char.rstrip(values)
    blank = values == column.null if isinstance(column.null, int) else np.zeros((), bool)
    return with_blanks(physical_values(values, column.bscale or 1, column.bzero or 0), blank)

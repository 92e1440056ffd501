"""FITS tables, read and written by astropy a block of rows at a time."""

import json
import re
import warnings
from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units as u
from astropy.io import fits
from astropy.table import Column, Table

from lyacast.errors import InputError
from lyacast.io.gzipped import open_output
from lyacast.io.tables.columns import (
    BLOCK_BYTES,
    OpenTable,
    as_unit,
    choose_part,
    chosen_names,
    plain_columns,
    replace_values,
    spans,
    stacked,
)
from lyacast.io.tables.metadata import to_json
from lyacast.io.tables.spool import encoded, spooled

_RECORD_BYTES = 2880
# CHECKSUM has another meaning in FITS.
_PROVENANCE_CARDS = {"lyacast": "LYACAST", "model": "MODEL", "checksum": "MODELSUM", "seed": "SEED"}
_STALE_CARDS = ("CHECKSUM", "DATASUM")


def open_fits_table(path: Path, part: str | None) -> OpenTable:
    """The first table of the file, unless `part` gives an extension's name or number."""
    with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
        tables = [
            place for place, hdu in enumerate(hdus) if isinstance(hdu, fits.BinTableHDU | fits.TableHDU)
        ]
        if not tables:
            raise InputError("it holds no table, only images, or it is truncated")
        if part is None or (part.isdigit() and int(part) in tables):
            place = int(part or tables[0])
        else:
            names = [hdus[place].name or str(place) for place in tables]
            place = tables[names.index(choose_part(names, part.upper(), path.name))]
        count, row_bytes = hdus[place].header["NAXIS2"], hdus[place].header["NAXIS1"]
        if path.stat().st_size < hdus.fileinfo(place)["datLoc"] + count * row_bytes:
            raise InputError(f"it is truncated: its header promises {count:,} rows")

    def blocks(columns: Collection[str] | None, rows: int) -> Iterator[Table]:
        for start, stop in spans(count, min(rows, 8 * BLOCK_BYTES // max(row_bytes, 1) + 1)):
            # Opened for each block, or the pages of the whole file would stay in memory.
            with warnings.catch_warnings(action="ignore"), fits.open(path, character_as_bytes=True) as hdus:
                block = _read_rows(hdus[place], start, stop)
                block = block[chosen_names(block.colnames, columns)]
            yield block

    return OpenTable(blocks, count)


def _read_rows(hdu: fits.BinTableHDU, start: int, stop: int) -> Table:
    described = list(hdu.columns)
    hdu.data = hdu.data[start:stop]
    has_times = any(column.coord_type for column in described)
    table = Table.read(hdu, mask_invalid=False, unit_parse_strict="silent", astropy_native=has_times)
    for column in (column for column in described if column.name in table.colnames):
        values = table[column.name]
        if column.unit and isinstance(values, Column):
            values.unit = as_unit(_unescaped(column.unit))
        if np.ma.isMA(values) and (column.bscale or column.bzero):  # astropy looks for TNULL after scaling
            values.mask = np.asarray(hdu.data)[column.name] == column.null
    table.rename_columns(table.colnames, [_unescaped(name) for name in table.colnames])
    recorded = json.loads(table.meta.pop("LYAMETA", "{}"))
    ours = {*_STALE_CARDS, *(_PROVENANCE_CARDS.get(key, key) for key in recorded)}
    kept = {key: value for key, value in table.meta.items() if key and key not in ours}
    table.meta = {
        key: None if value is fits.card.UNDEFINED else value for key, value in kept.items()
    } | recorded
    return table


def write_fits(chunks: Iterator[Table], path: Path) -> None:
    with spooled(chunks, path.parent) as (pieces, extra, count), open_output(path) as file:
        for place, piece in enumerate(pieces):
            if plain_columns(piece, "O"):  # Arrays that differ in length share one heap, so go in one piece.
                file.write(_as_fits(stacked([each[extra:] for each in (piece, *pieces)])))
                return
            content = _as_fits(piece)
            with fits.open(BytesIO(content)) as hdus:
                header, start = hdus[1].header, hdus.fileinfo(1)["datLoc"]
            if place == 0:
                header["NAXIS2"] = count
                file.write(content[:_RECORD_BYTES] + header.tostring().encode())
            file.write(content[start + extra * header["NAXIS1"] : start + len(piece) * header["NAXIS1"]])
        file.write(bytes(-count * header["NAXIS1"] % _RECORD_BYTES))


def _as_fits(table: Table) -> bytes:
    table, content = encoded(table), BytesIO()
    if len(table.columns) > 999 or max(len(_escaped(name)) for name in table.colnames) > 68:
        raise InputError("FITS holds at most 999 columns, with names of 68 letters. Write Parquet or HDF5.")
    for column in plain_columns(table, "biu"):
        # A blank needs a value that no row has, which a short integer or a boolean may not leave.
        if (np.ma.is_masked(column) and column.dtype != np.int32) or column.dtype == np.int8:
            replace_values(table, column.name, column.data.astype(np.int64))
        if np.ma.is_masked(column):
            table[column.name].fill_value = np.iinfo(table[column.name].dtype).min
    for column in plain_columns(table, "biufS"):
        column.unit = column.unit and _fits_unit(column.unit)
    table.rename_columns(table.colnames, [_escaped(name) for name in table.colnames])
    table.meta = _cards(table.meta)
    with warnings.catch_warnings(action="ignore"):  # about names and units that are legal but unusual
        table.write(content, format="fits")
    return content.getvalue()


def _fits_unit(unit: u.UnitBase) -> u.UnitBase:
    """astropy leaves out a unit that the standard does not have; here it is written as text."""
    try:
        return u.UnrecognizedUnit(_escaped(unit.to_string("fits")))
    except (ValueError, TypeError):
        return u.UnrecognizedUnit(_escaped(str(unit)))


def _cards(meta: dict[str, Any]) -> dict[str, Any]:
    """Entries that are FITS cards as they stand, then the provenance, and all else as JSON."""

    def is_card(key: str, value: Any) -> bool:
        items = value if isinstance(value, list) else [value]
        is_simple = all(isinstance(item, str | int | float) and item == item for item in items)
        text = "".join(map(str, [key, *items]))
        return is_simple and (key.isupper() or key == "comments") and text == _escaped(text)

    own = {key: value for key, value in meta.items() if is_card(key, value)}
    rest = {key: value for key, value in meta.items() if key not in own}
    named = {card: rest[key] for key, card in _PROVENANCE_CARDS.items() if rest.get(key) is not None}
    ours = {card: value if isinstance(value, int) else _escaped(str(value)) for card, value in named.items()}
    return ours | own | {"LYAMETA": to_json(rest | {card: own[card] for card in own.keys() & ours})}


def _escaped(text: str) -> str:
    return re.sub(r"[^ -~]", lambda found: found[0].encode("unicode_escape").decode(), text)


def _unescaped(text: str) -> str:
    return re.sub(r"\\x[0-9a-f]{2}|\\u[0-9a-f]{4}", lambda found: chr(int(found[0][2:], 16)), text)

"""FITS tables, read and written by astropy a block of rows at a time."""

import gc
import warnings
from collections.abc import Collection, Iterator
from io import BytesIO
from pathlib import Path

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
)
from lyacast.io.tables.fits_text import (
    RECORD_CARD,
    escaped,
    escaped_cells,
    fits_one_card,
    header_cards,
    header_meta,
    stored_names,
    unescaped,
    unescaped_cells,
)
from lyacast.io.tables.spool import spooled

_RECORD_BYTES = 2880
# The header entry with the names and units that FITS could not hold, by the names that it has instead.
_ORIGINALS = "__original_columns__"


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
        kind, header, offset = type(hdus[place]), hdus[place].header.copy(), hdus.fileinfo(place)["datLoc"]
    count, row_bytes, heap_bytes = header["NAXIS2"], header["NAXIS1"], header.get("PCOUNT", 0)
    if path.stat().st_size < offset + count * row_bytes + heap_bytes:
        raise InputError(f"it is truncated: its header promises {count:,} rows")

    def blocks(columns: Collection[str] | None, rows: int) -> Iterator[Table]:
        # Arrays that differ in length share one heap, so a table with those comes in one block.
        step = count + 1 if heap_bytes else min(rows, 2 * BLOCK_BYTES // max(row_bytes, 1) + 1)
        with path.open("rb") as file:
            file.seek(offset)
            for start, stop in spans(count, step):
                header["NAXIS2"] = stop - start
                data = file.read(-1 if heap_bytes else (stop - start) * row_bytes)
                with warnings.catch_warnings(action="ignore"):
                    hdu = kind.fromstring(
                        header.tostring().encode() + data, character_as_bytes=True, uint=True
                    )
                    block = _as_table(hdu)
                if start:
                    gc.collect()  # An HDU refers to itself, so earlier blocks would pile up.
                yield block[chosen_names(block.colnames, columns)]

    return OpenTable(blocks, count)


def _as_table(hdu: fits.BinTableHDU) -> Table:
    has_times = any(column.coord_type for column in hdu.columns)
    table = Table.read(hdu, mask_invalid=False, unit_parse_strict="silent", astropy_native=has_times)
    for column in (column for column in hdu.columns if column.name in table.colnames):
        values, stored = table[column.name], np.asarray(hdu.data)[column.name]
        if column.unit and isinstance(values, Column):
            values.unit = as_unit(unescaped(column.unit))
        # astropy looks for TNULL after scaling, against the standard, and takes a null logical for false.
        if np.ma.isMA(values) and (column.bscale or column.bzero):
            values.mask = (stored == column.null) | (values.mask & (values.dtype.kind == "u"))
        elif column.format.endswith("L") and not stored.all():
            replace_values(table, column.name, np.ma.array(values, mask=stored == 0))
    for column in plain_columns(table, "S") if RECORD_CARD in hdu.header else ():
        if (text := unescaped_cells(np.asarray(column))).dtype.kind == "U":
            replace_values(table, column.name, text)
    table.meta = header_meta(table.meta)
    originals = table.meta.pop(_ORIGINALS, {})
    for name in originals.keys() & table.colnames:
        if "unit" in originals[name]:
            table[name].unit = as_unit(originals[name]["unit"])
    names = [originals.get(name, {}).get("name", unescaped(name)) for name in table.colnames]
    table.rename_columns(table.colnames, names)
    return table


def write_fits(chunks: Iterator[Table], path: Path) -> None:
    with spooled(chunks, path.parent, escaped_cells) as spool, open_output(path) as file:
        with warnings.catch_warnings(action="ignore"):  # about names and units that are legal but unusual
            _storable(spool.start).write(content := BytesIO(), format="fits")
            hdus = fits.HDUList.fromstring(content.getvalue())
            header, columns = hdus[1].header.copy(), hdus[1].columns
        file.write(hdus[0].header.tostring().encode())
        data_start = len(hdus[0].header.tostring() + header.tostring())
        header["NAXIS2"] = spool.row_count
        for number, column in enumerate(columns, 1):
            if column.bzero and column.null is not None:  # astropy leaves out the offset
                header[f"TNULL{number}"] = column.null = np.iinfo(np.int64).max
        file.write(header.tostring().encode())
        if spool.blocks is None:
            file.write(content.getbuffer()[data_start:])
            return
        for block in spool.blocks:
            rows = np.empty(len(block), columns.dtype.newbyteorder(">"))
            for column, values in zip(columns, block.itercols(), strict=True):
                rows[column.name] = _stored(values, column).reshape(rows[column.name].shape)
            file.write(rows.view(np.uint8).data)
        file.write(bytes(-spool.row_count * header["NAXIS1"] % _RECORD_BYTES))


def _stored(values: Column, column: fits.Column) -> np.ndarray:
    cells = np.asarray(values)
    if column.format.endswith("L"):
        return np.where(cells, ord("T"), ord("F"))
    if column.bzero:  # FITS holds unsigned integers as signed ones with an offset.
        cells = (cells - column.bzero).view(f"i{cells.itemsize}")
    return cells if column.null is None else np.where(np.ma.getmask(values), np.int64(column.null), cells)


def _storable(table: Table) -> Table:
    """The table with the types, names, units and header that FITS can hold."""
    table = Table(table, copy=False)
    if len(table.columns) > 999:
        raise InputError("FITS holds at most 999 columns. Write Parquet or HDF5.")
    for column in plain_columns(table, "biu"):
        # A blank needs a value that no row has, which a short integer or a boolean may not leave.
        if (np.ma.is_masked(column) and column.dtype not in (np.int32, np.uint64)) or column.dtype == np.int8:
            replace_values(table, column.name, column.data.astype(np.int64))
        if np.ma.is_masked(column):
            ends = np.iinfo(table[column.name].dtype)
            table[column.name].fill_value = ends.min or ends.max
    for column in plain_columns(table, "M"):
        replace_values(table, column.name, np.asarray(column).astype("S"))
    names = stored_names(table.colnames)
    originals = {new: {"name": old} for old, new in zip(table.colnames, names, strict=True) if new != old}
    table.rename_columns(table.colnames, names)
    for column in plain_columns(table, "biufS"):
        if (unit := column.unit) is not None:
            column.unit = _fits_unit(unit)
            if not fits_one_card(str(column.unit)):
                originals.setdefault(column.name, {})["unit"], column.unit = str(unit), None
    table.meta = header_cards({**table.meta, **({_ORIGINALS: originals} if originals else {})})
    return table


def _fits_unit(unit: u.UnitBase) -> u.UnitBase:
    """astropy leaves out a unit that the standard does not have; here it is written as text."""
    try:
        return u.UnrecognizedUnit(escaped(unit.to_string("fits")))
    except (ValueError, TypeError):
        return u.UnrecognizedUnit(escaped(str(unit)))

"""Spreadsheets (xlsx, xls, xlsb and ods), read whole by calamine."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from lyacast.errors import InputError
from lyacast.io.tables.columns import choose_part
from lyacast.io.tables.text.source import TextSource, rows_source
from lyacast.limits import MAX_DECOMPRESSED_BYTES, check_size

_EXACT_INTEGERS = 2**53


def sheet_source(path: Path, part: str | None) -> TextSource:
    """The sheet that `part` names, or else the only visible one with numbers in it."""
    try:
        _check_unpacked_size(path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            visible = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
            names = (
                visible if part is None else [choose_part([each.name for each in listed], part, path.name)]
            )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in names
            }
    except (CalamineError, BadZipFile) as error:
        raise InputError("it is a damaged or locked spreadsheet, or an archive to unpack first") from error
    tables = [name for name, rows in sheets.items() if any(type(c) in (int, float) for r in rows for c in r)]
    rows = [
        list(map(_as_typed, row))
        for row in sheets[choose_part(tables or list(filter(sheets.get, sheets)), None, path.name)]
    ]
    return rows_source(zip(*filter(any, zip(*rows, strict=True)), strict=True))  # without empty columns


def _check_unpacked_size(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size(max(size, 1), MAX_DECOMPRESSED_BYTES, "unpacked bytes of a spreadsheet")


def _as_typed(cell: Any) -> str:
    """A spreadsheet holds the id 7 as 7.0."""
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < _EXACT_INTEGERS
    return str(int(cell) if is_whole else cell)

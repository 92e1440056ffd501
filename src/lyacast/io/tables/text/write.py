"""Writing CSV and TSV with pyarrow, so that no cell runs as a formula in a spreadsheet."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from astropy.table import Table

from lyacast.io.gzipped import open_output
from lyacast.io.tables.arrow import to_arrow
from lyacast.io.tables.display import flat_columns
from lyacast.io.tables.spool import in_blocks

_FORMULA_START = r"^[-+=@\t\r]"
# Dashes, or a signed number with no operator after it: -5e-3, -27:48:31.2, +02d12m21s, -20.1+/-0.2.
_HARMLESS = r"^(-+|[+-]\.?\d([eE][+-]\d|\+/-|[^-+=*/^&(|!<>%@])*)$"


def write_text(
    chunks: Iterator[Table], path: Path, separator: str, originals: Iterator[pa.Table] | None
) -> None:
    """`originals` are the cells of the first columns, to be copied as they were written."""
    waiting = next(originals) if originals else None
    with open_output(path) as file:
        for place, block in enumerate(in_blocks(chunks)):
            columns = flat_columns(block)
            if place == 0:
                file.write(_lines([_as_text(pa.array([name]), separator) for name in columns], separator))
            copied = []
            if originals and waiting is not None:
                while len(waiting) < len(block):
                    waiting = pa.concat_tables([waiting, next(originals)])
                copied, waiting = waiting[: len(block)].columns, waiting[len(block) :]
            cells = []
            for number, values in enumerate(columns.values()):
                column = copied[number].combine_chunks() if number < len(copied) else to_arrow(values)
                if values.dtype.kind == "U":
                    column = _as_text(column, separator)
                elif column.type == pa.bool_():
                    column = pc.if_else(column, "True", "False")
                cells.append(column.cast(pa.string()))
            file.write(_lines(cells, separator))


def _as_text(cells: pa.Array, separator: str) -> pa.Array:
    """The cells with an apostrophe before each formula, and in quotes where a reader could mistake them."""
    special = f'[{separator}",;#%\t\r\n]'
    if not pc.any(pc.match_substring_regex(cells, f"{_FORMULA_START}|{special}")).as_py():
        return cells
    text = cells.dictionary_encode()
    distinct = text.dictionary
    is_formula = pc.and_not(
        *(pc.match_substring_regex(distinct, form) for form in (_FORMULA_START, _HARMLESS))
    )
    distinct = pc.if_else(is_formula, pc.binary_join_element_wise("'", distinct, ""), distinct)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(distinct, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(distinct, special), quoted, distinct).take(text.indices)


def _lines(columns: list[pa.Array], separator: str) -> pa.Buffer:
    """pyarrow's own writer would put every copied number in quotes."""
    if len(columns) == 1:  # where a blank cell would be an empty line, which is no row
        columns = [pc.replace_substring_regex(columns[0].fill_null(""), "^$", '""')]
    rows = pc.binary_join_element_wise(*columns, separator, null_handling="replace")
    lines = pa.concat_arrays([rows, pa.array([""])])
    return pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer()

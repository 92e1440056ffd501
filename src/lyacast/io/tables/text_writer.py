"""Writing CSV, TSV and ECSV."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.io.gzipped import open_output
from lyacast.io.tables.astropy_header import header_lines
from lyacast.io.tables.columns import FORMULA_STARTS, Columns, Units, row_count, rows_between, spans

# An array in each row that is no longer than this, such as a position, is spread over columns.
MAX_SPREAD = 16
_HARMLESS = re.compile(r"-+|[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def flatten(chunks: Iterator[Columns]) -> Iterator[Columns]:
    """Only 1-D columns: a spectrum in each row becomes a row for each of its pixels."""
    for chunk in chunks:
        sizes = {name: int(np.prod(values.shape[1:])) for name, values in chunk.items()}
        lines = longest if (longest := max(sizes.values())) > MAX_SPREAD else 1
        for span in spans(row_count(chunk), max(2**18 // lines, 1)):
            flat = {}
            for name, values in rows_between(chunk, *span).items():
                if sizes[name] == lines:
                    flat[name] = values.reshape(-1)
                elif values.ndim == 1:
                    flat[name] = values.repeat(lines)
                else:
                    parts = values.reshape(len(values), sizes[name]).T
                    flat |= {f"{name}_{place}": part.repeat(lines) for place, part in enumerate(parts)}
            yield flat


def guarded(text: np.ndarray) -> np.ndarray:
    """Text with an apostrophe before each cell that a spreadsheet would run."""
    risky = np.isin(text.astype("U1").view(np.uint32), [ord(start) for start in FORMULA_STARTS])
    risky[risky] = [not _HARMLESS.fullmatch(cell) for cell in text[risky]]
    return np.where(risky, np.char.add("'", text), text) if risky.any() else text


def write_csv(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    _write(flatten(chunks), path, ",", [])


def write_tsv(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    _write(flatten(chunks), path, "\t", [])


def write_ecsv(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    chunks = flatten(chunks)
    first = next(chunks)
    named = dict(zip(guarded(np.array(list(first))).tolist(), first.values(), strict=True))
    preamble = ["%ECSV 1.0", "---", "delimiter: ','", *header_lines(named, units, meta)]
    _write(chain([first], chunks), path, ",", preamble)


def _write(chunks: Iterator[Columns], path: Path, separator: str, preamble: list[str]) -> None:
    import pyarrow.csv

    from lyacast.io.tables.arrow import to_arrow_table

    first = next(chunks)
    header = io.StringIO()
    header.writelines(f"# {line}\n" for line in preamble)
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(guarded(np.array(list(first))))
    options = pyarrow.csv.WriteOptions(include_header=False, delimiter=separator, batch_size=2**13)
    with open_output(path) as file:
        file.write(header.getvalue().encode())
        for chunk in chain([first], chunks):
            cells = {name: _cells(values) for name, values in chunk.items()}
            pyarrow.csv.write_csv(to_arrow_table(cells), file, options)


def _cells(values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "b":  # as Python spells them; Arrow's are lower case
        return np.ma.array(np.where(np.ma.getdata(values), "True", "False"), mask=np.ma.getmask(values))
    return guarded(values) if values.dtype.kind == "U" else values

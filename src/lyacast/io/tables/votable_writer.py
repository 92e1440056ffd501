"""Writing a VOTable row by row, since astropy's writer needs the whole table at once."""

import re
import warnings
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from lyacast.io.gzipped import open_output
from lyacast.io.tables.columns import Columns, Units, row_count, rows_between, spans, to_json

_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")


def write_votable(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    first = next(chunks)
    opening = [
        '<?xml version="1.0" encoding="utf-8"?>',
        '<VOTABLE version="1.4" xmlns="http://www.ivoa.net/xml/VOTable/v1.3">',
        f'<INFO name="lyacast" value={quoteattr(to_json(meta))}/>',
        '<RESOURCE type="results"><TABLE>',
        *(
            _field(place, name, values, units.get(name))
            for place, (name, values) in enumerate(first.items(), 1)
        ),
        "<DATA><TABLEDATA>\n",
    ]
    with open_output(path) as file:
        file.write("\n".join(opening).encode())
        for chunk in chain([first], chunks):
            for span in spans(row_count(chunk), 2000):
                rows = zip(*map(_cells, rows_between(chunk, *span).values()), strict=True)
                text = "".join(f"<TR><TD>{'</TD><TD>'.join(row)}</TD></TR>\n" for row in rows)
                file.write(_NOT_XML.sub(" ", text).encode(errors="replace"))
        file.write(b"</TABLEDATA></DATA></TABLE></RESOURCE></VOTABLE>\n")


def _is_text(values: np.ndarray) -> bool:
    return values.dtype.kind == "U" or values.dtype == np.uint64  # which no VOTable number holds


def _field(place: int, name: str, values: np.ndarray, unit: str | None) -> str:
    if _is_text(values):
        kind, size = "unicodeChar", "*"
    else:
        kind = {"b": "boolean", "f": "double" if values.itemsize > 4 else "float"}.get(
            values.dtype.kind, "long"
        )
        size = "x".join(map(str, values.shape[:0:-1]))
    attributes = {
        "ID": f"col{place}",
        "name": name,
        "datatype": kind,
        "arraysize": size,
        "unit": _vo_unit(unit),
    }
    # An ID is needed only where the name cannot serve as one, and astropy shows it in place of the name.
    if re.fullmatch(r"[A-Za-z_][\w.-]*", name, re.ASCII):
        del attributes["ID"]
    return f"<FIELD {' '.join(f'{key}={quoteattr(value)}' for key, value in attributes.items() if value)}/>"


def _vo_unit(unit: str | None) -> str | None:
    from astropy import units

    try:
        with warnings.catch_warnings(action="ignore"):
            return unit and units.Unit(unit).to_string("vounit")
    except ValueError:
        return unit


def _cells(values: np.ndarray) -> list[str]:
    def word(cell: Any) -> str:
        return (
            "" if cell is None else {"nan": "NaN", "inf": "+Inf", "-inf": "-Inf"}.get(text := str(cell), text)
        )

    write = escape if values.dtype.kind == "U" else word
    if values.ndim == 1:
        return [write(cell) for cell in values.tolist()]
    return [" ".join(map(write, row.ravel().tolist())) for row in values]

"""Writing a FITS binary table as a stream of bytes, so that it can be gzipped and needs only numpy."""

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.io.gzipped import open_output
from lyacast.io.tables.columns import Columns, Units, to_json
from lyacast.io.tables.spool import Records, spooled

_CARD, _BLOCK = 80, 2880
_LETTERS = {"b1": "L", "u1": "B", "i2": "I", "i4": "J", "i8": "K", "f4": "E", "f8": "D"}
# FITS has no such types. It holds uint64 as int64 with an offset.
_STORED_AS = {"i1": "i2", "u2": "i4", "u4": "i8", "u8": "i8", "f2": "f4", "f16": "f8"}
_UINT64_OFFSET = 2**63
# CHECKSUM has another meaning in FITS.
_PROVENANCE_KEYS = {"lyacast": "LYACAST", "model": "MODEL", "checksum": "MODELSUM", "seed": "SEED"}


def write_fits(chunks: Iterator[Columns], path: Path, units: Units, meta: dict[str, Any]) -> None:
    with spooled(chunks, path.parent) as records, open_output(path) as file:
        fields = {name: records.dtype[name] for name in records.dtype.names or ()}
        if len(fields) > 999:
            raise InputError("A FITS table holds at most 999 columns. Write Parquet or HDF5.")
        codes = {name: field.base.str[1:] for name, field in fields.items()}
        row = np.dtype(
            [(name, ">" + _STORED_AS.get(code, code), fields[name].shape) for name, code in codes.items()]
        )
        file.write(_header({"SIMPLE": True, "BITPIX": 8, "NAXIS": 0, "EXTEND": True}))
        file.write(_header(_table_cards(records, row, units) | _meta_cards(meta)))
        for block in records.packed(row):
            for name, code in codes.items():
                if code == "b1":
                    block[name].view("u1")[...] = np.where(block[name], ord("T"), ord("F"))
                elif code == "u8":
                    block[name] ^= -_UINT64_OFFSET
            file.write(block.view("u1").data)
        file.write(bytes(-records.count * row.itemsize % _BLOCK))


def _table_cards(records: Records, row: np.dtype, units: Units) -> dict[str, Any]:
    names = row.names or ()
    cards: dict[str, Any] = {"XTENSION": "BINTABLE", "BITPIX": 8, "NAXIS": 2, "NAXIS1": row.itemsize}
    cards |= {"NAXIS2": records.count, "PCOUNT": 0, "GCOUNT": 1, "TFIELDS": len(names)}
    for number, name in enumerate(names, 1):
        base, shape = row[name].base, row[name].shape
        axes = (base.itemsize, *shape[::-1]) if base.kind == "S" else shape[::-1]
        offset = _UINT64_OFFSET if records.dtype[name].base == np.uint64 else 0
        if len(_ascii(name)) > 68:
            raise InputError(f"The column name {name!r} is too long for FITS. Write another format.")
        cards[f"TTYPE{number}"] = name
        cards[f"TFORM{number}"] = f"{prod(axes) if axes else ''}{_LETTERS.get(base.str[1:], 'A')}"
        optional = {
            "TUNIT": re.sub(r"^1e\+?(-?)0*(\d+)", r"10**\1\2", units[name]) if name in units else None,
            "TDIM": f"({','.join(map(str, axes))})" if shape else None,
            "TZERO": offset or None,
            "TNULL": records.nulls[name] - offset if name in records.nulls else None,
        }
        cards |= {f"{key}{number}": value for key, value in optional.items() if value is not None}
    return cards


def _meta_cards(meta: dict[str, Any]) -> dict[str, Any]:
    cards = {key: meta[name] for name, key in _PROVENANCE_KEYS.items() if meta.get(name) is not None}
    return {"LONGSTRN": "OGIP 1.0", **cards, "LYAMETA": to_json(meta)} if meta else {}


def _ascii(text: str) -> str:
    return "".join(c if " " <= c <= "~" else c.encode("unicode_escape").decode() for c in text)


def _header(cards: dict[str, Any]) -> bytes:
    lines = []
    for key, value in cards.items():
        if isinstance(value, int | np.integer):
            lines.append(f"{key:8}= {'FT'[value] if isinstance(value, bool) else value:>20}")
            continue
        pieces = [""]
        for letter in _ascii(str(value)):
            if len(pieces[-1]) > 65:
                pieces.append("")
            pieces[-1] += "''" if letter == "'" else letter
        starts = [f"{key:8}= ", *["CONTINUE  "] * (len(pieces) - 1)]
        pieces = [f"{piece}&" for piece in pieces[:-1]] + [pieces[-1].ljust(8)]
        lines += [f"{start}'{piece}'" for start, piece in zip(starts, pieces, strict=True)]
    text = "".join(line.ljust(_CARD) for line in [*lines, "END"])
    return (text + " " * (-len(text) % _BLOCK)).encode()

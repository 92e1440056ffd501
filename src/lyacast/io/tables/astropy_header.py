"""How astropy keeps units, metadata and masks in ECSV, HDF5 and Parquet files."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from lyacast.io.tables.columns import Columns, Stored, Units, to_json, with_blanks


def header_lines(columns: Columns, units: Units, meta: dict[str, Any]) -> list[str]:
    import yaml

    described = [
        {"name": name, "datatype": "string" if values.dtype.kind == "U" else values.dtype.name}
        | ({"unit": units[name]} if name in units else {})
        for name, values in columns.items()
    ]
    header = {"datatype": described, "meta": json.loads(to_json(meta)), "schema": "astropy-2.0"}
    return yaml.safe_dump(header, default_flow_style=None, sort_keys=False, width=10**6).splitlines()


def read_units(lines: list[str]) -> Units:
    from astropy.table.meta import get_header_from_yaml

    described = get_header_from_yaml(lines)["datatype"]
    return {column["name"]: column["unit"] for column in described if column.get("unit")}


def with_masks(stored: Stored) -> Stored:
    """A table with each column `NAME.mask` applied to `NAME`, and hidden."""
    masks = {name: f"{name}.mask" for name in stored.names if f"{name}.mask" in stored.names}

    def blocks(names: Sequence[str], rows: int) -> Iterator[Columns]:
        for block in stored.blocks([*names, *(masks[name] for name in names if name in masks)], rows):
            yield {
                name: with_blanks(block[name], block[masks[name]]) if name in masks else block[name]
                for name in names
            }

    return replace(stored, names=[name for name in stored.names if name not in masks.values()], blocks=blocks)

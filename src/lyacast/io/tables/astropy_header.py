"""The YAML header in which astropy keeps units and metadata in ECSV, HDF5 and Parquet files."""

import json
from typing import Any

from lyacast.io.tables.columns import Columns, Units, to_json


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

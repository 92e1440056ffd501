"""What a table says besides its cells: provenance, and astropy's header in HDF5 and Parquet files."""

import json
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any

import numpy as np
from astropy.table import Table, represent_mixins_as_columns
from astropy.table.meta import get_header_from_yaml
from astropy.table.serialize import _construct_mixins_from_columns
from astropy.time import Time

from lyacast.io.tables.columns import as_unit, chosen_names


def to_json(meta: Mapping[str, Any], indent: int | None = None) -> str:
    def plain(value: Any) -> Any:
        return value.tolist() if type(value) is np.ndarray or isinstance(value, np.generic) else str(value)

    return json.dumps(meta, default=plain, indent=indent)


class AstropyHeader:
    """Units, descriptions and metadata, and how masks, coordinates and times were split into columns.

    astropy applies these only to a file that it reads whole.
    """

    def __init__(self, lines: Sequence[str]) -> None:
        header = get_header_from_yaml(lines) if lines else {}
        self._columns = {column["name"]: column for column in header.get("datatype", ())}
        self._meta = header.get("meta", {})

    def needed(self, names: Sequence[str], wanted: Collection[str] | None) -> list[str]:
        """Which of the stored columns to read."""
        return chosen_names(names, None if "__serialized_columns__" in self._meta else wanted)

    def applied_to(self, table: Table) -> Table:
        for name in self._columns.keys() & table.colnames:
            column, described = table[name], self._columns[name]
            column.unit = as_unit(described["unit"]) if described.get("unit") else None
            for label in described.keys() & {"description", "format", "meta"}:
                setattr(column, label, described[label])
        table.meta.update(deepcopy(self._meta))  # which astropy uses up
        return _construct_mixins_from_columns(table)


def without_mixins(table: Table) -> Table:
    """For a format with only plain columns: times as values, and coordinates as `NAME.ra` and so on."""
    table = Table(table, copy=False)
    for name in table.colnames:
        if isinstance(table[name], Time):
            table[name] = table[name].value
    return represent_mixins_as_columns(table)

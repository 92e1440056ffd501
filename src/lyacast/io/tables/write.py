"""Writing a table, whole or in chunks."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lyacast.io.atomic import atomic_path, check_output


def check_table_output(path: str | Path, *, overwrite: bool = False, inputs: Iterable[Any] = ()) -> None:
    check_output(path, overwrite=overwrite, inputs=inputs)


def write_table(
    table: Any,
    path: str | Path,
    *,
    meta: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
) -> None:
    write_chunks([table], path, meta=meta, overwrite=overwrite, inputs=inputs)


def write_chunks(
    chunks: Iterable[Any],
    path: str | Path,
    *,
    meta: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    inputs: Iterable[Any] = (),
) -> None:
    from astropy.table import Table, vstack

    check_table_output(path, overwrite=overwrite, inputs=inputs)
    table = vstack([Table(chunk) for chunk in chunks], metadata_conflicts="silent")
    table.meta = {"LYACAST": json.dumps(meta)}
    with atomic_path(path) as scratch:
        table.write(scratch)


def format_table(table: Any, max_rows: int | None = None) -> str:
    from astropy.table import Table

    return "\n".join(Table(table).pformat(max_lines=max_rows or -1, max_width=-1))

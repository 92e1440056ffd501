"""Reading and writing galaxy tables, against astropy.table."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from astropy.table import Table

from benchmarks.timing import Comparison, best_seconds
from lyacast.io.tables.read import read_table
from lyacast.io.tables.write import write_table

ROWS = {"csv": 200_000, "fits": 2_000_000, "parquet": 2_000_000}


def _galaxies(rows: int) -> Table:
    random = np.random.default_rng(0)
    numbers = {name: random.normal(size=rows) for name in ("z", "m_uv", "beta", "mass", "sfr")}
    flags = np.where(random.random(rows) < 0.1, "outside_training_range", "")
    return Table({"id": np.arange(rows), **numbers, "flags": flags})


def measure() -> Iterator[Comparison]:
    for extension, rows in ROWS.items():
        table = _galaxies(rows)
        with TemporaryDirectory() as folder:
            path = Path(folder, f"table.{extension}")
            theirs = best_seconds(partial(table.write, path, overwrite=True), 2)
            ours = best_seconds(partial(write_table, table, path, overwrite=True), 2)
            yield Comparison(f"Write {rows:,} galaxies as .{extension}", "astropy Table.write", ours, theirs)
            ours, theirs = (best_seconds(partial(read, path), 2) for read in (read_table, Table.read))
            note = "astropy leaves text as bytes, and numbers big-endian" if extension == "fits" else ""
            yield Comparison(
                f"Read {rows:,} galaxies from .{extension}", "astropy Table.read", ours, theirs, note=note
            )

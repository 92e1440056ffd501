"""The two tables that Runnholm et al. 2020 print."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lyacast.galaxy.catalog import Catalog, ColumnsLike, read_galaxies
from lyacast.io.model_file import PACKAGED_DATA

SAMPLE_FILES = {
    "lars": PACKAGED_DATA / "lars.csv",
    "green-peas": PACKAGED_DATA / "green_peas_as_printed.csv",
}


def lars() -> Catalog:
    """Tables 1–3: all 42 LARS and eLARS galaxies. The paper fits the 37 with Lyα S/N ≥ 1."""
    return read_galaxies(SAMPLE_FILES["lars"])


def green_peas() -> Catalog:
    """Table 8, as printed: 25 Green Peas.

    Unlike LARS, its `f_cov` is evidently the residual flux, 1 − F_cov, and its lines are corrected for dust.
    """
    return read_galaxies(SAMPLE_FILES["green-peas"])


def is_packaged(source: Any) -> bool:
    """Whether `source` is the word "lars" or "green-peas", and no file has that name."""
    return isinstance(source, str) and source in SAMPLE_FILES and not Path(source).is_file()


def read_sample(source: Any, columns: ColumnsLike = None, *, extra: Sequence[str] = ()) -> Catalog:
    """`read_galaxies`, which also takes the packaged tables by name. `columns` does not apply to those."""
    if is_packaged(source):
        source, columns = SAMPLE_FILES[source], None
    return read_galaxies(source, columns, extra=extra)


def source_name(source: Any) -> str:
    """What to call a table in a summary."""
    return Path(source).name if isinstance(source, str | Path) else "the table"

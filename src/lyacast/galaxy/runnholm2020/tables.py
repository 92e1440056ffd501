"""The two tables that Runnholm et al. 2020 print."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import Catalog, ColumnOptions, ColumnsLike, read_galaxies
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
    """`read_galaxies`, which also takes the packaged tables by name."""
    return read_galaxies(SAMPLE_FILES[source] if is_packaged(source) else source, columns, extra=extra)


def share_options(columns: ColumnsLike, *sources: Any) -> list[ColumnsLike]:
    """The column options for each of several tables. Packaged tables, and those already read, take none."""
    takers = [not is_packaged(source) and not isinstance(source, Catalog) for source in sources]
    if not any(takers) and ColumnOptions.of(columns).settings():
        raise InputError(
            "The column options could mean either table. Convert one first with `lyacast galaxy derive`, "
            "or save a fit and test it with `lyacast galaxy validate TABLE --relation FILE`."
        )
    return [columns if takes else None for takes in takers]


def source_name(source: Any) -> str:
    """What to call a table in a summary."""
    return Path(source).name if isinstance(source, str | Path) else "the table"

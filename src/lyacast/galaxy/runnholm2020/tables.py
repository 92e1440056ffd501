"""The two tables that Runnholm et al. 2020 print."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.read import Catalog, ColumnOptions, ColumnsLike, read_galaxies
from lyacast.io.model_file import PACKAGED_DATA
from lyacast.io.tables.read import read_table

SAMPLE_FILES = {
    "lars": PACKAGED_DATA / "lars.csv",
    "green-peas": PACKAGED_DATA / "green_peas_as_printed.csv",
}
_TABLE_8_CONVENTIONS = ColumnOptions(units={"f_cov": "residual"}, dust_corrected=True)
_AS_PRINTED = (
    "As in the paper, its variables take the Green Peas as printed, although their f_cov is the residual "
    "flux and their lines are corrected for dust."
)


class PaperCatalog(Catalog):
    """One of the paper's tables. They list no redshifts, but their galaxies are local."""


class GreenPeasCatalog(PaperCatalog):
    """Table 8, read by its own conventions, which the paper's relations do not apply."""


def lars() -> Catalog:
    """Tables 1–3 of Runnholm et al. 2020: all 42 LARS and eLARS galaxies. It fits the 37 with Lyα S/N ≥ 1.

    Returns:
        A catalogue that the galaxy functions take in place of a table. Its `table` is an astropy table in
        lyacast's column names and units.

    Example:
        >>> import lyacast
        >>> len(lyacast.lars().table)
        42
    """
    read = read_galaxies(SAMPLE_FILES["lars"])
    return PaperCatalog(read.table, read.galaxies, read.mapping)


def green_peas() -> Catalog:
    """Table 8 of Runnholm et al. 2020: 25 Green Peas.

    Unlike LARS's, its `f_cov` is evidently the residual flux, 1 − F_cov, and its lines are corrected for
    dust. The catalogue carries these conventions. Only a linear relation in one of the paper's own sets of
    variables takes the numbers as printed, as the paper does.

    Returns:
        A catalogue that the galaxy functions take in place of a table. Its `table` holds the numbers as
        printed and the `ew_lya` that they stand for, but not the conventions, so pass the catalogue itself.

    Example:
        >>> import lyacast
        >>> peas = lyacast.green_peas()
        >>> print(peas.table["f_cov"][0], peas.galaxies.values["f_cov"][0].round(2))
        0.74 0.26
    """
    table = read_table(SAMPLE_FILES["green-peas"])
    # The paper worked out the FUV from Lyα's flux and EW, so it is the continuum at Lyα and needs no slope.
    table["ew_lya"] = table["lum_lya"] / table["lum_fuv"]
    read = read_galaxies(table, _TABLE_8_CONVENTIONS)
    return GreenPeasCatalog(read.table, read.galaxies, read.mapping)


_CATALOGS = {"lars": lars, "green-peas": green_peas}


def is_packaged(source: Any) -> bool:
    """Whether `source` is the word "lars" or "green-peas", and no file has that name."""
    return isinstance(source, str) and source in SAMPLE_FILES and not Path(source).is_file()


def is_local_sample(source: Any) -> bool:
    """Whether `source` is one of the paper's tables, which need no redshifts."""
    return is_packaged(source) or isinstance(source, PaperCatalog)


def read_sample(
    source: Any, columns: ColumnsLike = None, *, extra: Sequence[str] = (), as_printed: bool = False
) -> Catalog:
    """`read_galaxies`, which also takes the packaged tables by name, and the Green Peas `as_printed`."""
    if is_packaged(source):
        source = _CATALOGS[source]()
    if not (as_printed and isinstance(source, GreenPeasCatalog)):
        return read_galaxies(source, columns, extra=extra)
    catalog = read_galaxies(source.table, columns, extra=extra)
    if catalog.mapping.options.settings():
        return catalog
    return replace(catalog, mapping=replace(catalog.mapping, notes=(_AS_PRINTED,)))


def share_options(columns: ColumnsLike, *sources: Any) -> list[ColumnsLike]:
    """The column options for each of several tables. Packaged tables, and those already read, take none."""
    takers = [not is_packaged(source) and not isinstance(source, Catalog) for source in sources]
    if not any(takers) and ColumnOptions.of(columns).settings():
        raise InputError(
            "The column options could mean either table. Convert one first with `lyacast galaxy derive`, "
            "or save a fit and score it on the second table, by giving its file as `relation=`.",
            Refusal.AMBIGUOUS,
        )
    return [columns if takes else None for takes in takers]


def source_name(source: Any) -> str:
    """What to call a table in a summary."""
    return Path(source).name if isinstance(source, str | Path) else "the table"

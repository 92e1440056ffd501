"""Choosing SDSS spectra from a quasar catalogue."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lyacast.arrays import Bools
from lyacast.errors import InputError
from lyacast.io.spectra.redshifts import Columns
from lyacast.io.spectra.sources import parse_sdss_name, sdss_name
from lyacast.quasar.training.catalog import BAL_ABOVE

_SNR_NAMES = ("sn_median_all", "snr_spec", "snr", "sn", "s/n")


@dataclass(frozen=True)
class SdssSelection:
    """`names` are the chosen plate-MJD-fibres, and `counts` the rows left after each cut."""

    names: tuple[str, ...]
    counts: dict[str, int]


def select_sdss(
    catalog: str | Path,
    *,
    min_snr: float | None = None,
    z_min: float | None = None,
    z_max: float | None = None,
    no_bal: bool = False,
    z_column: str | None = None,
    limit: int | None = None,
    seed: int = 0,
) -> SdssSelection:
    """The spectra of a quasar catalogue, such as DR16Q, that pass some cuts.

    Args:
        catalog: a table with the columns plate, mjd and fiberid, or with ids such as "7102-56666-0129".
        min_snr: keep a median S/N a pixel above this. A blank S/N fails the cut.
        z_min, z_max: keep redshifts in this range. A blank redshift fails the cut.
        no_bal: leave out quasars that are marked as having broad absorption lines.
        z_column: the redshift column, if its name does not show it.
        limit: keep at most this many, drawn at random.
        seed: of that draw. With the same seed, a larger limit contains a smaller one.

    Returns:
        `names`, the plate-MJD-fibres to give to `fetch_sdss`, and `counts`, the rows left after each cut.

    Raises:
        InputError: if the catalogue lacks a column that a cut needs, or no spectrum passes.

    Example:
        >>> import lyacast
        >>> lyacast.write_table({"id": ["7102-56666-0129", "7102-56666-0130"], "z": [2.4, 1.1]}, "qso.csv")
        >>> lyacast.select_sdss("qso.csv", z_min=2.1).names
        ('7102-56666-0129',)
    """
    columns = Columns(Path(catalog).expanduser())
    ids = _plate_mjd_fiber(columns)
    cuts = {"rows": np.ones(len(ids), bool), "with a plate, MJD and fibre": (ids > 0).all(axis=1)}
    if min_snr is not None:
        name = _column(columns, _SNR_NAMES, "`min_snr=`")
        cuts[f"with {name} > {min_snr:g}"] = columns.numbers(name) > min_snr
    if z_min is not None or z_max is not None:
        names = columns.redshift_columns(z_column)
        low, high, z = z_min or 0.0, np.inf if z_max is None else z_max, columns.first_redshifts(names)[0]
        cuts[f"with {' or '.join(names)} from {low:g} to {high:g}"] = (z >= low) & (z <= high)
    if no_bal:
        cuts["without broad absorption lines"] = ~_is_bal(columns)
    kept = np.logical_and.accumulate(list(cuts.values()))
    counts = dict(zip(cuts, kept.sum(axis=1).tolist(), strict=True))

    rows = np.flatnonzero(kept[-1])
    if not rows.size:
        raise InputError(f"No spectrum of {catalog} passes the cuts: {describe_counts(counts)}.")
    if limit is not None and limit < rows.size:
        rows = np.sort(np.random.default_rng(seed).permutation(rows)[: max(limit, 0)])
        counts["drawn at random"] = rows.size
    return SdssSelection(tuple(sdss_name(*row) for row in ids[rows].tolist()), counts)


def describe_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {what}" for what, count in counts.items())


def _column(columns: Columns, names: tuple[str, ...], purpose: str) -> str:
    if name := columns.first(names):
        return name
    raise InputError(f"{purpose} needs a column {' or '.join(names)}, which {columns.path} lacks.")


def _plate_mjd_fiber(columns: Columns) -> np.ndarray:
    if (numbers := columns.plate_mjd_fiber()) is not None:
        return np.column_stack(numbers)
    cells = columns[
        _column(columns, ("id", "name", "file"), "Without the columns plate, mjd and fiberid, fetching")
    ]
    return np.array([parse_sdss_name(cell) or (-1, -1, -1) for cell in cells.astype(str).tolist()]).reshape(
        -1, 3
    )


def _is_bal(columns: Columns) -> Bools:
    _column(columns, (*BAL_ABOVE, "flag"), "`no_bal=True`")
    marks = [columns.numbers(name) > level for name, level in BAL_ABOVE.items() if name in columns.names]
    for name, word in (("flag", "bal"), ("bal", "true"), ("bal", "y")):
        if name in columns.names:
            marks.append(np.strings.find(np.strings.lower(columns[name].astype(str)), word) >= 0)
    return np.logical_or.reduce(marks)

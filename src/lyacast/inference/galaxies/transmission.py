"""Each galaxy's IGM transmission: its observed Lyα over the predicted."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from astropy.table import Table
from scipy.special import ndtri

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import PROBABILITIES, SUFFIXES
from lyacast.galaxy.catalog.lya_sense import check_lya
from lyacast.galaxy.catalog.read import Catalog, ColumnsLike, TableLike
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import (
    load_relation,
    read_for,
    row_flags,
    with_predictions,
)
from lyacast.galaxy.relation import Relation
from lyacast.inference.galaxies.sample import NON_DETECTION_SNR, compare, unclear_rows, with_limit_sigma
from lyacast.limits import MAX_DRAWS, check_size
from lyacast.provenance import provenance, with_provenance
from lyacast.result import Result

# A Fibonacci lattice covers the prediction and the noise evenly, so quantiles need no random draws.
_POINTS, _STRIDE = 233, 144
_LATTICE = (np.arange(_POINTS) * np.array([[1], [_STRIDE]]) % _POINTS + 0.5) / _POINTS
_BLOCK = 2048
_USUAL_LIMIT_SIGMA = 3.0  # of the limit that a faint measurement is turned into
WHAT_A_ROW_NEEDS = "A galaxy needs both an observed Lyα and something to predict it from, such as m_uv."


def _limit_sigma(catalog: Catalog) -> float:
    return catalog.mapping.options.limit_sigma or _USUAL_LIMIT_SIGMA


def _ratios(
    galaxies: Galaxies, relation: Relation, limit_sigma: float, uniforms: Floats
) -> tuple[Floats, dict[str, np.ndarray]]:
    """Observed over predicted, and flags. `uniforms` sets the prediction and the noise: (2, draws, rows)."""
    observed, expected = compare(galaxies, relation)
    faint = ~observed.is_limit & (observed.value < NON_DETECTION_SNR * observed.error)
    level = np.where(faint, np.maximum(observed.value, 0) + limit_sigma * observed.error, observed.value)
    is_limit, unclear = observed.is_limit | faint, unclear_rows(galaxies, observed)
    light = level + np.where(is_limit, 0, observed.error) * ndtri(uniforms[1])
    flags = {
        "upper_limit": is_limit & ~unclear,
        "lya_needs_error": unclear,
        "no_observed_lya": np.isnan(observed.value) & ~unclear,
    }
    # Past the calibrated redshifts is where transmissions are meant to be measured.
    flags |= {name: rows for name, rows in expected.flags.items() if name != "beyond_calibrated_redshift"}
    with np.errstate(over="ignore", invalid="ignore"):
        return light * np.exp(-np.log(10) * expected.quantile(uniforms[0])), flags


def transmission_columns(catalog: Catalog, relation: Relation) -> dict[str, np.ndarray]:
    """The columns that `galaxy_transmission` adds, for a table or a chunk of one."""
    galaxies = catalog.galaxies
    quantiles, flags = np.empty((3, galaxies.size)), dict[str, np.ndarray]()
    places = PROBABILITIES * _POINTS - 0.5
    below, beyond = places.astype(int), (places % 1)[:, None]
    for start in range(0, max(galaxies.size, 1), _BLOCK):
        rows = np.arange(start, min(start + _BLOCK, galaxies.size))
        ratios, raised = _ratios(galaxies.take(rows), relation, _limit_sigma(catalog), _LATTICE[..., None])
        ordered = np.sort(ratios.T.astype(np.float32, order="C")).T
        quantiles[:, rows] = ordered[below] * (1 - beyond) + ordered[below + 1] * beyond
        for name, where in raised.items():
            flags.setdefault(name, np.zeros(galaxies.size, dtype=bool))[rows] = where
    columns = {f"transmission{suffix}": row for suffix, row in zip(SUFFIXES, quantiles.round(6), strict=True)}
    text = row_flags(galaxies, flags)
    return columns | {"transmission_is_limit": flags["upper_limit"], "flags": text}


def transmission_meta(relation: Relation, catalog: Catalog) -> dict[str, Any]:
    return provenance(model=relation.name, checksum=relation.checksum, columns=catalog.mapping.settings())


@dataclass
class Tally:
    """How many rows of each kind the tables so far held."""

    measured: int = 0
    limits: int = 0
    failed: int = 0

    def add(self, table: Table) -> Tally:
        known, limit = np.isfinite(table["transmission"]), table["transmission_is_limit"]
        self.measured += int(np.sum(known & ~limit))
        self.limits += int(np.sum(known & limit))
        self.failed += int(np.sum(~known))
        return self

    def summary(self) -> str:
        failed = f", {self.failed:,} rows without a result (see flags)" if self.failed else ""
        return f"Transmissions: {self.measured:,} measured, {self.limits:,} upper limits{failed}."


@dataclass(frozen=True, repr=False, eq=False)
class Transmissions(Result):
    """Observed over predicted Lyα for each galaxy.

    Attributes:
        table: the input, then `transmission` (the median), its `_p16` and `_p84` partners,
            `transmission_is_limit` and `flags`. For a limit, all three are the limit over the prediction.
        galaxies: the input's measurements, in lyacast's names and units.
        relation: the one that made the predictions.
        limit_sigma: how many times its error a measurement under 2σ was raised by, to become a limit.

    Example:
        >>> import lyacast
        >>> result = lyacast.galaxy_transmission({"z": [7.0], "m_uv": [-20.0], "ew_lya": [20.0]})
        >>> result.sample(100).shape
        (100, 1)
    """

    table: Table
    galaxies: Galaxies
    relation: Relation
    limit_sigma: float

    _drawn_by: ClassVar[str] = "galaxy.reionization:plot_transmissions"

    def sample(self, draws: int, *, seed: int = 0) -> Floats:
        """Draws of each galaxy's transmission, or of its limit, shape (draws, galaxies).

        Args:
            draws: how many to make of each galaxy.
            seed: of the random numbers.
        """
        check_size(draws, MAX_DRAWS, "draws")
        check_size(draws * max(self.galaxies.size, 1), 100 * MAX_DRAWS, "values (draws × galaxies)")
        uniforms = np.random.default_rng(seed).random((2, draws, self.galaxies.size))
        return _ratios(self.galaxies, self.relation, self.limit_sigma, uniforms)[0]

    def summary(self) -> str:
        return Tally().add(self.table).summary()

    def to_table(self) -> Table:
        return self.table


def galaxy_transmission(
    source: TableLike,
    *,
    relation: str | Path | Relation = "default",
    limit_sigma: float | None = None,
    columns: ColumnsLike = None,
) -> Transmissions:
    """Divide each galaxy's observed Lyα luminosity, flux or EW by the distribution predicted for it.

    With the default relation, 1 is what galaxies of the same kind show after reionization. Their own
    scatter carries single galaxies far above or below it.

    Args:
        source: the galaxies, in any form that `read_galaxies` takes, with `z`, predictors and observed Lyα.
        relation: anything that `load_relation` takes.
        limit_sigma: a measurement under 2σ becomes an upper limit, this many times its error above it (or
            above zero); by default 3. The table's own limits keep whatever significance they have.
        columns: which of the table's columns hold which variables, as for `read_galaxies`.

    Returns:
        A result whose `table` has the input's columns, then `transmission`, its `_p16` and `_p84` partners,
        `transmission_is_limit` and `flags`.

    Raises:
        InputError: if a column's meaning is open to doubt, there are no redshifts, or no row has a result.

    Example:
        >>> import lyacast
        >>> galaxy = {"z": [7.0], "m_uv": [-20.0], "beta": [-2.3], "ew_lya": [50.0]}
        >>> print(lyacast.galaxy_transmission(galaxy).table["transmission"][0].round(1))
        3.1
    """
    loaded = load_relation(relation)
    catalog = read_for(loaded, source, with_limit_sigma(columns, limit_sigma))
    check_lya([catalog])
    table = with_predictions(catalog.table, transmission_columns(catalog, loaded))
    if not np.isfinite(table["transmission"]).any():
        raise InputError(f"No row has a result. {WHAT_A_ROW_NEEDS}")
    table.meta = with_provenance(table.meta, transmission_meta(loaded, catalog))
    return Transmissions(table, catalog.galaxies, loaded, _limit_sigma(catalog))

"""One neutral fraction from the damping wings of several quasars."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from astropy.table import Table
from scipy.interpolate import PchipInterpolator

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.result import NOT_CONVERGED, is_blank, with_errors, with_flags
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.wing.igm import IgmKind
from lyacast.inference.absorbers.wing.result import (
    SHARE_COLUMNS,
    X_HI_EDGES,
    WingFit,
    WingStatus,
    ionised_probability,
)
from lyacast.io.tables.read import read_table
from lyacast.provenance import provenance
from lyacast.result import Result

MAX_REDSHIFT_SPAN = 1.0
X_HI_GRID = np.linspace(0.0025, 0.9975, 200)
_DRAWS = 4000
_TEXT = ("id", "outcome", "igm", "flags")
_COLUMNS = (*_TEXT, "z", "log_bayes_ionised", *SHARE_COLUMNS)


@dataclass(frozen=True, repr=False, eq=False)
class CombinedWings(Result):
    """The product of several quasars' likelihoods, under one flat prior.

    Attributes:
        x_hi: the neutral fraction that they share.
        names, z: the names and redshifts of the quasars used.
        densities: each one's own posterior at 200 even steps of x_HI, shape (quasars, 200).
        left_out: name and reason of the others.
        igm: the model's name.
        flags: those of any quasar used.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_damping_wing(lyacast.simulate_quasar(z=4.5, seed=2))
        >>> combined = lyacast.combine_damping_wings([fit])
        >>> combined.names, combined.densities.shape
        (('simulated-2',), (1, 200))
    """

    x_hi: Estimate
    names: tuple[str, ...]
    z: Floats
    densities: Floats
    left_out: tuple[tuple[str, str], ...]
    igm: str
    flags: tuple[str, ...]

    _drawn_by = "quasar.absorbers:plot_combined"

    def summary(self) -> str:
        lines = [
            f"{len(self.names)} combined, z = {self.z.min():.2f}–{self.z.max():.2f}: "
            f"x_HI = {with_errors(self.x_hi)}, below {self.x_hi.quantile(0.95):.2f} at 95%",
            f"assumes one x_HI for all, independent errors, and the IGM model {self.igm}",
            *(f"left out {name}: {reason}" for name, reason in self.left_out),
        ]
        return with_flags(lines, self.flags)

    def to_table(self) -> Table:
        row = {"quasars": len(self.names), "z": self.z.mean(), **self.x_hi.columns("x_hi")}
        row |= {"x_hi_limit": self.x_hi.quantile(0.95), "igm": self.igm, "flags": ",".join(self.flags)}
        return Table([row], meta=provenance(quasars=list(self.names), left_out=dict(self.left_out)))


def combine_damping_wings(fits: Sequence[WingFit] | Table | str | PathLike[str]) -> CombinedWings:
    """Find the one neutral fraction that several quasars give together (absorber method, eq. 27).

    Args:
        fits: results of `fit_damping_wing`, or a table that `lyacast quasar wing` wrote, or its path.

    Returns:
        The shared x_HI. Fits that failed, did not converge or prefer a DLA are left out, and listed.

    Raises:
        InputError: if no fit is left, if the table lacks a column or a number, or if the fits assume
            different IGM models, span more than 1 in redshift or repeat a quasar.

    Example:
        >>> import lyacast
        >>> fits = [lyacast.fit_damping_wing(lyacast.simulate_quasar(z=4.5, seed=seed)) for seed in (1, 2)]
        >>> lyacast.combine_damping_wings(fits).x_hi.median
        0.0
    """
    rows = _rows(fits)
    used = [row for row in rows if not _why_left_out(row)]
    if not used:
        raise InputError(
            "No fit can be combined: each failed, did not converge or prefers a damped absorber."
        )
    z = _numbers(used, "z")
    _check_alike(used, z)
    shares = np.column_stack([np.zeros(z.size), *(_numbers(used, name) for name in SHARE_COLUMNS)])
    densities = PchipInterpolator(X_HI_EDGES, shares.cumsum(axis=1), axis=1)(X_HI_GRID, 1)
    densities = np.maximum(densities, SETTINGS.min_density)
    log_product = np.log(densities).sum(axis=0)
    log_total = np.logaddexp.reduce(log_product)
    p_ionised = 0.0
    if used[0]["igm"] == IgmKind.UNIFORM:
        log_bayes = _numbers(used, "log_bayes_ionised").sum() - log_total + np.log(X_HI_GRID.size)
        p_ionised = ionised_probability(log_bayes, z.mean())
    cumulative = p_ionised + (1 - p_ionised) * np.concatenate([[0], np.exp(log_product - log_total).cumsum()])
    draws = np.interp((np.arange(_DRAWS) + 0.5) / _DRAWS, cumulative, np.linspace(0, 1, cumulative.size))
    return CombinedWings(
        x_hi=Estimate(np.random.default_rng(0).permutation(draws)),
        names=tuple(str(row["id"]) for row in used),
        z=z,
        densities=densities,
        left_out=tuple((str(row["id"]), reason) for row in rows if (reason := _why_left_out(row))),
        igm=str(used[0]["igm"]),
        flags=tuple(sorted({flag for row in used for flag in row["flags"].split(",") if flag})),
    )


def _rows(fits: Sequence[WingFit] | Table | str | PathLike[str]) -> list[dict[str, Any]]:
    if isinstance(fits, list | tuple) and all(isinstance(fit, WingFit) for fit in fits):
        return [{"id": fit.fitted.spectrum.name, "z": fit.fitted.spectrum.z, **fit.row()} for fit in fits]
    table = read_table(fits)
    if missing := [name for name in _COLUMNS if name not in table.colnames]:
        raise InputError(f"The table has no {missing[0]}. Give one that `lyacast quasar wing` wrote.")
    cells = zip(*(table[name].tolist() for name in _COLUMNS), strict=True)
    rows = [dict(zip(_COLUMNS, row, strict=True)) for row in cells]
    for row in rows:
        row |= {name: "" if is_blank(row[name]) else str(row[name]) for name in _TEXT}
    return rows


def _numbers(rows: list[dict[str, Any]], column: str) -> Floats:
    if blank := [row["id"] or "a fit" for row in rows if is_blank(row[column])]:
        raise InputError(f"The table has no {column} for {blank[0]}. Fit it again, or drop its row.")
    return np.array([row[column] for row in rows], dtype=float)


def _why_left_out(row: dict[str, Any]) -> str:
    if not row["outcome"]:
        return "the fit failed"
    if row["outcome"] == WingStatus.DLA:
        return "a damped absorber fits better"
    return "the fit did not converge" if NOT_CONVERGED in row["flags"] else ""


def _check_alike(rows: list[dict[str, Any]], z: Floats) -> None:
    if len(models := {row["igm"] for row in rows}) > 1:
        raise InputError(
            f"The fits assume different IGM models ({', '.join(sorted(models))}). Refit with one."
        )
    if np.ptp(z) > MAX_REDSHIFT_SPAN:
        raise InputError(
            f"Quasars from z = {z.min():.2f} to {z.max():.2f} do not share one neutral fraction. "
            f"Combine them in groups at most {MAX_REDSHIFT_SPAN:g} wide."
        )
    (name, _), count = Counter((row["id"], row["z"]) for row in rows).most_common(1)[0]
    if name and count > 1:
        raise InputError(f"{name} appears {count} times, which would count its evidence again. Give it once.")

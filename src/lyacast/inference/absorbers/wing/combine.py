"""One neutral fraction from the damping wings of several quasars."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.dla.result import with_errors
from lyacast.inference.absorbers.wing.result import SHARE_COLUMNS, X_HI_EDGES, WingFit, ionised_probability
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table

MAX_REDSHIFT_SPAN = 1.0
X_HI_GRID = np.linspace(0.0025, 0.9975, 200)
_DRAWS = 4000
_COLUMNS = ("id", "z", "outcome", "igm", "flags", "log_bayes_ionised", *SHARE_COLUMNS)


@dataclass(frozen=True, repr=False, eq=False)
class CombinedWings(Result):
    """The product of several quasars' likelihoods, under one flat prior.

    Attributes:
        x_hi: the neutral fraction that they share.
        names, z: of the quasars used.
        densities: each one's own posterior on `X_HI_GRID`, shape (quasars, grid).
        left_out: name and reason of the others.
        igm: the model's name.
        flags: those of any quasar used.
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
        return "\n  ".join(lines + [f"flags: {', '.join(self.flags)}"] * bool(self.flags))

    def to_table(self) -> Table:
        from astropy.table import Table

        row = {"quasars": len(self.names), "z": self.z.mean(), **self.x_hi.columns("x_hi")}
        row |= {"x_hi_limit": self.x_hi.quantile(0.95), "igm": self.igm, "flags": ",".join(self.flags)}
        return Table([row], meta=provenance(quasars=list(self.names), left_out=dict(self.left_out)))


def combine_damping_wings(fits: Any) -> CombinedWings:
    """Combine `fit_damping_wing` results, or the rows of a table that `lyacast quasar wing` wrote.

    Fits that failed, did not converge or prefer a damped absorber are left out, and listed.
    """
    from scipy.interpolate import PchipInterpolator

    rows = _rows(fits)
    used = [row for row in rows if not _why_left_out(row)]
    if not used:
        raise InputError(
            "No fit can be combined: each failed, did not converge or prefers a damped absorber."
        )
    z = np.array([row["z"] for row in used], dtype=float)
    _check_alike(used, z)
    shares = np.array([[0, *(row[name] for name in SHARE_COLUMNS)] for row in used], dtype=float)
    densities = PchipInterpolator(X_HI_EDGES, shares.cumsum(axis=1), axis=1)(X_HI_GRID, 1)
    densities = np.maximum(densities, 1e-3)
    log_product = np.log(densities).sum(axis=0)
    log_total = np.logaddexp.reduce(log_product)
    log_bayes = sum(row["log_bayes_ionised"] for row in used) - log_total + np.log(X_HI_GRID.size)
    p_ionised = ionised_probability(log_bayes, z.mean()) if used[0]["igm"] == "uniform" else 0.0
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


def _rows(fits: Any) -> list[dict[str, Any]]:
    from lyacast.io.tables.read import read_table

    if isinstance(fits, list | tuple) and all(isinstance(fit, WingFit) for fit in fits):
        return [{"id": fit.fitted.spectrum.name, "z": fit.fitted.spectrum.z, **fit.row()} for fit in fits]
    table = read_table(fits)
    if missing := [name for name in _COLUMNS if name not in table.colnames]:
        raise InputError(f"The table has no {missing[0]}. Give one that `lyacast quasar wing` wrote.")
    cells = zip(*(table[name].tolist() for name in _COLUMNS), strict=True)
    rows = [dict(zip(_COLUMNS, row, strict=True)) for row in cells]
    for row in rows:
        row["log_bayes_ionised"] = row["log_bayes_ionised"] or 0.0
        # A file gives blank text back as masked, or as NaN where the whole column is blank.
        row |= {name: "" for name in ("outcome", "igm", "flags") if not isinstance(row[name], str)}
    return rows


def _why_left_out(row: dict[str, Any]) -> str:
    if not row["outcome"]:
        return "the fit failed"
    if row["outcome"] == "dla":
        return "a damped absorber fits better"
    return "the fit did not converge" if "not_converged" in row["flags"] else ""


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

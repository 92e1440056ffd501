"""A user's observed luminosity function, to draw the prediction over."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal, listing
from lyacast.io.cells import as_text
from lyacast.io.tables.read import read_table
from lyacast.population.chunk import column_numbers, is_plain

REDSHIFT_TOLERANCE = 0.25


@dataclass(frozen=True)
class ObservedPoints:
    """One survey's points. `phi`, and the `low` and `high` ends of its error bar, are per Mpc³ per dex."""

    label: str
    log_lum: Floats
    phi: Floats
    low: Floats
    high: Floats
    upper_limit: Bools


def read_observed(source: Any, z: float | None) -> list[ObservedPoints]:
    """The points within 0.25 of redshift `z`, by survey.

    The columns are `log_lum` (or `log_L`) and `phi` or `log_phi`; optionally `z`, `ref`, `upper_limit`, and
    errors on the same scale as the density: `phi_err`, `log_phi_err`, or `err_up` and `err_lo`.
    """
    table = read_table(source)
    names = {name.lower(): name for name in table.colnames}

    def numbers(*choices: str) -> Floats:
        found = [names[name] for name in choices if name in names]
        return column_numbers(table[found[0]], found[0]) if found else np.full(len(table), np.nan)

    scale = "log_phi" if "log_phi" in names else "phi"
    log_lum, value = numbers("log_lum", "log_l"), numbers(scale)
    up, down = np.abs(numbers("err_up", f"{scale}_err")), np.abs(numbers("err_lo", f"{scale}_err"))
    bar = np.array([value, value - np.nan_to_num(down), value + np.nan_to_num(up)])
    rows = np.isfinite(log_lum + value)
    wrong_sign = value > 2 if scale == "log_phi" else value < 0
    if not rows.any() or ((log_lum < 30) | (log_lum > 50) | wrong_sign).any():
        raise InputError(
            "Observed points need the columns log_lum (log10 erg/s) and either phi or log_phi (per Mpc³ per "
            f"dex), holding just that. The table has: {listing(table.colnames)}."
        )
    labels = np.full(len(table), "Observed")
    if "ref" in names and is_plain(table[names["ref"]]):
        refs = as_text(table[names["ref"]])
        labels = np.where(refs == "", labels, refs)
    redshifts = numbers("z", "redshift")
    if np.isfinite(redshifts).any():
        rows &= np.abs(redshifts - (np.nanmedian(redshifts) if z is None else z)) <= REDSHIFT_TOLERANCE
        if not rows.any() or (z is None and np.nanmax(redshifts) > np.nanmin(redshifts)):
            listed = ", ".join(f"{each:g}" for each in np.unique(redshifts)[:20])
            raise InputError(
                f"The observed points are at z = {listed}. Give `z=` near one of those.", Refusal.AMBIGUOUS
            )
        labels = np.array([f"{label}, z = {each:g}" for label, each in zip(labels, redshifts, strict=True)])
    bar, limit = 10**bar if scale == "log_phi" else bar, numbers("upper_limit") > 0
    groups = {str(label): rows & (labels == label) for label in labels[rows]}
    return [
        ObservedPoints(label, log_lum[own], bar[0, own], bar[1, own], bar[2, own], limit[own])
        for label, own in groups.items()
    ]

"""The default relation's accuracy at low redshift: `python -m validation.galaxy_relation [--choices]`."""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats
from lyacast.galaxy.derived import complete
from lyacast.galaxy.likelihood import Observed, likelihoods
from lyacast.galaxy.pooled.properties import PROPERTIES
from lyacast.galaxy.pooled.relation import PooledRelation
from lyacast.galaxy.predict import reported_quantiles
from validation.build_relation import train_on
from validation.galaxy_reference import as_galaxies, conventions, local_samples

SAMPLES = ("LARS", "Green Peas", "LzLCS")
_LINES = ("lum_halpha", "lum_hbeta", "lum_oiii", "lum_oii")
COLUMN_SETS = {
    "every column": None,
    "JWST": ("lum_fuv", "m_uv", "beta", *_LINES, "o32", "uv_size", "sfr"),
    "simulation": ("lum_fuv", "m_uv", "sfr", "mass", "ebv", "oh", "uv_size"),
    "M_UV and β": ("lum_fuv", "m_uv", "beta"),
    "M_UV alone": ("lum_fuv", "m_uv"),
    "SFR and mass": ("sfr", "mass"),
    "SFR alone": ("sfr",),
}


def folds(table: Table, by: str, **settings: Any) -> Iterator[tuple[Bools, PooledRelation]]:
    """The rows of each galaxy or sample, and a relation that saw no row of those galaxies."""
    for name in np.unique(table[by]):
        rows = np.array(table[by] == name)
        training = table[~np.isin(table["galaxy"], table["galaxy"][rows])]
        yield rows, train_on(training, **settings)


def held_out(table: Table, fits: list[tuple[Bools, PooledRelation]], keep: tuple[str, ...] | None) -> Floats:
    """Each row's median, 16th and 84th percentiles, and ln likelihood."""
    result = np.empty((4, len(table)))
    for rows, relation in fits:
        galaxies = as_galaxies(table[rows], keep)
        if relation.local.distribution.mean[PROPERTIES.index("beta")] == 0:
            galaxies.values.pop("beta", None)  # only LzLCS has it, so a relation without LzLCS cannot use it
        predicted = relation.predict(galaxies, "luminosity")
        lya = Observed.of(as_galaxies(table[rows]), "lum_lya")
        limit = lya.value < lya.error
        seen = Observed(np.where(limit, 2 * lya.error, lya.value), lya.error, limit)
        result[:3, rows] = reported_quantiles(predicted)
        result[3, rows] = np.log(likelihoods(seen, predicted)[:, 0])
    return result


def report(
    label: str, table: Table, median: Floats, low: Floats | None = None, high: Floats | None = None
) -> None:
    """RMS of galaxies with S/N ≥ 1, and the share of all galaxies, absorbers too, inside the interval."""
    lya = Observed.of(as_galaxies(table), "lum_lya")
    detected, observed = lya.value >= lya.error, np.log10(np.maximum(lya.value, 1))
    cells = []
    for rows in (*(table["sample"] == name for name in SAMPLES), ~table["repeat"]):
        cells.append(f"{np.sqrt(np.mean((median - observed)[rows & detected] ** 2)):.3f}")
        if low is not None and high is not None:
            inside = (low < observed) & (observed < high)
            cells[-1] += f" {inside[rows].mean():.0%} ({inside[rows & detected].mean():.0%})"
    print(f"{label:34}" + "".join(f"{cell:19}" for cell in cells))


def baselines(table: Table, by: str) -> None:
    """A straight line in log FUV, and one escape fraction, fitted to the same training rows."""
    galaxies = complete(as_galaxies(table))
    lya = Observed.of(galaxies, "lum_lya")
    fuv, sfr = np.log10(galaxies.value("lum_fuv")), np.log10(galaxies.value("sfr"))
    observed, line, constant = np.log10(np.maximum(lya.value, 1)), np.empty(len(table)), np.empty(len(table))
    for name in np.unique(table[by]):
        rows = np.array(table[by] == name)
        used = ~np.isin(table["galaxy"], table["galaxy"][rows]) & ~table["repeat"] & (lya.value >= lya.error)
        line[rows] = np.polyval(np.polyfit(fuv[used], observed[used], 1), fuv[rows])
        constant[rows] = sfr[rows] + np.mean((observed - sfr)[used])
    report("baseline: line in FUV", table, line)
    report("baseline: constant escape", table, constant)


def accuracy() -> None:
    table = local_samples()
    print("Conventions, dex:", {name: round(dex, 2) for name, dex in conventions().items()})
    print(f"{(~table['repeat']).sum()} galaxies. RMS in dex, and share inside 68% (of detections).")
    for by in ("galaxy", "sample"):
        print(f"\n{f'Each {by} left out':34}" + "".join(f"{name:19}" for name in (*SAMPLES, "all")))
        fits = list(folds(table, by))
        for label, keep in COLUMN_SETS.items():
            report(label, table, *held_out(table, fits, keep)[:3])
        report(
            "every column, not reconciled", table, *held_out(local_samples(reconciled=False), fits, None)[:3]
        )
        baselines(table, by)


def choices() -> None:
    """The error when the model's open choices, too, are made without the galaxy that is predicted.

    For each galaxy, the variant is the one with the best held-out score over the other galaxies.
    """
    table = local_samples()
    variants: dict[str, tuple[Table, dict[str, Any]]] = {
        "as shipped": (table, {}),
        "one regime": (table, {"contrast_width": 1e-3, "slope_width": 0.1}),
        "half the contrast": (table, {"contrast_width": 0.125}),
        "slopes expected at 0": (table, {"expected_slopes": {}}),
        "shrinkage 10": (table, {"shrinkage": 10.0}),
        "not reconciled": (local_samples(reconciled=False), {}),
    }
    results = []
    for label, (rows, settings) in variants.items():
        results.append(held_out(rows, list(folds(rows, "galaxy", **settings)), None))
        report(f"{label} (ln L {results[-1][3, ~table['repeat']].sum():.1f})", table, *results[-1][:3])
    stacked = np.array(results)
    others = (np.array(table["galaxy"])[:, None] != np.array(table["galaxy"])) & ~np.array(table["repeat"])
    lya = Observed.of(as_galaxies(table), "lum_lya")
    misses = (stacked[:, 0] - np.log10(np.maximum(lya.value, 1))) * (lya.value >= lya.error)
    for criterion, merit in {"likelihood": stacked[:, 3], "squared error": -(misses**2)}.items():
        best = (others @ merit.T).argmax(axis=1)
        report(f"chosen by {criterion}", table, *stacked[best, :3, np.arange(len(table))].T)


if __name__ == "__main__":
    choices() if "--choices" in sys.argv else accuracy()

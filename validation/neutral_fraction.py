"""x_HI from galaxies, on real and on simulated surveys: `python -m validation.neutral_fraction`."""

from dataclasses import replace

import numpy as np
from astropy.table import vstack

from lyacast.galaxy.catalog.read import Catalog, ColumnOptions, read_galaxies
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed
from lyacast.galaxy.pooled.properties import COLUMNS, PROPERTIES
from lyacast.galaxy.pooled.relation import PIVOT_FUV, PooledRelation
from lyacast.galaxy.predict import load_default
from lyacast.inference.galaxies.anchor import without_errors
from lyacast.inference.galaxies.igm import BUBBLE_SIZE_ERROR
from lyacast.inference.galaxies.neutral_fraction import fit_neutral_fraction
from lyacast.physics import bubbles
from validation import galaxy_reference_distant as distant
from validation.build_relation import anchored_on
from validation.galaxy_reference import as_galaxies, read_reference

SURVEYS, SIZE, Z = 400, 100, 7.0
NOISE = 4.0  # Å
JWST = ("m_uv", "beta", "lum_hbeta", "lum_oiii", "lum_oii", "uv_size")
EVERYTHING = (*JWST, "lum_u", "lum_b", "lum_i", "lum_halpha", "lum_nii", "v95", "w90", "mass", "oh")


def as_catalog(galaxies: Galaxies) -> Catalog:
    """Galaxies that need no reading. Limits without a noise of their own are taken as 3σ."""
    errors = dict(galaxies.errors)
    for name in galaxies.upper_limits.keys() & {"lum_lya", "ew_lya"}:
        errors[name] = Observed.of(galaxies, name).error
    catalog = read_galaxies({"z": galaxies.value("z")}, ColumnOptions(duplicates="keep"))
    return replace(catalog, galaxies=replace(galaxies, errors=errors))


def real_surveys(relation: PooledRelation) -> None:
    surveys = distant.anchors()
    tests = {
        f"{name}, anchored on the other survey": (
            table,
            anchored_on(relation, *(each for each in surveys.values() if each is not table)),
        )
        for name, table in surveys.items()
    }
    tests["Pentericci, without the correction"] = (
        surveys["Pentericci"],
        relation.with_correction(relation.local.correction),
    )
    tests |= {
        "Tang, emitters only": (distant.tang(), relation),
        "Cassata, emitters only": (distant.cassata(), relation),
    }
    for label, (table, used) in tests.items():
        fit = fit_neutral_fraction(as_catalog(as_galaxies(table)), z_bins=[4.5, 7], relation=used)
        print(f"{label}\n  {fit.bins[0].summary()}")
    fields = vstack([read_reference(f"high_z/yue2025_{field}.fits") for field in ("J0100", "J1148")])
    columns = ColumnOptions(units={"lum_lya": "1e-18 erg/s/cm2"}, limits={"lya": "negative-error"})
    for sigma in (3, 2, 1):
        fit = fit_neutral_fraction(fields, columns=columns, limit_sigma=sigma)
        print(f"Yue, quasar fields, limits taken as {sigma}σ\n  {fit.bins[0].summary()}")


def simulate(
    relation: PooledRelation, rng: np.random.Generator, size: int, x_hi: float, bubble_size: float
) -> dict[str, np.ndarray]:
    """Galaxies drawn from the relation's own distant distribution, each seen through a bubble of its own."""
    distribution, correction = relation.distant.distribution, relation.distant.correction
    properties = rng.multivariate_normal(distribution.mean, distribution.covariance, size)
    values = {"z": np.full(size, Z)}
    for name in EVERYTHING:
        column = COLUMNS[name]
        value = (properties @ column.weights + rng.normal(0, column.floor, size) - column.zero) / column.scale
        values[name] = 10**value if column.logged else value
    exact = without_errors(relation)
    ew, v_red = (
        10 ** exact.predict(Galaxies(size, values), target).quantile(rng.random(size))
        for target in ("ew", "v_red")
    )
    ew *= 10 ** (
        rng.normal(0, correction.offset_error)
        + rng.normal(0, correction.slope_error) * (properties[:, PROPERTIES.index("fuv")] - PIVOT_FUV)
    )
    radius = 10 ** rng.normal(bubbles.log_median_radius(x_hi, bubble_size), bubbles.BUBBLE_SCATTER, size)
    return values | {
        "ew_lya": ew * bubbles.line_transmission(Z, x_hi, radius, v_red) + rng.normal(0, NOISE, size)
    }


def _fit(
    values: dict[str, np.ndarray], keep: tuple[str, ...], **settings: float
) -> tuple[float, float, float]:
    """Lines under 3σ become limits. The median of x_HI, and its 68% interval."""
    limit = values["ew_lya"] < 3 * NOISE
    kept = {name: values[name] for name in ("z", *keep)} | {"ew_lya": np.maximum(values["ew_lya"], 3 * NOISE)}
    galaxies = Galaxies(len(limit), kept, {"ew_lya": np.full(len(limit), NOISE)}, {"ew_lya": limit})
    x_hi = fit_neutral_fraction(as_catalog(galaxies), **settings).x_hi
    return x_hi.median, *x_hi.interval()


def simulated_surveys(relation: PooledRelation) -> None:
    rng = np.random.default_rng(0)
    truths, fits = (np.arange(SURVEYS) + 0.5) / SURVEYS, dict[str, list[tuple[float, float, float]]]()
    for x_hi in truths:
        bubble_size = bubbles.BUBBLE_SIZE * 10 ** rng.normal(0, BUBBLE_SIZE_ERROR)
        values = simulate(relation, rng, SIZE, x_hi, bubble_size)
        parent = simulate(relation, rng, 3 * SIZE, x_hi, bubble_size)
        emitters = {name: column[parent["ew_lya"] > 15] for name, column in parent.items()}
        exact = simulate(without_errors(relation), rng, SIZE, x_hi, bubble_size)
        results = {
            "M_UV alone": _fit(values, ("m_uv",)),
            "JWST's columns": _fit(values, JWST),
            "every column": _fit(values, EVERYTHING),
            "exact anchor, M_UV alone": _fit(exact, ("m_uv",), anchor=False),
            "exact anchor, JWST's columns": _fit(exact, JWST, anchor=False),
            "EW > 15 Å, cut stated": _fit(emitters, JWST, min_ew=15),
            "EW > 15 Å, cut not stated": _fit(emitters, JWST),
            "bubbles 3 times larger": _fit(
                simulate(relation, rng, SIZE, x_hi, 3 * bubbles.BUBBLE_SIZE), JWST
            ),
        }
        for label, result in results.items():
            fits.setdefault(label, []).append(result)
    print(f"\n{SURVEYS} simulated surveys of {SIZE} galaxies at z = {Z:g}, x_HI uniform")
    for label, results_of in fits.items():
        median, low, high = np.transpose(results_of)
        print(
            f"  {label:30} {np.mean((low < truths) & (truths < high)):.0%} inside 68%, "
            f"half-width {np.mean(high - low) / 2:.3f}, bias {np.mean(median - truths):+.3f}"
        )


if __name__ == "__main__":
    shipped = load_default()
    real_surveys(shipped)
    simulated_surveys(shipped)

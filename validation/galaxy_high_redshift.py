"""The default relation at z = 2–6: `python -m validation.galaxy_high_redshift`."""

import numpy as np
from astropy.table import Table

from lyacast.estimate import PROBABILITIES
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import Observed, likelihoods
from lyacast.galaxy.pooled.relation import PooledRelation
from lyacast.galaxy.predict import load_default
from lyacast.galaxy.relation import Target
from validation import galaxy_reference_distant as distant
from validation.build_relation import anchored_on
from validation.galaxy_reference import as_galaxies
from validation.pooled_distant import with_velocities

_RANKS = (np.arange(200) + 0.5) / 200


def describe(
    label: str,
    relation: PooledRelation,
    table: Table,
    *,
    cut: bool = False,
    keep: tuple[str, ...] | None = None,
) -> None:
    """Where the galaxies fall in their predictions: ideally a median rank of 0.5, and 68% inside.

    A limit is spread over the ranks below it. With `cut`, the sample holds only emitters, and ranks are
    counted above its faintest one: in flux if it lists them, and otherwise in EW.
    """
    target: Target = "luminosity" if "lum_lya" in table.colnames else "ew"
    observed = Observed.of(as_galaxies(table), "lum_lya" if target == "luminosity" else "ew_lya")
    predicted = relation.predict(as_galaxies(table, keep), target)
    floor = predicted.cdf(np.log10(observed.value.min())) if cut else 0
    rank = (predicted.cdf(np.log10(observed.value)) - floor) / (1 - floor)
    ranks = np.where(observed.is_limit, _RANKS[:, None], 1) * rank
    score = np.log(likelihoods(observed, predicted)[:, 0] / (1 - floor) + 1e-5).sum()
    inside = np.mean((ranks > 0.16) & (ranks < 0.84))
    print(f"  {label:42} median rank {np.median(ranks):.2f}, {inside:.0%} inside, ln L {score:7.1f}")


def lya(relation: PooledRelation) -> None:
    uncorrected = relation.with_correction(relation.local.correction)
    print("Shipped:", relation.distant.correction)
    surveys = distant.anchors()
    for name, table in surveys.items():
        other = anchored_on(relation, *(each for each in surveys.values() if each is not table))
        print(f"{name}, {len(table)} galaxies. Anchored on the other:", other.distant.correction)
        describe("no correction", uncorrected, table)
        describe("anchored on the other survey", other, table)
        describe("the same from M_UV alone", other, table, keep=("z", "m_uv"))
    quoted = anchored_on(relation, distant.prieto_lyon(limits_as_quoted=True), distant.pentericci())
    print("With Prieto-Lyon's limits as quoted:", quoted.distant.correction)
    tests = {
        "Erb": (distant.erb(), False),
        "Tang": (distant.tang(), True),
        "Cassata": (distant.cassata(), True),
    }
    for name, (table, cut) in tests.items():
        print(f"{name}, {len(table)} galaxies, whose Lyα no fit has seen")
        describe("no correction", uncorrected, table, cut=cut)
        describe("as shipped", relation, table, cut=cut)
        describe("the same from M_UV alone", relation, table, cut=cut, keep=("z", "m_uv"))
    typical = Galaxies(1, {"m_uv": np.array([-19.5]), "z": np.array([5.5])})
    print(
        f"EW > 25 Å at M_UV = −19.5, z = 5.5: {1 - relation.predict(typical, 'ew').cdf(np.log10(25))[0]:.0%}"
    )


def velocities(relation: PooledRelation) -> None:
    """Five-fold cross-validation, with the measurement errors added to the intervals."""
    samples = {"z = 2–3": distant.erb(), "z = 4–7": distant.distant_velocities()}
    quantiles = {name: np.empty((3, len(table))) for name, table in samples.items()}
    for fold in range(5):
        held = {name: np.arange(len(table)) % 5 == fold for name, table in samples.items()}
        nearer, far = (as_galaxies(table[~held[name]]) for name, table in samples.items())
        fitted = with_velocities(relation, nearer=nearer, distant=far)
        for name, table in samples.items():
            predicted = fitted.predict(as_galaxies(table[held[name]]), "v_red")
            quantiles[name][:, held[name]] = 10 ** predicted.quantile(PROBABILITIES[:, None])
    for name, table in samples.items():
        (median, low, high), error = quantiles[name], np.array(table["v_red_err"])
        miss = np.array(table["v_red"]) - median
        inside = (miss > -np.hypot(median - low, error)) & (miss < np.hypot(high - median, error))
        print(
            f"v_red at {name}, {len(table)} galaxies: median {np.median(median):.0f} km/s, "
            f"RMS {np.sqrt(np.mean(miss**2)):.0f} km/s (their spread is {np.std(table['v_red']):.0f}), "
            f"{inside.mean():.0%} inside"
        )


if __name__ == "__main__":
    shipped = load_default()
    lya(shipped)
    velocities(shipped)

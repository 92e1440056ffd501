import numpy as np
import pytest

from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import load_relation
from lyacast.population.emission import Emission, blocks
from lyacast.population.lookup import Interpolated

ROWS, LATE = 20_000, 2**20


def wide_sample(names):
    """From far below to far above the training range, with blanks."""
    random = np.random.default_rng(0)
    ranges = {"m_uv": (-28, -4), "beta": (-4, 1.5), "sfr": (-7, 4), "mass": (4, 13)}
    values = {name: random.uniform(*ranges[name], ROWS) for name in names}
    values = {name: 10**value if name in ("sfr", "mass") else value for name, value in values.items()}
    for value in values.values():
        value[random.random(ROWS) < 0.05] = np.nan
    return values


@pytest.mark.parametrize("target", ["luminosity", "ew"])
@pytest.mark.parametrize("names", [("m_uv",), ("m_uv", "beta"), ("sfr", "mass")])
def test_the_table_agrees_with_the_relation(names, target):
    relation, values = load_relation("default"), wide_sample(names)
    exact = relation.predict(Galaxies(ROWS, values | {"z": np.full(ROWS, 6.0)}), target)
    table = Emission(relation, 6.0, None, 0).predict(Galaxies(ROWS, values, first_row=LATE), target)
    assert isinstance(table, Interpolated) and len(table.rows) < 0.7 * ROWS
    probability = np.random.default_rng(1).random((2, ROWS))
    np.testing.assert_allclose(table.quantile(probability), exact.quantile(probability), atol=0.01)
    np.testing.assert_allclose(table.mean(), exact.mean(), rtol=0.023)
    for name, rows in exact.flags.items():
        assert np.mean(table.flags[name] != rows) < 1e-3


def test_draws_do_not_depend_on_the_cut_where_the_table_takes_over():
    emission, first = Emission(load_relation("default"), 6.0, None, 0), 2**16 - 50
    m_uv = np.linspace(-22, -16, 100)

    def drawn(start, stop):
        galaxies = Galaxies(stop - start, {"m_uv": m_uv[start:stop]}, first_row=first + start)
        return [emission.draw(part, 1) for _, part, _ in blocks(galaxies, stratified=False)]

    assert [isinstance(draws.predictive, Interpolated) for draws in drawn(0, 100)] == [False, True]
    whole, cut = drawn(0, 100), drawn(0, 31) + drawn(31, 77) + drawn(77, 100)
    assert np.array_equal(*(np.hstack([draws.log_lum() for draws in parts]) for parts in (whole, cut)))

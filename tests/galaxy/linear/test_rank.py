import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyacast.galaxy.linear.rank import rank_variables, selection_ranks


def ranks_by_refitting(data):
    def unexplained(places):
        return np.linalg.lstsq(np.column_stack([np.ones(len(data)), data[:, places]]), data[:, -1])[1][0]

    every = list(range(data.shape[1] - 1))
    added, dropped = [], []
    for _ in every:
        added.append(min(set(every) - set(added), key=lambda place: unexplained([*added, place])))
        kept = set(every) - set(dropped)
        dropped.append(min(kept, key=lambda place: unexplained(list(kept - {place}))))
    return [(np.argsort(order) + 1).tolist() for order in (added, dropped[::-1])]


def test_refit_values():
    physical = rank_variables(variables="physical", draws=10)
    assert physical.forward[:5] == physical.backward[:5] == ["sfr", "ebv", "f_cov", "mass", "uv_size"]
    assert physical.r2[[0, -1]] == pytest.approx([0.54, 0.854], abs=1e-3)
    assert physical.leave_one_out_rms[-1] == pytest.approx(0.360, abs=1e-3)
    observable = rank_variables(variables="observable", draws=10)
    assert observable.forward[:6] == ["lum_fuv", "uv_size", "lum_i", "lum_u", "w90", "lum_nii"]


def test_the_monte_carlo_matches_refitting_every_draw():
    ranking = rank_variables(variables="observable", draws=25, seed=4)
    theirs = np.array([ranks_by_refitting(data) for data in next(ranking.sample.resampled(25, seed=4))])
    for place, method in enumerate(["forward", "backward"]):
        shares = np.mean(theirs[:, place, :, None] == np.arange(1, 14), axis=0)
        assert np.array_equal(ranking.frequencies[method], shares)
        assert ranking.mean_rank(method) == pytest.approx(theirs[:, place].mean(axis=0))


@given(st.integers(1, 7), st.integers(0, 10_000))
def test_any_correlated_variables_match_refitting(count, seed):
    generator = np.random.default_rng(seed)
    data = generator.normal(size=(count + 8, count + 1)) @ generator.normal(size=(count + 1, count + 1))
    assert [ranks[0].tolist() for ranks in selection_ranks(data[None])] == ranks_by_refitting(data)


def test_the_table_has_each_variable_on_its_own_row():
    table = rank_variables(variables="mass,ebv,sfr", draws=50).to_table()
    assert list(table["forward_rank"]) == [1, 2, 3]
    assert table["variable"][0] == "sfr"
    for method in ("forward", "backward"):
        mean = sum(rank * table[f"{method}_share_{rank}"] for rank in (1, 2, 3))
        assert mean.data == pytest.approx(table[f"{method}_mean"].data)

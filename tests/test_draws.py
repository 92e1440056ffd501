import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from lyacast import InputError
from lyacast.draws import row_uniforms


@given(cut=st.integers(0, 100), per_row=st.integers(1, 5), first=st.integers(0, 10**12))
def test_any_cut_gives_the_same_numbers(cut, per_row, first):
    head, tail = (
        row_uniforms(3, "a", first, cut, per_row),
        row_uniforms(3, "a", first + cut, 100 - cut, per_row),
    )
    assert np.array_equal(np.hstack([head, tail]), row_uniforms(3, "a", first, 100, per_row))


def test_seeds_and_purposes_are_uniform_and_independent():
    streams = [row_uniforms(seed, purpose, 0, 20_000)[0] for seed, purpose in [(0, "a"), (1, "a"), (0, "b")]]
    assert all(stats.kstest(stream, "uniform").pvalue > 0.01 for stream in streams)
    assert np.abs(np.corrcoef(streams) - np.eye(3)).max() < 0.025


def test_negative_seed_is_refused():
    with pytest.raises(InputError, match="seed"):
        row_uniforms(-1, "a", 0, 1)

"""Whether a table is accepted, and how it is read, depends neither on its rows' order nor on the chunks."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given, settings
from hypothesis import strategies as st

from lyacast import ColumnOptions, InputError, Refusal, read_galaxies, write_table
from lyacast.galaxy.catalog.read import iter_galaxies

SIZE = 3000
RANDOM = np.random.default_rng(0)
NOISE, OTHER_NOISE = RANDOM.normal(size=(2, SIZE))
# For each check: a table, and the cells that make it doubtful when enough rows have them.
CASES = {
    "fit": ({"L_Ha": 10 ** (41 + NOISE / 2), "z": 6.0}, {"L_Ha": 41 + NOISE / 2}),
    "log mass": ({"mass": 10 ** (9 + NOISE)}, {"mass": 9 + NOISE}),
    "text": ({"beta": (NOISE - 2).astype(str)}, {"beta": "blue"}),
    "small SFR": ({"SFR": 10 ** (1 + NOISE / 4), "Muv": -21.5}, {"SFR": 1 + NOISE / 4}),
    "negative SFR": ({"sfr": 1 + NOISE**2 / 9}, {"sfr": NOISE / 2}),
    "small O32": ({"O32": 4 + NOISE**2}, {"O32": 0.5}),
    "bright UV": ({"L_UV": 1e40}, {"L_UV": 3e42}),
    "large errors": ({"logM": 9.0, "logM_err": 0.1}, {"logM_err": 1e8}),
    "small errors": ({"mass": 1e9, "mass_err": 1e8}, {"mass_err": 0.1}),
    "negative errors": ({"ew_lya": 30.0, "ew_lya_err": -(NOISE**2)}, {"ew_lya_err": -1.0}),
    "line scale": ({"L_Ha": 1e42, "Muv": -19.0}, {"L_Ha": 9e44}),
    "Lyα scale": ({"L_Lya": 3e41, "EW_Lya": 30.0, "Muv": -19.0}, {"L_Lya": 1e43}),
    "redshift": ({"z": 2.0, "z_spec": 2.0}, {"z": 9.0}),
    "Balmer ratio": ({"L_Ha": 4e41, "L_Hb": 1e41}, {"L_Ha": 2.86e41}),
    "SFR and Hα": ({"L_Ha": 1e42, "sfr": 10 ** (1 + NOISE / 9), "ebv": OTHER_NOISE**2 / 9}, {"sfr": 5.5}),
    "mirrored": ({"ew_lya": -5.0, "ew_lya_lim": 7.0}, {"ew_lya_lim": 5.0}),
    "labels": ({"ew_lya": 30.0, "kind": "emitter"}, {"kind": "non-detection"}),
    "signs": ({"ew_lya": 30.0, "flag": "="}, {"flag": "<"}),
    "detected": ({"ew_lya": 30.0, "detected": 1}, {"detected": 0}),
    "bounds": ({"sfr": 10.0, "sfr_lo": 1.0, "sfr_hi": 2.0}, {"sfr_lo": 9.0, "sfr_hi": 12.0}),
    "limit values": ({"ew_lya": 30.0, "ew_lya_limit": 1.0}, {"ew_lya_limit": 6.0}),
}


def outcome(table, chunk_rows=None, **options):
    """The mapping and every number, in the order of the column `row`; or the kind of refusal."""
    try:
        chunks = (
            list(iter_galaxies(table, chunk_rows=chunk_rows, **options))
            if chunk_rows
            else [read_galaxies(table)]
        )
    except InputError as error:
        return error.kind
    order = np.argsort(np.concatenate([chunk.table["row"] for chunk in chunks]))
    return chunks[0].mapping.sources, [
        np.concatenate([getattr(chunk.galaxies, part)(name) for chunk in chunks])[order]
        for name in chunks[0].galaxies.values
        for part in ("value", "error", "is_limit")
    ]


def mixed(case, doubtful):
    usual, odd = CASES[case]
    rows = np.arange(SIZE)
    return Table({"row": rows} | {n: np.where(rows < doubtful, odd.get(n, v), v) for n, v in usual.items()})


@pytest.mark.parametrize("case", CASES)
@settings(max_examples=4)
@given(st.sampled_from([1, 1100, 1900, SIZE - 1]), st.integers(700, 1500), st.integers(0, 100))
def test_order_and_chunks_change_nothing(case, doubtful, chunk_rows, seed):
    table = mixed(case, doubtful)
    expected = outcome(table)
    for order in slice(None), slice(None, None, -1), np.random.default_rng(seed).permutation(SIZE):
        np.testing.assert_equal(outcome(table[order], chunk_rows, keep=["row"]), expected)
    np.testing.assert_equal(outcome(table[::-1]), expected)


@pytest.mark.parametrize("case", CASES)
def test_each_case_turns_on_its_doubtful_rows(case):
    without, with_all = (outcome(mixed(case, doubtful)) for doubtful in (0, SIZE))
    assert without != Refusal.AMBIGUOUS
    assert with_all == Refusal.AMBIGUOUS or with_all[0] != without[0]


def test_a_table_sorted_by_its_sfr_is_accepted():
    table = Table({"SFR": np.sort(10 ** RANDOM.normal(0.7, 0.6, 20_000)), "Muv": np.full(20_000, -20.5)})
    assert read_galaxies(table).galaxies.size == sum(
        len(c.table) for c in iter_galaxies(table, chunk_rows=999)
    )


def test_a_join_may_match_only_the_last_rows(tmp_path):
    write_table({"id": [SIZE - 1], "beta": [-2.0]}, other := tmp_path / "more.csv")
    table, options = Table({"id": np.arange(SIZE)}), ColumnOptions(join=other)
    assert list(iter_galaxies(table, options, chunk_rows=1000))[-1].galaxies.values["beta"][-1] == -2
    with pytest.raises(InputError, match="No 'id' of the table"):
        next(iter_galaxies(table[:-1], options, chunk_rows=1000))


def test_a_doubt_in_the_first_chunk_stops_the_run_before_any_work():
    with pytest.raises(InputError, match="cannot be the L"):
        next(iter_galaxies(mixed("fit", SIZE), chunk_rows=1000))


def test_a_late_refusal_leaves_no_file(run):
    write_table(mixed("fit", 1900)[::-1], "in.csv")
    result = run("galaxy", "predict", "in.csv", "-o", "out.csv", "--chunk-rows", 1000)
    assert result.exit_code == 2 and "--unit lum_halpha=log" in result.stderr and not result.stdout
    assert [path.name for path in Path().iterdir() if not path.name.startswith("in.")] == []

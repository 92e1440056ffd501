"""Each galaxy of a sample counts once, and nothing else counts."""

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table, vstack

import lyacast
from lyacast import ColumnOptions, InputError, read_galaxies
from lyacast.galaxy.catalog import repeats
from lyacast.galaxy.catalog.read import iter_galaxies
from lyacast.galaxy.catalog.sample import as_sample

FIRST, KEEP = ColumnOptions(duplicates="first"), ColumnOptions(duplicates="keep")


def fitted(table, options=None):
    fit = lyacast.fit_relation(table, variables="lum_fuv,sfr", draws=1, columns=options)
    return len(fit.sample.rows), round(fit.relation.scatter, 9)


def density(table, options=None, **settings):
    return lyacast.luminosity_function(table, volume=1e4, z=6, columns=options, **settings).number_density


@pytest.fixture(scope="module")
def lars():
    return lyacast.lars().table


@pytest.mark.parametrize("count", [1, 42])
@pytest.mark.parametrize("how", ["copied", "remeasured", "respelled", "renamed", "unnamed"])
def test_repeats_stop_a_fit_and_can_be_left_out(lars, pasted, how, count):
    again = lars[:count].copy()
    if how in ("remeasured", "respelled"):
        again["lum_lya"] *= 1.1
    if how in ("respelled", "renamed"):
        again["id"] = [name.lower().replace("l0", "l ") + "b" * (how == "renamed") for name in again["id"]]
    table = vstack([lars, again])
    table.remove_columns(["id"] if how == "unnamed" else [])
    assert pasted(lambda options: fitted(table, options), choice=-2) == FIRST
    assert fitted(table, FIRST) == fitted(lars)
    assert fitted(table, KEEP)[0] > fitted(lars)[0]
    assert len(lyacast.predict_galaxies(table, columns={"z": 0})) == len(table)


def test_ids_need_only_differ_within_a_field(lars):
    table = lars.copy()
    table["id"], table["part"] = np.arange(42) % 21, np.arange(42) // 21
    assert fitted(table, {"id": "id+part"}) == fitted(lars)
    table.rename_column("part", "Field")
    assert fitted(table) == fitted(lars)
    table["id"] = np.ma.masked_all(42, int)
    assert fitted(table) == fitted(lars)


def test_a_running_number_does_not_hide_a_repeated_name(lars):
    table = vstack([lars, lars[:5]])
    table["lum_lya"][42:] *= 1.1
    table.rename_column("id", "Name")
    table["id"], table["halo_id"] = np.arange(47), np.arange(47) * 3 // 4
    with pytest.raises(InputError, match="5 rows repeat an earlier row's Name"):
        fitted(table)
    assert fitted(table, FIRST) == fitted(table[:42]) == fitted(lars)


def test_the_neutral_fraction_counts_each_galaxy_once(survey):
    columns, ew, _ = survey
    table = Table(columns | {"ew_lya": ew, "ew_lya_err": np.full(60, 3.0)})[:12]
    longer = vstack([table, table[:3], table[:1]])
    longer["id"] = [*longer["id"][:-1], "Mean"]
    with pytest.raises(InputError, match="3 rows repeat"):
        lyacast.fit_neutral_fraction(longer)
    once, expected = (lyacast.fit_neutral_fraction(each, columns=FIRST) for each in (longer, table))
    assert once.x_hi.median == expected.x_hi.median


def test_rounded_values_may_agree_by_chance():
    random = np.random.default_rng(0)
    table = {"z": random.integers(6, 9, 500), "m_uv": random.normal(-20, 0.7, 500).round(1)}
    assert not repeats.copied_rows(read_galaxies(table | {"ew_lya": np.full(500, 25)}).galaxies).any()
    assert density({"m_uv": table["m_uv"]}) == pytest.approx(500 / 1e4)


@pytest.mark.parametrize(
    "label",
    [
        "Total",
        "TOTAL:",
        "mean",
        "Median (z>6)",
        "Sample average",
        "Sum",
        "std",
        "Std. dev.",
        "Stack 2",
        "50%",
        r"\textbf{Mean}",
        "z7_stack",
        "Composite",
        "All",
        "σ",
    ],
)
def test_a_summary_row_is_kept_but_is_no_galaxy(lars, label):
    table = vstack([lars[:20], lars[:1], lars[20:]])
    table["id"] = np.where(np.arange(43) == 20, label, table["id"])
    assert fitted(table) == fitted(lars)
    assert density(table, chunk_rows=10) == pytest.approx(42 / 1e4)
    predicted = lyacast.predict_galaxies(table, columns={"z": 0})
    assert np.flatnonzero(np.isnan(predicted["pred_log_lum_lya"])).tolist() == [20]
    assert (predicted["id"][20], predicted["flags"][20]) == (label, "summary_row")


def test_names_that_only_resemble_summaries_and_stacks_that_are_wanted():
    names = ["MAX-12", "SUMSS J0012", "Meanwhile", "STD1", "A2744-ALL-3", "stack_11.fits", "Stack"]
    table = {"name": names, "z": np.full(7, 3), "m_uv": np.full(7, -20)}
    assert np.isnan(read_galaxies(table).galaxies.values["m_uv"]).tolist() == [False] * 6 + [True]
    assert not read_galaxies(table, ColumnOptions(keep_summaries=True)).galaxies.flags


def test_a_summary_may_be_labelled_in_a_column_of_numbers():
    galaxies = read_galaxies({"z": ["6", "7", "Mean"], "m_uv": [-20, -21, -20.5]}).galaxies
    assert {flag for flag, rows in galaxies.flags.items() if rows.any()} == {"summary_row"}


@pytest.mark.parametrize("chunk_rows", [64, 1000])
@pytest.mark.parametrize(("ids", "repeated"), [("numbers", 1), ("text", 40), ("text", 300)])
def test_repeats_stop_a_population_and_can_be_left_out(ids, repeated, chunk_rows):
    table = Table({"m_uv": np.random.default_rng(0).uniform(-22, -18, 300)})
    table["id"] = np.arange(300) if ids == "numbers" else [f"g{row}" for row in range(300)]
    longer = vstack([table, table[:repeated]])
    with pytest.raises(InputError, match="duplicates='first'"):
        density(longer, chunk_rows=chunk_rows)
    assert density(longer, FIRST, chunk_rows=chunk_rows) == pytest.approx(density(table))
    assert density(longer, KEEP) == pytest.approx(len(longer) / 1e4)


def test_repeats_without_ids_are_not_left_out_by_their_values():
    table = Table({"m_uv": np.random.default_rng(0).uniform(-22, -18, 300).round(2)})
    with pytest.raises(InputError, match="Each row appears 2 times"):
        density(vstack([table, table]))
    with pytest.raises(InputError, match="Without ids"):
        density(vstack([table, table]), FIRST)
    assert density(vstack([table, table]), KEEP) == pytest.approx(600 / 1e4)


@pytest.mark.parametrize("name", ["Target", "Source", "NUMBER", "No."])
def test_a_first_column_under_a_loose_name_is_an_id(name):
    table = {name: [*"abcdef", "a"], "z": 7 + np.arange(7) / 100, "m_uv": np.full(7, -20)}
    with pytest.raises(InputError, match=f"repeat an earlier row's {name}"):
        as_sample(read_galaxies(table))


def test_repeats_stop_a_map():
    mock = lyacast.mock_catalog(box_size=20, z=5.9)
    with pytest.raises(InputError, match="Each row appears 2 times"):
        lyacast.intensity_map(vstack([mock, mock]), box_size=20, z=5.9, cells=8)


def test_a_long_table_is_judged_by_the_same_ids_in_any_order(monkeypatch):
    monkeypatch.setattr(repeats, "KEYS_KEPT", 50)
    keys, found = repeats.row_keys([np.arange(3000) % 2000]), []
    for order in np.arange(3000), np.random.default_rng(0).permutation(3000):
        counts = repeats.KeyCounts()
        for chunk in np.array_split(keys[order], 7):
            counts.add(chunk)
        found.append(counts.counts().tolist())
    assert found[0] == found[1] and len(found[0]) == 50 and set(found[0]) == {1, 2}


def test_different_ids_have_different_keys():
    numbers = np.arange(200_000)
    for columns in (
        [numbers.astype("U6")],
        [numbers // 500, numbers % 500],
        [numbers // 500 / 4, numbers % 500 / 4],
    ):
        assert np.unique(repeats.row_keys(columns)).size == numbers.size
    assert repeats.row_keys([np.array(["a1"])])[0] == repeats.row_keys([np.array(["a1", "longer"])])[0]


def joined(tmp_path, here, there, **options):
    path = tmp_path / "more.csv"
    path.write_text("ID,beta\n" + "".join(f"{name},{-2 - row / 10}\n" for row, name in enumerate(there)))
    return {"id": here, "m_uv": np.full(len(here), -20.0)}, ColumnOptions(join=path, **options)


@pytest.mark.parametrize(
    ("here", "there"),
    [
        (["GS-1", "GS 2"], ["gs-1", "GS2"]),
        ([7, 12], ["007", "012"]),
        ([7.0, 12.0], [7, 12]),
        (["L01", " a_1"], ["L1", "A1"]),
        (["1.1", "1.10"], ["1.1", "1.10"]),
        (["7", "007"], ["7", "007"]),
    ],
)
def test_a_join_matches_ids_that_are_only_spelled_differently(tmp_path, here, there):
    catalog = read_galaxies(*joined(tmp_path, here, there))
    assert catalog.galaxies.values["beta"].tolist() == [-2, -2.1]
    assert not catalog.galaxies.flags and not catalog.mapping.notes


def test_a_join_does_not_give_two_galaxies_one_row(tmp_path):
    with pytest.raises(InputError, match="Several 'id'"):
        list(iter_galaxies(*joined(tmp_path, ["7", "b", "007"], ["7", "b"]), chunk_rows=2))


def test_unmatched_ids_are_flagged_and_counted(tmp_path):
    table, options = joined(tmp_path, ["J1+2", "b", "c"], ["J1-2", "b", "c", "d"])
    for catalog in read_galaxies(table, options), next(iter_galaxies(table, options, chunk_rows=2)):
        assert np.flatnonzero(catalog.galaxies.flags["not_joined"]).tolist() == [0]
        assert "no row for 1 of" in catalog.mapping.notes[0] and "2 rows of" in catalog.mapping.notes[1]


def test_unmatched_ids_stop_a_sample(lars, run):
    lyacast.write_table(lars["id", "lum_fuv"], "main.csv")
    lyacast.write_table(lars["id", "lum_lya"][2:], Path("lya.csv"))
    for command in ["fit", "--draws", 1], ["lf", "--volume", 1e4, "--z", 0.1]:
        words = ["galaxy", command[0], "main.csv", *command[1:], "--join", "lya.csv"]
        refused = run(*words)
        assert refused.exit_code == 2 and "'L01'" in refused.stderr and "--partial-join" in refused.stderr
        assert run(*words, "--partial-join").exit_code == 0

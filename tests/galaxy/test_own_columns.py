"""A user's own columns come out of every function that extends a table exactly as they went in."""

import astropy.units as u
import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import Column, MaskedColumn, QTable, Table
from astropy.time import Time

import lyacast
from lyacast.galaxy.catalog.read import iter_galaxies

FUNCTIONS = [lyacast.predict_galaxies, lyacast.galaxy_transmission, lyacast.derive_quantities]


def mine(kind=Table):
    table = kind(meta={"survey": "mine", "seed": 7, "comments": ["first"]})
    table["id"] = Column(["007", "b", "c"], description="From the mask design")
    table["position"] = SkyCoord([10, 20, 30] * u.deg, [-27.8, 2.2, 0] * u.deg)
    table["z"] = Column([7.0, 7.1, 7.2], format=".3f", meta={"ucd": "src.redshift"})
    table["m_uv"] = Column(np.array([-20, -19, -21], "f4"), unit="mag", description="At 1500 Å")
    table["beta"] = MaskedColumn([-2.0, 5.0, -1.8], mask=[0, 1, 0], format=".1f")
    table["ew_lya"] = [30, 12, 8] * u.AA
    table["visits"] = MaskedColumn([1, 2, 3], mask=[1, 0, 0])
    table["fluxes"] = Column(np.arange(60.0).reshape(3, 20), unit="uJy")
    # Under names that would be a variable, its errors and its limits if they held single numbers.
    table["SFR"], table["m_uv_err"] = np.ones((3, 4)), np.ones((3, 2))
    table["ew_lya_limit"] = table["detected"] = Time(["2024-01-01", "2024-02-01", "2024-03-01"])
    return table


def assert_kept(result, original):
    assert result.colnames[: len(original.colnames)] == original.colnames
    for name, column in original.columns.items():
        kept = result[name]
        if isinstance(column, SkyCoord | Time):
            assert type(kept) is type(column) and np.all(kept == column), name
        else:
            assert (kept.tolist(), kept.dtype) == (column.tolist(), column.dtype), name
        for label in "unit", "description", "format":
            assert getattr(kept.info, label) == getattr(column.info, label), (name, label)
        assert (kept.info.meta or {}) == (column.info.meta or {}), name


@pytest.mark.parametrize("kind", [Table, QTable])
@pytest.mark.parametrize("function", FUNCTIONS)
def test_columns_and_header_are_kept_and_the_input_is_not_changed(function, kind):
    given = mine(kind)
    result = function(given).to_table()
    assert_kept(result, Table(mine(kind)))
    assert (result.meta["survey"], result.meta["seed_input"], result.meta["comments"]) == (
        "mine",
        7,
        ["first"],
    )
    assert (given.colnames, given.meta) == (mine().colnames, mine().meta)
    assert_kept(Table(given), Table(mine(kind)))


def test_a_masked_cell_is_blank_and_other_kinds_of_column_are_passed_over():
    for catalog in lyacast.read_galaxies(mine()), next(iter_galaxies(mine(), keep=["position"])):
        assert list(catalog.galaxies.values) == ["z", "m_uv", "beta", "ew_lya"]
        assert np.isnan(catalog.galaxies.values["beta"]).tolist() == [False, True, False]
    assert lyacast.predict_galaxies(mine(), "ew").plot().axes[1].get_xlabel().startswith("Observed")
    with pytest.raises(lyacast.InputError, match="a coordinate or a time"):
        lyacast.read_galaxies(mine(), {"mass": "position"})


def test_a_join_keeps_the_columns_of_both_tables(tmp_path):
    other = Table({"id": ["c", "007"], "host": mine()["position"][:2], "shape": np.ones((2, 2)), "n": [5, 6]})
    other["mass"] = Column([1e9, 2e9], unit="solMass", description="From the SED")
    other.write(path := tmp_path / "more.ecsv")
    given = mine()
    result = lyacast.predict_galaxies(given, columns=lyacast.ColumnOptions(join=path))
    assert_kept(result, mine())
    assert given.colnames == mine().colnames
    assert result["n"].tolist() == [6, None, 5] and result["host"].ra.deg[2] == 10
    assert result["mass"].description == "From the SED"

import numpy as np
import pytest
from astropy import units
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time

from lyacast import InputError, Refusal, intensity_map, luminosity_function, read_galaxies
from lyacast.population.chunk import column_numbers

ROWS = 300
BOX = {"box_size": 100, "z": 6, "cells": 8}


@pytest.fixture
def table():
    x, y, z, weight = np.random.default_rng(0).uniform(0, 100, (4, ROWS))
    return Table({"m_uv": np.linspace(-22, -17, ROWS), "x": x, "y": y, "z": z, "w": weight, "v": weight})


def with_blank(table, name, dtype=float):
    table[name] = MaskedColumn(table[name].astype(dtype), mask=np.arange(ROWS) == 4)
    return table


@pytest.mark.parametrize("kind", [Table, QTable])
def test_coordinates_times_and_arrays_are_passed_over(table, kind, fixed_width):
    crowded = kind(table)
    crowded["x"].unit = "Mpc"
    crowded = kind(crowded)
    crowded["coordinates"] = SkyCoord(np.zeros(ROWS), np.zeros(ROWS), unit="deg")
    crowded["pos_x"] = crowded["pos_y"] = crowded["pos_z"] = Time(np.full(ROWS, 6e4), format="mjd")
    crowded["neighbour_id"] = np.zeros((ROWS, 2), int)
    counts, cubes = [], []
    for each in table, crowded:
        counts.append(luminosity_function(each, weight="w", z=6, relation=fixed_width()).phi)
        cubes.append(intensity_map(each, velocity="v", relation=fixed_width(), **BOX).cube)
    assert np.array_equal(*counts) and np.array_equal(*cubes)


@pytest.mark.parametrize("dtype", [float, int])
def test_a_masked_weight_position_or_velocity_is_blank(table, dtype):
    with pytest.raises(InputError, match="Row 5 has no w,"):
        luminosity_function(with_blank(table.copy(), "w", dtype), weight="w", z=6)
    for name in "x", "v":
        with pytest.raises(InputError, match=f"Row 5 has no {name},"):
            intensity_map(with_blank(table.copy(), name, dtype), velocity="v", **BOX)


def test_a_masked_component_of_a_position_is_blank(table):
    vectors = np.ma.column_stack([table[name].data for name in "xyz"])
    vectors[4, 1] = np.ma.masked
    with pytest.raises(InputError, match="Row 5 has no pos,"):
        intensity_map(Table({"m_uv": table["m_uv"], "pos": vectors}), **BOX)


@pytest.mark.parametrize(
    "column", [np.ones((ROWS, 2)), SkyCoord(np.zeros(ROWS), np.zeros(ROWS), unit="deg")], ids=["array", "sky"]
)
def test_a_named_column_must_hold_numbers(table, column):
    table["odd"] = column
    with pytest.raises(InputError, match="column odd"):
        luminosity_function(table, weight="odd", z=6)
    with pytest.raises(InputError, match="column odd"):
        intensity_map(table, velocity="odd", **BOX)
    with pytest.raises(InputError, match="odd"):
        intensity_map(table, positions="x,y,odd", **BOX)
    with pytest.raises(InputError, match="odd must hold one number"):
        column_numbers(table["odd"], "odd")


def test_a_vector_is_not_taken_for_a_weight(table):
    table["spin"] = np.ones((ROWS, 3))
    with pytest.raises(InputError, match="spin must hold one number"):
        luminosity_function(table, weight="spin", z=6)


def test_a_velocity_is_converted_from_its_unit(table, fixed_width):
    plain = intensity_map(table, velocity="v", relation=fixed_width(), **BOX).cube
    table["v"] = table["v"] * 1000 * units.m / units.s
    assert np.array_equal(intensity_map(table, velocity="v", relation=fixed_width(), **BOX).cube, plain)


def test_a_catalog_keeps_its_conventions_under_further_options(table, fixed_width):
    renamed = Table({"first": table["m_uv"], "m_uv": table["m_uv"] + 2, "sfr": np.ones(ROWS)})
    catalog = read_galaxies(renamed, {"m_uv": "first"})
    options = {"volume": 1e3, "z": 6, "relation": fixed_width()}
    kept = luminosity_function(catalog, columns={"sfr": "none"}, **options)
    assert kept.luminosity_density == luminosity_function(table, **options).luminosity_density


@pytest.mark.parametrize(
    ("columns", "options", "kind"),
    [
        ({"redshift": np.tile([5.0, 6.0], ROWS // 2)}, {}, Refusal.AMBIGUOUS),
        ({"id": np.arange(ROWS) // 10}, {"z": 6}, Refusal.AMBIGUOUS),
        ({"Z": np.tile([7.0, 8.0], ROWS // 2)}, {"z": 7}, Refusal.AMBIGUOUS),
        ({}, {}, Refusal.NO_REDSHIFT),
        ({}, {"x_hi": 0.5}, Refusal.NO_REDSHIFT),
        ({}, {"z_range": (5, 6)}, Refusal.NO_REDSHIFT),
    ],
)
def test_refusals_have_their_kind(table, columns, options, kind):
    with pytest.raises(InputError) as refused:
        luminosity_function(Table({"m_uv": table["m_uv"], **columns}), volume=1e3, **options)
    assert refused.value.kind is kind

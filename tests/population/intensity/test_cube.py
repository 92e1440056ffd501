import h5py
import numpy as np
import pytest
from astropy import constants, units
from astropy.cosmology import Planck18
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS

from lyacast import InputError
from lyacast.galaxy.derived import fuv_from_m_uv
from lyacast.population.coverage import IncompletePopulationWarning
from lyacast.population.intensity.cube import intensity_map
from lyacast.population.mock import BOUWENS_2021_Z6, mock_catalog

BOX = {"box_size": 100, "z": 6}
LUMINOSITY = 30 * float(fuv_from_m_uv(-20))
PER_DENSITY = (constants.c / (4 * np.pi * Planck18.H(6) * 7) / units.Mpc**3).to_value("cm-2")


def at(positions, **columns):
    x, y, z = np.transpose(positions)
    return Table({"x": x, "y": y, "z": z, "m_uv": np.full(len(x), -20.0), **columns})


def poisson(rows, **columns):
    return at(np.random.default_rng(2).uniform(0, 100, (rows, 3)), **columns)


def test_cube_is_the_histogram_of_luminosity_in_astropys_units(fixed_width):
    table = poisson(2000, m_uv=np.linspace(-22, -17, 2000))
    result = intensity_map(table, cells=16, relation=fixed_width(scatter=0), **BOX)
    light = 30 * fuv_from_m_uv(table["m_uv"])
    expected, _ = np.histogramdd([table[name].data for name in "zyx"], 16, [(0, 100)] * 3, weights=light)
    np.testing.assert_allclose(result.cube, expected / 6.25**3 * PER_DENSITY, rtol=3e-4)
    assert result.total_luminosity == pytest.approx(light.sum(), rel=1e-6)


def test_mean_intensity_is_the_flux_that_an_observer_collects(fixed_width):
    result = intensity_map(poisson(10), cells=8, relation=fixed_width(scatter=0), **BOX)
    flux = 10 * LUMINOSITY / (4 * np.pi * Planck18.luminosity_distance(6).to_value("cm") ** 2)
    solid_angle = (100 / Planck18.comoving_distance(6).value) ** 2
    depth_in_z = 100 * Planck18.H(6).value / 299792.458
    frequency = 2.99792458e18 / (1215.67 * 7)
    per_hertz = flux / solid_angle / (frequency * depth_in_z / 7)
    assert result.mean_intensity * result.box.jansky_per_intensity / (per_hertz * 1e23) == pytest.approx(
        1, abs=1e-3
    )


@pytest.mark.parametrize("options", [{}, {"velocity": "vz", "beam_fwhm": 300, "resolving_power": 100}])
def test_luminosity_is_conserved(options):
    table = poisson(2000, vz=np.linspace(-3000, 3000, 2000))
    table["x"][0], table["z"][1] = 100, 0
    result, plain = intensity_map(table, cells=16, **BOX, **options), intensity_map(table, cells=8, **BOX)
    in_cube = result.cube.sum() * result.box.cell_size**3 / result.box.intensity_per_density
    assert in_cube == pytest.approx(plain.total_luminosity, rel=1e-9) and result.cube.min() >= 0


def test_poisson_positions_give_the_analytic_shot_noise(fixed_width):
    rows, variance = 400_000, (0.3 * np.log(10)) ** 2
    result = intensity_map(poisson(rows), cells=96, relation=fixed_width(), **BOX)
    mean = rows * LUMINOSITY * np.exp(variance / 2) / 1e6 * PER_DENSITY
    analytic = rows * LUMINOSITY**2 * np.exp(2 * variance) / 1e6 * PER_DENSITY**2
    power = result.power
    assert result.expected_intensity / mean == pytest.approx(1, abs=1e-3)
    assert result.mean_intensity / mean == pytest.approx(1, abs=0.005)
    assert result.shot_noise / analytic == pytest.approx(1, abs=0.03)
    assert np.average(power.power, weights=power.modes) / analytic == pytest.approx(1, abs=0.03)
    assert np.mean(((power.power - analytic) / power.power_err) ** 2) < 2.5


def test_a_field_of_known_clustering_gives_its_input_spectrum(fixed_width):
    """Galaxies Poisson-sample 1 + δ, whose modes have random phases and exactly P = 1.5 / k²."""
    fine, random = 96, np.random.default_rng(0)
    wavenumbers = 2 * np.pi * np.fft.fftfreq(fine, 100 / fine)
    k = np.sqrt(sum(each**2 for each in np.ix_(wavenumbers, wavenumbers, wavenumbers)))
    k[(k == 0) | (k > 0.6)] = np.inf
    phases = np.exp(1j * np.angle(np.fft.fftn(random.standard_normal(k.shape))))
    contrast = np.fft.ifftn(phases * np.sqrt(1.5 / k**2 / 1e6) * fine**3).real.ravel()
    counts = random.poisson(5 * np.maximum(1 + contrast, 0))
    corners = np.repeat(np.indices(k.shape, dtype="f4").reshape(3, -1).T, counts, axis=0)
    table = at((corners + random.random(corners.shape, dtype="f4")) * (100 / fine))
    result = intensity_map(table, cells=24, relation=fixed_width(scatter=0), **BOX)

    shells = np.split(np.sort(k.ravel()), 2 * result.power.modes.cumsum())[:-1]
    expected = np.array([np.mean(1.5 / shell**2) for shell in shells])
    assert result.power.clustering / result.mean_intensity**2 == pytest.approx(expected, rel=0.03)


def test_velocity_shifts_along_the_line_of_sight_and_wraps(fixed_width):
    speed = 30 * Planck18.H(6).value / 7
    table = at([[15, 25, 35], [55, 65, 85]], vz=[speed, speed])
    result = intensity_map(table, cells=10, velocity="vz", relation=fixed_width(), **BOX)
    assert np.argwhere(result.cube).tolist() == [[1, 6, 5], [6, 2, 1]]


def test_beam_has_its_width_in_cube_and_power(fixed_width):
    result = intensity_map(
        at([[50.1, 50.1, 50.1]]), cells=64, beam_fwhm=240, resolving_power=200, relation=fixed_width(), **BOX
    )
    across = 240 / 3600 * np.pi / 180 * Planck18.comoving_distance(6).value / 2.3548
    along = 299792.458 * 7 / Planck18.H(6).value / 200 / 2.3548
    offsets = result.box.centres - result.box.centres[32]
    widths = [
        np.sqrt(np.average(offsets**2, weights=result.cube.sum(axes))) for axes in [(1, 2), (0, 2), (0, 1)]
    ]
    assert widths == pytest.approx([along, across, across], rel=0.01)
    mu = np.linspace(0, 1, 200)
    damping = np.exp(-(result.power.k[:, None] ** 2) * (along**2 * mu**2 + across**2 * (1 - mu**2))).mean(
        axis=1
    )
    assert result.power.power[:5] / result.shot_noise == pytest.approx(damping[:5], rel=0.05)


def test_every_way_to_state_positions_agrees(fixed_width):
    table = poisson(300)
    xyz = np.column_stack([table[name] for name in "xyz"])
    options = {"z": 6, "cells": 8, "relation": fixed_width()}
    plain = intensity_map(table, box_size=100, **options).cube
    magnitudes = {"m_uv": table["m_uv"], "z": np.full(300, 6.0)}
    for other, settings in (
        (at(xyz * 700), {"box_size": 70_000, "length_unit": "ckpc/h", "little_h": 0.7}),
        (at(xyz / 7), {"box_size": 100 / 7, "length_unit": "pMpc"}),
        (Table({"pos": xyz * 1000 * units.kpc, **magnitudes}), {"box_size": 100}),
        (
            Table({**dict(zip("abc", xyz.T, strict=True)), **magnitudes}),
            {"box_size": 100, "positions": "a,b,c"},
        ),
    ):
        np.testing.assert_allclose(intensity_map(other, **settings, **options).cube, plain)


def test_chunk_size_changes_no_bit_and_the_seed_does():
    table = poisson(3000, m_uv=np.linspace(-22, -17, 3000))
    options = {"cells": 8, "x_hi": 0.4, **BOX}
    whole = intensity_map(table, **options)
    assert np.array_equal(intensity_map(table, chunk_rows=701, **options).cube, whole.cube)
    assert not np.array_equal(intensity_map(table, seed=1, **options).cube, whole.cube)


def test_rows_without_a_prediction_are_counted_aloud(fixed_width):
    table = poisson(100, m_uv=np.r_[np.full(10, np.nan), np.full(90, -20)])
    with pytest.warns(IncompletePopulationWarning, match="10 of 100"):
        result = intensity_map(table, cells=8, relation=fixed_width(scatter=0), **BOX)
    assert result.total_luminosity == pytest.approx(90 * LUMINOSITY)


def test_files_carry_units_and_coordinates(tmp_path, fixed_width):
    result = intensity_map(at([[15, 25, 75]]), cells=10, relation=fixed_width(), **BOX)
    result.save(tmp_path / "cube.fits")
    result.save(tmp_path / "cube.h5")
    cube, header = fits.getdata(tmp_path / "cube.fits", header=True)
    pixel = np.argwhere(cube)[0][::-1]
    assert WCS(header).pixel_to_world_values(*pixel) == pytest.approx((15, 25, 75))
    wavelength = 1215.67 * (7 + 25 * Planck18.H(6).value / 299792.458)
    assert WCS(header, key="A").pixel_to_world_values(*pixel)[2] * 1e10 == pytest.approx(wavelength, rel=1e-5)
    assert units.Unit(header["BUNIT"], format="fits") == units.Unit("erg / (s cm2 sr)")
    assert np.array_equal(Table.read(tmp_path / "cube.fits", hdu="POWER")["power"], result.power.power)
    with h5py.File(tmp_path / "cube.h5") as file:
        assert np.array_equal(file["intensity"], cube) and file["intensity"].dims[0][0][7] == 75
        assert file["wavelength"][7] == pytest.approx(wavelength, rel=1e-5)
    with pytest.raises(InputError, match="exists"):
        result.save(tmp_path / "cube.h5")


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (at([[1, 2, 3], [1, 101, 3]]), {}, "Row 2 has y = 101, outside the box"),
        (at([[-1, 2, 3]]), {}, "outside the box"),
        (at([[1, np.nan, 3]]), {}, "finite"),
        (at([[1, 2, 3]], v=[1e7]), {"velocity": "v"}, "v = 1e"),
        (at([[1, 2, 3]]), {"z": 0}, "redshift"),
        (at([[1, 2, 3]]), {"z": np.nan}, "redshift"),
        (at([[1, 2, 3]]), {"box_size": 75_000}, "`length_unit=`"),
        (at([[1, 2, 3]]), {"cells": 5000}, "cells"),
        (at([[1, 2, 3]]), {"beam_fwhm": 1e5}, "wider than the box"),
        (at([[1, 2, 3]]), {"positions": "x,y"}, "three"),
        (Table({"m_uv": [-20.0]}), {}, "`positions="),
        (poisson(300, z=np.full(300, 6.0)), {}, "looks like a redshift"),
        (poisson(300), {"box_size": 148}, "fill only"),
        (poisson(300, redshift=np.full(300, 3.0)), {}, "No row is at z = 6"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(InputError, match=message):
        intensity_map(table, **{"cells": 8, **BOX, **options})


def test_mock_is_labelled_clustered_and_falls_inwards(fixed_width):
    mock = mock_catalog(box_size=100, z=6)
    assert mock["is_mock"].all() and "mock" in mock.meta["model"]
    assert np.sum(abs(mock["m_uv"] + 18) < 0.25) == pytest.approx(BOUWENS_2021_Z6.phi(-18) * 0.5e6, rel=0.06)
    real, moved = (
        intensity_map(mock, cells=32, velocity=name, relation=fixed_width(), **BOX).power
        for name in (None, "vz")
    )
    assert (real.clustering[:3] > 2 * real.shot_noise[:3]).all()
    assert (moved.clustering[:4] > 1.05 * real.clustering[:4]).all()
    assert (moved.quadrupole[:4] > real.quadrupole[:4]).all()

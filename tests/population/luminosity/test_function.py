import numpy as np
import pytest
from astropy.cosmology import Planck18
from astropy.table import Table
from scipy.integrate import quad
from scipy.special import ndtr

from lyacast import InputError
from lyacast.galaxy.derived import fuv_from_m_uv
from lyacast.galaxy.linear.fit import fit_relation
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.runnholm2020.tables import lars
from lyacast.population.coverage import IncompletePopulationWarning
from lyacast.population.luminosity.function import luminosity_function
from lyacast.population.schechter import UVLuminosityFunction

UV = UVLuminosityFunction(m_star=-21, phi_star=5e-4, alpha=-1.8)
SCATTER_BOOST = np.exp((0.3 * np.log(10)) ** 2 / 2)


def catalog(rows=500, **columns):
    return Table({"m_uv": np.random.default_rng(1).uniform(-22, -17, rows), **columns})


def median_log_lum(m_uv):
    return np.log10(30 * fuv_from_m_uv(m_uv))


def test_catalogue_matches_the_exact_convolution(fixed_width):
    table = catalog()
    result = luminosity_function(table, volume=1e3, relation=fixed_width())
    centre = median_log_lum(table["m_uv"])[:, None]
    counts = (ndtr((result.log_lum + 0.1 - centre) / 0.3) - ndtr((result.log_lum - 0.1 - centre) / 0.3)).sum(
        0
    )
    assert result.phi == pytest.approx(counts / 1e3 / 0.2, rel=0.04)
    assert result.phi_err == pytest.approx(np.sqrt(counts) / 1e3 / 0.2, rel=0.02)
    assert result.number_density == pytest.approx(0.5)
    assert result.luminosity_density == pytest.approx((10**centre).sum() / 1e3 * SCATTER_BOOST, rel=1e-3)
    assert result.coverage.outside_share == pytest.approx(
        (10 ** centre[table["m_uv"] > -18]).sum() / (10**centre).sum(), rel=1e-2
    )


def test_widths_and_emitter_fraction(fixed_width):
    result = luminosity_function(catalog(), volume=1e3, relation=fixed_width())
    widths, fractions = result.ew_distribution, result.emitter_fraction
    assert np.average(widths["log_ew"], weights=widths["phi"]) == pytest.approx(np.log10(30), abs=0.002)
    assert list(fractions["m_uv"]) == [-21.5, -20.5, -19.5, -18.5, -17.5]
    for ew in 25, 55:
        assert np.allclose(fractions[f"fraction_ew{ew}"], ndtr(np.log10(30 / ew) / 0.3), atol=0.003)


@pytest.mark.parametrize(("beta", "slope"), [(-1.0, -1), (np.nan, -2)])
def test_a_relation_without_widths_gets_them_over_the_continuum_at_lya(fixed_width, beta, slope):
    class LuminosityOnly(fixed_width):
        def predict(self, galaxies, target):
            if target != "luminosity":
                raise InputError("It gives only the luminosity.")
            return super().predict(galaxies, target)

    table = catalog(beta=np.full(500, beta))
    widths = luminosity_function(table, volume=1e3, relation=LuminosityOnly()).ew_distribution
    expected = np.log10(30 * (1500 / 1215.67) ** slope)
    assert np.average(widths["log_ew"], weights=widths["phi"]) == pytest.approx(expected, abs=0.002)


def test_cuts(fixed_width):
    table = catalog()
    options = {"volume": 1.0, "z": 5.7, "relation": fixed_width()}
    assert luminosity_function(table, min_ew=60, **options).number_density == pytest.approx(
        500 * ndtr(np.log10(0.5) / 0.3), rel=0.005
    )
    limit = np.log10(1e-17 * 4 * np.pi * Planck18.luminosity_distance(5.7).to_value("cm") ** 2)
    assert luminosity_function(table, min_flux=1e-17, **options).number_density == pytest.approx(
        ndtr((median_log_lum(table["m_uv"]) - limit) / 0.3).sum(), rel=0.005
    )
    assert "No galaxy passes" in luminosity_function(table, min_flux=1.0, **options).summary()


@pytest.mark.parametrize("fit_alpha", [None, -1.8])
def test_uv_function_without_scatter_keeps_its_schechter_parameters(fixed_width, fit_alpha):
    fit = luminosity_function(UV, z=6, fit_alpha=fit_alpha, relation=fixed_width(scatter=1e-6)).schechter
    expected = np.log10(5e-4), float(median_log_lum(-21)), -1.8
    assert (fit.log_phi_star, fit.log_lum_star, fit.alpha) == pytest.approx(expected, abs=0.005)


def test_scatter_lifts_the_bright_end_as_quadrature_says(fixed_width):
    result = luminosity_function(UV, z=6, volume=1e8, relation=fixed_width())

    def per_magnitude(m_uv, log_lum):
        low, high = ndtr((log_lum + np.array([-0.1, 0.1]) - median_log_lum(m_uv)) / 0.3)
        ratio = 10 ** (0.4 * (-21 - m_uv))
        return 0.4 * np.log(10) * 5e-4 * ratio**-0.8 * np.exp(-ratio) * (high - low) / 0.2

    exact = [quad(per_magnitude, -25, -16, args=(log_lum,), epsabs=0)[0] for log_lum in result.log_lum]
    assert result.log_lum[-1] > 44
    assert result.phi[3:] == pytest.approx(exact[3:], rel=0.03)


def test_errors_are_the_scatter_between_boxes(fixed_width):
    result = luminosity_function(UV, z=6, volume=1e5, relation=fixed_width())
    magnitudes, densities = UV.slices(2000)
    random = np.random.default_rng(0)
    edges = np.r_[result.log_lum - 0.1, result.log_lum[-1] + 0.1]
    boxes = []
    for _ in range(300):
        centre = np.repeat(median_log_lum(magnitudes), random.poisson(densities * 1e5))
        boxes.append(np.histogram(random.normal(centre, 0.3), edges)[0] / 1e5 / 0.2)
    filled = result.phi * 1e5 * 0.2 > 2
    assert result.phi_err[filled] == pytest.approx(np.std(boxes, axis=0)[filled], rel=0.15)


def test_every_way_to_state_the_volume_agrees(fixed_width):
    table = catalog(density=np.full(500, 1e-3), two=np.full(500, 2))
    plain = luminosity_function(table, volume=1e3, z=4, relation=fixed_width())
    for options in (
        {"weight": "density"},
        {"weight": "two", "volume": 2e3},
        {"volume": 1e3 * 0.7**3, "length_unit": "cMpc/h", "little_h": 0.7},
        {"volume": 1e12, "length_unit": "ckpc"},
        {"volume": 1e3 / 5**3, "length_unit": "pMpc"},
    ):
        other = luminosity_function(table, z=4, relation=fixed_width(), **options)
        assert other.phi == pytest.approx(plain.phi) and other.phi_err == pytest.approx(plain.phi_err)


def test_sightlines_count_each_galaxy_once(fixed_width):
    table = catalog(100, halo_id=np.arange(100))
    seen_often = table[np.tile(np.arange(100), 10)]
    with pytest.raises(InputError, match="`sightlines=10`"):
        luminosity_function(seen_often, volume=1e3, relation=fixed_width())
    once = luminosity_function(table, volume=1e3, relation=fixed_width())
    often = luminosity_function(seen_often, volume=1e3, sightlines=10, relation=fixed_width())
    assert often.phi == pytest.approx(once.phi, rel=0.05) and often.phi_err == pytest.approx(
        once.phi_err, rel=0.05
    )


def test_snapshots_are_chosen_and_never_summed(fixed_width):
    table, options = catalog(redshift=np.tile([5.0, 6.0], 250)), {"volume": 1.0, "relation": fixed_width()}
    chosen = luminosity_function(table, z=6, **options)
    assert np.array_equal(chosen.phi, luminosity_function(table[1::2], **options).phi)
    with pytest.raises(InputError, match=r"several snapshots \(z = 5, 6\)"):
        luminosity_function(table, **options)
    with pytest.raises(InputError, match="No row is at z = 7"):
        luminosity_function(table, z=7, **options)


def test_a_light_cone_is_not_sliced_silently(fixed_width):
    table, options = catalog(z=np.linspace(5, 6, 500)), {"volume": 1.0, "relation": fixed_width()}
    assert luminosity_function(table, **options).number_density == pytest.approx(500)
    assert luminosity_function(table, z_range=(5, 5.5), **options).number_density == pytest.approx(250)
    with pytest.raises(InputError, match="only a slice"):
        luminosity_function(table, z=5.5, **options)
    table["z"][6] = 77
    with pytest.raises(InputError, match="Row 7 has no redshift"):
        luminosity_function(table, **options)


def test_z_beside_x_and_y_is_a_position(fixed_width):
    place = np.linspace(0, 20, 500)
    result = luminosity_function(catalog(x=place, y=place, z=place), volume=1.0, z=6, relation=fixed_width())
    assert result.z == 6 and result.number_density == pytest.approx(500)


def test_rows_without_a_prediction_are_counted_aloud(fixed_width):
    table = catalog()
    table["m_uv"][:50] = np.nan
    with pytest.warns(IncompletePopulationWarning, match=r"50 of 500 rows .*blank: 50"):
        result = luminosity_function(table, volume=1.0, relation=fixed_width())
    assert result.number_density == pytest.approx(450)
    assert result.to_table().meta["results"]["coverage"]["without_prediction"] == 50


def test_quiescent_galaxies_are_dark_and_not_typical():
    table = Table({"sfr": [3.0] * 30 + [0.0] * 10, "mass": [1e9] * 30 + [1e11] * 10})
    both, forming = (luminosity_function(rows, volume=1.0, z=7, x_hi=0.3) for rows in (table, table[:30]))
    assert both.luminosity_density == pytest.approx(forming.luminosity_density) and both.coverage.dark == 10
    assert both.emitter_fraction["fraction_ew25"] == pytest.approx(
        0.75 * forming.emitter_fraction["fraction_ew25"]
    )


def test_a_row_with_no_measure_of_brightness_adds_no_light():
    table = Table({"m_uv": [-16, np.nan], "beta": [-2.0, -2.0]})
    with pytest.warns(IncompletePopulationWarning, match="no_brightness: 1"):
        assert luminosity_function(table, volume=1.0, z=6).number_density == pytest.approx(1)


def test_a_published_relation_carries_its_scatter():
    relation, catalogue = load_relation("runnholm2020-observable"), lars()
    # L09's misprinted error gives it an interval of ±1.75 dex, and so an enormous mean.
    with pytest.warns(IncompletePopulationWarning, match="too_uncertain: 1"):
        result = luminosity_function(catalogue, volume=1.0, relation=relation)
    shares = 1 - relation.predict(catalogue.galaxies, "luminosity").cdf(42.0)
    above = result.phi[result.log_lum > 42].sum() * 0.2
    assert above == pytest.approx(np.nansum(shares[catalogue.table["id"] != "L09"]), rel=0.02)
    lopsided = luminosity_function({"sfr": [100.0] + [0.01] * 200}, volume=1e3, z=0.1)
    assert "A few rows give most of the light" in lopsided.summary()
    assert "A few rows" not in luminosity_function(catalogue, volume=1.0).summary()


def test_chunk_size_does_not_matter():
    table = catalog(4500, z=np.linspace(6.8, 7.2, 4500))
    whole, cut = (luminosity_function(table, volume=1.0, x_hi=0.5, chunk_rows=rows) for rows in (4500, 1391))
    assert cut.phi == pytest.approx(whole.phi, rel=1e-12)


def test_a_more_neutral_igm_dims_more():
    clear, ionised, half, neutral = (
        luminosity_function(catalog(100), volume=1.0, z=7, x_hi=x_hi).luminosity_density
        for x_hi in (None, 0, 0.5, 1)
    )
    assert clear == pytest.approx(ionised) and ionised > 1.2 * half > 1.5 * neutral > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "volume"),
        ({"volume": -1}, "`volume=` must be a positive"),
        ({"volume": np.nan}, "positive"),
        ({"volume": 1, "z": -1}, "redshift"),
        ({"volume": 1, "z": 300}, "redshift"),
        ({"volume": 1, "min_flux": 1e-17}, "redshift"),
        ({"volume": 1, "x_hi": 0.5}, "redshift"),
        ({"volume": 1, "z": 7, "x_hi": 50}, "between 0 and 1"),
        ({"volume": 1, "length_unit": "pMpc"}, "redshift"),
        ({"volume": 1, "length_unit": "Mpc"}, "comoving"),
        ({"volume": 1, "bin_width": 1e-9}, "bins"),
        ({"volume": 75_000.0**3}, "`length_unit=`"),
        ({"volume": 1, "fit_alpha": 7}, "`fit_alpha=`"),
        ({"volume": 1, "fit_above": 1e42}, "`fit_above=`"),
        ({"weight": "absent"}, "no column"),
        ({"weight": "m_uv", "z": 6}, "Row 1 has"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(InputError, match=message):
        luminosity_function(catalog(5), **options)


def test_an_h_that_no_unit_uses_is_refused(fixed_width):
    with pytest.raises(InputError, match="`length_unit='cMpc/h'`"):
        luminosity_function(catalog(), volume=1e3, little_h=0.7, relation=fixed_width())
    result = luminosity_function(catalog(), volume=1e3, length_unit="cMpc/h", relation=fixed_width())
    assert result.number_density == pytest.approx(0.5 * Planck18.h**3)
    assert "14.78 comoving Mpc across, for h = 0.6766" in result.summary()


def test_a_side_given_as_the_volume_is_questioned(fixed_width):
    for volume, questioned in (30, True), (30**3, False):
        summary = luminosity_function(catalog(), volume=volume, relation=fixed_width()).summary()
        assert ("the box's side" in summary) == questioned


def test_a_redshift_beside_x_and_y_is_not_taken_for_a_position(fixed_width):
    x, y, z = np.random.default_rng(0).uniform(0, 100, (3, 500))
    options = {"volume": 1e3, "z": 6, "relation": fixed_width()}
    snapshots = catalog(x=x, y=y, z=np.tile([6.0, 7.0], 250))
    with pytest.raises(InputError, match=r"`columns=\{'z': 'z'\}`"):
        luminosity_function(snapshots, **options)
    assert luminosity_function(snapshots, columns={"z": "z"}, **options).coverage.rows == 250
    assert luminosity_function(snapshots, columns={"z": "none"}, **options).coverage.rows == 500
    for positions in z, np.sort(z) / 100:
        assert luminosity_function(catalog(x=x, y=y, z=positions), **options).coverage.rows == 500


def test_the_emitter_fraction_is_drawn_without_magnitudes():
    result = luminosity_function({"sfr": np.geomspace(1, 10, 50)}, volume=1e3, z=0.1)
    levels = [line.get_ydata()[0] for line in result.plot().axes[2].lines]
    assert levels == list(result.emitter_fraction["fraction_ew25", "fraction_ew55"][0])


def test_a_row_of_pure_noise_does_not_swamp_the_totals():
    relation = fit_relation(variables="sfr", draws=1)
    table = Table({"sfr": np.full(50, 3.0), "sfr_err": [100.0] + [0.1] * 49})
    with pytest.warns(IncompletePopulationWarning, match="too_uncertain: 1"):
        result = luminosity_function(table, volume=1e3, relation=relation)
    rest = luminosity_function(table[1:], volume=1e3, relation=relation)
    assert result.luminosity_density == pytest.approx(rest.luminosity_density, rel=0.01)


def test_mass_alone_gives_no_total():
    with pytest.raises(InputError, match="no_brightness: 50"):
        luminosity_function({"mass": np.geomspace(1e7, 1e10, 50)}, volume=1e3, z=6)

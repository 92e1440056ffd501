import numpy as np
import pytest
from astropy.table import Table

from lyacast import InputError, galaxy_transmission, predict_galaxies
from lyacast.physics.cosmology import luminosity_per_flux


def test_transmission_is_observed_over_predicted():
    source = Table({"z": [7.0], "m_uv": [-20.0], "lum_lya": [1e42], "lum_lya_err": [1e36]})
    predicted, result = predict_galaxies(source)[0], galaxy_transmission(source).table[0]
    for ours, theirs in (("", ""), ("_p16", "_p84"), ("_p84", "_p16")):
        expected = 1e42 / 10 ** predicted[f"pred_log_lum_lya{theirs}"]
        assert result[f"transmission{ours}"] == pytest.approx(expected, rel=0.002)


def test_luminosity_flux_and_ew_give_one_transmission():
    base = {"z": [7.0], "m_uv": [-20.0], "beta": [-2.0]}
    luminosity, ew = (predict_galaxies(base, target).columns[3][0] for target in ("luminosity", "ew"))
    forms = {"lum_lya": 10**luminosity, "flux_lya": 10**luminosity / luminosity_per_flux(7), "ew_lya": 10**ew}
    for name, value in forms.items():
        result = galaxy_transmission(base | {name: [0.3 * value]})
        assert result.table["transmission"][0] == pytest.approx(0.3, rel=0.03)


def test_transmission_quantiles_match_random_draws():
    sample = {"z": 7.0, "m_uv": np.linspace(-20.8, -19, 20), "ew_lya": np.linspace(-2, 60, 20)}
    result = galaxy_transmission(sample | {"ew_lya_err": 3.0})
    drawn = np.quantile(result.sample(40_000), [0.16, 0.5, 0.84], axis=0)
    for suffix, expected in zip(("_p16", "", "_p84"), drawn, strict=True):
        np.testing.assert_allclose(result.table[f"transmission{suffix}"], expected, rtol=0.07)


def test_non_detections_give_limits_and_gaps_are_flagged():
    cells, errors = ["<15", "-2", "15", "-7", ""], [np.nan, 5, 1, np.nan, np.nan]
    result = galaxy_transmission({"z": [7.0] * 5, "m_uv": [-20.0] * 5, "ew_lya": cells, "ew_lya_err": errors})
    table = result.table
    assert list(table["transmission_is_limit"]) == [True, True, False, False, False]
    np.testing.assert_allclose(table["transmission"][:2], table["transmission"][2], rtol=0.03)
    assert list(table["flags"]) == ["upper_limit", "upper_limit", "", "lya_needs_error", "no_observed_lya"]
    assert "1 measured, 2 upper limits, 2 rows without" in result.summary()
    assert len(result.plot().legends[0].get_texts()) == 2


def test_a_galaxy_without_a_redshift_is_not_silently_local():
    table = {"m_uv": [-20.0, -20.0], "ew_lya": [20.0, 20.0]}
    mixed = galaxy_transmission(table | {"z": [7.0, np.nan]}).table
    assert list(mixed["flags"]) == ["", "no_redshift"] and np.isnan(mixed["transmission"][1])
    with pytest.raises(InputError, match="recognisably the redshift"):
        galaxy_transmission(table)
    assert list(predict_galaxies(table | {"z": [5.0, np.nan]})["flags"]) == ["", "no_redshift"]


def test_an_error_beside_a_blank_luminosity_does_not_hide_the_ew():
    table = {"z": [7.0], "m_uv": [-20.0], "ew_lya": [20.0]}
    beside, alone = map(galaxy_transmission, [table | {"lum_lya": [np.nan], "lum_lya_err": [1e41]}, table])
    assert beside.table["transmission"][0] == alone.table["transmission"][0]

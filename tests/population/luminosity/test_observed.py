import numpy as np
import pytest
from astropy.coordinates import SkyCoord
from astropy.table import MaskedColumn, Table

from lyacast import InputError
from lyacast.population.luminosity.observed import read_observed


def test_linear_and_logarithmic_points_agree():
    (linear,) = read_observed({"log_lum": [42.5], "phi": [1e-3], "err_up": [9e-3], "err_lo": [9e-4]}, 5.7)
    (logged,) = read_observed({"log_L": [42.5], "log_phi": [-3.0], "log_phi_err": [1.0]}, None)
    for points in linear, logged:
        assert np.r_[points.low, points.phi, points.high] == pytest.approx([1e-4, 1e-3, 1e-2])


def test_masked_cells_are_blank_and_other_columns_are_passed_over():
    table = Table({"log_lum": [42.0, 42.5, 43.0], "covariance": np.eye(3)})
    table["phi"] = MaskedColumn([1e-2, 1e-3, 1e-4], mask=[False, False, True])
    table["phi_err"] = MaskedColumn([1e-3, 1e-4, 1e-5], mask=[False, True, False])
    table["upper_limit"] = MaskedColumn([1, 0, 0], mask=[True, False, False])
    table["ref"] = MaskedColumn(["A", "B", "A"], mask=[False, True, False])
    table["field"] = SkyCoord([1, 2, 3], [4, 5, 6], unit="deg")
    named, unnamed = read_observed(table, None)
    assert (named.label, named.log_lum.tolist(), named.upper_limit.tolist()) == ("A", [42.0], [False])
    assert (unnamed.label, unnamed.low.tolist(), unnamed.high.tolist()) == ("Observed", [1e-3], [1e-3])


def test_real_points_are_split_by_survey_at_one_redshift(reference):
    path = reference / "galaxies/luminosity_functions/points.csv"
    surveys = {points.label: points for points in read_observed(path, 5.7)}
    assert list(surveys) == [
        "Umeda25, z = 5.7",
        "Kageura25, z = 5.9",
        "Konno18, z = 5.7",
        "Santos16, z = 5.7",
    ]
    assert surveys["Umeda25, z = 5.7"].upper_limit.tolist() == [False] * 12 + [True]
    for z in None, 1.0:
        with pytest.raises(InputError, match="Give `z=`"):
            read_observed(path, z)


@pytest.mark.parametrize(
    "table", [{"log_lum": [42.0], "phi": [-3.0]}, {"log_lum": [1e42], "phi": [1e-3]}, {"log_lum": [42.0]}]
)
def test_points_on_another_scale_are_refused(table):
    with pytest.raises(InputError, match="log_phi"):
        read_observed(table, None)

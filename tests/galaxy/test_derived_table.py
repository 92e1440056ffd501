import numpy as np
import pytest
from astropy.table import Table

from lyacast import InputError
from lyacast.galaxy.catalog.read import ColumnOptions, read_galaxies
from lyacast.galaxy.derived_table import derive_quantities
from lyacast.galaxy.runnholm2020.tables import lars
from lyacast.physics.cosmology import luminosity_per_flux


def test_the_input_is_kept_and_only_new_columns_are_added():
    table = lars().table
    derived = derive_quantities(table).to_table()
    added = ["m_uv", "m_uv_err", "ew_lya", "ew_lya_err", "ew_fuv", "ew_fuv_err", "fesc_lya", "fesc_lya_err"]
    assert derived.colnames == [*table.colnames, *added, "derived", "flags"]
    assert derived["ew_fuv"].quantity[0].to_value("nm") == pytest.approx(8.91e41 / 1.781e40 / 10)


def test_the_output_reads_back_with_its_units_and_limits():
    table = Table({"mass": [9.0, 10.0], "m_uv": [-20.0, -19.0], "lum_lya": ["1e42", "<1e41"]})
    result = derive_quantities(table, columns=ColumnOptions(units={"mass": "log"}))
    assert list(result.to_table()["mass_input"]) == [9, 10]
    again = read_galaxies(result.to_table()).galaxies
    for name, values in result.galaxies.values.items():
        assert again.values[name] == pytest.approx(values), name
    assert again.upper_limits["ew_lya"].tolist() == [False, True]


def test_fibre_fluxes_are_scaled_to_the_aperture():
    flux = np.array([4e-14, 2e-14, np.nan])
    table = Table(
        {"z": [0.05] * 3, "ha_fibre": flux * 1e17, "hb": [1000.0, 500, 500], "lum_halpha": [8e41] * 3}
    )
    options = ColumnOptions(
        columns={"lum_hbeta": "hb"}, units={"lines": "1e-17 erg/s/cm2", "lum_halpha": "erg/s"}
    )
    result = derive_quantities(table, fibre_halpha="ha_fibre", columns=options)
    assert result.catalog.galaxies.values["lum_hbeta"][0] == pytest.approx(1e-14 * luminosity_per_flux(0.05))
    assert result.galaxies.values["lum_hbeta"] == pytest.approx([2e41, 2e41, np.nan], nan_ok=True)
    assert result.galaxies.values["ebv"][0] == pytest.approx(np.log10(4 / 2.86) / 0.429)
    assert list(result.to_table()["flags"]) == ["", "", "no_halpha_to_scale_lines"]


def test_scaling_needs_both_apertures():
    with pytest.raises(InputError, match="whole aperture"):
        derive_quantities(Table({"fibre": [1e41], "lum_hbeta": [3e40]}), fibre_halpha="fibre")


def test_corrected_lines_give_their_ratios_after_they_are_scaled():
    lines = {"fibre": [2.86e41], "lum_hbeta": [1e41], "lum_oiii": [5e41], "lum_nii": [2e40], "ebv": [0.3]}
    options = ColumnOptions(dust_corrected=True)
    scaled = derive_quantities(lines | {"lum_halpha": [9e41]}, fibre_halpha="fibre", columns=options)
    in_fibre = derive_quantities(lines | {"lum_halpha": lines["fibre"]}, columns=options)
    assert scaled.galaxies.values["oh"] == pytest.approx(in_fibre.galaxies.values["oh"])
    assert scaled.galaxies.values["sfr"] == pytest.approx([5.5e-42 * 9e41])

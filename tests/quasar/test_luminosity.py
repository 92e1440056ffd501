"""Luminosities and the Milky Way's dust."""

import numpy as np
import pytest
from astropy.table import Table

import lyacast

# A(4255 Å) / E(B−V) is about 4.2 on any curve with R_V = 3.1.
BRIGHTER = 10 ** (0.4 * 4.2 * 0.03)


@pytest.fixture(scope="module")
def quasar():
    return lyacast.simulate_quasar(z=2.5, seed=1)


def saved(quasar, path, **meta):
    columns = [quasar.wavelength, quasar.flux, quasar.ivar]
    table = Table(columns, names=["wave", "flux", "ivar"], units=["AA", "erg/(s cm2 AA)", None])
    Table(table, meta={"Z": 2.5, **meta}).write(path, overwrite=True)
    return path


@pytest.mark.parametrize("name", ["q.fits", "q.ecsv"])
@pytest.mark.parametrize("card", ["EBV", "SFD_EBV", "EBV_MW"])
def test_the_files_own_value_corrects_the_luminosity_and_leaves_the_flux(quasar, tmp_path, name, card):
    path = saved(quasar, tmp_path / name, **{card: 0.03})
    spectra = [quasar, *(lyacast.read_spectrum(path, ebv=ebv) for ebv in (None, 0.03, 0))]
    lines = lyacast.predict_quasars(spectra)
    table = lines.to_table()
    assert table["luminosity"] / table["luminosity"][0] == pytest.approx([1, BRIGHTER, BRIGHTER, 1], rel=0.01)
    assert table["line_flux"] / table["line_flux"][0] == pytest.approx([1, 1, BRIGHTER, 1], rel=0.01)
    assert table["galactic_dust_corrected"].tolist() == [False, True, True, False]
    assert table["galactic_ebv"].tolist() == pytest.approx([np.nan, 0.03, 0.03, 0], nan_ok=True)
    assert "not corrected for Galactic" in str(lines[0]) and "E(B−V) = 0.030" in str(lines[1])


@pytest.mark.parametrize("said", [{"DEREDDEN": "R=3.1"}, {"comments": ["Corrected for Galactic extinction"]}])
def test_dust_is_never_removed_twice(quasar, tmp_path, said):
    path = saved(quasar, tmp_path / "q.fits", EBV=0.03, **said)
    table = lyacast.predict_quasars([quasar, path]).to_table()
    assert table["luminosity"][1] == pytest.approx(table["luminosity"][0], rel=1e-4)
    assert table["galactic_dust_corrected"][1]
    with pytest.raises(lyacast.InputError, match="already removed"):
        lyacast.read_spectrum(path, ebv=0.03)


def test_a_rest_frame_spectrum_at_redshift_zero_has_no_luminosity(quasar):
    line = lyacast.predict_quasar(quasar.replace(wavelength=quasar.wavelength / 3.5, z=0))
    assert np.isnan(line.properties()["luminosity"]) and line.properties()["ew"] > 0

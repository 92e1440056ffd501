"""Generic tables, in FITS and text."""

import gzip

import astropy.units as u
import numpy as np
import pytest
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectra, read_spectrum

TO_MICROJANSKY = 1e29 / 2.99792458e18


@pytest.mark.parametrize(
    "header",
    [
        "",
        "wave flux err",
        "WAVELENGTH FLUX SIGMA",
        "# lambda f_lambda e_flux",
        "# Spectrum of J1342",
        "# Columns: wavelength [A], flux [erg/s/cm2/A], error [erg/s/cm2/A]",
        "Angstroms flux_lambda flux_lambda_err",
        "Quasar spectrum, reduced in 2020\n\nobs_wave flam flam_err",
        "# Wavelength (Å)  Flux (erg/s/cm2/A)  Error (erg/s/cm2/A)",
        "# 1: wavelength, vacuum, unit: Angstrom\n# 2: flux, unit: erg/s/cm2/A\n# 3: flux uncertainty",
    ],
)
def test_headers(write_text, arrays, check, header):
    spectrum = read_spectrum(write_text(header, *arrays))
    check(spectrum)
    assert spectrum.calibrated == ("erg" in header)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: "My quasar\n\n" + text.replace("\n4010", "\n\n4010"),
        str.upper,
    ],
)
def test_files_as_spreadsheets_save_them(write_text, arrays, check, change):
    path = write_text("wavelength,flux,error", *arrays, separator=",", name="spectrum.csv")
    path.write_bytes(change(path.read_text()).encode())
    check(read_spectrum(path))
    path.write_bytes(gzip.compress(path.read_bytes()))
    check(read_spectrum(path))


def test_units_in_labels(write_text, arrays, check):
    w, f, e = arrays
    fnu = w**2 * TO_MICROJANSKY
    for header, columns in {
        "wavelength (nm),flux [1e-17 erg/s/cm2/A],error": (w / 10, f * 1e17, e * 1e17),
        "wave_um,flux_uJy,flux_err_nJy": (w / 1e4, f * fnu, e * fnu * 1e3),
        "wave,flux (mJy),var (uJy2)": (w, f * fnu / 1e3, (e * fnu) ** 2),
        "wave,flux (mJy),ivar (1/Jy2)": (w, f * fnu / 1e3, (e * fnu / 1e6) ** -2),
        "wave,flux (1e-17 erg/s/cm2/A),var (1e-17 erg/s/cm2/A)": (w, f * 1e17, (e * 1e17) ** 2),
        "nm,flux (kg / s2),error": (w / 10, f * fnu * 1e-32, e * fnu * 1e-32),
        "wave,flux (mW/(m2 nm)),error": (w, f * 10, e * 10),
        "log(wavelength),F_nu (mJy),variance": (np.log10(w), f * fnu / 1e3, (e * fnu / 1e3) ** 2),
        '"Wavelength (nm, vacuum)",flux,ivar': (w / 10, f, e**-2),
    }.items():
        check(read_spectrum(write_text(header, *columns, separator=",")))


@pytest.mark.parametrize("extension", ["ecsv", "xml", "fits", "h5"])
def test_tables_with_units_of_their_own(tmp_path, arrays, check, extension):
    w, f, e = arrays
    fnu = w**2 * TO_MICROJANSKY * u.uJy
    table = Table({"wavelength": w / 10 * u.nm, "flux": f * fnu, "uncertainty": e * fnu})
    extras = {"xml": {"format": "votable"}, "h5": {"path": "spectrum", "serialize_meta": True}}
    table.write(tmp_path / f"spectrum.{extension}", **extras.get(extension, {}))
    check(read_spectrum(tmp_path / f"spectrum.{extension}"))


def test_redshift_medium_and_frame_from_the_file(write_text, arrays, check):
    w, f, e = arrays
    spectrum = read_spectrum(write_text("# z = 2.5\n# airmass 1.2\n# rest_wave flux error", w / 3.5, f, e))
    check(spectrum)
    assert spectrum.z == 2.5
    check(read_spectrum(write_text("", w / 3.5, f, e), z=2.5, rest_frame=True))
    for header in ("# Wavelengths are in air", "wave_air flux error"):
        assert read_spectrum(write_text(header, w, f, e)).wavelength[500] == pytest.approx(5001.395, abs=1e-3)
    with pytest.raises(InputError, match="needs the redshift"):
        read_spectrum(write_text("rest_wave flux error", w, f, e))


@pytest.mark.parametrize(("role", "power"), [("variance", 2), ("ivar", -2)])
def test_an_unnamed_third_column_that_is_no_sigma(write_text, arrays, check, role, power):
    w, f, e = arrays
    path = write_text("", w, f * 1e17, (e * 1e17) ** power)
    with pytest.raises(InputError, match="variance than a 1σ error"):
        read_spectrum(path)
    check(read_spectrum(path, parts={role: 3}), scale=1e17)


@pytest.mark.parametrize(
    ("header", "columns", "message"),
    [
        ("", lambda w, f, e: (w / 10, f, e), "`wave_unit='nm'`"),
        ("", lambda w, f, e: (w / 1e4, f * 1e17, e * 1e17), "f_ν or f_λ"),
        ("", lambda w, f, e: (w, f * 1e-11, e * 1e-11), "f_ν or f_λ"),
        ("wave flux err", lambda w, f, e: (w, f * 1e11, e * 1e11), "f_ν or f_λ"),
        ("", lambda w, f, e: (w, f, 1e-16 * (w / 4500) ** -1.5), "continuum or model"),
        ("", lambda w, f, e: (w, f, 8 * e, e), "'error': 'col4'"),
        ("wave flux weight", lambda w, f, e: (w, f, e**-2), "may be among: weight"),
        ("wave flux[AB] err", lambda w, f, e: (w, f, e), "not a flux density"),
        ("wave log(flux) err", lambda w, f, e: (w, f, e), "recognisably the flux"),
        ("", lambda w, f, e: (np.arange(600), w, f, e), "does not look like a wavelength"),
        ("", lambda w, f, e: (w, f, w > 4100), "may be a mask"),
        ("# The fluxes are given in mJy", lambda w, f, e: (w, f * 1e17, e * 1e17), "header says"),
        ("a b c", lambda w, f, e: (f, w, e), "among: a, b, c"),
        ("wave flux err sigma", lambda w, f, e: (w, f, e, e), "could each be the error"),
        ("wave flux err_lo err_hi", lambda w, f, e: (w, f, e, e), "No column is clearly the noise"),
        ("wave flux[ABmag] err", lambda w, f, e: (w, f, e), "not a flux density"),
        ("wave[Hz] flux err", lambda w, f, e: (w, f, e), "In Hz, .* is far from"),
        ("wave flux err mask", lambda w, f, e: (w, f, e, w > 4600), "{'good': 'mask'}` or"),
    ],
)
def test_ambiguous_tables_stop(write_text, arrays, header, columns, message):
    with pytest.raises(InputError, match=message):
        read_spectrum(write_text(header, *columns(*arrays)))


def test_masks_of_either_sense_and_null_markers(write, arrays, check):
    w, f, e = arrays
    bad = np.arange(600) == 4
    nulls = np.select([np.arange(600) == 5, np.arange(600) == 6], [-999, np.nan], f)
    for mask in ({"mask": bad}, {"MASK": ~bad}, {"gpm": ~bad}, {"DQ": 16 * bad}):
        check(read_spectrum(write({"wave": w, "flux": nulls, "err": e, **mask})), bad=[4, 5, 6])


def test_objects_in_one_table_are_never_merged(write, arrays, check):
    w, f, e = arrays
    stacked = {"wave": np.array([w, w]), "flux": np.array([f, 2 * f]), "err": np.array([e, 2 * e])}
    long = {name: values.ravel() for name, values in stacked.items()}
    long |= {"name": np.repeat([b"b", b"a"], 600), "z": np.repeat([2.1, 2.2], 600)}
    check(read_spectra(write(stacked))[1], scale=2)
    second = read_spectra(write(long))[1]
    check(second, scale=2)
    assert (second.name, second.z) == ("a", 2.2)


def test_a_stated_unit_that_the_values_rule_out_gives_no_calibration(write, arrays):
    w, f, e = arrays
    assert not read_spectrum(write({"wave": w, "flux|erg/s/cm2/A": f * 1e17, "err": e * 1e17})).calibrated


def test_an_error_of_almost_zero_cannot_outweigh_the_spectrum(write, arrays):
    w, f, e = arrays
    flux, error = np.where(w < 4100, 1e-42, [f, e])
    spectrum = read_spectrum(write({"wave": w, "flux": flux, "err": error}))
    mean = np.average(spectrum.flux, weights=spectrum.ivar)
    assert mean / np.average(f[50:], weights=e[50:] ** -2) == pytest.approx(1)


def test_one_table_of_several(write, arrays, check, run):
    w, f, e = arrays
    path = write(*(({"wave": w, "flux": n * f, "err": n * e}, {"EXTNAME": f"ARM{n}"}) for n in (1, 2)))
    check(read_spectra(path)[1], scale=2)
    check(read_spectrum(f"{path}[ARM2]"), scale=2)
    assert "4000–5198" in run("inspect", f"{path}[ARM2]").stdout


@pytest.mark.parametrize("name", ["fnu", "f_nu", "flux_nu", "obs_fnu", "fnu_obs", "fnu (arbitrary)"])
def test_a_name_that_says_f_nu(write, write_text, arrays, check, name):
    w, f, e = arrays
    columns = {"wave": w, name: f * w**2 * 1e10, "err": e * w**2 * 1e10}
    for path in write(columns), write_text(",".join(columns), *columns.values(), separator=","):
        check(read_spectrum(path), scale=1e10 / np.median(w**-2))


def test_numbers_as_fortran_and_typesetters_write_them(write_text, arrays, check):
    path = write_text("", *arrays)
    path.write_text(path.read_text().replace("e-", "D−"), encoding="utf-8")
    check(read_spectrum(path))


def test_astropy_units_as_options(write_text, arrays, check):
    w, f, e = arrays
    path = write_text("", w / 10, f * 1e17, e * 1e17)
    check(read_spectrum(path, wave_unit=u.nm, flux_unit=1e-17 * u.erg / u.s / u.cm**2 / u.AA))


def test_a_mask_of_words_with_a_blank(write_text, arrays, check):
    lines = write_text("wave,flux,err", *arrays, separator=",").read_text().splitlines()
    marks = ["good", "False", "", *["True"] * 598]
    path = write_text("\n".join(f"{line},{mark}" for line, mark in zip(lines, marks, strict=True)))
    check(read_spectrum(path), bad=[0, 1])

"""Real files against what is known of them, and files made to each format's documentation."""

import csv
import subprocess
import sys

import astropy.units as u
import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose
from specutils.utils.wcs_utils import vac_to_air

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectra, read_spectrum

NEEDED = {
    "table_nm.fits": ({"wave_unit": "nm"}, "`wave_unit='nm'`"),
    "wifes_three_hdu.fits": (
        {"parts": {"flux": 0, "wavelength": 1, "error": 2}},
        "{'flux': '0', 'wavelength': '1', 'error': '2'}",
    ),
}


def flagged(**bits):
    mask = np.zeros(600, np.int32)
    for pixel, value in bits.items():
        mask[int(pixel[1:])] = value
    return mask


def in_jansky(wavelength, values):
    return (values * u.erg / u.s / u.cm**2 / u.AA).to_value(u.Jy, u.spectral_density(wavelength * u.AA))


def test_every_real_format_matches_what_is_expected_of_it(reference):
    rows = list(csv.DictReader((reference / "formats/expected.csv").read_text().splitlines()))
    assert len(rows) > 20
    for row in rows:
        path = reference / "formats" / row["file"]
        options, advice = NEEDED.get(path.name, ({}, None))
        if advice:
            with pytest.raises(InputError, match=advice):
                read_spectra(path)
        spectrum = read_spectra(path, **options)[0]
        good = spectrum.ivar > 0
        ends = [float(row["first_good_A"]), float(row["last_good_A"])]
        assert_allclose(spectrum.wavelength[good][[0, -1]], ends, rtol=1e-3, err_msg=path.name)
        if level := row["median_flux_cgs"]:
            assert_allclose(np.median(spectrum.flux[good]), float(level), rtol=0.1, err_msg=path.name)
        assert spectrum.z == (pytest.approx(float(row["z_in_file"]), abs=1e-4) if row["z_in_file"] else None)
        assert spectrum.flags == ("noise_estimated",) * ("noerr" in path.name), path.name


def test_real_sdss_files_match_astropy(reference):
    for path in sorted((reference / "quasars/sdss_files").glob("*.fits"))[::4]:
        spectrum = read_spectrum(path)
        with fits.open(path) as hdus:
            coadd, z = hdus[1].data, hdus[2].data["Z"][0]
            assert_allclose(spectrum.wavelength, 10 ** coadd["loglam"].astype(float), rtol=1e-12)
            assert_allclose(spectrum.flux * 1e17, coadd["flux"], rtol=1e-6)
            assert_allclose(
                spectrum.ivar * 1e-34, coadd["ivar"] * (coadd["and_mask"] & 2**23 == 0), rtol=1e-6
            )
        assert (spectrum.z, f"spec-{spectrum.name}.fits") == (z, path.name)


def test_reading_survey_files_imports_no_heavy_library(reference):
    script = (
        "import sys; from lyacast.io.spectra.read import read_spectra;"
        "list(map(read_spectra, sys.argv[1:]));"
        "sys.exit(len({'sklearn', 'matplotlib', 'pandas', 'h5py', 'pyarrow'} & set(sys.modules)))"
    )
    files = [reference / "formats" / name for name in ("sdss_spec_lite.fits", "desi_coadd.fits")]
    assert subprocess.run([sys.executable, "-c", script, *files], check=False).returncode == 0


def test_sdss_v_spec(write, arrays, check):
    w, f, e = arrays
    coadd = {"FLUX": f * 1e17, "LOGLAM": np.log10(w), "IVAR": (e * 1e17) ** -2}
    coadd["AND_MASK"] = flagged(p5=2**23, p6=2**16) | 2**4
    row = {
        "FIELD": [15143],
        "CATALOGID": [4544940698],
        "Z": [2.5],
        "ZWARNING": [4],
        "RACAT": [1.5],
        "DECCAT": [2.5],
    }
    spectrum = read_spectrum(write(coadd, row, name="spec-015143-59205-4544940698.fits.gz"))
    check(spectrum, bad=[5])
    assert (spectrum.name, spectrum.z, spectrum.position) == ("spec-015143-59205-4544940698", 2.5, (1.5, 2.5))
    assert spectrum.flags == ("pipeline_redshift_warning",)


def test_an_image_of_another_survey_is_not_taken_for_spspec(write, arrays):
    w, f, e = arrays
    path = write((np.array([f, e**-2, w, 0 * w, 0 * w]), {"COEFF0": 3.6, "COEFF1": 1e-4, "TELESCOP": "4m"}))
    with pytest.raises(
        InputError, match=r"which is which.*'flux': '0:1', 'ivar': '0:2', 'wavelength': '0:3'"
    ):
        read_spectrum(path)


@pytest.fixture
def desi(write, arrays):
    """Targets n = 1...10 with n times the flux. Two arms share pixels 250-349 and their weight."""
    w, f, e = arrays
    scale = np.arange(1, 11)[:, None]
    share = np.where((np.arange(600) >= 250) & (np.arange(600) < 350), 0.5, 1)
    hdus = [({"TARGETID": 39627677287583730 + np.arange(10)}, {"EXTNAME": "FIBERMAP"})]
    for arm, span in (("R", slice(250, 600)), ("B", slice(0, 350))):
        mask = np.zeros((10, 600), np.uint32)
        mask[9, 3] = 1
        images = {
            "WAVELENGTH": w,
            "FLUX": scale * f * 1e17,
            "IVAR": share / (scale * e * 1e17) ** 2,
            "MASK": mask,
        }
        hdus += [(values[..., span], {"EXTNAME": f"{arm}_{name}"}) for name, values in images.items()]
    return write(*hdus, name="coadd-main-dark-7.fits")


def test_desi_arms_are_averaged_and_redrock_is_matched_by_targetid(desi, write, check):
    assert read_spectra(desi)[0].z is None
    rows = {"TARGETID": 39627677287583730 + np.array([9, 1]), "Z": [2.9, 2.1], "ZWARN": [0, 4]}
    write((rows, {"EXTNAME": "REDSHIFTS"}), name="redrock-main-dark-7.fits")
    spectra = read_spectra(desi)
    check(spectra[1], scale=2)
    check(spectra[9], bad=[3], scale=10)
    assert [s.z for s in spectra] == [None, 2.1, *[None] * 7, 2.9]
    assert (spectra[1].flags, spectra[9].flags) == (("pipeline_redshift_warning",), ())


def test_one_redshift_is_never_given_to_many_objects(desi, check):
    with pytest.raises(InputError, match="one redshift cannot fit"):
        read_spectra(desi, z=2.5)
    with pytest.raises(InputError, match="holds 10 objects"):
        read_spectrum(desi)
    check(read_spectrum(desi, z=2.5, select=39627677287583732), scale=3)
    check(read_spectrum(desi, select=39627677287583730, flux_unit="1e-16 erg/s/cm2/A"), scale=10)


def test_redrock_doubts_what_it_finds_to_be_no_quasar(desi, write):
    rows = {"TARGETID": 39627677287583730 + np.arange(2), "Z": [2.9, 2.1], "SPECTYPE": [b"QSO", b"GALAXY"]}
    path = write((rows, {"EXTNAME": "REDSHIFTS"}), name="redrock-main-dark-7.fits")
    path.write_bytes(path.read_bytes().replace(b"QSO\0\0\0", b"QSO   "))  # as CFITSIO pads
    assert [spectrum.flags for spectrum in read_spectra(desi)[:2]] == [(), ("pipeline_redshift_warning",)]


def test_blank_pixels_of_desi_are_bad(desi):
    with fits.open(desi, mode="update") as hdus:
        hdus["B_FLUX"].data = np.where(np.arange(350) == 7, -5, 1e3 * hdus["B_FLUX"].data).astype(np.int32)
        hdus["B_FLUX"].header.update(BLANK=-5, BSCALE=1e-3)
    assert np.flatnonzero(read_spectra(desi)[0].ivar == 0).tolist() == [7]


@pytest.mark.parametrize("prefix", ["OPT", "BOX"])
def test_pypeit_orders_join_and_objects_stay_apart(write, arrays, check, prefix):
    w, f, e = arrays

    def order(name, span, scale):
        good = np.arange(600) != 10
        columns = {
            "WAVE": w,
            "FLAM": scale * f * 1e17,
            "FLAM_SIG": scale * e * 1e17,
            "MASK": good,
            "COUNTS": f,
        }
        return {f"{prefix}_{key}": values[span] for key, values in columns.items()}, {"EXTNAME": name}

    spans = {"ORDER0004": slice(300, 600), "ORDER0005": slice(0, 300)}
    path = write(*(order(f"OBJ000{n}-DET01-{name}", span, n) for n in (1, 2) for name, span in spans.items()))
    first, second = read_spectra(path)
    check(first, bad=[10])
    check(second, bad=[10], scale=2)
    assert (second.name, second.calibrated) == ("OBJ0002", True)


def test_unfluxed_pypeit_is_flagged(write, arrays):
    w, f, e = arrays
    for hdu in (
        {"OPT_WAVE": w, "OPT_COUNTS": f * 1e19, "OPT_COUNTS_IVAR": (e * 1e19) ** -2},
        ({"wave": w, "flux": f * 1e19, "ivar": (e * 1e19) ** -2}, {"DMODCLS": "OneSpec", "FLUXED": False}),
    ):
        spectrum = read_spectrum(write(hdu))
        assert (spectrum.flags, spectrum.calibrated) == (("not_flux_calibrated",), False)
        assert_allclose(spectrum.flux * spectrum.ivar**0.5, f / e)


@pytest.mark.parametrize("ucd", ["em.wl;obs.atmos", "em.wl"])
def test_eso_air_or_vacuum(write, arrays, check, ucd):
    w, f, e = arrays
    stored = vac_to_air(w * u.AA, method="Ciddor1996").value if "atmos" in ucd else w
    unit = "erg cm**(-2) s**(-1) angstrom**(-1)"
    row = {"WAVE|nm": [stored / 10], f"FLUX|{unit}": [f], f"ERR|{unit}": [e], "QUAL": [flagged(p7=4096)]}
    row |= {"FLUX_REDUCED|adu": [2 * f], "ERR_REDUCED|adu": [2 * e]}
    path = write((None, {"PRODCATG": "SCIENCE.SPECTRUM"}), (row, {"TUCD1": ucd}))
    check(read_spectrum(path), bad=[7])
    check(read_spectrum(path, parts={"flux": "FLUX_REDUCED"}), bad=[7], scale=2)
    with pytest.raises(InputError, match="CONTNORM"):
        read_spectrum(write((None, {"PRODCATG": "SCIENCE.SPECTRUM", "CONTNORM": True}), row))


@pytest.mark.parametrize(("extension", "error"), [("EXTRACT1D", "FLUX_ERROR"), ("COMBINE1D", "ERROR")])
def test_jwst_pipeline_layout(write, arrays, check, extension, error):
    w, f, e = arrays

    def source(number):
        columns = {"WAVELENGTH|um": w / 1e4, "FLUX|Jy": number * in_jansky(w, f)}
        columns |= {
            f"{error}|Jy": number * in_jansky(w, e),
            "FLUX_VAR_POISSON|Jy^2": f,
            "SURF_BRIGHT|MJy/sr": f,
        }
        columns |= {"SB_ERROR": e, "DQ": flagged(p3=1, p4=4).astype(np.uint32), "BKGD_ERROR": e}
        return columns, {"EXTNAME": extension, "SOURCEID": number, "SRCNAME": f"1210_{number}"}

    path = write((None, {"TELESCOP": "JWST", "GRATING": "G140M"}), source(1), source(2))
    check(read_spectra(path)[0], bad=[3])
    second = read_spectrum(path, select="1210_2")
    check(second, bad=[3], scale=2)
    assert (second.calibrated, second.resolution) == (True, 1000)


def test_jwst_rows_of_sources(write, arrays, check):
    w, f, e = arrays
    rows = {
        "SOURCE_ID": [7, 8],
        "WAVELENGTH|um": [w / 1e4] * 2,
        "FLUX|Jy": in_jansky(w, np.array([f, 2 * f])),
    }
    rows["FLUX_ERROR|Jy"] = in_jansky(w, np.array([e, 2 * e]))
    check(read_spectrum(write((rows, {"EXTNAME": "EXTRACT1D"})), select=8), scale=2)


def test_hst_exposures_are_averaged_and_only_serious_flags_count(write, arrays, check):
    w, f, e = arrays
    row = {"NELEM": [600], "WAVELENGTH|Angstroms": w, "FLUX|erg/s/cm**2/Angstrom": f, "ERROR": e * 2**0.5}
    row["DQ"] = flagged(p8=4, p9=1024)
    row = {key: values if key == "NELEM" else [np.append(values, [1, 1])] for key, values in row.items()}
    check(read_spectrum(write(*[(row, {"EXTNAME": "SCI", "SDQFLAGS": 31743})] * 2)), bad=[8])


def test_spextool_orders_and_apertures(write, arrays, check):
    w, f, e = arrays
    rows = np.array([w / 1e4, f * 10, e * 10, 0 * w])
    double = np.array([[1], [2], [2], [1]])
    planes = [rows[:, 300:], rows[:, 300:] * double, rows[:, :300], rows[:, :300] * double]
    path = write((planes, {"XUNITS": "um", "YUNITS": "W m-2 um-1", "NAPS": 2, "NORDERS": 2}))
    check(read_spectra(path)[1], scale=2)

"""Surveys' own layouts and conventions, each on a file that the test builds."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy.io import fits
from numpy.testing import assert_allclose

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectra, read_spectrum
from lyacast.io.spectra.sources import expand_sources, files_read

AXIS = {"CRVAL1": 4000.0, "CDELT1": 2.0}
# Two straight lines from 4000 and 8000 Å, with weights 1 and 3.
WEIGHTED_TERMS = "1 0 1 2 1 600 4100 100 3 0 1 2 1 600 8100 100"
BAD = [5, 6, 300]


def flags(value, elsewhere=0):
    return np.where(np.isin(np.arange(600), BAD), value, elsewhere)


def test_lamost_as_an_image_as_a_table_and_saved_as_text(write, write_text, arrays, check):
    w, f, e = arrays
    rows = {"FLUX": f, "IVAR": e**-2, "WAVELENGTH": w, "ANDMASK": flags(4.0), "ORMASK": np.ones(600)}
    cards = {"TELESCOP": "LAMOST", "Z": 2.5}
    table = ({name: values[None] for name, values in rows.items()}, {"EXTNAME": "COADD"})
    for hdus in [(np.array([*rows.values()]), cards)], [(None, cards), table]:
        check(spectrum := read_spectrum(write(*hdus)), bad=BAD)
        assert (spectrum.z, spectrum.resolution) == (2.5, 1800)
    check(read_spectrum(write_text(" ".join(rows), *rows.values())), bad=BAD)


def test_an_sdss_mask_keeps_its_meaning_in_another_format(write_text, arrays, check):
    w, f, e = arrays
    mask = flags(2**23, np.where(w > 5000, 2**16, 0)) + 2**4
    check(read_spectrum(write_text("wave flux ivar and_mask", w, f, e**-2, mask)), bad=BAD)
    check(read_spectrum(write_text("wave flux ivar and_mask", w, f, e**-2, 0 * w + 2**4)))


def test_uves_popler(write, arrays, check):
    w, f, e = arrays
    continuum = 1e-16 * (w / 4500) ** -1.5
    titles = ["Normalized flux spectrum", "Normalized error", "Norm. expected fluctuation"]
    titles += ["Continuum by which data are normalized", "Status"]
    cards = AXIS | {f"ARRAY{n}": title for n, title in enumerate(titles, 1)} | {"UP_ZEM": 2.5}
    path = write((np.array([f / continuum, e / continuum, e / continuum, continuum, flags(-3, 1)]), cards))
    check(spectrum := read_spectrum(path), bad=BAD)
    assert (spectrum.z, spectrum.flags) == (2.5, ("not_flux_calibrated",))
    with pytest.raises(InputError, match=r"continuum-normalised.*'continuum': '0:4'"):
        read_spectrum(path, parts={"flux": "0:1", "error": "0:2"})


def test_euclid(write, arrays, check):
    w, f, e = arrays

    def table(scale, unit="erg/s/cm2/Angstrom"):
        signal = {"WAVELENGTH|Angstrom": w, f"SIGNAL|{unit}": scale * f * 1e16}
        return signal | {
            "MASK": flags(1, 2) + 63 * (w == w[5]),
            "QUALITY": 0 * w + 0.9,
            "VAR": (scale * e * 1e16) ** 2,
        }

    hdus = [(None, {})]
    for n in (1, 2):
        hdus += [(None, {"OBJ_ID": 2739401293646823742 + n})]
        hdus += [
            (table(n), {"EXTNAME": f"{n}_{kind}_SIGNAL", "FSCALE": 1e-16})
            for kind in ("COMBINED1D", "DITH1D")
        ]
    spectra = read_spectra(write(*hdus))
    assert [(each.name, each.calibrated) for each in spectra] == [
        (f"273940129364682374{n}", True) for n in (3, 4)
    ]
    check(spectra[1], bad=BAD, scale=2)
    check(read_spectrum(write((table(1, "1e-16 erg/s/cm2/Angstrom"), {"FSCALE": 1e-16}))), bad=BAD)


@pytest.mark.parametrize("name", ["EXTRACT1D", ""])
def test_jwst_flags_that_were_saved_as_floats(write, arrays, check, name):
    w, f, e = arrays
    quality = flags(1.0, np.where(w < 4100, np.nan, -(2.0**31)))
    table = {"WAVELENGTH": w, "FLUX|erg/s/cm2/A": f, "FLUX_ERROR": e, "DQ": quality}
    check(read_spectrum(write((table, {"EXTNAME": name}))), bad=BAD)


@pytest.mark.parametrize(("status", "doubted"), [(1, True), (8, True), (3, False), (9, False)])
def test_spspec_redshift_status_and_dust(write, arrays, status, doubted):
    _, f, e = arrays
    cards = {
        "TELESCOP": "SDSS 2.5-M",
        "COEFF0": 3.6,
        "COEFF1": 1e-4,
        "Z": 2.5,
        "Z_STATUS": status,
        "SFD_EBV": 0.02,
    }
    spectrum = read_spectrum(write((np.array([f, f, e, 0 * f]) * 1e17, cards)))
    assert (spectrum.flags, spectrum.ebv) == (("pipeline_redshift_warning",) * doubted, 0.02)


@pytest.mark.parametrize(
    ("cards", "row", "ebv"),
    [
        ({}, {"EXTINCTION": [0.03 * np.array([5.155, 3.793, 2.751, 2.086, 1.479])]}, 0.03),
        ({"REDDEN03": 1.0}, {"EXTINCTION": [0.03 * np.array([4.239, 3.303, 2.285, 1.698, 1.263])]}, 0.03),
        ({"REDDEN": "0.2062 0.1517 0.1100 0.0834 0.0592"}, {}, 0.04),
        ({f"REDDEN0{n}": a for n, a in enumerate([0.1696, 0.1321, 0.0914, 0.0679, 0.0505], 1)}, {}, 0.04),
        ({}, {"SFD_EBV": [0.05]}, 0.05),
        ({}, {"EXTINCTION": [np.zeros(5)]}, None),
    ],
)
def test_sdss_dust(write, arrays, cards, row, ebv):
    w, f, e = arrays
    coadd = {"loglam": np.log10(w), "flux": f * 1e17, "ivar": (e * 1e17) ** -2, "and_mask": flags(0)}
    found = read_spectrum(write((None, cards), coadd, {"Z": [2.5], **row})).ebv
    assert found == (ebv and pytest.approx(ebv, rel=2e-3))


@pytest.fixture
def desi(write, arrays):
    """Exposures of one target in two arms. Only the last has the right flux."""
    w, f, e = arrays

    def desi(*statuses, column="FIBERSTATUS", ivar=(e * 1e17) ** -2):
        scale = np.array([0.1] * (len(statuses) - 1) + [1])[:, None]
        fibermap = {"TARGETID": [7] * len(scale), column: statuses, "EBV": [0.03] * len(scale)}
        images = {"WAVELENGTH": w, "FLUX": scale * f * 1e17, "IVAR": ivar / scale**2}
        arms = [
            (values[..., span], {"EXTNAME": f"{arm}_{name}"})
            for arm, span in (("B", slice(300)), ("R", slice(300, 600)))
            for name, values in images.items()
        ]
        return read_spectrum(write((fibermap, {"EXTNAME": "FIBERMAP"}), *arms))

    return desi


def test_desi_fibre_status(desi, check):
    for statuses in (512, 0), (1024, 8), (4, 2**16, 0):
        check(spectrum := desi(*statuses))
        assert (spectrum.flags, spectrum.ebv) == ((), 0.03)
    check(poorly_placed := desi(512, 1024))
    assert poorly_placed.flags == ("fiber_status_warning",)
    check(desi(2**22), bad=range(300))
    with pytest.raises(InputError, match="FIBERSTATUS is 512"):
        desi(512, column="COADD_FIBERSTATUS")


def test_desi_noise_is_checked_too(desi, arrays):
    with pytest.raises(InputError, match="more like a 1σ error"):
        desi(0, ivar=arrays[2] * 1e17)


def test_tables_that_are_arms_or_empty(write, arrays, check):
    w, f, e = arrays

    def table(span, name, scale=1):
        return {"LAMBDA": w[span], "SPEC": scale * f[span], "IVAR": (scale * e[span]) ** -2}, {
            "EXTNAME": name
        }

    check(read_spectrum(write(table(np.s_[:], ""), table(np.s_[:0], ""))))
    check(
        read_spectrum(
            write(table(np.s_[:200], "UVB"), table(np.s_[200:400], "VIS"), table(np.s_[400:], "NIR"))
        )
    )
    chips = [(np.s_[:300], "B"), (np.s_[300:], "R")]
    hdus = [
        table(span, f"{kind}-{chip}", n) for n, kind in ((1, "Bxspf"), (2, "Horne")) for span, chip in chips
    ]
    boxcar, optimal = read_spectra(write(*hdus))
    check(boxcar)
    check(optimal, scale=2)


def test_a_statistical_error_beside_a_systematic_one(write, arrays, check):
    w, f, e = arrays
    check(read_spectrum(write({"WAVELENGTH": w, "FLUX": f, "SYSERROR": f / 100, "STATERROR": e})))


def test_structs_in_parquet(tmp_path, arrays, check):
    w, f, e = arrays
    arms = {
        name: [{"lambda": w[span], "flux": n * f[span], "ivar": (n * e[span]) ** -2} for n in (1, 2)]
        for name, span in (("spectra_b", np.s_[:300]), ("spectra_r", np.s_[300:]))
    }
    rows = {"TARGETID": [11, 12], "Z": [2.1, 2.2], "EBV": [0.01, 0.02]}
    pq.write_table(pa.table(rows | arms), tmp_path / "s.parquet")
    spectra = read_spectra(tmp_path / "s.parquet")
    assert [(each.name, each.z, each.ebv) for each in spectra] == [("11", 2.1, 0.01), ("12", 2.2, 0.02)]
    check(spectra[1], scale=2)


def test_an_fpacked_image(tmp_path, arrays):
    w, f, _ = arrays
    image = fits.CompImageHDU(f, fits.Header(AXIS), compression_type="GZIP_2", quantize_level=0)
    fits.HDUList([fits.PrimaryHDU(), image]).writeto(tmp_path / "q.fits.fz")
    spectrum = read_spectrum(tmp_path / "q.fits.fz")
    assert_allclose([spectrum.wavelength, spectrum.flux], [w, f])


@pytest.mark.parametrize(
    ("cards", "first"),
    [
        ({"COEFF0": 3.6, "COEFF1": 1e-4}, 10**3.6),
        ({"W0": 4000.0, "WPC": 2.0}, 4000),
        ({"CRVAL1": 1.0, "CDELT1": 1e-4, "CUNIT1": "um"}, 1e4),
        ({"CRVAL1": 0.0, "CRPIX1": -1999, "CDELT1": 2.0, "CUNIT1": "Angstrom"}, 4000),
        (AXIS | {"CUNIT1": "deg", "WAT1_001": "wtype=linear label=Wavelength units=nanometers"}, 4e4),
        ({"CTYPE1": "MULTISPE", "WAT2_001": f'spec1="1 1 2 0 0 600 0 1 2 {WEIGHTED_TERMS}"'}, 7000),
    ],
)
def test_headers_with_odd_axes(write, arrays, cards, first):
    assert read_spectrum(write((arrays[1], cards))).wavelength[0] == pytest.approx(first)


@pytest.mark.parametrize(
    ("flux", "error"), [("_nF", "_nE"), ("_f", "_e"), ("_flux", "_sig"), (".flux", ".err")]
)
def test_an_error_image_beside_the_flux(write, arrays, check, tmp_path, flux, error):
    _, f, e = arrays
    path = write((f, AXIS), name=f"q{flux}.fits")
    write((e, AXIS), name=f"q{error}.fits")
    check(read_spectrum(path))
    assert expand_sources([tmp_path]) == [path]


@pytest.mark.parametrize(
    ("flux", "noise", "power"), [("", "_var", 2), ("_sci", "_ivar", -2), ("", ".sig", 1)]
)
def test_a_noise_image_whose_name_shows_its_kind(write, arrays, check, tmp_path, flux, noise, power):
    _, f, e = arrays
    path = write((f, AXIS), name=f"q{flux}.fits")
    partner = write((e**power, AXIS), name=f"q{noise}.fits")
    (catalog := tmp_path / "z.csv").write_text("name,z\nQ,2.5\n")
    check(read_spectrum(path))
    assert expand_sources([tmp_path], besides=catalog) == [path]
    assert files_read([path]) == [path, partner]


def test_files_that_are_only_lettered_are_no_pair(write, arrays, tmp_path):
    paths = [write((arrays[1], AXIS), name=f"q_{letter}.fits") for letter in "def"]
    assert expand_sources([tmp_path]) == paths
    assert read_spectrum(paths[2]).flags == ("noise_estimated",)


def test_a_survey_that_specutils_knows(write):
    loglam, rng = 3.6 + 1e-4 * np.arange(600), np.random.default_rng(0)
    flux = rng.normal(np.arange(1, 9)[:, None] * 10, 0.5, (8, 600))
    cards = {"TELESCOP": "SDSS 2.5-M", "CRVAL1": 3.6, "CD1_1": 1e-4, "CRPIX1": 1, "DC-FLAG": 1}
    cards |= {"CTYPE1": "LINEAR", "BUNIT": "1E-17 erg/cm^2/s/Ang"}
    mask = np.tile(flags(2**23), (8, 1))
    spectra = read_spectra(
        write((flux, cards), 0 * flux + 4, mask, mask, 0 * flux, {"FIBERID": np.arange(8)})
    )
    assert [each.name for each in spectra] == [f"row-{n}" for n in range(1, 9)]
    assert_allclose([spectra[2].wavelength, spectra[2].flux], [10**loglam, flux[2] * 1e-17], rtol=1e-6)
    assert_allclose(spectra[2].ivar, flags(0, 4e34))

import pytest
from astropy.io import fits

from lyacast.errors import InputError
from lyacast.io.spectra.read import read_spectrum
from lyacast.io.spectra.remarks import says_dereddened, stated_air

IN_AIR = [
    "air wavelengths",
    "Wavelengths are in air.",
    "WAVELENGTH: AIR",
    "wavelength (air, Angstrom) flux error",
    "All wavelengths in air, not vacuum",
    "converted from vacuum to air",
    "Wavelengths in air (converted from vacuum)",
    "vactoair applied",
    "Air wavelengths, not converted to vacuum",
    "wavelengths have not been converted from air to vacuum",
]
IN_VACUUM = [
    "vacuum wavelengths",
    "Converted from air wavelengths to vacuum",
    "Wavelengths converted to vacuum from air",
    "air-to-vacuum correction applied",
    "air2vac (Morton 1991)",
    "air -> vac",
    "Original air wavelengths; now converted to vacuum",
    "Vacuum wavelengths, not air wavelengths",
    "Wavelengths are vacuum rather than air",
    "wavelengths in vacuum; the line list had air wavelengths",
    "vacuum heliocentric wavelengths (originally air)",
]
SILENT = [
    "air mass 1.2",
    "AIRMASS = 1.2",
    "wavelength calibration at air temperature 5 C",
    "a fair spectrum",
    "no vacuum correction needed",
]
DOUBTFUL = ["The line list has air wavelengths", "wavelengths in air\nwavelengths in vacuum"]


@pytest.mark.parametrize(
    ("remark", "air"),
    [
        *((each, True) for each in IN_AIR),
        *((each, False) for each in IN_VACUUM),
        *((e, None) for e in SILENT),
    ],
)
def test_the_medium(remark, air):
    assert stated_air([remark]) is air


@pytest.mark.parametrize("remark", DOUBTFUL)
def test_a_mention_of_air_that_is_no_statement_stops(remark, write_text, arrays, check):
    path = write_text("\n".join(f"# {line}" for line in remark.splitlines()) + "\nwave flux err", *arrays)
    with pytest.raises(InputError, match="air=True"):
        read_spectrum(path)
    check(read_spectrum(path, air=False))


def test_a_vacuum_file_is_not_converted_again(write_text, write, arrays, check):
    check(read_spectrum(write_text("# Converted from air wavelengths to vacuum\nwave flux err", *arrays)))
    w, f, e = arrays
    table = {"wave": w, "flux": f, "err": e}
    check(read_spectrum(write((table, {"TCOMM1": "from air to vacuum"}))))
    with pytest.raises(InputError, match="air=False"):
        read_spectrum(write((table, {"AIRORVAC": "air", "HISTORY": "Converted to vacuum"})))


@pytest.mark.parametrize(
    ("key", "value", "air"),
    [
        ("AIR", True, True),
        ("AIR2VAC", False, True),
        ("VACUUM", False, True),
        ("VACUUM", True, False),
        ("AIRORVAC", "air", True),
        ("TCTYP1", "AWAV", True),
        ("CTYPE1", "Wavelength", False),
        ("HISTORY", "Wavelengths converted from vacuum to air", True),
        ("HISTORY", "no vacuum correction", True),
    ],
)
def test_a_card_means_the_same_in_fits_and_in_a_comment(write, write_text, arrays, key, value, air):
    w, f, e = arrays
    as_text = write_text(f"# {fits.Card(key, value)}\nwave flux err", w, f, e)
    for path in write(({"wave": w, "flux": f, "err": e}, {key: value})), as_text:
        assert read_spectrum(path).wavelength[0] == pytest.approx(4001.131 if air else 4000, abs=1e-3)


def test_several_cards_on_a_line(write_text, arrays):
    header = "# z = 2.5, E(B-V) = 0.08; BUNIT = 'erg/s/cm2/A'\nwave flux err"
    spectrum = read_spectrum(write_text(header, *arrays))
    assert (spectrum.z, spectrum.ebv, spectrum.calibrated) == (2.5, 0.08, True)
    header = "# z = 2.5, dereddened for Galactic dust, E(B-V) = 0.08; wavelengths in air\nwave flux err"
    spectrum = read_spectrum(write_text(header, *arrays))
    assert spectrum.dereddened and spectrum.wavelength[0] > 4001


@pytest.mark.parametrize(
    ("cards", "ebv", "removed"),
    [
        ({"AV_MW": 0.31}, 0.1, False),
        ({"EBV": (0.1, "reddening of the host")}, None, False),
        ({"EBV": 0.1, "EXTCORR": True}, 0.1, True),
        ({"EBV": 0.1, "EXTCORR": (True, "for the atmosphere")}, 0.1, False),
        ({"EBV": 0.1, "HISTORY": "ccm_unred applied"}, 0.1, True),
        ({"EBV": 0.1, "DEREDDEN": False}, 0.1, False),
        ({"EXT_CORR": True}, None, False),
    ],
)
def test_cards_on_dust(write, arrays, cards, ebv, removed):
    spectrum = read_spectrum(write((dict(zip(("wave", "flux", "err"), arrays, strict=True)), cards)))
    assert (spectrum.ebv, spectrum.dereddened) == (ebv and pytest.approx(ebv), removed)


@pytest.mark.parametrize(
    ("remark", "removed"),
    [
        ("Corrected for Galactic extinction", True),
        ("dereddened with E(B-V) = 0.03", True),
        ("E(B-V) = 0.03", False),
        ("not corrected for Galactic extinction", False),
        ("Uncorrected for Milky Way dust", False),
        ("corrected for atmospheric extinction", False),
    ],
)
def test_dust(remark, removed):
    assert says_dereddened([remark]) is removed

import pytest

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
SILENT = ["air mass 1.2", "AIRMASS = 1.2", "wavelength calibration at air temperature 5 C", "a fair spectrum"]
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

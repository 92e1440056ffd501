"""`lyacast inspect`, and through it the options that every command has for reading spectra."""

from importlib.resources import files

import numpy as np
import pytest


@pytest.fixture
def arms(tmp_path):
    for name, start, level in (("blue.txt", 400, 2.0), ("red.txt", 480, 3.0)):
        wavelength = np.arange(start, start + 100.1, 0.1)
        np.savetxt(
            tmp_path / name, np.transpose([wavelength, 0 * wavelength + level, 0 * wavelength + level / 10])
        )


def test_a_spectrum_shows_what_was_understood(run, reference):
    result = run("inspect", reference / "formats/sdss_spec_full.fits")
    assert result.exit_code == 0
    for fact in (
        "SDSS spec",
        "loglam",
        "1e-17 erg",
        "3.22672 (column Z",
        "3805–8744 Å; rest 900–2069",
        "S/N",
    ):
        assert fact in result.stdout


def test_options_reach_the_reader(run, arms):
    options = "--join --wave-unit nm --z 2.5 --mask 3900-4100,5700:5900 --parts wavelength=1,flux=2 --air"
    result = run("inspect", "blue.txt", "red.txt", *options.split())
    assert result.stdout.count("object") == 1
    for fact in (
        "air, converted",
        "4100–5700 Å",
        "2.50000 (given)",
        "median flux      2\n",
        "pieces_disagree",
    ):
        assert fact in result.stdout


def test_a_galaxy_table_shows_its_mapping(run):
    result = run("inspect", files("lyacast") / "data/lars.csv")
    assert "galaxies" in result.stdout and "lum_halpha" in result.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("blue.txt", "--wave-unit nm"),
        ("absent.fits", "does not exist"),
        ("blue.txt --z -3", "redshift must be"),
        ("blue.txt --mask 7590", "7590-7680"),
        ("blue.txt --parts flux", "ROLE=NAME"),
        ("blue.txt --parts flux=FLAM", "has only: col1, col2, col3"),
        ("blue.txt red.txt --catalog absent.csv", "Cannot read the catalogue"),
    ],
)
def test_bad_input_exits_2_with_one_message(run, arms, words, message):
    result = run("inspect", *words.split())
    assert (result.exit_code, result.stderr.count(message), result.stdout) == (2, 1, "")


def test_one_bad_file_does_not_cost_the_others(run, arms):
    result = run("inspect", "absent.fits", "red.txt", "--wave-unit", "nm")
    assert result.exit_code == 1 and "4800–580" in result.stdout and "absent.fits" in result.stderr

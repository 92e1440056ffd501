import gzip
import os

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

from lyacast.errors import InputError
from lyacast.io.fits import open_fits
from lyacast.io.spectra.objects import Unreadable
from lyacast.io.spectra.read import read_objects, read_spectrum
from lyacast.spectrum import Spectrum


def test_every_encoding_agrees_with_astropy(tmp_path):
    numbers = np.arange(3)
    columns = [
        fits.Column("bits", "11X", array=np.ones((3, 11), bool)),
        fits.Column("text", "5A", array=["a", "it's", ""]),
        fits.Column("truth", "L", array=[True, False, True]),
        fits.Column("big", "K", bzero=2**63, array=numbers.astype(np.uint64) + 2**63 + 5),
        fits.Column("cells", "2E", array=np.arange(6.0).reshape(3, 2)),
        fits.Column("ragged", "PD()", array=[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]),
        *(fits.Column(code, code, array=numbers) for code in "BIJKD"),
    ]
    scaled = fits.ImageHDU(np.array([0.5, 1.0, 8.0]))
    scaled.scale("int16", bscale=0.5, bzero=1)
    cards = {"QUOTE": "it's / so", "FLAG": False, "SMALL": -1.5e-17, "COUNT": -3}
    hdus = [
        fits.PrimaryHDU(np.array([[0, 2**32 - 1]], np.uint32), fits.Header(cards)),
        fits.BinTableHDU.from_columns(columns),
        fits.TableHDU.from_columns([fits.Column("x", "E12.4", array=[1.5, 2.5])]),
        fits.CompImageHDU(np.arange(40, dtype=np.int32).reshape(2, 20)),
        scaled,
    ]
    hdus[1].header["HISTORY"] = "END     TFORM2  = '99D'"
    fits.HDUList(hdus).writeto(tmp_path / "all.fits")
    ours = open_fits(tmp_path / "all.fits")
    assert {key: ours.primary.get(key) for key in cards} == cards
    with fits.open(tmp_path / "all.fits") as theirs:
        for hdu, expected in zip(ours, theirs, strict=True):
            assert hdu.shape == expected.data.shape
            for name in hdu.column_names:
                assert hdu.column(name).tolist() == np.array(list(expected.data[name])).tolist(), name
            if not hdu.is_table:
                assert_array_equal(hdu.image(), expected.data)


@pytest.fixture
def whole(write, arrays):
    return write(dict(zip(("wave|Angstrom", "flux", "err"), arrays, strict=True)), np.ones(2000))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "empty"),
        (lambda data: data[:1000], "cut short"),
        (lambda data: data[:2883], "cut short"),
        (lambda data: data[:9000], "cut short"),
        (lambda data: data[:-2880], "cut short"),
        (lambda data: data[:2880], "no one-dimensional spectrum"),
        (lambda data: gzip.compress(data)[:-50], "cut short"),
        (lambda data: data.replace(b"=                  600", b"=         600000000000"), "cut short"),
        (lambda data: data.replace(b"'D       '", b"'9D      '"), "corrupt"),
        (lambda data: b"\x89PNG\r\n" + data, "its content is not"),
        (lambda data: b"<html>404</html>", "web page"),
    ],
)
def test_a_damaged_file_gets_one_message_that_names_it(whole, damage, message):
    whole.write_bytes(damage(whole.read_bytes()))
    with pytest.raises(InputError, match=message) as caught:
        read_spectrum(whole)
    assert str(caught.value).count(whole.name) == 1


def test_random_damage_to_headers_never_escapes_a_batch(whole):
    original, random, kinds = whole.read_bytes(), np.random.default_rng(0), set()
    places = [place for place in range(5760) if original[place] != 32]
    for _ in range(300):
        data = bytearray(original)
        for place in random.choice(places, 2):
            data[place] = random.choice(list(b"09-.'TFEAP =\0\xff"))
        whole.write_bytes(data)
        kinds |= {type(result) for result in read_objects(whole)}
    assert kinds == {Spectrum, Unreadable}


def test_what_is_no_file(tmp_path):
    assert "No such file" in read_objects(tmp_path / "absent.fits")[0].reason
    assert "a file is needed" in read_objects(tmp_path)[0].reason


def test_too_many_pixels_are_refused_before_they_are_read(write):
    path = write((np.ones(360), {"CRVAL1": 4000.0, "CDELT1": 1.0}))
    path.write_bytes(path.read_bytes().replace(b"=                  360", b"=           3600000000"))
    os.truncate(path, 2880 + 8 * 3_600_000_000)
    with pytest.raises(InputError, match="3,600,000,000 pixels"):
        read_spectrum(path)
    path.unlink()

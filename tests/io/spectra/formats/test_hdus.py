import gzip
import os

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table
from numpy.testing import assert_array_equal

from lyacast.errors import InputError
from lyacast.io.spectra.read import Unreadable, read_objects, read_spectrum
from lyacast.spectrum import Spectrum

WAVELENGTH, FLUX = 4000.0 + 2 * np.arange(50), 100 + np.arange(50)
LINEAR = {"CRVAL1": 4000.0, "CDELT1": 2.0}


def with_null(values, null, dtype):
    """The values, with pixel 7 null."""
    return np.where(np.arange(50) == 7, null, values).astype(dtype)


def assert_only_pixel_7_is_bad(path, flux=FLUX):
    spectrum = read_spectrum(path)
    good = spectrum.ivar > 0
    assert_array_equal(spectrum.wavelength[good], np.delete(WAVELENGTH, 7))
    assert_array_equal(spectrum.flux[good], np.delete(flux, 7))


def write_table(path, columns, kind=fits.BinTableHDU):
    fits.HDUList([fits.PrimaryHDU(), kind.from_columns(columns)]).writeto(path)
    return path


@pytest.mark.parametrize("null", [32767, 0])
@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
@pytest.mark.parametrize(("scale", "zero"), [(1, 0), (0.5, 10), (1, 32768)])
def test_blank_pixels_of_an_image_are_bad(tmp_path, kind, null, scale, zero):
    hdu = kind(with_null(FLUX, null, np.int16))
    hdu.header.update(LINEAR | {"BLANK": null, "BSCALE": scale, "BZERO": zero})
    fits.HDUList([fits.PrimaryHDU(), hdu]).writeto(tmp_path / "image.fits")
    assert_only_pixel_7_is_bad(tmp_path / "image.fits", FLUX * scale + zero)


@pytest.mark.parametrize("name", ["wave", "flux", "err", "dq", "good"])
@pytest.mark.parametrize("shape", [(50,), (1, 50)])
def test_tnull_in_any_column_makes_a_pixel_bad(write, name, shape):
    columns = {"wave": WAVELENGTH, "flux": FLUX, "err": np.ones(50), "dq": np.zeros(50), "good": np.ones(50)}
    columns[name] = with_null(columns[name], 999999, np.int32)
    cards = {f"TNULL{list(columns).index(name) + 1}": 999999}
    assert_only_pixel_7_is_bad(
        write(({key: values.reshape(shape) for key, values in columns.items()}, cards))
    )


def test_tnull_is_a_stored_value(write):
    columns = {"wave": WAVELENGTH, "flux": with_null(FLUX, -1, np.int16)}
    path = write((columns, {"TNULL2": -1, "XSCAL2": 0.5, "XZERO2": 10}))
    path.write_bytes(path.read_bytes().replace(b"XSCAL", b"TSCAL").replace(b"XZERO", b"TZERO"))
    assert_only_pixel_7_is_bad(path, FLUX * 0.5 + 10)


@pytest.mark.parametrize("dtype", [np.int32, np.uint16])
def test_a_masked_column_as_astropy_writes_it(tmp_path, dtype):
    flux = MaskedColumn(FLUX, dtype=dtype, mask=np.arange(50) == 7, fill_value=9)
    Table({"wave": WAVELENGTH, "flux": flux}).write(tmp_path / "table.fits")
    assert_only_pixel_7_is_bad(tmp_path / "table.fits")


def test_tnull_in_an_ascii_table(tmp_path):
    flux = fits.Column("flux", "I6", null="777", array=with_null(FLUX, 777, int))
    columns = [fits.Column("wave", "F8.1", array=WAVELENGTH), flux]
    assert_only_pixel_7_is_bad(write_table(tmp_path / "ascii.fits", columns, fits.TableHDU))


def test_tnull_in_cells_of_varying_length(tmp_path):
    columns = [
        fits.Column("wave", "PD()", array=np.split(WAVELENGTH, [30])),
        fits.Column("flux", "PJ()", array=np.split(with_null(FLUX, -1, np.int32), [30]), null=-1),
        fits.Column("arm", "PA()", array=["blue", "red"]),
    ]
    assert_only_pixel_7_is_bad(write_table(tmp_path / "ragged.fits", columns))


def test_a_file_that_bends_the_standard(write, arrays, check):
    w, f, e = arrays
    columns = {
        "wave": w,
        "flux": 10 * f,
        "err": 10 * e,
        "sky1": e,
        "sky2": e,
        "FLUX": e,
        "name": [b"Cafe"] * 600,
    }
    path = write((columns, {"BUNIT": "W/m2/um"}))
    data = path.read_bytes().replace(b"'W/m2/um '", b"W m-2 um-1").replace(b"sky2", b"sky1")
    path.write_bytes(data.replace(b"Cafe", "Café".encode("latin-1")).rstrip(b"\0"))
    check(read_spectrum(path, select="Café"))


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
        (lambda data: b"\x89PNG\r\n" + data, "neither a known format nor text"),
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


def test_a_unit_without_quotes_is_read(tmp_path):
    Table({"wave": np.arange(500.0, 600), "flux": np.ones(100)}, units={"wave": "nm"}).write(
        tmp_path / "s.fits"
    )
    (tmp_path / "s.fits").write_bytes(
        (tmp_path / "s.fits").read_bytes().replace(b"'nm      '", b"nm        ")
    )
    assert read_spectrum(tmp_path / "s.fits").wavelength[0] == pytest.approx(5000)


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

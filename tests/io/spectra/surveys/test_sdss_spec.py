"""The small reader of SDSS `spec` files, against astropy."""

import numpy as np
import pytest
from astropy.io import fits
from numpy.testing import assert_array_equal

from lyacast.errors import InputError
from lyacast.io.spectra.read import Unreadable, read_objects, read_spectrum
from lyacast.io.spectra.surveys.sdss_spec import read_spec_tables
from lyacast.spectrum import Spectrum

COADD = {
    "flux": np.arange(1, 10, dtype=np.int32),
    "loglam": np.linspace(3.6, 3.7, 9),
    "ivar": np.ones(9),
    "and_mask": np.zeros(9, np.int32),
}


def assert_agrees_with_astropy(path):
    with fits.open(path) as hdus:
        for table, hdu in zip(read_spec_tables(path), hdus[1:3], strict=True):
            readable = [column.name for column in hdu.columns if column.format.format in "ABIJKED"]
            assert list(table.columns) == [name.lower() for name in readable]
            for name in readable:
                expected = np.ravel(hdu.data[name]).tolist()
                expected = [cell.strip() if isinstance(cell, str) else cell for cell in expected]
                assert_array_equal(table.values(name.lower(), object).tolist(), expected, err_msg=name)


def test_every_column_of_the_real_files(reference):
    paths = [*reference.glob("quasars/sdss_files/*.fits"), *reference.glob("formats/sdss_spec_*.fits")]
    assert len(paths) > 10
    for path in paths:
        assert_agrees_with_astropy(path)


def test_columns_after_every_other_encoding(tmp_path):
    columns = [
        fits.Column("bits", "11X", array=np.ones((1, 11), bool)),
        fits.Column("truth", "L", array=[True]),
        fits.Column("ragged", "PD()", array=[[1.0, 2.0]]),
        fits.Column("complex", "M", array=[1j]),
        fits.Column("text", "5A", array=["it's"]),
        fits.Column("specobjid", "K", bzero=2**63, array=np.array([2**63 + 5], np.uint64)),
        fits.Column("cells", "2E", array=[[0.5, 1.5]]),
        *(fits.Column(code, code, array=[3]) for code in "BIJKD"),
    ]
    coadd = fits.BinTableHDU(np.rec.fromarrays(COADD.values(), names=list(COADD)))
    row = fits.BinTableHDU.from_columns(columns)
    row.header["HISTORY"] = "END     TFORM2  = '99D'"
    fits.HDUList([fits.PrimaryHDU(np.ones((3, 500))), coadd, row]).writeto(tmp_path / "spec.fits")
    assert_agrees_with_astropy(tmp_path / "spec.fits")
    assert read_spectrum(tmp_path / "spec.fits", select=2**63 + 5).flux.size == 9


def test_null_cells(write):
    coadd = COADD | {"and_mask": np.array([0, 0, 0, 0, 0, 1, 0, 0, 0])}
    row = {"PLATE": [7102], "MJD": [56666], "FIBERID": [-1], "Z": [0]}
    spectrum = read_spectrum(write((coadd, {"TNULL1": 3, "TNULL4": 1}), (row, {"TNULL3": -1, "TNULL4": 0})))
    assert (np.flatnonzero(spectrum.ivar == 0).tolist(), spectrum.z, spectrum.name) == (
        [2, 5],
        None,
        "spectrum",
    )


@pytest.mark.parametrize("size", [3000, 5800, 9000, 11522, 15000, 17300])
def test_a_file_cut_anywhere_is_refused(write, size):
    path = write(COADD, {"Z": [2.5]}, np.ones(50))
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(InputError, match="cut short"):
        read_spectrum(path)


def test_a_damaged_catalogue_row_does_not_make_it_a_plain_table(write):
    path = write(COADD, {"Z": [2.5], "CLASS": [b"QSO"]})
    path.write_bytes(path.read_bytes().replace(b"'3A ", b"'9A "))
    with pytest.raises(InputError, match="corrupt"):
        read_spectrum(path, z=2.5)


def test_random_damage_to_headers_never_escapes_a_batch(write):
    path = write(COADD, {"Z": [2.5], "CLASS": [b"QSO"]})
    original, random, kinds = path.read_bytes(), np.random.default_rng(0), set()
    places = [place for place, byte in enumerate(original) if byte not in b" \0"]
    for _ in range(300):
        data = bytearray(original)
        data[random.choice(places)] = random.choice(list(b"09-.'TFEAP =\0\xff"))
        path.write_bytes(data)
        kinds |= {type(result) for result in read_objects(path)}
    assert kinds == {Spectrum, Unreadable}

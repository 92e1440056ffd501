import csv

import numpy as np
import pytest

from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.read import read_objects, read_spectrum
from lyacast.io.spectra.redshifts import RedshiftCatalog, load_catalog


@pytest.fixture
def catalog(tmp_path):
    def catalog(text):
        (tmp_path / "catalog.csv").write_text(text)
        return tmp_path / "catalog.csv"

    return catalog


def test_the_reference_catalogue_matches_every_file(reference):
    path = reference / "quasars/catalog.csv"
    options = SpectrumOptions(catalog=path)
    for number, row in enumerate(csv.DictReader(path.read_text().splitlines())):
        [spectrum] = read_objects(path.parent / row["file"], options)
        assert (spectrum.name, spectrum.z, spectrum.catalog_row) == (row["id"], float(row["z"]), number)


@pytest.mark.parametrize(
    "text",
    [
        "File,Redshift,z\nother.fits,1,19\nold/place/sdss_spec_full.fits.gz,3.1,19\n",
        "id,z_qso\n0411-51817-0176,3.1\n",
        "name,z\n411-51817-176,3.1\n",
        "PLATE;MJD;FIBERID;Z\n411;51817;175;1,0\n411;51817;176;3,1\n;;;2,0\n",
    ],
)
def test_ways_to_match(reference, catalog, text):
    spectrum = read_spectrum(reference / "formats/sdss_spec_full.fits", catalog=catalog(text))
    assert (spectrum.z, spectrum.flags) == (3.1, ())


def test_a_long_id_beside_a_blank_one_matches_digit_for_digit(catalog):
    rows = "TARGETID,Z,z_err\n39627677287583731,1,\n,2,\n39627677287583730,3,0.01\n"
    found = load_catalog(catalog(rows))
    assert found.find(["39627677287583730"])[:2] == (3, 0.01)
    assert found.find(["39627677287583732"]) is None and found.find([""]) is None


def test_objects_that_the_catalogue_lacks(reference, catalog):
    path = catalog("targetid,z\n39632936152073654,2.1579\n")
    desi, sdss = reference / "formats/desi_coadd.fits", reference / "formats/sdss_spec_full.fits"
    missing, listed = read_objects(desi, SpectrumOptions(catalog=path))
    assert "gives no redshift for 39632936152072660" in missing.reason and listed.z == 2.1579
    assert read_spectrum(desi, catalog=path, only_listed=True).name == "39632936152073654"
    assert read_spectrum(sdss, catalog=path).flags == ("redshift_not_from_catalog",)


def test_one_file_name_in_two_folders(catalog, tmp_path):
    found = load_catalog(catalog("file,z\na/spec.fits,2\nb/spec.fits,3\n"))
    assert found.find(["spec"], tmp_path / "b/spec.fits").z == 3
    with pytest.raises(InputError, match="different redshifts"):
        found.find(["spec"], tmp_path / "c/spec.fits")


def test_a_large_catalogue_is_loaded_once_until_it_changes(write):
    ids = np.random.default_rng(0).permutation(200_000) + 39627677287583730
    path = write({"TARGETID": ids, "Z": np.linspace(2, 3, ids.size)})
    assert load_catalog(path) is load_catalog(path)
    assert load_catalog(path).find([str(ids[-1])]).z == 3
    assert load_catalog(write({"TARGETID": ids[-1:], "Z": [1.0]})).find([str(ids[-1])]).z == 1


@pytest.mark.parametrize(
    ("text", "message"), [("id,z_phot\na,1\n", "`z_column=`"), ("ra,z\n1,2\n", "match spectra")]
)
def test_unusable_catalogues(catalog, text, message):
    with pytest.raises(InputError, match=message):
        load_catalog(catalog(text))


def test_null_cells_of_a_catalogue_are_blank(write):
    rows = {"TARGETID": [39627677287583731, -7, 39627677287583730], "Z": [0, 2, 3], "Z_ERR": [0, 0, 1]}
    found = load_catalog(write((rows, {"TNULL1": -7, "TNULL2": 0, "TNULL3": 1})))
    assert found.find(["39627677287583731"]).z is None
    assert found.find(["39627677287583730"])[:2] == (3, None)
    assert found.find(["-7"]) is None


def test_a_fits_catalogue_that_is_cut_short_or_has_no_table(write):
    with pytest.raises(InputError, match="holds no table"):
        load_catalog(write(np.ones(5)))
    path = write({"ID": np.arange(1000), "Z": np.ones(1000)})
    path.write_bytes(path.read_bytes()[:9000])
    with pytest.raises(InputError, match="truncated"):
        load_catalog(path)


@pytest.mark.parametrize(
    ("text", "z"),
    [
        ("TARGETID,Z,Z_QSO\n7,2.49,2.5", 2.5),
        ("TARGETID,Z,Z_QSO\n7,2.49,-1", 2.49),
        ("name,r,i,z,zspec\n7,18,17.9,17.8,2.5", 2.5),
        ("name,z,zspec\n7,17.8,0", None),
        ("name,g,r,i,z\n7,18,18,18,2.5", 2.5),
        ("Name_Adopt,zem_SDSS,zem_Adopt\n7,2.4,2.5", 2.5),
        ("No_ID,id,QSO name,z_CII,z_MgII\n1,1,7,,6.5", 6.5),
        ("id,Z,Z_PIPE,Z_DLA\n7,-999,3.1,2.2", None),
        ("id,z_spec,z_phot\n7,0,2.2", None),
        ("TARGETID,Z\n7,2.158\n7,2.160\n7,-1", 2.159),
        ("TARGETID,Z,ZCAT_PRIMARY\n7,0.8,False\n7,2.5,True", 2.5),
        ("TARGETID,Z,ZWARN\n7,0.8,4\n7,2.5,0", 2.5),
    ],
)
def test_the_redshift_that_a_catalogue_means_in_any_order_of_rows(catalog, text, z):
    header, *rows = text.split("\n")
    for lines in rows, rows[::-1]:
        found = RedshiftCatalog(catalog("\n".join([header, *lines, ""])))
        assert found.find(["7"]).z == pytest.approx(z)


def test_rows_that_disagree_are_refused(catalog):
    with pytest.raises(InputError, match=r"2\.15 to 2\.2"):
        load_catalog(catalog("TARGETID,Z\n7,2.2\n7,2.15\n")).find(["7"])


@pytest.mark.parametrize(
    ("header", "z_err"),
    [
        ("TARGETID,Z,ZERR,TILEID", None),
        ("id,Z,Z_ERR,ZWARNING", None),
        ("id,z,zErr,plate", None),
        ("TARGETID,Z,z_err,ZERR", 0.002),
        ("id,z,zerr,ra", 0.002),
        ("Source ID,z,Z Err,ra", 0.002),
        ("id,Z_SYS,Z_SYS_ERR,ZWARNING", 0.002),
    ],
)
def test_a_pipelines_formal_error_is_not_the_redshifts(catalog, header, z_err):
    assert load_catalog(catalog(f"{header}\n7,2.5,0.002,0\n")).find(["7"])[:2] == (2.5, z_err)


@pytest.mark.parametrize("cell", ["q1", "old/q1.csv"])
def test_any_column_can_be_named_as_the_one_to_match_by(catalog, tmp_path, cell):
    (tmp_path / "q1.csv").write_text("wave,flux,err\n5000,1,0.1\n5001,1,0.1\n")
    path = catalog(f"Designation,z\n{cell},2.5\nq2,3\n")
    spectrum = read_spectrum(tmp_path / "q1.csv", catalog=path, id_column="designation")
    assert (spectrum.name, spectrum.z) == ("q1", 2.5)

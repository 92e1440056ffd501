import gzip

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.io import fits
from astropy.table import MaskedColumn, Table

from lyacast.errors import InputError
from lyacast.io.tables.read import count_rows, iter_table, read_table
from lyacast.io.tables.text import read as text

CLEAN = "id,mass,beta\n007,1.5e9,-2.25\n012,2e9,-1.5\n"
SPACED = CLEAN.replace(",", "  ")
VARIANTS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces and decimal commas": SPACED.replace(".", ","),
    "quoted decimal commas": 'id,mass,beta\n007,"1,5e9","-2,25"\n012,2e9,"-1,5"\n',
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title rows": "Table 2: galaxies, all of them\n\nJune 2020\n" + CLEAN,
    "a spreadsheet's title": "Galaxies,,\n,,\n" + CLEAN,
    "a title of as many words": "My own galaxies\n" + SPACED,
    "a title of as many words over tabs": "My own galaxies\n" + CLEAN.replace(",", "\t"),
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "a spare separator": CLEAN.replace("2.25", "2.25,"),
    "padded quotes": CLEAN.replace("1.5e9", ' "1.5e9"'),
    "padding": CLEAN.replace(",", " , "),
    "pipes": CLEAN.replace(",", "|"),
    "commented header": "# From a paper\n#" + SPACED,
    "commented CSV header": "# " + CLEAN,
    "comments among rows": CLEAN.replace("012", "# doubtful, see notes\n012"),
    "a frame": "=== === ===\n" + SPACED + "=== === ===\n",
    "a Markdown fence": "```\n" + CLEAN + "```\n",
    "RDB": CLEAN.replace("beta\n", "beta\nS,N,10N\n").replace(",", "\t"),
    "VizieR's semicolons": CLEAN.replace("beta\n", "beta\n ,Msun, \n---,-----,-\n").replace(",", ";"),
    "a comment after a row": SPACED.replace("2.25", "2.25 # check"),
    "a rule": SPACED.replace("beta\n", "beta\n--- ---- ----\n"),
    "units": CLEAN.replace("beta\n", "beta\n,Msun,\n"),
    "dashes for units": CLEAN.replace("beta\n", "beta\n,-,-\n"),
    "no last line end": CLEAN.strip(),
    "Source Extractor": "# 1 id Label\n# 2 mass Mass\n# 3 beta Slope\n" + SPACED.split("\n", 1)[1],
}


def read(tmp_path, content, name="t.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name)


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_as_people_save_it(tmp_path, variant):
    table = read(tmp_path, VARIANTS[variant])
    assert table.colnames == ["id", "mass", "beta"]
    assert [tuple(row) for row in table] == [("007", 1.5e9, -2.25), ("012", 2e9, -1.5)]


def test_spectra_as_text(tmp_path):
    table = read(tmp_path, gzip.compress(b"# z = 2.5\n4000.5 1e-17\n4001.5 -2e-18\n"), "s.dat.gz")
    assert (table.colnames, table.meta["comments"], table["col2"][1]) == (
        ["col1", "col2"],
        ["z = 2.5"],
        -2e-18,
    )
    assert read(tmp_path, "wavelength (nm) flux\n400 1\n401 2\n").colnames == ["wavelength (nm)", "flux"]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["39627677287583730", ""], [39627677287583730, None]),
        (["18446744073709551615", "1"], ["18446744073709551615", "1"]),
        (["1.10", "1e5"], ["1.10", "1e5"]),
        (["#12", "NA"], ["#12", "NA"]),
        (["NGC 1234", "NGC 55"], ["NGC 1234", "NGC 55"]),
    ],
)
def test_ids(tmp_path, cells, expected):
    assert read(tmp_path, "id,x\n" + "".join(f"{cell},1\n" for cell in cells))["id"].tolist() == expected


def test_types_are_settled_over_the_whole_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "HEAD_CHARACTERS", 100)
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 150)
    whole = read(tmp_path, "a,b,c,d\n" + '1,1.5,,"x\ny"\n' * 100 + "2.5,<3,7,z\n1,2\n1,1,1,z\n")
    assert [whole[name].dtype.kind for name in whole.colnames] == list("fUiUU")
    assert list(whole[100]) == [2.5, "<3", 7, "z", ""]
    assert (len(whole), whole["b"][0], whole["malformed_row"][101]) == (103, "1.5", "1,2")
    for chunk in iter_table(tmp_path / "t.txt", chunk_rows=7):
        assert [chunk[name].dtype.kind for name in chunk.colnames] == list("fUiUU")


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        ("", "t.csv", "it is empty"),
        ("# only words\n", "t.csv", "no rows"),
        (CLEAN[:-8], "t.csv", "truncated"),
        (CLEAN, "t.fits", "says FITS"),
        ("a,b,c\n1,2\n3,4\n", "t.csv", "header has 3 names"),
        ("a,a\n1,2\n", "t.csv", "two columns are named 'a'"),
        ('a,b\n"x,1\ny,2\nz,3\n', "t.csv", "open quote"),
        ("a;b\n1.234;2,5\n", "t.csv", "thousands separators"),
        ("<!DOCTYPE html><html>", "t.csv", "web page"),
        (b"PK\x03\x04", "t.xlsx", "damaged"),
        (b"id\x81,z\n1,2\n", "t.csv", "Windows-1252"),
        (bytes(range(100)), "t.bin", "neither a known format nor text"),
    ],
)
def test_bad_files(tmp_path, content, name, said):
    with pytest.raises(InputError, match=f"{name}.*{said}"):
        read(tmp_path, content, name)


def test_missing_things(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match=r"no \.parquet files"):
        read_table(tmp_path)
    with pytest.raises(InputError, match="no column 'y'"):
        next(iter_table({"x": [1]}, columns=["y"]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("extension", ["fits", "ecsv", "vot", "h5", "parquet", "mrt", "tbl"])
def test_files_from_astropy(tmp_path, extension):
    table = Table({"name": ["a", "bc"], "n": MaskedColumn([5, 0], mask=[0, 1]), "size": [1.5, 2.0]})
    table["size"].unit = "kpc"
    options = {
        "vot": {"format": "votable"},
        "h5": {"path": "deep/t", "serialize_meta": True},
        "mrt": {"format": "ascii.mrt"},
        "tbl": {"format": "ascii.ipac"},
    }
    table.write(path := tmp_path / f"t.{extension}", **options.get(extension, {}))
    found = read_table(path)
    assert found.colnames == table.colnames
    assert [found[name].tolist() for name in table.colnames] == [["a", "bc"], [5, None], [1.5, 2]]
    assert found["size"].unit == "kpc"


def test_unusual_fits_columns(tmp_path):
    columns = [
        fits.Column("count", "I", bzero=32768, array=np.array([1, 60000], "u2")),
        fits.Column("bits", "3X", array=[[1, 0, 1], [0, 0, 1]]),
        fits.Column("ragged", "PJ()", array=[[1], [2, 3]]),
        fits.Column("x", "E", array=[0.5, 1.5]),
    ]
    first = fits.TableHDU.from_columns([fits.Column("y", "F6.2", array=[2.25])])
    fits.HDUList([fits.PrimaryHDU(), first, fits.BinTableHDU.from_columns(columns, name="more")]).writeto(
        path := tmp_path / "t.fits"
    )
    assert read_table(path)["y"].tolist() == [2.25]
    for part in "more", 2:
        table = read_table(f"{path}[{part}]")
        assert [table[name][1].tolist() for name in ("count", "bits", "x")] == [
            60000,
            [False, False, True],
            1.5,
        ]


def test_a_group_of_hdf5_columns(tmp_path):
    with h5py.File(path := tmp_path / "t.hdf5", "w") as file:
        for group in "z6", "z7":
            file[f"{group}/pos"], file[f"{group}/sfr"], file[f"{group}/box"] = (
                np.ones((5, 3)),
                np.arange(5.0),
                [1],
            )
            file[f"{group}/pos"].attrs["units"] = "Mpc/h"
    with pytest.raises(InputError, match=r"/z6, /z7\. Name one"):
        read_table(path)
    chunks = list(iter_table(f"{path}[z7]", chunk_rows=3))
    assert (chunks[1]["pos"].shape, str(chunks[1]["pos"].unit), chunks[1]["sfr"][1]) == ((2, 3), "Mpc/h", 4)


def test_partitioned_parquet(tmp_path):
    frame = pd.DataFrame({"x": np.arange(6.0), "snap": [2, 2, 10, 10, 10, 2], "field": list("aaabbb")})
    frame.to_parquet(tmp_path / "set", partition_cols=["snap", "field"])
    (tmp_path / "set" / "_SUCCESS").touch()
    assert count_rows(tmp_path / "set") == 6
    assert [len(chunk) for chunk in iter_table(tmp_path / "set", chunk_rows=4, columns=["snap"])] == [4, 2]
    found = read_table(tmp_path / "set")
    assert found["snap"].tolist() == [2, 2, 2, 10, 10, 10]
    assert found.to_pandas().sort_values("x").to_numpy().tolist() == frame.to_numpy().tolist()


def test_a_blank_row_keeps_its_place_where_there_are_no_ids(tmp_path):
    np.testing.assert_equal(read(tmp_path, "a,b\n1.5,2\n,\n\n3,4\n")["a"].tolist(), [1.5, np.nan, 3])


@pytest.mark.parametrize("first", ["a,,", "m,--,--", "a,nan,", "a,oops,-2"])
def test_a_first_row_without_numbers_is_a_row(tmp_path, first):
    table = read(tmp_path, f"id,m_uv,beta\n{first}\nb,-20,-2\n")
    assert (table.colnames, table["id"].tolist()) == (["id", "m_uv", "beta"], [first[0], "b"])


def test_units_in_comments(tmp_path):
    rows = "400 1 2\n401 2 2\n"
    labelled = read(tmp_path, "# Wavelength (nm)  Flux (erg/s/cm2/A)  Error (erg/s/cm2/A)\n" + rows)
    assert read(tmp_path, "# wave flux/10^-17 err/10^-17\n" + rows).colnames[1] == "flux/10^-17"
    assert labelled.colnames[:2] == ["Wavelength (nm)", "Flux (erg/s/cm2/A)"]
    assert [column.unit for column in read(tmp_path, "# nm uJy uJy\n" + rows).itercols()] == [
        "nm",
        "uJy",
        "uJy",
    ]


def test_booleans(tmp_path):
    table = read(tmp_path, "id,a,b\n1,True,True\n2,false,1\n3,,x\n")
    assert (table["a"].tolist(), table["b"].tolist()) == ([True, False, None], ["True", "1", "x"])


def test_null_markers_under_a_commented_header(tmp_path):
    assert read(tmp_path, "# id m_uv beta\na nan --\nb -20 -2\n")["id"].tolist() == ["a", "b"]


def test_quotes_between_spaces(tmp_path):
    table = read(tmp_path, 'name size x\n"NGC  1" 2"5 1\n"" 3 2\n')
    assert [tuple(row) for row in table] == [("NGC  1", '2"5', 1), ("", "3", 2)]


def test_a_number_with_leading_zeros_makes_its_column_text(tmp_path):
    assert read(tmp_path, "plate,x\n1234.10,1\n0012,2\n")["plate"].tolist() == ["1234.10", "0012"]


def test_the_null_of_a_scaled_fits_column_is_blank(tmp_path):
    fits.BinTableHDU.from_columns([fits.Column("x", "I", null=-1, array=[4, -1])]).writeto(
        tmp_path / "t.fits"
    )
    fits.setval(tmp_path / "t.fits", "TSCAL1", value=0.5, ext=1)
    assert read_table(tmp_path / "t.fits")["x"].tolist() == [2, None]


def test_a_null_fits_logical_is_blank(tmp_path):
    Table({"seen": [True, False, True]}).write(path := tmp_path / "t.fits")
    path.write_bytes(path.read_bytes().replace(b"TFT\0", b"TF\0\0"))
    assert read_table(path)["seen"].tolist() == [True, False, None]


def test_a_redshift_in_a_folder_name_is_a_number(tmp_path):
    pd.DataFrame({"x": [1.0, 2.0], "z": [5.9, 7.0]}).to_parquet(tmp_path / "set", partition_cols=["z"])
    assert read_table(tmp_path / "set")["z"].tolist() == [5.9, 7.0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([39627677287583730, None], [39627677287583730, None]),
        ([39627677287583730, float("nan")], [39627677287583730, None]),
        ([48, "<15", None], ["48", "<15", ""]),
        (["007", None], ["007", ""]),
    ],
)
def test_lists_of_mixed_cells(cells, expected):
    assert read_table({"x": cells, "z": 6})["x"].tolist() == expected


@pytest.mark.parametrize("kind", ["ipac", "mrt"])
def test_fixed_width_text_that_is_cut_short(tmp_path, kind):
    Table({"a": [1.25] * 4, "b": [2.25] * 4}).write(path := tmp_path / "t.txt", format=f"ascii.{kind}")
    with pytest.raises(InputError, match="truncated"):
        read(tmp_path, path.read_bytes().rstrip()[:-2])


def test_a_cds_table_with_its_readme_beside_it(tmp_path):
    rule = "-" * 80 + "\n"
    (tmp_path / "ReadMe").write_text(
        f"Byte-by-byte Description of file: table1.dat\n{rule}   Bytes Format Units Label Notes\n{rule}"
        f"   1-  3 A3   ---  ID   Name\n   5-  9 F5.1 mag  MUV  Magnitude\n{rule}"
    )
    assert [tuple(row) for row in read(tmp_path, "007 -20.5\n", "table1.dat")] == [("007", -20.5)]


def test_arrow_tables_and_record_arrays():
    frame = pd.DataFrame({"field": pd.Categorical(["a", "b"]), "z": [6.0, 7.0]})
    for source in pa.Table.from_pandas(frame), frame.to_records(index=False):
        assert [tuple(row) for row in read_table(source)] == [("a", 6), ("b", 7)]

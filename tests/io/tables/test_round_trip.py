import gzip
import json
import resource
import signal

import fitsio
import numpy as np
import pandas as pd
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.table import MaskedColumn, Table, vstack
from astropy.time import Time
from hypothesis import given
from hypothesis import strategies as st

from lyacast.errors import InputError
from lyacast.io.tables.read import count_rows, iter_table, read_table
from lyacast.io.tables.write import check_table_output, format_table, write_chunks, write_table
from lyacast.provenance import provenance

FORMATS = ["csv", "tsv", "ecsv", "fits", "vot", "h5", "parquet"]
META = provenance(model="défaut's", checksum="ab" * 32, seed=3, note="a 'long' setting & " * 9)


@pytest.fixture(params=[False, True], ids=["one block", "a block a row"])
def small_blocks(request, monkeypatch):
    if request.param:
        monkeypatch.setattr("lyacast.io.tables.spool.BLOCK_BYTES", 1)


def awkward():
    return Table(
        {
            "id": MaskedColumn([39627677287583730, 0, 7], mask=[False, True, False]),
            "name": ["007", 'Lyα "blob", <1> & 北', "=SUM(A1)"],
            "flux": [1.2345678901234567e-17, np.nan, -3e-18] * u.erg / u.s / u.cm**2,
            "β slope": [1.2345678901234567e42, -2.0, np.inf],
            "flags": ["", "", "a,b"],
        }
    )


def assert_same(found, expected):
    assert found.colnames == expected.colnames
    for name in expected.colnames:
        np.testing.assert_equal(found[name].tolist(), expected[name].tolist(), err_msg=name)


@pytest.mark.parametrize("extension", [*FORMATS, "csv.gz", "fits.gz", "vot.gz"])
@pytest.mark.parametrize("rows", [1, 3])
def test_everything_survives(tmp_path, extension, rows, small_blocks):
    table, path = awkward(), tmp_path / f"out (1)[a].{extension}"
    write_chunks([table[start : start + rows] for start in range(0, 3, rows)], path, meta=META)
    found = read_table(path)
    assert_same(found, table)
    assert_same(vstack(list(iter_table(path, chunk_rows=2))), table)
    if "sv" in extension and extension != "ecsv":
        recorded = json.loads(path.with_name(path.name + ".meta.json").read_text())
        assert recorded == {**META, "units": {"flux": "erg / (s cm2)"}}
    else:
        assert dict(found.meta) == META
        assert found["flux"].unit == table["flux"].unit
        assert count_rows(path) == 3


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits", "vot", "h5", "parquet"])
def test_plain_astropy_reads_the_output(tmp_path, extension):
    table, path = awkward(), tmp_path / f"out.{extension}"
    table.rename_column("β slope", "beta")
    write_table(table, path, meta=META)
    found = Table.read(path)
    assert found.colnames == table.colnames
    assert found["name"][1] == (r'Ly\u03b1 "blob", <1> & \u5317' if extension == "fits" else table["name"][1])
    assert found["flux"][0] == table["flux"][0]
    assert found["beta"][0] == table["beta"][0]


def test_other_readers_agree(tmp_path):
    table = {"u": np.array([2**64 - 1, 5], "u8"), "ok": [True, False], "s": np.array([-3, 4], "i1")}
    write_table(table, tmp_path / "t.fits", meta=META)
    with fits.open(tmp_path / "t.fits") as hdus:
        hdus.verify("exception")
        assert hdus[1].header["MODELSUM"] == META["checksum"]
    for found in fitsio.read(str(tmp_path / "t.fits")), read_table(tmp_path / "t.fits"):
        assert [found[name].tolist() for name in table] == [[2**64 - 1, 5], [True, False], [-3, 4]]
    write_table(awkward(), tmp_path / "t.csv", meta=META)
    assert pd.read_csv(tmp_path / "t.csv")["flux"][2] == -3e-18


@pytest.mark.parametrize("extension", FORMATS)
def test_arrays_in_rows_leave_one_row_each(tmp_path, extension):
    flux = np.arange(40, dtype="f4").reshape(2, 20)
    write_table({"id": ["a", "b"], "flux": flux}, path := tmp_path / f"t.{extension}")
    found = read_table(path)
    if extension in ("csv", "tsv"):
        assert [[row[f"flux_{place}"] for place in range(20)] for row in found] == flux.tolist()
    else:
        assert found["flux"].tolist() == flux.tolist()


@pytest.mark.parametrize("extension", FORMATS)
def test_arrays_that_differ_in_length(tmp_path, extension, small_blocks):
    ragged = np.array([np.array([1.5]), np.array([2.0, 3.0]), np.array([4.0])], dtype=object)
    write_table({"id": [1, 2, 3], "peaks": ragged}, path := tmp_path / f"t.{extension}")
    cells = [json.loads(c) if isinstance(c, str) else c.tolist() for c in read_table(path)["peaks"]]
    assert cells == [[1.5], [2, 3], [4]]


@pytest.mark.parametrize("with_time", [False, True])
@pytest.mark.parametrize("extension", ["fits", "h5", "parquet", "ecsv"])
def test_every_kind_of_number_survives_with_and_without_blanks(tmp_path, extension, with_time, small_blocks):
    table = Table({"flag": [True, False, True], "flags": [[True], [False], [True]]})
    for kind in "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8":
        table[kind] = np.array([np.iinfo(kind).min + 1, 0, np.iinfo(kind).max - 1], kind)
    for name in [*table.colnames[2:], "flag"]:
        table[f"{name}_blank"] = MaskedColumn(table[name], mask=[False, True, False])
    table["grid"] = np.arange(18, dtype="f4").reshape(3, 2, 3)
    times = {"when": Time([60000.0] * 3, format="mjd")} if with_time else {}
    write_table({**table.columns, **times}, path := tmp_path / f"t.{extension}")
    assert_same(read_table(path)[table.colnames], table)


@pytest.mark.parametrize("extension", FORMATS)
def test_no_rows(tmp_path, extension):
    write_table(awkward()[:0], path := tmp_path / f"t.{extension}")
    assert read_table(path).colnames == awkward().colnames
    assert [len(chunk) for chunk in iter_table(path)] == [0]


FORMULAS = ["=1+1", "+A1", "-A1", "@x", "-1+2", "-2*SUM(A1)", "+1|' /C calc'!A0", "-1e3-A1", "\t=1"]
HARMLESS = ["-5", "-1.5e-3", "--", "-27:48:31.2", "+02:12:21.0", "-27 48 31", "+02d12m21s", "-20.1+/-0.2"]


@pytest.mark.parametrize("extension", ["csv", "tsv"])
def test_no_cell_is_a_formula_and_no_number_is_altered(tmp_path, extension):
    cells = FORMULAS + HARMLESS
    write_table({"=name": cells, "x": -np.ones(len(cells))}, path := tmp_path / f"t.{extension}")
    found = pd.read_csv(path, sep="\t" if extension == "tsv" else ",")
    assert found["'=name"].tolist() == [f"'{cell}" for cell in FORMULAS] + HARMLESS
    assert set(found["x"]) == {-1}


def test_a_blank_in_the_only_column_stays_a_row(tmp_path):
    write_table({"n": [1, None, 3]}, tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv")["n"].tolist() == [1, None, 3]


@pytest.mark.parametrize("extension", FORMATS)
def test_chunks_go_together_by_their_columns_names(tmp_path, extension, small_blocks):
    write_chunks([{"a": [1], "b": [2]}, {"b": [4], "a": [3]}], path := tmp_path / f"t.{extension}")
    assert [tuple(row) for row in read_table(path)] == [(1, 2), (3, 4)]
    with pytest.raises(ValueError, match="but the first had"):
        write_chunks([{"a": [1]}, {"b": [2]}], path, overwrite=True)


def test_ecsv_is_not_for_spreadsheets_and_keeps_text_as_it_is(tmp_path):
    write_table({"text": FORMULAS[:-1] + HARMLESS}, tmp_path / "t.ecsv")
    assert Table.read(tmp_path / "t.ecsv")["text"].tolist() == FORMULAS[:-1] + HARMLESS


@given(
    st.lists(st.floats(), min_size=3, max_size=3),
    st.lists(st.text('ab1é,;"|# \t', max_size=6).map(lambda s: f"x{s}y"), min_size=3, max_size=3),
    st.sampled_from(["csv", "tsv", "fits", "parquet"]),
)
def test_any_cells_survive(tmp_path_factory, numbers, words, extension):
    table = Table({"n": [1, 2, 3], "x": numbers, "word": words})
    write_table(table, path := tmp_path_factory.mktemp("any") / f"t.{extension}")
    found = read_table(path)
    np.testing.assert_array_equal(np.asarray(found["x"], dtype=float), numbers)
    assert found["word"].tolist() == words


def test_outputs_replace_nothing_unasked(tmp_path):
    write_table({"x": [1]}, path := tmp_path / "t.csv")
    with pytest.raises(InputError, match="overwrite=True"):
        write_table({"x": [2]}, path)
    for source in path, f"{path}[1]":
        with pytest.raises(InputError, match="also an input"):
            write_table({"x": [2]}, path, overwrite=True, inputs=[source])
    with pytest.raises(InputError, match="input folder"):
        check_table_output(tmp_path / "more.parquet", inputs=[tmp_path])
    with pytest.raises(InputError, match=r"End it in \.csv"):
        check_table_output(tmp_path / "t.xlsx")
    assert read_table(path)["x"].tolist() == [1]


@pytest.mark.parametrize("extension", FORMATS)
def test_a_failed_write_leaves_nothing(tmp_path, extension):
    def interrupted():
        yield from [awkward()] * 2
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_chunks(interrupted(), tmp_path / f"t.{extension}")
    before, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, before[1]))  # as a full disk would
    try:
        with pytest.raises(InputError, match="Cannot write"):
            write_table({"x": np.random.default_rng(0).random(30_000)}, tmp_path / f"t.{extension}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
        signal.signal(signal.SIGXFSZ, handler)
    assert not list(tmp_path.iterdir())


def test_format_table():
    lines = format_table(awkward(), max_rows=2).splitlines()
    assert lines[1].split() == ["39627677287583730", "007", "1.23457e-17", "1.23457e+42", "--"]
    assert lines[-1] == "… and 1 more rows"
    assert "\x1b" not in format_table({"id": ["\x1b[2J"]})


@pytest.mark.parametrize("extension", ["fits", "h5", "parquet", "vot", "csv.gz"])
def test_truncated_files(tmp_path, extension):
    write_table({"x": np.random.default_rng(0).random(3000)}, path := tmp_path / f"t.{extension}")
    path.write_bytes(path.read_bytes()[:15_000])
    with pytest.raises(InputError, match=rf"t\.{extension}: it is truncated"):
        read_table(path)


def test_a_gzip_bomb_is_refused(tmp_path):
    (path := tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"1" * 2**24) * 600)
    with pytest.raises(InputError, match="unpacks to over"):
        read_table(path)

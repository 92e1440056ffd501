"""Tables as journals, archives, spreadsheets and Windows write them."""

import gzip

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lyacast import predict_galaxies, read_galaxies, read_spectrum
from lyacast.errors import InputError
from lyacast.io import encoding
from lyacast.io.spectra.redshifts import load_catalog
from lyacast.io.spectra.sources import expand_sources
from lyacast.io.tables.read import iter_table, read_table

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "latin-1"]
ROWS = r"""GS\_1\tablenotemark{a} & 5.71$^{b}$ & $-20.4\pm0.1$ & $48.2^{+4}_{-6}$ \\ % bright
M\"uller \& 2 & $\sim 6$ &
   $-$19.1 & \nodata \\[2pt]
"""
NAMES = r"ID & $z_{\rm spec}$ & $M_\mathrm{UV}^{c}$ & EW(Ly$\alpha$) \\"
UNITS = r" & & (mag) & (\AA) \\"
LATEX = {
    "bare rows": f"{NAMES}\n{ROWS}",
    "tabular": rf"\begin{{tabular}}{{l@{{}}ccc}} \hline {NAMES} \hline {ROWS} \hline \end{{tabular}}",
    "a whole paper": "\\documentclass{aa}\n\\begin{document} Smith \\& Jones \\begin{table*}\\caption{Ours}"
    r"\begin{tabular*}{\textwidth}{lccc} \toprule & \multicolumn{3}{c}{Measured} \\ \cmidrule(lr){2-4}"
    rf"{NAMES} {UNITS} (1) & (2) & (3) & (4) \\ \midrule \multicolumn{{4}}{{c}}{{$z > 5$}} \\ {ROWS}"
    r"\bottomrule \end{tabular*} \tablefoot{Of 2 & more} \end{table*} \end{document}",
    "longtable": rf"\begin{{longtable}}[c]{{lccc}} \caption{{Ours}} \\ {NAMES} \endfirsthead {NAMES} \endhead"
    rf" \hline \endfoot {ROWS} \end{{longtable}}",
    "deluxetable": r"\begin{deluxetable*}{lccc} \tablehead{\colhead{ID} & \colhead{$z_{\rm spec}$} &"
    r"\colhead{$M_{UV}$} & \colhead{EW(Ly$\alpha$)} \\"
    r"\colhead{} & \colhead{} & \colhead{mag} & \colhead{[\AA]}}"
    rf"\colnumbers \startdata \cutinhead{{Field 1}} {ROWS} \enddata \end{{deluxetable*}}",
    "stacked names": r"\begin{tabular}{lccc} \multirow{2}{*}{ID} & $z_{sp}$ & \makecell{$M_{UV}$ \\ (mag)} &"
    rf"\begin{{tabular}}[c]{{@{{}}c}} EW(Ly$\alpha$) \\ (\AA) \end{{tabular}} \\ {ROWS} \end{{tabular}}",
}
RULE = "-" * 80 + "\n"
DESCRIPTION = (
    f"Byte-by-byte Description of file: t.dat\n{RULE}   Bytes Format Units Label Notes\n{RULE}"
    f"   1-  1 A1   ---    DE-   Sign\n   3-  7 F5.2 [Msun] logM  ? Mass\n{RULE}"
)


def saved(tmp_path, content, name="t.txt"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "t.xlsx")
    return tmp_path / "t.xlsx"


@pytest.mark.parametrize("codec", ENCODINGS)
@pytest.mark.parametrize("name", ["Å", "wave (µm)", "±", "Müller °", "×10¯¹"])
def test_symbols_survive_in_the_shortest_files(tmp_path, codec, name):
    assert read_table(saved(tmp_path, f"{name},z\n1,2\n".encode(codec))).colnames == [name, "z"]


@pytest.mark.parametrize("codec", ENCODINGS)
def test_the_first_symbol_may_come_late(tmp_path, monkeypatch, codec):
    monkeypatch.setattr(encoding, "_BLOCK_BYTES", 64)
    for rows in range(30, 42):
        path = saved(tmp_path, ("id,z\n" + "ab,1\n" * rows + "ÅÅÅÅ,2\n" * 20).encode(codec), f"{rows}.csv")
        assert read_table(path)["id"][-1] == "ÅÅÅÅ"


@pytest.mark.parametrize("codec", ENCODINGS[2:5])
def test_spectra_lists_and_described_tables_in_other_encodings(tmp_path, codec):
    spectrum = saved(tmp_path, "wave (µm),flux,err\n0.5,1,0.1\n0.6,1,0.1\n".encode(codec), "Müller.csv")
    assert read_spectrum(spectrum).wavelength == pytest.approx([5000, 6000])
    assert expand_sources([f"@{saved(tmp_path, 'Müller.csv'.encode(codec))}"]) == [spectrum]
    assert read_table(saved(tmp_path, f"Title: Å\n{DESCRIPTION}-  9.10\n".encode(codec)))["logM"][0] == 9.1


@pytest.mark.parametrize("seed", range(12))
def test_separator_encoding_and_line_end_never_change_a_result(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = [["name", "z", "Muv", "EW_Lya(Å)", "beta"]] + [
        [f"Mü-{n}", f"{z:.2f}", f"{-z - 14:.1f}±0.1", rng.choice(["<9", "31", "--"]), f"{-z / 3:.2f}"]
        for n, z in enumerate(rng.uniform(4, 7, rng.integers(1, 30)))
    ]

    def predicted(name, separator, codec, end):
        text = end.join(separator.join(row) for row in rows) + end
        table = predict_galaxies(saved(tmp_path, text.encode(codec), name))
        return {name: table[name].tolist() for name in table.colnames}

    expected = predicted("plain", ",", "utf-8", "\n")
    assert len(expected["pred_log_lum_lya"]) == len(rows) - 1
    for number, separator in enumerate(["\t", ";", "|", " ", "   ", " & "]):
        codec, end = rng.choice(ENCODINGS), rng.choice(["\n", "\r\n", "\r"])
        assert predicted(str(number), separator, codec, end) == expected, (separator, codec, end)


@pytest.mark.parametrize("kind", LATEX)
def test_latex(tmp_path, kind):
    catalog = read_galaxies(saved(tmp_path, LATEX[kind]))
    assert catalog.table["ID"].tolist() == ["GS_1", "Müller & 2"]
    np.testing.assert_equal(
        dict(catalog.galaxies.values), {"z": [5.71, 6], "m_uv": [-20.4, -19.1], "ew_lya": [48.2, np.nan]}
    )
    assert (catalog.galaxies.errors["m_uv"][0], catalog.galaxies.errors["ew_lya"][0]) == (0.1, 5)


def test_latex_units_and_shared_headings(tmp_path):
    header = r"& \multicolumn{2}{c}{H$\alpha$} & H$\beta$ & \multicolumn{2}{c}{z} \\ a & F & EW & F \\"
    units = r"& ($10^{-17}$ erg s$^{-1}$ cm$^{-2}$) & \AA & ($10^{42}$) \\"
    table = read_table(saved(tmp_path, f"{header}\n{units}\n x & 1 & 2 & 3 & 5 & 71 \\\\"))
    assert table.colnames == ["a", "F", "EW", "Hβ F", "z col5", "z col6"]
    assert (table["F"].unit, table["Hβ F"].unit) == ("1e-17 erg / (s cm2)", "1e42")


def test_several_latex_tables_are_chosen_by_number(tmp_path):
    path = saved(tmp_path, LATEX["tabular"] + "\n" + LATEX["tabular"].replace("5.71", "3"))
    with pytest.raises(InputError, match=r"t\.txt\[1\]"):
        read_table(path)
    assert read_table(f"{path}[2]")["z_spec"][0] == "3"


def test_a_sheet_reads_as_its_csv_would(tmp_path):
    rows = [
        [None, "Table 2: galaxies"],
        [],
        [None, "id", "z", None, "size\n(new)"],
        [None, None, None, None, "kpc"],
    ]
    rows += [[None, 7, 5.71, None, 0.1 + 0.02], [], [None, 12, 6, None, "#DIV/0!"]]
    table = read_table(workbook(tmp_path, notes=[["From a paper"]], data=rows))
    assert (table.colnames, table["size (new)"].unit) == (["id", "z", "size (new)"], "kpc")
    np.testing.assert_allclose([list(row) for row in table], [[7, 5.71, 0.12], [12, 6, np.nan]])
    assert table["id"].dtype.kind == "i"


def test_several_sheets_are_chosen_by_name(tmp_path):
    path = workbook(tmp_path, north=[["id", "z"], ["q", 5]], south=[["id", "z"], ["q", 6]])
    with pytest.raises(InputError, match=r"north, south\. Name one, as in 't\.xlsx\[north\]'"):
        read_table(path)
    assert load_catalog(f"{path}[south]").find(["q"]).z == 6


@pytest.mark.parametrize("separator", "\t;|")
@pytest.mark.parametrize(("units", "sfr"), [(" ,[Msun/yr],0.1nm", 10), (" ,[Msun/yr], ", 10), (" , , ", 1)])
def test_viziers_units(tmp_path, separator, units, sfr):
    text = f"Name,SFR,EWLya,z\n{units}, \n-----,-----,-,--\na, 1.00,55,3\n".replace(",", separator)
    table = read_table(saved(tmp_path, text))
    values = read_galaxies(table, {"sfr": "SFR"}).galaxies.values if sfr == 10 else {"sfr": table["SFR"]}
    assert (len(table), values["sfr"].tolist(), table["EWLya"][0]) == (1, [sfr], 55)


@pytest.mark.parametrize("rule", ["", "---,---\n"])
def test_brackets_around_every_unit_are_no_logarithms(tmp_path, rule):
    assert read_table(saved(tmp_path, f"Muv,size\n[mag],[kpc]\n{rule}-20,1\n"))["size"].unit == "kpc"


@pytest.mark.parametrize("has_readme", [False, True])
def test_dashes_among_the_numbers_of_a_cds_table_are_blanks(tmp_path, has_readme):
    rows = "-  9.10\n+   ---\n-     -\n- -----\n+   ...\n"
    saved(tmp_path, f"Title: Ours\n{DESCRIPTION}Note: more\n{RULE}", "ReadMe" if has_readme else "other")
    content = rows if has_readme else f"Title: Ours\n{DESCRIPTION}{rows}"
    table = read_table(saved(tmp_path, gzip.compress(content.encode()), "t.dat.gz"))
    np.testing.assert_equal(table["logM"].tolist(), [9.1, *[np.nan] * 4])
    assert ("".join(table["DE-"]), str(table["logM"].unit)) == ("-+--+", "[Msun]")


def test_nested_parquet_columns_are_flattened(tmp_path):
    rows = [
        {
            "id": n,
            "fit": {"z": n + 0.5, "uv": {"beta": -2.0}},
            "b": {"flux": [n, 2.0]},
            "r": [{"w": n}, {"w": 9}],
        }
        for n in range(3)
    ]
    pq.write_table(nested := pa.Table.from_pylist(rows), path := tmp_path / "t.parquet")
    for table in read_table(path), read_table(nested):
        found = {name: table[name][2].tolist() for name in table.colnames}
        assert found == {"id": 2, "fit.z": 2.5, "fit.uv.beta": -2, "b.flux": [2, 2], "r.w": [2, 9]}
    chunks = iter_table(path, chunk_rows=2, columns=["r.w"])
    assert [chunk["r.w"].tolist() for chunk in chunks] == [[[0, 9], [1, 9]], [[2, 9]]]


@pytest.mark.parametrize("blank", ["", r"\nodata"])
def test_a_first_latex_row_without_numbers_is_a_row(tmp_path, blank):
    assert read_table(saved(tmp_path, f"ID & z \\\\\nA & {blank} \\\\\nB & 6 \\\\"))["ID"].tolist() == [
        "A",
        "B",
    ]


@pytest.mark.parametrize(
    ("mark", "note"),
    [("$^a$", r"\tablenotetext{a}{3$\sigma$ upper limit}"), (r"\tablenotemark{a}", "$^{a}$ Upper limit.")],
)
def test_a_footnote_that_says_upper_limit_makes_one(tmp_path, mark, note):
    rows = rf"ID & z & EW(Ly$\alpha$) \\ A & 7 & 12.3{mark} \\ B & 7 & 40$^b$ \\"
    text = f"\\begin{{tabular}}{{lcc}}\n{rows}\n\\end{{tabular}}\n{note} $^b$ From an earlier paper."
    galaxies = read_galaxies(saved(tmp_path, text)).galaxies
    assert (galaxies.value("ew_lya").tolist(), galaxies.is_limit("ew_lya").tolist()) == (
        [12.3, 40],
        [True, False],
    )

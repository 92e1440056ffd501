"""LaTeX tables: tabular and its kin, deluxetable, and bare rows.

astropy's readers take one line for each row and one row for the header, which few papers' tables keep to.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lyacast.errors import InputError
from lyacast.io.cells import is_number
from lyacast.io.encoding import open_text
from lyacast.io.latex import plain_text
from lyacast.io.tables.columns import choose_part
from lyacast.io.tables.text.layout import Layout, column_names, is_unit
from lyacast.io.tables.text.source import TextSource, rows_source

# An argument, with up to four levels of braces inside it.
_GROUP = r"\{(?:[^{}]|" * 4 + r"\{[^{}]*\}" + r")*\}" * 4
_OPTION = r"(?:\[[^\]]*\])?"
_TABLE = re.compile(
    rf"(?s)(?:\\tablehead\s*(?P<head>{_GROUP}).*?)?\\startdata(?P<data>.*?)\\enddata|\\begin\{{(?P<kind>"
    r"(?P<has_width>tabular[*xy])|(?:super|x)?tabular|longtable\*?|array)\}"
    rf"(?(has_width)\s*{_GROUP})\s*{_OPTION}\s*{_GROUP}(?P<rows>.*?)\\end\{{(?P=kind)\}}"
)
# A cell of several lines, which is a table of one column.
_STACKED = re.compile(rf"\\begin\{{tabular\}}{_OPTION}{_GROUP}((?:(?!\\begin)[^&])*?)\\end\{{tabular\}}")
_DECORATION = re.compile(
    r"\\(?:hline|tableline|hdashline|(?:top|mid|bottom)rule|addlinespace|(?:small|med|big)skip)"
    rf"(?![a-z]){_OPTION}|\\(?:cline|cmidrule|noalign|caption|label|cutinhead|sidehead|(?:special)?rule)"
    rf"{_OPTION}(?:\([lr]*\))?(?:{_GROUP})+|\\multirow{_OPTION}\{{[^{{}}]*\}}(?:\*|{_GROUP})"
)
# A long table repeats its header, and gives its footers, before its rows.
_LONG_TABLE = re.compile(r"(?s)\\end(?:firsthead|head)(?:.*\\end(?:head|foot|lastfoot))?")
_ROW_END = r"\\\\\*?(?:\s*\[\s*-?[\d.]+\s*[a-z]{2}\s*\])?|\\(?:tabularnewline|cr|nl)(?![a-zA-Z])"
_LIMIT_NOTE = re.compile(
    r"(?:\\(?:tablenotetext|tablefoottext|item)[{\[](?P<named>[a-z])[}\]]|\^\{?(?P<raised>[a-z])\}?\$)"
    r"[^&.;^]{0,30}?[Uu]pper.limit"
)
_SPAN = re.compile(rf"(?s)\s*\\(?:multicolumn\{{\s*(\d{{1,3}})\s*\}}\s*{_GROUP}|twocolhead)(.*)")


class _Spanning(str):
    """The text of a heading that stands over several columns."""


def latex_source(path: Path, part: str | None) -> TextSource:
    """The file's only table, or the one that `part` counts from 1."""
    with open_text(path) as file:
        text = _STACKED.sub(r"{\1}", re.sub(r"(?<!\\)%.*", "", file.read()))
    text = _with_limits_marked(text)
    bodies = [
        found["rows"] or rf"{(found['head'] or '')[1:-1]}\\{found['data']}" for found in _TABLE.finditer(text)
    ]
    if not bodies and re.search(r"\\(begin|startdata)", text):
        raise InputError("it is LaTeX with no whole tabular, longtable or deluxetable")
    tables = {str(number): body for number, body in enumerate(bodies or [text], 1)}
    body = tables[choose_part(list(tables), part, path.name)]
    rows = list(_rows(_DECORATION.sub("", _LONG_TABLE.sub(r"\\\\", body))))
    start = next((place for place, row in enumerate(rows) if any(map(is_number, row))), len(rows))
    if start == len(rows):
        raise InputError("it is LaTeX with no rows of numbers")
    # A name with nothing but blanks beside it is a galaxy, and no part of the header.
    start = next((place for place in range(1, start) if _has_only_blanks(rows[place])), start)
    width = Counter(map(len, rows[start:])).most_common(1)[0][0]
    names, units = _header(rows[:start], width)
    return rows_source(rows[start:], Layout("\t", False, names, units, [], 0))


def _with_limits_marked(text: str) -> str:
    """The text with < before each number whose footnote says that it is an upper limit."""
    for mark in {re.escape(found["named"] or found["raised"]) for found in _LIMIT_NOTE.finditer(text)}:
        marked = (
            rf"(?:\$?\^\{{?(?:\\rm |\\mathrm\{{)?|\\(?:tablenotemark|tablefootmark|tnote)\{{){mark}(?![a-z])"
        )
        text = re.sub(rf"&(?=[\s$]*[\d.]+[\s$]*{marked})", "& <", text)
    return text


def _has_only_blanks(row: list[str]) -> bool:
    return bool(row[0].strip(".-")) and all(re.fullmatch(r"\.\.\.|-*", cell) for cell in row[1:])


def _rows(body: str) -> Iterator[list[str]]:
    """Rows of plain cells, without the headings among them and the row of column numbers."""
    for line in _split(body, _ROW_END):
        cells: list[str] = []
        for cell in _split(line, "&"):
            found = _SPAN.fullmatch(cell)
            text, span = plain_text(found[2] if found else cell), int(found[1] or 2) if found else 1
            # A heading is over each of its columns, but a number belongs to none of them.
            cells += [text] if span == 1 else [_Spanning("" if is_number(text) else text)] * span
        filled = [cell for cell in cells if cell]
        is_heading = "&" not in line or (r"\multicolumn" in line and len(set(filled)) == 1 and bool(cells[0]))
        is_numbering = filled == [f"({number})" for number in range(1, len(filled) + 1)]
        if not (is_numbering or is_heading):
            yield cells


def _split(text: str, separator: str) -> list[str]:
    """The pieces between the separators that are neither escaped nor within braces."""
    pieces, start, depth = [], 0, 0
    for found in re.finditer(rf"(?P<cut>{separator})|\\.|[{{}}]", text):
        depth += {"{": 1, "}": -1}.get(found[0], 0)
        if found["cut"] and not depth:
            pieces.append(text[start : found.start()])
            start = found.end()
    if depth:
        raise InputError(f"its braces do not match after {text[start:].strip()[:40]!r}")
    return [*pieces, text[start:]]


def _header(rows: list[list[str]], width: int) -> tuple[list[str], dict[str, str]]:
    """Each column's name and unit. A heading over several columns joins a name only to tell it apart."""
    if any(any(row[width:]) for row in rows) or (rows and max(map(len, rows)) < width):
        raise InputError(f"its header has {max(map(len, rows))} names, but its rows have {width} cells")
    rows = [[*row, *[""] * width][:width] for row in rows]
    short, full, units = [], [], []
    for place in range(width):
        cells = [row[place] for row in rows if row[place].strip(".-")]
        has_unit = len(cells) > 1 and is_unit(cells[-1])
        units.append(re.sub(r"^[(\[](.*)[)\]]$", r"\1", cells.pop()) if has_unit else "")
        short.append(" ".join(cell for cell in cells if not isinstance(cell, _Spanning)))
        full.append(" ".join(cells))
    names = [own if own and short.count(own) == 1 else whole for own, whole in zip(short, full, strict=True)]
    names = [f"{name} col{n}" if name and names.count(name) > 1 else name for n, name in enumerate(names, 1)]
    names = column_names(
        [re.sub(r"^([^/ χ]+)\^\(?\d\)?$", r"\1", name) for name in names]
    )  # footnote numbers
    return names, {name: unit for name, unit in zip(names, units, strict=True) if unit}

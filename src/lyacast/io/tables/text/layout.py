"""Finding the separator, the header and the first row of a text table."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from lyacast.errors import InputError
from lyacast.io.cells import NULL_MARKERS, is_number

_NUMBER = re.compile(r"(?i)[<>≤≥]?\s*[+−-]?((\d+[.,]?\d*|[.,]\d+)([ed][+−-]?\d+)?|inf)")
_COMPOUND = re.compile(r"[±^$×]|\+/-")
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|.*(erg|/s\b|/yr|/m2|sun\b|sol|☉|⊙).*|(ab ?)?mag|([×x]? ?10\^|k?m s\^|W m\^).*|"
    r"([\d.]+(e?[-+]\d+)? ?)?(dex|[kM]?pc|deg|arc(sec|min)|Å|A+|ang\w*|.?m|.?Jy|[MG]?yr)|10[-+]\d+\w+|"
    r"(Å|A+|ang\w*),? ?[(\[]?(obs|rest).*"
)
_NEVER_LOGARITHMIC = re.compile(r"(?i)\[.*(mag|dex|deg|log).*\]")
_VIZIER_COMMENT = re.compile(r"#(RESOURCE|Column\t|INFO\t|\s*VizieR Astronomical Server)")
# Under a header: dashes, or the column types of an RDB table.
_RULE = re.compile(r"[\s|+:]*[-=]{2,}[-=\s|+:]*|---[-;]+|(\d*[NS][\t ])+\d*[NS]")
# Anywhere: the frame of a printed table, which unlike dashes cannot be a row of blanks.
FRAME_MARKS = ("+--", "===", "```")
_SEPARATORS = "\t;,|& "  # in order of preference; the space stands for any run of white space


@dataclass(frozen=True)
class Layout:
    """How a text table is laid out.

    Attributes:
        names: col1, col2... where the file has none.
        units: from a row of units under the header.
        comments: the lines above the data, without their comment marks.
        first_line: the number of lines above the data.
    """

    separator: str
    decimal_comma: bool
    names: list[str]
    units: dict[str, str]
    comments: list[str]
    first_line: int


def split(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+', re.sub(r"\s#(\s.*)?$", "", line))]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def is_comment(line: str, separator: str, width: int) -> bool:
    """A row of a delimited file may have an id such as #12, so there a full row is not a comment."""
    line = line.strip()
    if not line.startswith(("#", "%")):
        return line.startswith(FRAME_MARKS) and not re.search(r"\d", line)
    return separator == " " or not line[1:2].strip() or len(split(line, separator)) != width


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell)) or (bool(_COMPOUND.search(cell)) and is_number(cell))


def is_unit(cell: str) -> bool:
    """Whether a cell under a column's name looks like its unit."""
    return bool(_UNIT.fullmatch(cell))


def column_names(header: list[str]) -> list[str]:
    """The header's cells, with col1, col2... for blank ones."""
    names = [name or f"col{place + 1}" for place, name in enumerate(header)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two columns are named {repeated[0]!r}; rename one")
    return names


def find_layout(lines: list[str], separators: str = _SEPARATORS) -> Layout:
    """The layout that a file's first lines show."""
    marked = {place for place, line in enumerate(lines) if line.lstrip().startswith(("#", "%"))}
    body = [place for place, line in enumerate(lines) if place not in marked and line.strip()][:150]
    if not body:
        raise InputError("it has no rows")
    separator, width = _find_separator([lines[place] for place in body], separators)
    rows = {place: split(lines[place], separator) for place in body}
    header, units, first_line = _find_header(lines, rows, separator, width)
    above = [line.strip().lstrip("#%").strip() for line in lines[:first_line]]
    if header is None:
        remarks = [line for place, line in enumerate(above) if place in marked]
        header, units = _commented_header(remarks, separator, width)
    names = column_names(header)
    cells = [cell for place, row in rows.items() if place >= first_line for cell in row]
    given = {name: unit for name, unit in zip(names, units, strict=False) if unit not in NULL_MARKERS}
    are_logarithms = _brackets_are_logarithms(list(given.values()), lines[:first_line], separator)
    brackets = r"^\((.*)\)$" if are_logarithms else r"^[(\[](.*)[)\]]$"
    units_by_name = {name: re.sub(brackets, r"\1", unit) for name, unit in given.items()}
    return Layout(
        separator,
        _has_decimal_commas(cells, separator),
        names,
        {name: unit for name, unit in units_by_name.items() if unit not in NULL_MARKERS},
        [line for line in above if line],
        first_line,
    )


def _brackets_are_logarithms(units: list[str], above: list[str], separator: str) -> bool:
    """They are where only some units have them, and in VizieR's tables, which end their header in dashes."""
    if not all(unit[0] in "([" for unit in units):
        return True
    if any(unit[0] == "(" or _NEVER_LOGARITHMIC.fullmatch(unit) for unit in units):
        return False
    has_dashes = separator != " " and bool(above) and bool(re.fullmatch(f"-+([{separator}]-+)+", above[-1]))
    return has_dashes or any(map(_VIZIER_COMMENT.match, above))


def _find_separator(lines: list[str], separators: str) -> tuple[str, int]:
    """The separator that cuts the most lines into the same number of cells, and the most into numbers."""

    def fit(separator: str) -> tuple[int, float, int]:
        rows = [split(line, separator) for line in lines]
        widths = Counter(len(row) for row in [row for row in rows if any(map(_is_number, row))] or rows)
        width = max(widths, key=lambda width: (widths[width], sum(len(row) == width for row in rows), width))
        full = [row for row in rows if len(row) == width]
        numbers = sum(_is_number(cell) for row in full for cell in row)
        # A header with units in it, or a title, may spoil the count of a space-separated table.
        numeric_rows = sum(any(map(_is_number, row)) for row in full)
        return (len(full) + numeric_rows if width > 1 else 0), numbers / (width * len(full)), width

    cutting = {separators[-1], *"".join(lines)}
    fits = {separator: fit(separator) for separator in separators if separator in cutting}
    best = max(fits, key=lambda separator: fits[separator][:2])
    heading = split(lines[0], best)
    for separator in list(fits)[:-1]:
        # Names such as "NGC 1234" hold numbers, but a first line that only commas cut is their header.
        if best == " " and len(heading) == 1 and len(split(lines[0], separator)) == fits[separator][2] > 1:
            best = separator
    return best, fits[best][2]


def _header_cells(line: str, separator: str, width: int) -> list[str] | None:
    """A line as `width` names, if it can be that."""
    ways = [split(line, separator)]
    if separator == " ":
        ways += [
            re.findall(r"\S+(?:\s+(?:\([^)]*\)|\[[^\]]*\]))?", line),
            re.split(r"\s{2,}|\t", line.strip()),
        ]
    elif separator == "\t" and len(ways[0]) != width:
        ways.append(line.split())
    for cells in ways:
        if len(cells) == width and 2 * sum(map(bool, cells)) >= width + (width > 2):
            return cells
    return None


def _are_units(cells: list[str]) -> bool:
    # "Flux (erg/s)" is a name, and dashes are as likely to be blanks.
    given = [re.sub(r"^\w+\s*[(\[](?!obs|rest).*", "name", cell) for cell in cells if cell.strip("-")]
    return not any(map(_is_number, given)) and 2 * sum(map(is_unit, given)) > len(given)


def _find_header(
    lines: list[str], rows: dict[int, list[str]], separator: str, width: int
) -> tuple[list[str] | None, list[str], int]:
    """The names (if a line that is not a comment has them), the units, and where the data start."""
    full = [row for row in rows.values() if len(row) == width and any(map(_is_number, row))]
    numeric = [
        place
        for place in range(width)
        if 2 * sum(_is_number(row[place]) for row in full) >= max(len(full), 1)
    ]

    def is_data(row: list[str]) -> bool:
        cells = [row[place] for place in numeric] if len(row) == width else row
        words = sum(not _is_number(cell) and cell not in NULL_MARKERS for cell in cells)
        if not words and any(cells) and not _RULE.fullmatch(" ".join(row)):  # perhaps only null markers
            return True
        return any(map(_is_number, cells)) and 2 * words <= len(cells) - (len(row) != width)

    start = next((place for place, row in rows.items() if is_data(row)), max(rows) + 1)
    ragged_end = separator != " " and bool(full) and not any(row[-1] for row in full)
    headers: dict[int, list[str]] = {}
    for place in (place for place in rows if place < start and not _RULE.fullmatch(lines[place])):
        cells = _header_cells(lines[place], separator, width)
        if cells is None and ragged_end:
            cells = _header_cells(lines[place] + separator, separator, width)
        if cells and not (headers and (_are_units(cells) or set(cells) & set(NULL_MARKERS[1:]))):
            headers[place] = cells
    if not headers:
        above = [row for place, row in rows.items() if place < start and not any(map(_is_number, row))]
        if separator != " " and above and sum(map(bool, above[-1])) > max(width / 2, 1):
            raise InputError(
                f"its header has {len(above[-1])} names, but most of its rows have {width} cells"
            )
        return None, [], start if numeric else min(rows)
    # A title can have as many words as the table has columns, but hardly as many cells that are filled.
    by_words = separator == " " and bool(numeric)
    merits = {place: (all(cells[1:]), cells == rows[place], -place) for place, cells in headers.items()}
    place = max(headers) if by_words else max(merits, key=merits.__getitem__)
    names = headers[place]
    units: list[str] = []
    for below in (below for below in rows if place < below < start):
        if _RULE.fullmatch(lines[below]):
            place = below
            continue
        # Whatever stands between the names and a rule is their units, however unusual or blank.
        row = rows[below]
        is_ruled = below - 1 in headers and below + 1 in rows and _RULE.fullmatch(lines[below + 1])
        if units or len(row) != width or not (is_ruled or _are_units([row[at] for at in numeric])):
            break
        units, place = row, below
    return names, units, place + 1


def _commented_header(remarks: list[str], separator: str, width: int) -> tuple[list[str], list[str]]:
    numbered = [found[1] for line in remarks if (found := re.match(r"\d+\s+([A-Za-z]\w*)(\s|$)", line))]
    if len(numbered) == width:  # Source Extractor's way
        return numbered, []
    units: list[str] = []
    for line in [line for line in reversed(remarks) if line and not _RULE.fullmatch(line)]:
        line = re.sub(r"(?i)^col(umn)?s?\s*[:=]\s*", "", line)
        cells = next(filter(None, (_header_cells(line, way, width) for way in (separator, " ", ","))), None)
        if cells and _are_units(cells):
            units = cells
        elif (
            cells
            and len(set(cells)) == width
            and not any(_is_number(c) or re.search("[:=]", c) for c in cells)
        ):
            return cells, units
    return [""] * width, units


def _has_decimal_commas(cells: list[str], separator: str) -> bool:
    commas = [cell for cell in cells if "," in cell and _is_number(cell)]
    points = [cell for cell in cells if "." in cell and _is_number(cell)]
    grouped = r"[+-]?[1-9]\d{{0,2}}({0}\d{{3}})+"
    clear = [cell for cell in commas if not re.fullmatch(grouped.format(","), cell)]
    unclear = [cell for cell in cells if re.fullmatch(grouped.format(r"\.") + r"(,\d+)?", cell)]
    if not clear and (separator != ";" or points or not commas):
        return False
    if separator == "," and len(points) > len(commas):
        return False
    if unclear and len(unclear) >= len(points):
        raise InputError(
            f"it has decimal commas and also {unclear[0]!r}; save it without thousands separators"
        )
    return True

"""Choosing the columns for each variable, from their names and the user's options."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

from astropy.table import Table

from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.cells import scalar_columns
from lyacast.galaxy.catalog.mapping import ColumnMapping, MappedColumn, Source
from lyacast.galaxy.catalog.options import ColumnOptions, say_column, say_unit
from lyacast.galaxy.catalog.partners import PartnerCounts, Partners, find_column
from lyacast.galaxy.catalog.spellings import OII_DOUBLET, SPELLINGS, ColumnName, normalise, readings
from lyacast.galaxy.catalog.units import LINES, ColumnUnit, read_unit
from lyacast.galaxy.variables import DERIVED_COLUMN, LYA_STRENGTHS, NEBULAR_LINES, VARIABLES
from lyacast.io.tables.columns import MALFORMED, is_id_name

_GROUPS = {"lines": NEBULAR_LINES, "lya": LYA_STRENGTHS}
# Elsewhere these are more often a ratio, or a distance within a galaxy or cluster.
_NOT_BY_NAME = {"distance", "n2", "o3", "o2", "logn2", "logo3", "logo2"}


class _Choice(NamedTuple):
    """A variable's columns, whether they are summed, and the number that fills their blanks."""

    columns: list[str]
    summed: bool = False
    constant: float | None = None


class _Match(NamedTuple):
    rank: int
    column: str
    name: ColumnName
    implied: str


def match_columns(
    head: Table, options: ColumnOptions, extra: Sequence[str] = (), counts: PartnerCounts | None = None
) -> tuple[ColumnMapping, list[InputError]]:
    """The mapping for a table that starts with `head`, and the questions that the user must answer first."""
    expanded = _expand(options, extra)
    columns, partners = scalar_columns(head), Partners(head, expanded, counts or PartnerCounts(head))
    given = {
        name: _parse(expanded.columns.get(name, name), name, head) for name in [*expanded.columns, *extra]
    }
    taken = {column for choice in given.values() for column in choice.columns}
    free = [column for column in columns if column not in taken and normalise(column) not in _NOT_BY_NAME]
    sources, problems = {}, []
    for variable in dict.fromkeys([*VARIABLES, *extra]):
        try:
            chosen, summed, constant = given.get(variable) or _recognise(variable, free, columns, expanded)
            terms = [_term(variable, column, head, expanded) for column in chosen]
            terms = [partners.added_to(term, first=term is terms[0]) for term in terms]
            if terms or constant is not None:
                sources[variable] = Source(tuple(terms), summed, constant)
        except InputError as problem:
            problems.append(problem)
    problems = [*(problems or _unusable_options(options, sources)), *_unusable_sources(sources)]
    used = {column for source in sources.values() for term in source.terms for column in term.columns}
    used |= {DERIVED_COLUMN} & set(columns)
    id_column = next(iter(given["id"].columns if "id" in given else ()), find_id(columns))
    unused = tuple(name for name in head.colnames if name not in used and name not in (id_column, MALFORMED))
    in_order = tuple(name for name in columns if name in used)
    return ColumnMapping(sources, options, id_column, in_order, unused), problems


def find_id(columns: Collection[str]) -> str | None:
    return min(filter(is_id_name, columns), key=lambda name: name.lower() != "id", default=None)


def _expand(options: ColumnOptions, extra: Sequence[str]) -> ColumnOptions:
    """The options with each group's entry handed to its members. A key that names nothing is refused."""
    variables = [*VARIABLES, *extra]
    errors, limits = ([f"{name}_{partner}" for name in variables] for partner in ("err", "limit"))
    allowed = {
        "columns": ["id", *variables, *errors, *limits, "lines"],
        "units": [*variables, *errors, "lines"],
        "limits": [*variables, *_GROUPS],
    }
    expanded = {}
    for section, keys in allowed.items():
        for key in (entries := getattr(options, section)):
            if key not in keys:
                close = get_close_matches(key.lower(), keys, 1)
                raise InputError(
                    f"Options on {section} are for lyacast's variables, and {key!r} is none. "
                    + (f"Is {close[0]} meant?" if close else f"They are: {', '.join(VARIABLES)}.")
                )
        shared = {name: entries[group] for group in _GROUPS if group in entries for name in _GROUPS[group]}
        expanded[section] = shared | {key: text for key, text in entries.items() if key not in _GROUPS}
    return replace(options, columns=expanded["columns"], units=expanded["units"], limits=expanded["limits"])


def _parse(text: str, key: str, head: Table) -> _Choice:
    """What an entry of `ColumnOptions.columns` says."""
    if text in head.colnames:
        return _Choice([find_column(text, head, key)])
    if text.lower() in ("none", ""):
        return _Choice([])
    parts = [part.strip() for part in re.split(r",|(?<!\de)\+(?!,|$)", text)]
    constant = None
    if parts[-1] not in head.colnames and re.fullmatch(r"(?i)-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", parts[-1]):
        constant = float(parts.pop())
    if key not in VARIABLES and constant is not None:
        raise InputError(f"{key} needs a column's name, not a number.")
    summed = len(parts) > 1 and "," not in text
    return _Choice([find_column(part, head, key) for part in parts], summed, constant)


def _match(variable: str, column: str) -> _Match | None:
    for name in readings(column):
        if name.corrected and variable not in NEBULAR_LINES:
            continue
        for rank, (pattern, implied) in enumerate(SPELLINGS[variable]):
            if re.fullmatch(pattern, name.stem) and _is_unit(variable, name.unit):
                return _Match(rank, column, name, implied)
    return None


@lru_cache(maxsize=256)
def _is_unit(variable: str, label: str) -> bool:
    """Whether a label in a name is a unit, as in "SFR (Msun/yr)" and unlike "SFR (IR)"."""
    try:
        return not label or bool(read_unit(variable, in_file=label))
    except InputError:
        return bool(re.search(r"[/^]|erg|sun", label))  # so that the user hears why it cannot be read


def _recognise(variable: str, free: list[str], columns: list[str], options: ColumnOptions) -> _Choice:
    """The columns whose names say that they hold the variable."""
    matches = [match for column in free if (match := _match(variable, column))]
    if variable == "z":
        return _Choice(_redshifts(matches, columns))
    if variable in LINES and re.search(r"cm|m2|e-\d", options.units.get(variable, "")):
        # The user speaks of a flux, so of a line that has both, the luminosity is not meant.
        matches = [match for match in matches if match.rank] or matches
    if variable == "lum_oii" and variable not in free:
        halves = [
            [c for c in free if any(re.fullmatch(half, n.stem) for n in readings(c))] for half in OII_DOUBLET
        ]
        if all(len(half) == 1 for half in halves):
            return _Choice([half[0] for half in halves], summed=True)
        if halves[1] and matches:
            question = f"Say which [O II] columns make up the doublet, with {say_column(variable, 'A+B')}."
            raise InputError(question, Refusal.AMBIGUOUS)
    # In a simulation, "mass" beside a stellar mass is the halo's.
    if variable in free and not (variable == "mass" and min(matches).rank == 0 and not min(matches).name.log):
        return _Choice([variable])

    def merit(match: _Match) -> tuple[bool, int, bool]:
        return match.name.corrected, match.rank, match.name.log

    best = [match.column for match in matches if merit(match) == min(map(merit, matches))]
    best += [variable] if variable in free else []
    if len(best) > 1:
        raise InputError(
            f"{' and '.join(map(repr, best))} could each be the {VARIABLES[variable].label}. "
            f"Choose, as in {say_column(variable, best[0])}.",
            Refusal.AMBIGUOUS,
        )
    return _Choice(best)


def _redshifts(matches: list[_Match], columns: list[str]) -> list[str]:
    """Every redshift column, best first, since a table often has each kind for only some rows."""
    keys = set(map(normalise, columns))
    if {"x", "y"} <= keys or {"r", "i"} <= keys or any(match.rank == 0 for match in matches):
        # Then z is a position, a magnitude or a metallicity.
        matches = [match for match in matches if match.name.key != "z"]
    matches = [
        match for match in matches if not match.name.log and (match.column != "Z" or "z" not in columns)
    ]
    if any(match.rank < 4 for match in matches):  # Lyα is offset, and its column may even hold 1 + z
        matches = [match for match in matches if match.rank != 4]
    return [match.column for match in sorted(matches, key=lambda match: (match.column != "z", match.rank))]


def _term(variable: str, column: str, head: Table, options: ColumnOptions) -> MappedColumn:
    if variable not in VARIABLES:
        return MappedColumn(variable, column, ColumnUnit())
    match = _match(variable, column) or _unfamiliar(variable, column)
    given = options.units.get(variable, "")
    in_file = str(head[column].unit or "") or match.name.unit
    try:
        meaning = read_unit(variable, log=match.name.log, implied=match.implied, in_file=in_file, given=given)
    except InputError as error:
        raise InputError(
            f"For {column!r} as the {VARIABLES[variable].label}, {error}. "
            f"Give its unit with {say_unit(variable, 'UNIT')}, "
            f"or leave it out with {say_column(variable, 'none')}."
        ) from None
    corrected = match.name.corrected if options.dust_corrected is None else options.dust_corrected
    return MappedColumn(variable, column, meaning, corrected=corrected and variable in NEBULAR_LINES)


def _unfamiliar(variable: str, column: str) -> _Match:
    """What can still be told from a name that the user had to point out."""
    ways = [name for name in readings(column) if _is_unit(variable, name.unit)]
    name = replace(
        ways[0],
        unit=next((name.unit for name in ways if name.unit), ""),
        log=any(name.log for name in ways),
        corrected=any(name.corrected for name in ways),
    )
    is_flux = variable in LINES and re.search(r"(?i)flux|^(log_?)?f_", column)
    return _Match(0, column, name, "erg/s/cm2" if is_flux else "")


def _unusable_options(options: ColumnOptions, sources: dict[str, Source]) -> Iterator[InputError]:
    """Options about a variable that has no column would otherwise be ignored in silence."""
    partners = [key for key in options.columns if key.endswith(("_err", "_limit"))]
    for key in [*partners, *options.units, *options.limits]:
        variables = _GROUPS.get(key, (re.sub("_(err|limit)$", "", key),))
        if not any(name in sources or name in options.columns for name in variables):
            advice = f"Name one with {say_column(variables[0], 'COLUMN')}."
            yield InputError(f"The option for {key} has no column to apply to. {advice}")


def _unusable_sources(sources: dict[str, Source]) -> Iterator[InputError]:
    """What cannot be read, whatever the values are."""
    for name, source in sources.items():
        for term in source.terms:
            if term.meaning.needs_redshift and not {"z", "distance"} & sources.keys():
                yield InputError(
                    f"{term.column!r} ({term.meaning.text}) needs a redshift. "
                    f"Give {say_column('z', 'COLUMN')}, or a number.",
                    Refusal.NO_REDSHIFT,
                )
            elif term.limit_rule == "negative-error" and not term.errors:
                advice = f"Give {say_column(f'{name}_err', 'COLUMN')}."
                yield InputError(f"{term.column!r} has no errors to mark its limits. {advice}")
        if source.constant is not None:
            low, high = VARIABLES[name].possible
            if not low <= source.constant <= high:
                yield InputError(f"{source.constant:g} cannot be the {VARIABLES[name].label}.")

"""Choosing the columns for each variable, from their names and the user's options."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from astropy.table import Column, Table

from lyacast.arrays import Ints
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog import spellings
from lyacast.galaxy.catalog.cells import description, read_cells, scalar_columns
from lyacast.galaxy.catalog.evidence import TableCounts
from lyacast.galaxy.catalog.foreground import galactic_columns
from lyacast.galaxy.catalog.labels import find_id, identifying_columns, label_columns
from lyacast.galaxy.catalog.mapping import ColumnMapping, MappedColumn, Source
from lyacast.galaxy.catalog.options import ColumnOptions, say_column, say_unit
from lyacast.galaxy.catalog.partners import Partners, find_column
from lyacast.galaxy.catalog.redshifts import (
    find_redshifts,
    possible_redshifts,
    redshift_advice,
    zero_is_local,
)
from lyacast.galaxy.catalog.spellings import OII_DOUBLET, SPELLINGS, ColumnName, normalise, readings
from lyacast.galaxy.catalog.units import LINES, REST, ZERO_IS_LOCAL, ColumnUnit, UnitForm, read_unit
from lyacast.galaxy.variables import DERIVED_COLUMN, LYA_STRENGTHS, NEBULAR_LINES, VARIABLES
from lyacast.io.cells import is_sentinel
from lyacast.io.tables.columns import MALFORMED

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
    head: Table, options: ColumnOptions, extra: Sequence[str] = (), counts: TableCounts | None = None
) -> tuple[ColumnMapping, list[InputError]]:
    """The mapping for a table that starts with `head`, and the questions that the user must answer first."""
    expanded = _expand(options, extra)
    columns, counts = scalar_columns(head), counts or TableCounts(head)
    partners = Partners(head, expanded, counts)
    given = {
        name: _parse(expanded.columns.get(name, name), name, head) for name in [*expanded.columns, *extra]
    }
    taken = {column for choice in given.values() for column in choice.columns}
    free = [column for column in columns if column not in taken and normalise(column) not in _NOT_BY_NAME]
    galactic = galactic_columns(head, [column for column in free if _match("ebv", column)])
    if galactic and not any(_match("ebv_mw", column) for column in free):
        given.setdefault("ebv_mw", _Choice(galactic[:1]))
    free = [column for column in free if column not in galactic]
    sources, problems = {}, []
    for variable in dict.fromkeys([*VARIABLES, *extra]):
        try:
            if variable == "z" and variable not in given:
                given["z"] = _Choice(find_redshifts(head, free, counts))
            chosen, summed, constant = given.get(variable) or _recognise(variable, free, expanded)
            terms = [_term(variable, column, head, expanded) for column in chosen]
            terms = [_as_its_values_show(term, chosen, head, expanded, counts) for term in terms]
            terms = [partners.added_to(term, first=term is terms[0]) for term in terms]
            if terms or constant is not None:
                sources[variable] = Source(tuple(terms), summed, constant)
        except InputError as problem:
            problems.append(problem)
    used = {column for source in sources.values() for term in source.terms for column in term.columns}
    used |= {name for name in columns if name.lower() == DERIVED_COLUMN}
    ids = given["id"].columns if "id" in given else []
    id_column = next(iter(ids), find_id(columns))
    mapping = ColumnMapping(
        sources,
        options,
        id_column,
        used=tuple(name for name in columns if name in used),
        unused=tuple(name for name in head.colnames if name not in {*used, id_column, MALFORMED}),
        labels=label_columns(columns, ids),
        identifiers=identifying_columns(columns, ids if "id" in given else None),
        possible_redshifts=() if "z" in sources else possible_redshifts(head, free),
    )
    return mapping, [*(problems or _unusable_options(options, sources)), *_unusable_sources(mapping)]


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
        for rank, (pattern, implied) in enumerate(SPELLINGS.get(variable, ())):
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


def _recognise(variable: str, free: list[str], options: ColumnOptions) -> _Choice:
    """The columns whose names say that they hold the variable."""
    matches = [match for column in free if (match := _match(variable, column))]
    own = [column for column in free if column.lower() == variable]
    if variable == "ew_lya":  # without its punctuation, the error e_W_Lya would be an EW
        errors = {f"e_{match.column.lower()}" for match in matches}
        matches = [match for match in matches if match.column.lower() not in errors]
    if variable in LINES and re.search(r"cm|m2|e-\d", options.units.get(variable, "")):
        # The user speaks of a flux, so of a line that has both, the luminosity is not meant.
        matches = [match for match in matches if match.rank] or matches
    if variable == "lum_oii" and not own:
        halves = [
            [c for c in free if any(re.fullmatch(half, n.stem) for n in readings(c))] for half in OII_DOUBLET
        ]
        if all(len(half) == 1 for half in halves):
            return _Choice([half[0] for half in halves], summed=True)
        if halves[1] and matches:
            question = f"Say which [O II] columns make up the doublet, with {say_column(variable, 'A+B')}."
            raise InputError(question, Refusal.AMBIGUOUS)
    # In a simulation, "mass" beside a stellar mass is the halo's.
    is_doubtful = variable == "mass" and own and min(matches).rank == 0 and not min(matches).name.log
    if len(own) == 1 and not is_doubtful:
        return _Choice(own)

    def merit(match: _Match) -> tuple[bool, int, bool]:
        return match.name.corrected, match.rank, match.name.log

    best = [match.column for match in matches if merit(match) == min(map(merit, matches))]
    best += [column for column in own if column not in best]
    if variable == "ebv_mw":  # a table may give several maps' values, which hardly differ
        return _Choice(sorted(best, key=str.lower)[:1])
    if len(best) > 1:
        raise InputError(
            f"{' and '.join(map(repr, best))} could each be the {VARIABLES[variable].label}. "
            f"Choose, as in {say_column(variable, best[0])}.",
            Refusal.AMBIGUOUS,
        )
    return _Choice(best)


def _term(variable: str, column: str, head: Table, options: ColumnOptions) -> MappedColumn:
    if variable not in VARIABLES:
        return MappedColumn(variable, column, ColumnUnit())
    match = _match(variable, column) or _unfamiliar(variable, column)
    given = options.units.get(variable, "")
    in_file = str(head[column].unit or "") or match.name.unit
    log = match.name.log or _is_said_to_be_logarithm(variable, head[column], head.colnames)
    implied = _frame(head[column]) if variable == "ew_lya" else match.implied
    try:
        meaning = read_unit(variable, log=log, implied=implied, in_file=in_file, given=given)
    except InputError as error:
        raise InputError(
            f"For {column!r} as the {VARIABLES[variable].label}, {error}. "
            f"Give its unit with {say_unit(variable, 'UNIT')}, "
            f"or leave it out with {say_column(variable, 'none')}."
        ) from None
    corrected = match.name.corrected if options.dust_corrected is None else options.dust_corrected
    return MappedColumn(variable, column, meaning, corrected=corrected and variable in NEBULAR_LINES)


def _is_said_to_be_logarithm(variable: str, column: Column, names: list[str]) -> bool:
    """By its description, or by the code that wrote the table."""
    if variable in ("sfr", "mass") and re.fullmatch("(sfr|mass)(med|best)", normalise(column.name)):
        return any(re.fullmatch(spellings.LEPHARE_COLUMNS, normalise(name)) for name in names)
    return variable != "z" and bool(re.search(spellings.SAYS_LOGARITHM, description(column), re.I))


def _frame(column: Column) -> str:
    """The frame that an EW's description or else its name states; "" if neither states one."""
    described = {UnitForm.OBSERVED: spellings.SAYS_OBSERVED_FRAME, REST: spellings.SAYS_REST_FRAME}
    said = [frame for frame, pattern in described.items() if re.search(pattern, description(column), re.I)]
    if len(said) == 1:
        return said[0]
    if re.search(spellings.IN_REST_FRAME, key := normalise(column.name)):
        return REST
    return UnitForm.OBSERVED if re.search(spellings.IN_OBSERVED_FRAME, key) else ""


def _count_log_masses(column: Column) -> Ints:
    """The values that could be the logarithm of a stellar mass, the usual ones among them, and the others."""
    values = read_cells(column).values
    values = values[(values > 0) & ~is_sentinel(values)]
    possible = np.sum((values > 2) & (values < 14))
    return np.array([possible, np.sum((values > 6) & (values < 12)), values.size - possible])


def _as_its_values_show(
    term: MappedColumn, chosen: list[str], head: Table, options: ColumnOptions, counts: TableCounts
) -> MappedColumn:
    """The two cases in which a column's values leave it only one meaning."""
    meaning = term.meaning
    if term.variable == "z" and len(chosen) == 1 and zero_is_local(head[term.column], counts):
        return replace(term, meaning=replace(meaning, words=meaning.words | {ZERO_IS_LOCAL}))
    is_open = (
        term.variable == "mass" and "mass" not in options.units and not meaning.log and meaning.scale < 2
    )
    # One mass among the first rows settles that they are not all logarithms, and spares reading the rest.
    if is_open and not _count_log_masses(head[term.column])[-1]:
        possible, usual, others = counts(_count_log_masses, term.column)
        if 2 * usual > possible and not others:
            return replace(term, meaning=replace(meaning, log=True, text=f"log {meaning.text}".strip()))
    return term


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


def _unusable_sources(mapping: ColumnMapping) -> Iterator[InputError]:
    """What cannot be read, whatever the values are."""
    sources = mapping.sources
    for name, source in sources.items():
        for term in source.terms:
            if term.meaning.needs_redshift and not {"z", "distance"} & sources.keys():
                cause = f"{term.column!r} ({term.meaning.text}) needs a redshift."
                yield InputError(f"{cause} {redshift_advice(mapping)}", Refusal.NO_REDSHIFT)
            elif term.limit_rule == "negative-error" and not term.errors:
                advice = f"Give {say_column(f'{name}_err', 'COLUMN')}."
                yield InputError(f"{term.column!r} has no errors to mark its limits. {advice}")
        if source.constant is not None:
            low, high = VARIABLES[name].possible
            if not low <= source.constant <= high:
                yield InputError(f"{source.constant:g} cannot be the {VARIABLES[name].label}.")

"""The record of which columns hold each variable, and how they are read."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.galaxy.catalog.units import ColumnUnit
from lyacast.galaxy.variables import VARIABLES


@dataclass(frozen=True)
class MappedColumn:
    """One column of values, with its partners.

    Attributes:
        meaning: the unit of its values.
        errors: no column, one, or the lower and the upper.
        error_meaning: their unit, where it is not simply that of the values.
        bounds: whether `errors` are the ends of an interval.
        limit_values: a column that holds the upper limit of each row that has no measurement.
        limit_rule: as in `ColumnOptions.limits`; "" if only cells such as <5 mark limits.
        limit_sigma: how many σ the limits are, if anything says.
    """

    variable: str
    column: str
    meaning: ColumnUnit
    errors: tuple[str, ...] = ()
    error_meaning: ColumnUnit | None = None
    bounds: bool = False
    limit_values: str | None = None
    limit_rule: str = ""
    limit_sigma: float | None = None
    corrected: bool = False

    @property
    def limit_flags(self) -> str:
        """What `limit_rule` tests, if it compares a column with something."""
        return re.split("[=<]", self.limit_rule)[0]

    @property
    def has_own_name(self) -> bool:
        """Whether the column is named as the variable is, in any letter case."""
        return self.column.lower() == self.variable.lower()

    @property
    def columns(self) -> set[str | None]:
        """Whatever of it may name a column."""
        return {self.column, *self.errors, self.limit_values, self.limit_rule, self.limit_flags}

    def describe(self) -> str:
        notes = [
            f"({self.meaning.text})" not in self.column and self.meaning.text,
            self.errors and f"{'between' if self.bounds else 'error'} {' and '.join(self.errors)}",
            self.error_meaning and f"errors in {self.error_meaning.text}",
            self.limit_rule not in ("", "none") and f"limit if {self.limit_rule}",
            self.limit_values and f"limits in {self.limit_values}",
            self.corrected and "dust correction undone",
        ]
        said = "; ".join(note for note in notes if isinstance(note, str) and note)
        return f"{self.column} ({said})" if said else self.column


@dataclass(frozen=True)
class Source:
    """Where a variable comes from: the sum of its terms, or the first that is not blank, then `constant`."""

    terms: tuple[MappedColumn, ...]
    summed: bool = False
    constant: float | None = None

    def option(self) -> str:
        """As `ColumnOptions.columns` would give it."""
        last = [] if self.constant is None else [repr(self.constant)]
        return ("+" if self.summed else ",").join([*(term.column for term in self.terms), *last])


@dataclass(frozen=True, repr=False)
class ColumnMapping:
    """How a table was understood. Print it, or `save` it for next time.

    Attributes:
        sources: by variable.
        used: every column that is read for them.
        unused: the table's other columns.
        labels: the columns that may name a row, or say that it sums up others.
        identifiers: the columns that together tell one galaxy from another.
        possible_redshifts: if no redshift was recognised, the columns that could be it.
        notes: what the user should know of it.
    """

    sources: dict[str, Source]
    options: ColumnOptions
    id_column: str | None
    used: tuple[str, ...]
    unused: tuple[str, ...]
    labels: tuple[str, ...] = ()
    identifiers: tuple[str, ...] = ()
    possible_redshifts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def column(self, variable: str) -> str | None:
        """The (first) column that holds a variable or "id", or None."""
        if variable == "id":
            return self.id_column
        return next((term.column for term in self.terms([variable])), None)

    def terms(self, variables: Iterable[str]) -> list[MappedColumn]:
        """The columns that hold any of these variables."""
        return [term for name in variables if name in self.sources for term in self.sources[name].terms]

    def resolved(self) -> ColumnOptions:
        """Options that give this mapping with no column left to be recognised."""
        columns = {}
        for name, source in self.sources.items():
            if name in VARIABLES:
                columns[name] = source.option()
                if len(source.terms) == 1 and source.terms[0].errors:
                    columns[f"{name}_err"] = ",".join(source.terms[0].errors)
        return replace(self.options, columns=columns | dict(self.options.columns))

    def settings(self) -> dict[str, Any]:
        """For the provenance, which always says whether the Milky Way's dust was corrected for."""
        return {"deredden": False} | self.resolved().settings()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.resolved().save(path, overwrite=overwrite)

    def __repr__(self) -> str:
        lines, as_named = ["Columns used:"], []
        for name, source in self.sources.items():
            parts = [term.describe() for term in source.terms]
            parts += [] if source.constant is None else [f"{source.constant:g}"]
            text = (" + " if source.summed else ", else ").join(parts)
            if text in (name, f"{name} (error {name}_err)"):
                as_named.append(name if text == name else f"{name}±")
            else:
                lines.append(f"  {name:<10} ← {text}")
        if as_named:
            names = ", ".join(as_named)
            lines.insert(1, f"  as named   {names}{' (± with errors)' if '±' in names else ''}")
        if self.unused:
            more = f" and {len(self.unused) - 15} more" if len(self.unused) > 15 else ""
            lines.append(f"  not used   {', '.join(self.unused[:15])}{more}")
        lines += [f"Note: {note}" for note in self.notes]
        return "\n".join("".join(c if c.isprintable() else " " for c in line) for line in lines)

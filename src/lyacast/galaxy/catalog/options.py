"""What a user says about a table's columns, and the file that keeps it for next time."""

from __future__ import annotations

import tomllib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import tomli_w

from lyacast.errors import InputError, Refusal
from lyacast.io.atomic import atomic_path, check_output

_SECTIONS = ("columns", "units", "limits")


# For messages: the option that says one thing of a variable.
def say_column(key: str, text: str) -> str:
    return f"`columns={ {key: text}!r}`"


def say_unit(key: str, text: str) -> str:
    return f"`ColumnOptions(units={ {key: text}!r})`"


def say_limit(key: str, text: str) -> str:
    return f"`ColumnOptions(limits={ {key: text}!r})`"


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    """Whatever a table's own names and units leave open. Each field is also a command-line option.

    Attributes:
        columns: variable → its column; "none"; a number; "A+B" for a sum; or "A,B" for the first that is
            not blank. The keys `NAME_err` (one column, or "LOWER,UPPER") and `NAME_limit` name its partners.
        units: variable → a unit such as "1e-17 erg/s/cm2", "log" or "log Msun". "lines" stands for all
            the nebular lines.
        limits: variable → what marks an upper limit: "negative", "negative-error", "no-error", "none", a
            column of flags, "COLUMN=TEXT" or "COLUMN<NUMBER".
            "lya" stands for the luminosity, EW and escape fraction.
        limit_sigma: how many σ the upper limits are.
        dust_corrected: whether the nebular lines are corrected for dust; None goes by their names.
        deredden: whether to correct fluxes and apparent magnitudes for the Milky Way's dust, by `ebv_mw`.
        nulls: further numbers that mean "missing".
        join: a second table, whose columns are added to the rows with the same id.
        partial_join: whether a sample may have rows that `join` has no row for.
        duplicates: where a sample's ids or rows repeat, "first" counts each galaxy's first row, and "keep"
            takes every row as another galaxy.
        keep_summaries: whether rows labelled "Mean", "Total", "Stack" or the like are galaxies after all.

    Example:
        >>> import lyacast
        >>> options = lyacast.ColumnOptions(columns={"f_cov": "depth"}, units={"f_cov": "residual"})
        >>> lyacast.read_galaxies({"depth": [0.25]}, options).galaxies.values["f_cov"].tolist()
        [0.75]
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    limits: Mapping[str, str] = field(default_factory=dict)
    limit_sigma: float | None = None
    dust_corrected: bool | None = None
    nulls: tuple[float, ...] = ()
    join: str | None = None
    deredden: bool | None = None
    partial_join: bool | None = None
    duplicates: Literal["first", "keep"] | None = None
    keep_summaries: bool | None = None

    def __post_init__(self) -> None:
        for section in _SECTIONS:
            entries = {
                key: "none" if text is None else str(text) for key, text in getattr(self, section).items()
            }
            object.__setattr__(self, section, entries)
        object.__setattr__(self, "nulls", tuple(map(float, self.nulls)))
        object.__setattr__(self, "join", self.join and str(self.join))
        if self.limit_sigma is not None and not 0 < self.limit_sigma <= 100:
            raise InputError(f"`limit_sigma=` must be a positive number of σ, not {self.limit_sigma}.")
        for name in "dust_corrected", "deredden", "partial_join", "keep_summaries":
            if (said := getattr(self, name)) not in (None, True, False):
                raise InputError(f"{name} must be true or false, not {said!r}.")
        if self.duplicates not in (None, "first", "keep"):
            raise InputError(f"duplicates must be 'first' or 'keep', not {self.duplicates!r}.")

    @classmethod
    def of(cls, given: ColumnOptions | Mapping[str, str] | str | Path | None) -> ColumnOptions:
        """Options as they are, from a dict of variable → column, or from a saved file."""
        if isinstance(given, str | Path):
            return cls.load(given)
        return given if isinstance(given, ColumnOptions) else cls(columns=given or {})

    @classmethod
    def load(cls, path: str | Path) -> ColumnOptions:
        """The options in the TOML file at `path`."""
        try:
            return cls(**tomllib.loads(Path(path).read_text(encoding="utf-8-sig")))
        except OSError as error:
            raise InputError(
                f"Cannot read the mapping {path}: {error.strerror}.", Refusal.UNREADABLE
            ) from error
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{path} is not a mapping such as lyacast saves: {error}", Refusal.UNREADABLE
            ) from error

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the options as TOML.

        Args:
            path: the file, which `load` and every `columns=` take.
            overwrite: whether a file that exists may be replaced.
        """
        check_output(path, overwrite=overwrite)
        with atomic_path(path) as scratch:
            scratch.write_text(tomli_w.dumps(self.settings()), encoding="utf-8")

    def settings(self) -> dict[str, Any]:
        """What was set, for the provenance."""
        return {key: value for key, value in asdict(self).items() if value not in (None, (), {})}

    def overridden_by(self, other: ColumnOptions) -> ColumnOptions:
        """These options, changed wherever the other ones say something.

        Args:
            other: the options that win.
        """
        changes = other.settings()
        changes |= {section: {**getattr(self, section), **getattr(other, section)} for section in _SECTIONS}
        return replace(self, **changes)

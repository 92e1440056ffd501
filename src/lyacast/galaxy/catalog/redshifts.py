"""Choosing a galaxy table's redshift columns, and asking for them where it has none."""

from collections.abc import Sequence

import numpy as np
from astropy.table import Column, Table

from lyacast.arrays import Floats, Ints
from lyacast.errors import InputError, Refusal, listing
from lyacast.galaxy.catalog.cells import read_cells, scalar_columns
from lyacast.galaxy.catalog.evidence import TableCounts
from lyacast.galaxy.catalog.mapping import ColumnMapping
from lyacast.galaxy.catalog.options import say_column
from lyacast.io.cells import is_sentinel
from lyacast.io.redshift_columns import (
    RedshiftKind,
    possible_redshift_columns,
    redshift_columns,
    redshift_kind,
)

# The names under which a column of zeros is a statement, as for a simulation's last snapshot.
PLAIN_NAMES = ("z", "redshift")
_ANY_SPAN = np.array([1e-9, 1e9])


def _reach(column: Column) -> Floats:
    """Minus the least positive value, and the greatest: the larger of two chunks' holds for both."""
    values = read_cells(column).values
    values = values[(values > 0) & ~is_sentinel(values)]
    return np.array([-values.min(), values.max()] if values.size else [np.nan, np.nan])


def find_redshifts(head: Table, free: Sequence[str], counts: TableCounts) -> list[str]:
    """Every redshift column, best first, since a table often has each kind for only some rows."""
    names, in_head = scalar_columns(head), TableCounts(head)

    def span(name: str, totals: TableCounts = counts) -> Floats:
        return np.abs(totals(_reach, name, merge=np.fmax))

    found = redshift_columns(names, lambda name: span(name, in_head))
    # The rest of a long table is read only if further values could change the choice.
    is_blank = any(np.isnan(span(name, in_head)[0]) for name in in_head.columns)
    if is_blank or found != redshift_columns(names, lambda _: _ANY_SPAN):
        found = redshift_columns(names, span)
    found = [name for name in found if name in free]
    if "Z" in free and "Z" not in found and found and redshift_kind(found[0]) == RedshiftKind.PHOTOMETRIC:
        (low, high), (least, greatest) = span("Z"), span(found[0])
        if low < 1.2 * greatest and high > least / 1.2:
            raise InputError(
                f"'Z' may be a metallicity, or a better redshift than {found[0]!r}. Say "
                f"{say_column('z', ','.join(found))} or {say_column('z', ','.join(['Z', *found]))}.",
                Refusal.AMBIGUOUS,
            )
    return found


def _count_positive(column: Column) -> Ints:
    return np.array([np.isfinite(_reach(column)[0])], int)


def zero_is_local(column: Column, counts: TableCounts) -> bool:
    """Whether a table's only redshift column is plainly named, and has no value above 0."""
    if column.name.lower() not in PLAIN_NAMES or _count_positive(column).any():
        return False
    return not counts(_count_positive, column.name).any()


def possible_redshifts(head: Table, free: Sequence[str]) -> tuple[str, ...]:
    """The columns to offer, where none is surely the redshift."""
    return tuple(possible_redshift_columns(free, lambda name: read_cells(head[name]).values))


def redshift_advice(mapping: ColumnMapping) -> str:
    """How to give a redshift. It proposes no column, since each of these was refused for a reason."""
    offered = list(map(repr, mapping.possible_redshifts))
    could = (
        f"It could be {' or '.join(offered) if len(offered) < 3 else listing(offered)}. " if offered else ""
    )
    if any(name.startswith("Z") for name in mapping.possible_redshifts):
        could += "But a capital Z may be a metallicity. "
    return (
        f"{could}Name its column with {say_column('z', 'COLUMN')}, or give one number for all in its place."
    )


def require_redshift(mapping: ColumnMapping) -> None:
    """Refuse a table that gives neither a redshift nor a distance."""
    if not {"z", "distance"} & mapping.sources.keys():
        distances = [name for name in mapping.unused if name.lower().startswith("dist")]
        also = (
            f" If {distances[0]!r} is in Mpc from us, say {say_column('distance', distances[0])}."
            if distances
            else ""
        )
        raise InputError(
            f"No column is recognisably the redshift, and the prediction depends on it. "
            f"{redshift_advice(mapping)} For local galaxies, say {say_column('z', '0')}.{also}",
            Refusal.NO_REDSHIFT,
        )

"""A catalogue taken as a sample: each galaxy once, none lost in a join, and with Lyα that makes sense."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lyacast.arrays import Bools, Ints
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.conversion import NOT_JOINED, SUMMARY_ROW
from lyacast.galaxy.catalog.labels import is_scope
from lyacast.galaxy.catalog.lya_sense import check_lya
from lyacast.galaxy.catalog.read import Catalog
from lyacast.galaxy.catalog.repeats import REPEATED_ROW, copied_rows, id_keys, later_rows, repeats_error
from lyacast.galaxy.catalog.spellings import SHARED_ID
from lyacast.galaxy.galaxies import Galaxies

# The flags of rows that are no galaxies of their own.
NO_GALAXY = (SUMMARY_ROW, REPEATED_ROW)


def as_sample(catalog: Catalog, *, needs_every_row: bool = False) -> Catalog:
    """The catalogue, checked as a whole, and with any repeats that the user leaves out as blank rows.

    With `needs_every_row`, the result is one that is biased if non-detections are left out.
    """
    require_joined(catalog)
    if catalog.mapping.options.duplicates != "keep" and (repeats := _repeats(catalog)).any():
        catalog = replace(catalog, galaxies=catalog.galaxies.set_aside(repeats, REPEATED_ROW))
    check_lya([catalog], needs_every_row=needs_every_row)
    return catalog


def is_galaxy(galaxies: Galaxies) -> Bools:
    """The rows that are neither summaries nor repeats."""
    none = np.zeros(galaxies.size, bool)
    return ~np.any([galaxies.flags.get(flag, none) for flag in NO_GALAXY], axis=0)


def require_joined(catalog: Catalog) -> None:
    """Refuse rows that a join left without their other columns, which would change the sample."""
    options, unjoined = catalog.mapping.options, catalog.galaxies.flags.get(NOT_JOINED)
    if unjoined is not None and unjoined.any() and not options.partial_join:
        label = catalog.table[catalog.mapping.id_column][unjoined.argmax()]
        raise InputError(
            f"{options.join} has no row for some of the table's, such as {str(label)!r}, so they would "
            "be left out or predicted from less. Correct the ids, or accept that with "
            "`ColumnOptions(partial_join=True)`.",
            Refusal.AMBIGUOUS,
        )


def _repeated_ids(catalog: Catalog, rows: Ints) -> tuple[Bools, Sequence[str]]:
    """Which of these rows repeat an earlier one's id, and the columns that make up that id."""
    together = catalog.mapping.identifiers
    ways, scopes = [together] if together else [], tuple(filter(is_scope, together))
    if "id" not in catalog.mapping.options.columns:
        # A running number or a file's name differs even between two rows of one galaxy.
        ids = [name for name in together if name not in scopes and not re.search(SHARED_ID, name.lower())]
        ways = [*((name, *scopes) for name in ids if len(together) > len(scopes) + 1), *ways]
    for names in ways:
        keys, has_id = id_keys([catalog.table[name][rows] for name in names], loosely=True)
        later = later_rows(keys) & has_id
        # An id that most rows share names a survey or a simulation.
        fewest = 2 if names is together else max(has_id.sum() / 2, 2)
        if later.any() and np.sum(has_id & ~later) >= fewest:
            return later, names
    return np.zeros(len(rows), bool), ()


def _repeats(catalog: Catalog) -> Bools:
    """The rows that repeat an earlier one's id or values. They stop the run, unless the user has chosen."""
    rows = np.flatnonzero(is_galaxy(catalog.galaxies))
    same_values, (same_id, names) = copied_rows(catalog.galaxies.take(rows)), _repeated_ids(catalog, rows)
    if not catalog.mapping.options.duplicates:
        if same_id.any():
            label = " ".join(str(catalog.table[name][rows[same_id][0]]) for name in names)
            raise repeats_error(
                f"{same_id.sum():,} rows repeat an earlier row's {' and '.join(names)}, such as {label!r}. "
                "Where ids differ only within a field, name both, as in `columns={'id': 'ID+FIELD'}`."
            )
        if same_values.any():
            first = rows[same_values][0] + 1
            raise repeats_error(
                f"{same_values.sum():,} rows, such as row {first:,}, repeat an earlier row's values."
            )
    repeats = np.zeros(catalog.galaxies.size, bool)
    repeats[rows] = same_id | same_values
    return repeats

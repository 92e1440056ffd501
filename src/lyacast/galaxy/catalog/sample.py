"""A catalogue taken as a sample: each galaxy once, none lost in a join, and with Lyα that makes sense."""

from dataclasses import replace

import numpy as np

from lyacast.arrays import Bools
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.conversion import NOT_JOINED, SUMMARY_ROW
from lyacast.galaxy.catalog.lya_sense import check_lya
from lyacast.galaxy.catalog.read import Catalog
from lyacast.galaxy.catalog.repeats import REPEATED_ROW, copied_rows, id_keys, later_rows, repeats_error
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


def _repeats(catalog: Catalog) -> Bools:
    """The rows that repeat an earlier one's id or values. They stop the run, unless the user has chosen."""
    rows, names = np.flatnonzero(is_galaxy(catalog.galaxies)), catalog.mapping.identifiers
    same_values = copied_rows(catalog.galaxies.take(rows))
    same_id = np.zeros_like(same_values)
    if names:
        keys, has_id = id_keys([catalog.table[name][rows] for name in names], loosely=True)
        # One id for every row names the survey or the simulation.
        same_id = later_rows(keys) & has_id & (np.unique(keys).size > 1)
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

"""A table with every quantity that follows from its columns."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.galaxy.catalog.cells import read_cells, read_flags, scalar_columns
from lyacast.galaxy.catalog.lya_sense import check_lya
from lyacast.galaxy.catalog.read import Catalog, ColumnsLike, TableLike, read_galaxies
from lyacast.galaxy.derived import FROM_CORRECTED_LINES, complete, from_restored_lines, scale_to_aperture
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import flag_text, with_predictions
from lyacast.galaxy.runnholm2020.tables import read_sample, source_name
from lyacast.galaxy.variables import DERIVED_COLUMN, NEBULAR_LINES, VARIABLES
from lyacast.io.tables.write import format_table
from lyacast.provenance import provenance, with_provenance
from lyacast.result import Result


@dataclass(frozen=True, repr=False, eq=False)
class DerivedQuantities(Result):
    """A table's measurements and what follows from them.

    Attributes:
        source: the table's name.
        catalog: the table as it was read.
        galaxies: its measurements in lyacast's names and units, with the blanks filled where they can be.
        fibre_halpha: the column of Hα in the fibre, if the lines were scaled from one.

    Example:
        >>> import lyacast
        >>> lyacast.derive_quantities({"lum_halpha": [4e41], "lum_hbeta": [1e41]}).filled
        {'ebv': 1, 'sfr': 1}
    """

    _drawn_by = "galaxy.fits:plot_derived"

    source: str
    catalog: Catalog
    galaxies: Galaxies
    fibre_halpha: str | None

    @property
    def filled(self) -> dict[str, int]:
        """For each variable that has derived values, how many."""
        return {name: int(rows.sum()) for name, rows in self.galaxies.derived.items() if rows.any()}

    def new_columns(self) -> dict[str, Any]:
        """The variables and their partners, except those that the table already holds in this form."""
        galaxies, table = self.galaxies, self.catalog.table
        columns, plain = dict[str, Any](), scalar_columns(table)
        for name in (name for name in VARIABLES if name in galaxies.values):
            for key, values in {
                name: galaxies.values[name],
                f"{name}_err": galaxies.errors.get(name),
            }.items():
                held = read_cells(table[key]).values if key in plain else None
                if values is not None and (held is None or not np.array_equal(held, values, equal_nan=True)):
                    columns[key] = values
            key, limits = f"{name}_upper_limit", galaxies.is_limit(name)
            if limits.any() and not (key in plain and np.array_equal(read_flags(table[key])[0], limits)):
                columns[key] = limits
        lists = {DERIVED_COLUMN: galaxies.derived, "flags": galaxies.flags}
        return columns | {name: flag_text(galaxies.size, rows) for name, rows in lists.items()}

    def to_table(self) -> Table:
        """Every input row and column, then the new ones. A replaced input column is `<name>_input`."""
        columns = self.new_columns()
        table = with_predictions(self.catalog.table, columns)
        for name in columns:
            if (variable := VARIABLES.get(name.removesuffix("_err"))) and variable.unit:
                table[name].unit = variable.unit
        mapping = self.catalog.mapping.settings()
        record = provenance(table=self.source, mapping=mapping, fibre_halpha=self.fibre_halpha)
        table.meta = with_provenance(table.meta, record)
        return table

    def summary(self) -> str:
        filled, heading = self.filled, f"{self.galaxies.size:,} galaxies of {self.source}"
        if not filled:
            return f"{heading}: no further quantity follows from their columns."
        columns: dict[str, Any] = {
            "derived": list(filled),
            "galaxies": list(filled.values()),
            "median": [f"{np.nanmedian(self.galaxies.values[name]):.4g}" for name in filled],
            "unit": [VARIABLES[name].unit for name in filled],
        }
        notes, no_slope = [], np.isnan(self.galaxies.value("beta"))
        converted = [self.galaxies.derived.get(name, False) & no_slope for name in ("ew_lya", "lum_lya")]
        if assumed := np.sum(np.any(converted, axis=0)):
            notes.append(
                f"ew_lya is over the continuum at Lyα. Rows with no β, where it is taken as −2: {assumed:,}."
            )
        return "\n".join([heading, format_table(columns), *notes])


def derive_quantities(
    source: TableLike, *, fibre_halpha: str | None = None, columns: ColumnsLike = None
) -> DerivedQuantities:
    """Convert a table to lyacast's names and units, and work out what follows on the paper's calibrations.

    Args:
        source: the galaxies, in any form that `read_galaxies` takes.
        fibre_halpha: the column of Hα in the fibre that the other lines came through. They are then scaled to
            the aperture of `lum_halpha`.
        columns: which of the table's columns hold which variables, as for `read_galaxies`.

    Returns:
        A result whose `to_table()` has the input's columns, then the new ones. Its column `derived` lists
        the values that were worked out in each row, so that no later step counts them as measurements.

    Raises:
        InputError: if a column's meaning is open to doubt, or there is no `lum_halpha` to scale to.

    Example:
        >>> import lyacast
        >>> galaxy = {"lum_fuv": [1e40], "beta": [-2.0], "lum_lya": [1e42]}
        >>> table = lyacast.derive_quantities(galaxy).to_table()
        >>> print(table["ew_lya"][0].round(1), table["ew_fuv"][0].round(1))
        65.7 100.0
    """
    catalog = read_sample(source, columns, extra=[fibre_halpha] if fibre_halpha else ())
    check_lya([catalog])  # since what is derived from it would carry a misreading under our own names
    galaxies = _scaled(catalog, fibre_halpha) if fibre_halpha else catalog.galaxies
    return DerivedQuantities(source_name(source), catalog, complete(galaxies), fibre_halpha)


def _scaled(catalog: Catalog, fibre_column: str) -> Galaxies:
    galaxies = catalog.galaxies.measured()
    if "lum_halpha" not in galaxies.values:
        raise InputError(
            "Scaling from a fibre needs the whole aperture's Hα too. Give `columns={'lum_halpha': 'COLUMN'}`."
        )
    # Read the table again with the fibre's Hα in the place of the aperture's, so that its unit is converted.
    options = catalog.mapping.options
    others: dict[str, Any] = {
        section: {
            key: text for key, text in getattr(options, section).items() if not key.startswith("lum_halpha")
        }
        for section in ("columns", "units", "limits")
    }
    others["columns"]["lum_halpha"] = fibre_column
    fibre = read_galaxies(catalog.table, replace(options, join=None, **others)).galaxies

    factor = scale_to_aperture(
        1, halpha_fibre=fibre.values["lum_halpha"], halpha_aperture=galaxies.values["lum_halpha"]
    )
    for each in (fibre, galaxies):
        factor = np.where(each.is_limit("lum_halpha"), np.nan, factor)
    relative = np.hypot(*(each.error("lum_halpha") / each.values["lum_halpha"] for each in (fibre, galaxies)))
    values, errors = dict(galaxies.values), dict(galaxies.errors)
    for name in set(NEBULAR_LINES) & set(values) - {"lum_halpha"}:
        values[name] = factor * galaxies.values[name]
        if name in errors:
            errors[name] = np.hypot(factor * errors[name], relative * values[name])
    flags = galaxies.flags | {"no_halpha_to_scale_lines": np.isnan(factor)}
    scaled = replace(galaxies, values=values, errors=errors, flags=flags)
    if not any(term.corrected for term in catalog.mapping.terms(NEBULAR_LINES)):
        return scaled
    # Reading took these from the corrected lines before they were scaled.
    stale = {name: rows for name, rows in catalog.galaxies.derived.items() if name in FROM_CORRECTED_LINES}
    return replace(scaled.overlaid(from_restored_lines(scaled), stale), derived=stale)

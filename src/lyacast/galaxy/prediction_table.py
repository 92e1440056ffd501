"""The table that a galaxy prediction returns."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from astropy.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PredictionTable(Table):
    """An astropy table that can also draw its predictions. Slices and sorted copies can too."""

    # How the table's columns were read, so that the figure finds the observed Lyα in the same way.
    column_options: Any = None

    def _new_from_slice(self, slice_: Any) -> PredictionTable:
        table = super()._new_from_slice(slice_)
        table.column_options = self.column_options
        return table

    def to_table(self) -> Table:
        """The same as a plain astropy table."""
        return Table(self)

    def plot(self) -> Figure:
        """Predicted against observed Lyα, or the predictions alone if none was observed."""
        draw = resolve_name("lyacast.plots.galaxy:plot_predictions")
        return draw(self.to_table(), self.meta["settings"]["target"], columns=self.column_options)

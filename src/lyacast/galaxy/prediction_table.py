"""The table that a galaxy prediction returns."""

from __future__ import annotations

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from astropy.table import Table

from lyacast.galaxy.catalog.read import ColumnOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PredictionTable(Table):
    """An astropy table that can also draw its predictions. Slices and sorted copies can too."""

    def to_table(self) -> Table:
        """The same as a plain astropy table."""
        return Table(self)

    def plot(self) -> Figure:
        """Predicted against observed Lyα, or the predictions alone if none was observed."""
        draw = resolve_name("lyacast.plots.galaxy.predictions:plot_predictions")
        settings = self.meta["settings"]
        return draw(self, settings["target"], columns=ColumnOptions(**settings["columns"]))

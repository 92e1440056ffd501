"""What every result object offers: a summary, a table and a figure."""

import html
from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from astropy.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

OK = "ok"  # the status of a row that has a result; any other status is the reason why it has none


class Result(ABC):
    """Base of result objects. Declare subclasses `@dataclass(frozen=True, repr=False, eq=False)`."""

    # "module:function" under lyacast.plots. A name, not an import, since plots depends on the results.
    _drawn_by: ClassVar[str]

    @abstractmethod
    def summary(self) -> str:
        """A few lines for a person to read."""

    @abstractmethod
    def to_table(self) -> Table:
        """The result as an astropy table, with its provenance in `meta`."""

    def plot(self) -> "Figure":
        """Draw the result. The figure shows itself in a notebook; `savefig` writes it."""
        return self._draw()

    def _draw(self, **options: Any) -> "Figure":
        return resolve_name(f"lyacast.plots.{self._drawn_by}")(self, **options)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(self.summary())}</pre>"

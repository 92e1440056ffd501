"""What the results of the DLA and damping-wing fits share."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from lyacast.inference.absorbers.fitted_spectrum import FittedSpectrum
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class AbsorberFit(Result):
    """A fit to one spectrum, with its reasons for distrust, its curves and its provenance."""

    flags: tuple[str, ...]
    fitted: FittedSpectrum
    meta: dict[str, Any]

    @abstractmethod
    def row(self) -> dict[str, float | str]:
        """The result as table cells, with the same names for every fit."""

    @property
    def converged(self) -> bool:
        return "not_converged" not in self.flags

    def to_table(self) -> Table:
        return self.fitted.labelled(self.row(), self.meta)

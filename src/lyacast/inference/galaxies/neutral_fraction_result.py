"""What a fit of the neutral fraction to galaxies returns."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.estimate import Estimate
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, eq=False)
class RedshiftBin:
    """One bin's posterior.

    Attributes:
        z_low, z_high: the bin's edges.
        z, z_span: the median of its galaxies' redshifts, and their least and greatest.
        galaxies, detected: how many it holds, and how many of them show Lyα.
        x_hi: the neutral fraction.
        grid, density: the same posterior as a curve.
    """

    z_low: float
    z_high: float
    z: float
    z_span: tuple[float, float]
    galaxies: int
    detected: int
    x_hi: Estimate
    grid: Floats
    density: Floats

    @property
    def constraint(self) -> str:
        """What the posterior amounts to: an end of the range is allowed if it has 1/e² of the peak."""
        ionised, neutral = self.density[[0, -1]] > 0.135 * self.density.max()
        return [["measured", "lower limit"], ["upper limit", "unconstrained"]][int(ionised)][int(neutral)]

    def summary(self) -> str:
        low, high = self.x_hi.interval()
        # A limit comes without a median, which would only reflect the prior.
        found = {
            "measured": f"= {self.x_hi.median:.2f} (68%: {low:.2f}–{high:.2f})",
            "upper limit": f"< {self.x_hi.quantile(0.95):.2f} at 95%, consistent with 0",
            "lower limit": f"> {self.x_hi.quantile(0.05):.2f} at 95%",
            "unconstrained": "is unconstrained",
        }
        return (
            f"z = {self.z_span[0]:.2f}–{self.z_span[1]:.2f}, "
            f"{self.detected:,} of {self.galaxies:,} detected: x_HI {found[self.constraint]}"
        )


@dataclass(frozen=True, repr=False, eq=False)
class NeutralFraction(Result):
    """The IGM's neutral fraction against redshift.

    Attributes:
        bins: those that hold galaxies, in order of redshift.
        zero_point, zero_point_error: the dex that the anchor adds to the relation, common to all bins.
        anchor_galaxies: how many of the user's own galaxies went into the anchor.
        notes: what was left out or assumed.
        meta: the provenance.
    """

    bins: tuple[RedshiftBin, ...]
    zero_point: float
    zero_point_error: float
    anchor_galaxies: int
    notes: tuple[str, ...]
    meta: dict[str, Any]

    _drawn_by: ClassVar[str] = "galaxy.reionization:plot_neutral_fraction"

    @property
    def x_hi(self) -> Estimate:
        """The neutral fraction, when there is only one bin."""
        if len(self.bins) > 1:
            raise InputError(f"There are {len(self.bins)} redshift bins. Choose one, as in .bins[0].x_hi.")
        return self.bins[0].x_hi

    def summary(self, *, notes: bool = True) -> str:
        own = f" and {self.anchor_galaxies:,} of your galaxies" * bool(self.anchor_galaxies)
        anchor = (
            f"Anchored on published z = 5–6 samples{own}: "
            f"zero point {round(self.zero_point, 2) + 0:+.2f} ± {self.zero_point_error:.2f} dex."
            if self.meta["settings"]["anchor"] is not False
            else "Not anchored: any offset of the relation is read as neutral gas."
        )
        return "\n".join([*(each.summary() for each in self.bins), anchor, *(self.notes if notes else ())])

    def to_table(self) -> Table:
        from astropy.table import Table

        rows = [
            {name: getattr(each, name) for name in ("z_low", "z_high", "z", "galaxies", "detected")}
            | each.x_hi.columns("x_hi")
            | {"x_hi_p05": each.x_hi.quantile(0.05), "x_hi_p95": each.x_hi.quantile(0.95)}
            | {"constraint": each.constraint}
            for each in self.bins
        ]
        anchor = {"zero_point": self.zero_point, "zero_point_error": self.zero_point_error}
        return Table(rows, meta=self.meta | anchor | {"notes": list(self.notes)})

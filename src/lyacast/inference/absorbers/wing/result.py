"""The result of a damping-wing fit."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from scipy.special import expit

from lyacast.arrays import Floats
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.dla.result import DampedAbsorber
from lyacast.inference.absorbers.result import MISSING, AbsorberFit, with_errors
from lyacast.inference.absorbers.settings import SETTINGS

X_HI_EDGES = np.linspace(0, 1, 11)
SHARE_COLUMNS = tuple(f"p_x_hi_{round(100 * edge):02d}" for edge in X_HI_EDGES[:-1])


class WingStatus(StrEnum):
    """What a wing fit found."""

    WING = "wing"
    NO_DETECTION = "no_detection"
    IONISED = "ionised"
    DLA = "dla"


_HEADLINES = {
    WingStatus.WING: "a damping wing",
    WingStatus.NO_DETECTION: "no damping wing detected",
    WingStatus.IONISED: "no neutral IGM",
    WingStatus.DLA: "a damped absorber fits better than the IGM, so x_HI is not to be trusted",
}


def ionised_probability(log_bayes: float, z: float) -> float:
    """The probability that uniform gas is transparent, given the Bayes factor (absorber method, eq. 25).

    Its prior odds are even after reionization, and before it are what the flat prior on x_HI gives.
    """
    log_odds = np.interp(z, SETTINGS.ionised_redshifts, [0, np.log(SETTINGS.ionised_x_hi)])
    return float(expit(log_bayes + log_odds))


@dataclass(frozen=True, repr=False, eq=False)
class WingFit(AbsorberFit):
    """The IGM and the continuum, fitted together. Draws of different quantities line up.

    Attributes:
        status: "wing" (99% of x_HI lies above 0.1), "no_detection", "ionised" (the forest transmits, so
            x_HI = 0) or "dla" (a damped absorber fits far better).
        x_hi: the IGM's volume-averaged neutral fraction.
        optical_depth: of the wing at `velocity`.
        velocity: km/s redward of the quasar.
        zone_radius: proper Mpc to the first neutral gas; None with a table or an ionised IGM.
        dla: the damped absorber that explains the wing as well, if one does.
        log_bayes_dla: ln Bayes factor of one damped absorber, with its metal lines, against the IGM.
        log_bayes_ionised: ln Bayes factor of a transparent IGM against uniform neutral gas.
        x_hi_shares: the probability of each tenth of x_HI, if the IGM is not transparent.
        igm: the model's name.
        assumptions: the model in words.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_damping_wing(lyacast.simulate_quasar(z=4.5, seed=2))
        >>> fit.status == "ionised", fit.x_hi.median, fit.x_hi_shares.shape
        (True, 0.0, (10,))
    """

    status: WingStatus
    x_hi: Estimate
    optical_depth: Estimate
    velocity: float
    zone_radius: Estimate | None
    dla: DampedAbsorber | None
    log_bayes_dla: float
    log_bayes_ionised: float
    x_hi_shares: Floats
    igm: str
    assumptions: str

    _drawn_by = "quasar.absorbers:plot_wing"

    def summary(self) -> str:
        lines = [
            _HEADLINES[self.status],
            f"x_HI = {with_errors(self.x_hi)}, below {self.x_hi.quantile(0.95):.2f} at 95%",
            f"optical depth at +{self.velocity:.0f} km/s = {with_errors(self.optical_depth)}",
        ]
        if self.zone_radius:
            lines.append(f"ionised zone = {with_errors(self.zone_radius)} proper Mpc")
        if self.dla:
            lines.append(f"a damped absorber explains the wing as well: {self.dla}")
        return self._summary_of([*lines, f"assumes {self.assumptions}"])

    def row(self) -> dict[str, float | str]:
        """The result as table cells, with the same names for every fit."""
        return {
            "outcome": str(self.status),
            **self.x_hi.columns("x_hi"),
            "x_hi_limit": self.x_hi.quantile(0.95),
            **self.optical_depth.columns("optical_depth"),
            "optical_depth_velocity": self.velocity,
            **(self.zone_radius or MISSING).columns("zone_radius"),
            "dla_log_nhi": self.dla.log_nhi.median if self.dla else np.nan,
            "dla_z_abs": self.dla.z_abs.median if self.dla else np.nan,
            "log_bayes_dla": self.log_bayes_dla,
            "log_bayes_ionised": self.log_bayes_ionised if np.isfinite(self.log_bayes_ionised) else np.nan,
            **dict(zip(SHARE_COLUMNS, self.x_hi_shares.tolist(), strict=True)),
            "igm": self.igm,
            "assumptions": self.assumptions,
            "flags": ",".join(self.flags),
        }

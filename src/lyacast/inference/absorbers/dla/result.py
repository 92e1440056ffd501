"""The result of a damped-absorber fit."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.dla.model import MAX_ABSORBERS, Cloud
from lyacast.inference.absorbers.result import AbsorberFit
from lyacast.inference.absorbers.sightline import Sightline

COVERS = {
    "none": "no absorber",
    "full": "full cover",
    "emission": "emission in the trough",
    "partial": "partial cover",
}
_SOURCES = {"given": "given", "metal_lines": "from metal lines", "lyman_alpha": "from Lyα"}
MISSING = Estimate(np.array([np.nan]))


@dataclass(frozen=True)
class DampedAbsorber:
    """One absorber.

    Attributes:
        log_nhi: log₁₀ of N(H I) in cm⁻².
        z_abs: its redshift.
        velocity: km/s from the quasar; positive is infall.
        z_source: "given", "metal_lines" or "lyman_alpha".
        cover: "full", "emission" or "partial".
    """

    log_nhi: Estimate
    z_abs: Estimate
    velocity: Estimate
    z_source: str
    cover: str

    @staticmethod
    def from_draws(cloud: Cloud, values: dict[str, Floats], sightline: Sightline) -> DampedAbsorber:
        draws = (values["log_nhi"], sightline.redshift(values["velocity"]), values["velocity"])
        log_nhi, z_abs, velocity = map(Estimate, draws)
        return DampedAbsorber(log_nhi, z_abs, velocity, cloud.origin, cloud.cover)

    def __str__(self) -> str:
        low, high = self.z_abs.interval()
        error = "" if self.z_source == "given" else f" ± {(high - low) / 2:.4f}"
        return (
            f"log N(H I) = {with_errors(self.log_nhi)} at z = {self.z_abs.median:.4f}{error} "
            f"({_SOURCES[self.z_source]}; {self.velocity.median:+.0f} km/s)"
        )


@dataclass(frozen=True)
class TroughEmission:
    """Narrow Lyα emission in a trough.

    Attributes:
        flux: in the spectrum's flux unit × Å; erg/s/cm² if it is calibrated.
        luminosity: erg/s, or None if the spectrum is not calibrated.
        fwhm: km/s, free of the instrument's width.
        velocity: km/s from the quasar.
    """

    flux: Estimate
    luminosity: Estimate | None
    fwhm: Estimate
    velocity: Estimate


@dataclass(frozen=True, repr=False, eq=False)
class DlaFit(AbsorberFit):
    """Damped absorbers and the continuum, fitted together. Draws of different quantities line up.

    Attributes:
        status: "dla" (the strongest has log N ≥ 20.3), "sub_dla" or "none".
        cover: which the data prefer of "none", "full", "emission" (eclipsing) and "partial" (ghostly).
        absorbers: the given ones in order, then those found, from the strongest down. With status "none"
            they are not detections.
        log_nhi_limit: with status "none", the 95% upper limit at the first given redshift, or else on any
            absorber within 3000 km/s of the quasar.
        covering_fraction: of the broad-line region, with cover "partial".
        emission: with cover "emission".
        probabilities: of each cover that was tried.
        log_bayes: ln of each one's Bayes factor against no absorber.
        flags: reasons to distrust the fit.
        fitted: the intrinsic and the absorbed spectrum.
        meta: provenance.
    """

    status: str
    cover: str
    absorbers: tuple[DampedAbsorber, ...]
    log_nhi_limit: float | None
    covering_fraction: Estimate | None
    emission: TroughEmission | None
    probabilities: dict[str, float]
    log_bayes: dict[str, float]

    _drawn_by = "quasar.absorbers:plot_dla"

    @property
    def log_nhi(self) -> Estimate:
        """Of the first absorber."""
        return self.absorbers[0].log_nhi

    @property
    def z_abs(self) -> Estimate:
        """Of the first absorber."""
        return self.absorbers[0].z_abs

    def summary(self) -> str:
        first = self.absorbers[0]
        if self.status == "none":
            where = f" at z = {first.z_abs.median:.4f}" if first.z_source == "given" else " within 3000 km/s"
            lines = ["no damped absorber", f"log N(H I) < {self.log_nhi_limit:.2f} (95%){where}"]
        else:
            lines = [f"{'DLA' if self.status == 'dla' else 'sub-DLA'}, {COVERS[self.cover]}"]
            lines += map(str, self.absorbers)
        if self.covering_fraction:
            lines.append(
                f"covering fraction of the broad-line region = {with_errors(self.covering_fraction)}"
            )
        if self.emission:
            lines.append(
                f"narrow Lyα: flux = {self.emission.flux}, FWHM = {self.emission.fwhm.median:.0f} km/s"
            )
            if self.emission.luminosity:
                lines.append(f"narrow Lyα: luminosity = {self.emission.luminosity} erg/s")
        lines.append(
            "probability: " + ", ".join(f"{COVERS[c]} {p:.2f}" for c, p in self.probabilities.items())
        )
        return self.fitted.describe(lines, self.flags)

    def row(self) -> dict[str, float | str]:
        """The result as table cells, with the same names for every fit. What was not detected is NaN."""
        detected = () if self.status == "none" else self.absorbers
        cells: dict[str, float | str] = {"outcome": self.status, "cover": self.cover}
        for index in range(MAX_ABSORBERS):
            absorber, suffix = (
                detected[index] if index < len(detected) else None,
                f"_{index + 1}" * (index > 0),
            )
            cells |= (absorber.log_nhi if absorber else MISSING).columns(f"log_nhi{suffix}")
            cells |= (absorber.z_abs if absorber else MISSING).columns(f"z_abs{suffix}")
            cells[f"z_abs{suffix}_source"] = absorber.z_source if absorber else ""
        cells["log_nhi_limit"] = np.nan if self.log_nhi_limit is None else self.log_nhi_limit
        cells |= (self.covering_fraction or MISSING).columns("covering_fraction")
        for name in ("flux", "luminosity", "fwhm"):
            cells |= (getattr(self.emission, name, None) or MISSING).columns(f"emission_{name}")
        cells |= {f"p_{cover}": self.probabilities.get(cover, np.nan) for cover in COVERS}
        return cells | {"flags": ",".join(self.flags)}


def with_errors(estimate: Estimate) -> str:
    """The median and its 68% errors, to two decimals."""
    median, (low, high) = estimate.median, estimate.interval()
    return f"{median:.2f} (+{high - median:.2f} −{median - low:.2f})"

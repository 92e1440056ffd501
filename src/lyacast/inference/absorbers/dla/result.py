"""The result of a damped-absorber fit."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.dla.model import MAX_ABSORBERS, Cloud, Cover, RedshiftSource
from lyacast.inference.absorbers.result import MISSING, AbsorberFit, with_errors
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import Sightline
from lyacast.quasar.luminosity import dust_cells, dust_note

_COVERS = {
    Cover.NONE: "no absorber",
    Cover.FULL: "full cover",
    Cover.EMISSION: "emission in the trough",
    Cover.PARTIAL: "partial cover",
}
_SOURCES = {
    RedshiftSource.GIVEN: "given",
    RedshiftSource.METAL_LINES: "from metal lines",
    RedshiftSource.LYMAN_ALPHA: "from Lyα",
}


class DlaStatus(StrEnum):
    """What the strongest absorber is."""

    NONE = "none"
    SUB_DLA = "sub_dla"
    DLA = "dla"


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
    z_source: RedshiftSource
    cover: Cover

    @classmethod
    def from_draws(cls, cloud: Cloud, values: dict[str, Floats], sightline: Sightline) -> Self:
        draws = (values["log_nhi"], sightline.redshift(values["velocity"]), values["velocity"])
        log_nhi, z_abs, velocity = map(Estimate, draws)
        return cls(log_nhi, z_abs, velocity, cloud.z_source, cloud.cover)

    def __str__(self) -> str:
        low, high = self.z_abs.interval()
        error = "" if self.z_source is RedshiftSource.GIVEN else f" ± {(high - low) / 2:.4f}"
        return (
            f"log N(H I) = {with_errors(self.log_nhi)} at z = {self.z_abs.median:.4f}{error} "
            f"({_SOURCES[self.z_source]}; {self.velocity.median:+.0f} km/s)"
        )


@dataclass(frozen=True)
class TroughEmission:
    """Narrow Lyα emission in a trough.

    Attributes:
        flux: in the spectrum's flux unit × Å; erg/s/cm² if it is calibrated.
        luminosity: erg/s, corrected for Galactic dust if its E(B−V) is known; None if not calibrated.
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
        log_nhi_limit: with status "none", the 95% upper limit on log₁₀ N(H I) / cm⁻² at the first given
            redshift, or else on any absorber within 3000 km/s of the quasar.
        covering_fraction: of the broad-line region, with cover "partial".
        emission: with cover "emission".
        probabilities: of each cover that was tried.
        log_bayes: ln of each one's Bayes factor against no absorber.

    Example:
        >>> import lyacast
        >>> fit = lyacast.fit_dla(lyacast.simulate_quasar(z=2.5, seed=1), z_abs=2.5)
        >>> fit.status == "none", fit.log_nhi_limit
        (True, 19.0)
    """

    status: DlaStatus
    cover: Cover
    absorbers: tuple[DampedAbsorber, ...]
    log_nhi_limit: float | None
    covering_fraction: Estimate | None
    emission: TroughEmission | None
    probabilities: dict[str, float]
    log_bayes: dict[str, float]

    _drawn_by = "quasar.absorbers:plot_dla"

    @property
    def log_nhi(self) -> Estimate:
        """log₁₀ of the first absorber's N(H I) in cm⁻²."""
        return self.absorbers[0].log_nhi

    @property
    def z_abs(self) -> Estimate:
        """The first absorber's redshift."""
        return self.absorbers[0].z_abs

    @property
    def headline(self) -> str:
        """What was found, in a few words."""
        if self.status is DlaStatus.NONE:
            return "no damped absorber"
        return f"{'DLA' if self.status is DlaStatus.DLA else 'sub-DLA'}, {_COVERS[self.cover]}"

    def summary(self) -> str:
        first, lines = self.absorbers[0], [self.headline]
        if self.status is DlaStatus.NONE:
            given, near = f"at z = {first.z_abs.median:.4f}", f"within {SETTINGS.proximate_velocity} km/s"
            where = given if first.z_source is RedshiftSource.GIVEN else near
            lines.append(f"log N(H I) < {self.log_nhi_limit:.2f} (95%) {where}")
        else:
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
                dust = dust_note(self.fitted.spectrum)
                lines.append(f"narrow Lyα: luminosity = {self.emission.luminosity} erg/s, {dust}")
        chances = (f"{_COVERS[Cover(cover)]} {p:.2f}" for cover, p in self.probabilities.items())
        return self._summary_of([*lines, f"probability: {', '.join(chances)}"])

    def row(self) -> dict[str, float | str]:
        """The result as table cells, with the same names for every fit. What was not detected is NaN."""
        detected = () if self.status is DlaStatus.NONE else self.absorbers
        cells: dict[str, float | str] = {"outcome": str(self.status), "cover": str(self.cover)}
        for index in range(MAX_ABSORBERS):
            absorber = detected[index] if index < len(detected) else None
            suffix = f"_{index + 1}" if index else ""
            cells |= (absorber.log_nhi if absorber else MISSING).columns(f"log_nhi{suffix}")
            cells |= (absorber.z_abs if absorber else MISSING).columns(f"z_abs{suffix}")
            cells[f"z_abs{suffix}_source"] = str(absorber.z_source) if absorber else ""
        cells["log_nhi_limit"] = np.nan if self.log_nhi_limit is None else self.log_nhi_limit
        cells |= (self.covering_fraction or MISSING).columns("covering_fraction")
        for name in ("flux", "luminosity", "fwhm"):
            cells |= (getattr(self.emission, name, None) or MISSING).columns(f"emission_{name}")
        cells |= dust_cells(self.fitted.spectrum)
        cells |= {f"p_{cover}": self.probabilities.get(cover, np.nan) for cover in Cover}
        return cells | {"flags": ",".join(self.flags)}

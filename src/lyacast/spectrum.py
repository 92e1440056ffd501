"""One object's spectrum, in the units that the rest of lyacast assumes."""

from __future__ import annotations

from typing import Any

import numpy as np

from lyacast.arrays import Floats


class Spectrum:
    """A one-dimensional spectrum.

    Attributes:
        wavelength: observed vacuum Å, ascending, float64.
        flux: f_λ, finite everywhere; erg/s/cm²/Å if `calibrated`, else the unit it came in.
        ivar: inverse variance of `flux`; 0 marks a bad pixel.
        z: redshift, or None until it is given.
        z_err: 1σ error of `z` (in z, not km/s), or None if unknown.
        name: the object's label.
        calibrated: whether the flux unit was known.
        resolution: resolving power λ/FWHM, or None if unknown.
        flags: what was assumed in reading it, such as "noise_estimated".
    """

    wavelength: Floats
    flux: Floats
    ivar: Floats

    def __init__(
        self,
        wavelength: Any,
        flux: Any,
        *,
        ivar: Any = None,
        z: float | None = None,
        z_err: float | None = None,
        name: str = "",
        calibrated: bool = False,
        resolution: float | None = None,
        flags: tuple[str, ...] = (),
    ) -> None:
        self.wavelength, self.flux, self.ivar = (np.asarray(a, dtype=float) for a in (wavelength, flux, ivar))
        self.z, self.z_err, self.name = z, z_err, name
        self.calibrated, self.resolution, self.flags = calibrated, resolution, flags

    def replace(self, **changes: Any) -> Spectrum:
        """A copy with some attributes changed, such as `z` or `flux`."""
        return Spectrum(**{**vars(self), **changes})

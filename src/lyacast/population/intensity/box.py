"""A simulation's box as an observer would see it."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.limits import MAX_GRID_CELLS, check_size
from lyacast.physics.constants import C_ANGSTROM, C_KMS, FWHM_PER_SIGMA, LYA_WAVELENGTH, MPC_CM
from lyacast.physics.cosmology import comoving_distance, hubble
from lyacast.population.lengths import check_side

MIN_CELLS = 8


@dataclass(frozen=True)
class PeriodicBox:
    """A periodic cube of side `size` comoving Mpc (no h), with `cells` along each, at redshift `z`."""

    size: float
    cells: int
    z: float

    def __post_init__(self) -> None:
        if self.cells < MIN_CELLS:
            raise InputError(f"A cube needs at least {MIN_CELLS} cells a side; got {self.cells}.")
        check_size(self.cells**3, MAX_GRID_CELLS, "cells")
        check_side(self.size, "`box_size=`")

    @property
    def cell_size(self) -> float:
        return self.size / self.cells

    @property
    def centres(self) -> Floats:
        """Of the cells along any side, in comoving Mpc."""
        return (np.arange(self.cells) + 0.5) * self.cell_size

    @property
    def wavelength(self) -> float:
        """Observed Å of Lyα at the middle of the box."""
        return LYA_WAVELENGTH * (1 + self.z)

    @property
    def mpc_per_arcsec(self) -> float:
        return float(comoving_distance(self.z) * np.radians(1 / 3600))

    @property
    def mpc_per_kms(self) -> float:
        """How far a peculiar velocity moves a galaxy in redshift space."""
        return float((1 + self.z) / hubble(self.z))

    @property
    def angstrom_per_mpc(self) -> float:
        return self.wavelength / C_KMS / self.mpc_per_kms

    @property
    def intensity_per_density(self) -> float:
        """νI_ν in erg/s/cm²/sr for 1 erg/s per comoving Mpc³: c / (4π H (1 + z))."""
        return float(C_KMS / (4 * np.pi * hubble(self.z) * (1 + self.z) * MPC_CM**2))

    @property
    def jansky_per_intensity(self) -> float:
        """I_ν in Jy/sr for νI_ν = 1 erg/s/cm²/sr."""
        return 1e23 * self.wavelength / C_ANGSTROM

    def beam_sigmas(self, beam_fwhm: float | None, resolving_power: float | None) -> tuple[float, float]:
        """The Gaussian σ across and along the line of sight, in comoving Mpc. `beam_fwhm` is in arcsec."""
        across = (beam_fwhm or 0) * self.mpc_per_arcsec
        along = self.wavelength / (resolving_power or np.inf) / self.angstrom_per_mpc
        if max(across, along) > self.size:
            raise InputError(
                "The beam or spectral resolution is wider than the box, which spans "
                f"{self.size / self.mpc_per_arcsec:.0f} arcsec and {self.size * self.angstrom_per_mpc:.3g} Å."
            )
        return across / FWHM_PER_SIGMA, along / FWHM_PER_SIGMA

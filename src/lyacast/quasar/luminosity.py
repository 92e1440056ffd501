"""From a quasar's observed Lyα flux to the luminosity that it emitted."""

from collections.abc import Sequence

import numpy as np

from lyacast.arrays import Floats
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.cosmology import luminosity_per_flux
from lyacast.physics.extinction import galactic_transmission
from lyacast.spectrum import Spectrum


def lya_luminosity_per_flux(spectra: Sequence[Spectrum]) -> Floats:
    """4π d_L² in cm², over the share of Lyα that the Milky Way's dust let pass; NaN if not calibrated."""
    z = np.array([spectrum.z for spectrum in spectra], dtype=float)
    # A spectrum in the rest frame is often given z = 0.
    area = np.where(
        np.array([spectrum.calibrated for spectrum in spectra], bool) & (z > 0),
        luminosity_per_flux(z),
        np.nan,
    )
    ebv = np.array([0.0 if spectrum.dereddened else spectrum.ebv or 0.0 for spectrum in spectra])
    if (dusty := (ebv > 0) & np.isfinite(area)).any():
        area[dusty] /= galactic_transmission(LYA_WAVELENGTH * (1 + z[dusty]), ebv[dusty])
    return area


def is_dust_corrected(spectrum: Spectrum) -> bool:
    """Whether its luminosities are corrected for the Milky Way's dust."""
    return spectrum.calibrated and (spectrum.dereddened or bool(spectrum.ebv))


def dust_cells(spectrum: Spectrum) -> dict[str, float]:
    """What a table's row says of that correction."""
    ebv = np.nan if spectrum.ebv is None else spectrum.ebv
    return {"galactic_ebv": ebv, "galactic_dust_corrected": is_dust_corrected(spectrum)}


def dust_columns(spectra: Sequence[Spectrum]) -> dict[str, np.ndarray]:
    rows = [dust_cells(spectrum) for spectrum in spectra]
    kinds = {"galactic_ebv": float, "galactic_dust_corrected": bool}
    return {name: np.array([row[name] for row in rows], dtype=kind) for name, kind in kinds.items()}


def dust_note(spectrum: Spectrum) -> str:
    """The same in words."""
    if not is_dust_corrected(spectrum):
        return "not corrected for Galactic dust (give `ebv=`)"
    return f"corrected for Galactic {f'E(B−V) = {spectrum.ebv:.3f}' if spectrum.ebv else 'dust'}"

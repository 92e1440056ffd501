"""What a user may ask to have done to a spectrum once it is read."""

from collections.abc import Iterable

import numpy as np

from lyacast.spectrum import Spectrum


def deredden(spectrum: Spectrum, ebv: float) -> Spectrum:
    """Remove Galactic extinction with the Gordon et al. 2023 curve at R_V = 3.1."""
    from astropy import units
    from dust_extinction.parameter_averages import G23

    # The curve holds from 912 Å to 32 µm, which spans any spectrum that reaches the Earth.
    wavelength = np.clip(spectrum.wavelength, 912.1, 3.19e5) * units.AA
    transmission = G23(Rv=3.1).extinguish(wavelength, Ebv=ebv)
    return spectrum.replace(flux=spectrum.flux / transmission, ivar=spectrum.ivar * transmission**2)


def mask_ranges(spectrum: Spectrum, ranges: Iterable[tuple[float, float]]) -> Spectrum:
    """Mark ranges of observed Å as bad."""
    ivar = spectrum.ivar.copy()
    for low, high in ranges:
        ivar[spectrum.wavelength.searchsorted(low) : spectrum.wavelength.searchsorted(high, "right")] = 0.0
    return Spectrum.unchecked(**{**vars(spectrum), "ivar": ivar})

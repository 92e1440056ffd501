"""The Milky Way's dust: telling its E(B−V) from a galaxy's own, and correcting fluxes for it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import astropy.units as u
import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.cells import description
from lyacast.galaxy.catalog.spellings import BESIDE_GALACTIC_EBV, SAYS_CORRECTED, SAYS_GALACTIC, normalise
from lyacast.galaxy.galaxies import Galaxies
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.magnitudes import FUV_WAVELENGTH

_R_V = 3.1
_REST_WAVELENGTHS = {
    **dict.fromkeys(["lum_fuv", "m_uv"], FUV_WAVELENGTH),
    **{"lum_lya": LYA_WAVELENGTH, "lum_oii": 3728.0, "lum_hbeta": 4863.0},
    **{"lum_oiii": 5008.0, "lum_halpha": 6565.0, "lum_nii": 6585.0},
}


def is_bare_ebv(column: str) -> bool:
    """Whether a name leaves open whose reddening it is."""
    return bool(re.fullmatch("e(bv|bminusv)(mag)?", normalise(column)))


def galactic_columns(head: Table, reddenings: Sequence[str]) -> list[str]:
    """Of the columns named as an E(B−V), those that their description or their survey shows to be ours."""
    is_survey = any(re.fullmatch(BESIDE_GALACTIC_EBV, normalise(name)) for name in head.colnames)

    def is_galactic(name: str) -> bool:
        text = description(head[name])
        if re.search(SAYS_CORRECTED, text, re.I):
            return False
        return is_survey or bool(re.search(SAYS_GALACTIC, text, re.I))

    return [name for name in reddenings if is_bare_ebv(name) and is_galactic(name)]


def dereddened(read: Galaxies, ebv: Floats, z: Floats) -> Galaxies:
    """One variable as it was outside the Milky Way, on the law of Gordon et al. 2023."""
    from dust_extinction.parameter_averages import G23

    (name,) = read.values
    known, magnitudes = np.isfinite(z), np.full(read.size, np.nan)
    if known.any():
        wavelengths = _REST_WAVELENGTHS[name] * (1 + z[known]) * u.AA
        magnitudes[known] = G23(Rv=_R_V)(wavelengths) * _R_V * ebv[known]
    flags = read.flags | {f"no_ebv_mw_for_{name}": np.isnan(ebv) & ~np.isnan(read.values[name])}
    if name == "m_uv":
        return replace(read, values={name: read.values[name] - magnitudes}, flags=flags)
    values, errors = (
        {key: column * 10 ** (0.4 * magnitudes) for key, column in part.items()}
        for part in (read.values, read.errors)
    )
    return replace(read, values=values, errors=errors, flags=flags)

"""The Milky Way's dust: telling its E(B−V) from a galaxy's own, and correcting fluxes for it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.cells import description
from lyacast.galaxy.catalog.spellings import BESIDE_GALACTIC_EBV, SAYS_CORRECTED, SAYS_GALACTIC, normalise
from lyacast.galaxy.galaxies import Galaxies
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.extinction import galactic_transmission
from lyacast.physics.magnitudes import FUV_WAVELENGTH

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
    """One variable as it was outside the Milky Way."""
    (name,) = read.values
    # A row without a redshift has no luminosity to correct.
    passed = galactic_transmission(_REST_WAVELENGTHS[name] * (1 + np.nan_to_num(z)), ebv)
    flags = read.flags | {f"no_ebv_mw_for_{name}": np.isnan(ebv) & ~np.isnan(read.values[name])}
    if name == "m_uv":
        return replace(read, values={name: read.values[name] + 2.5 * np.log10(passed)}, flags=flags)
    errors: dict[str, Floats] = {name: read.errors[name] / passed} if read.errors else {}
    return replace(read, values={name: read.values[name] / passed}, errors=errors, flags=flags)

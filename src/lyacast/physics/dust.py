"""How dust dims a galaxy's nebular lines."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Floats

# A(line) / E(B−V) on the law of Cardelli, Clayton & Mathis 1989 (ApJ 345, 245) with R_V = 3.1.
CARDELLI = {
    "lum_oii": 4.771,
    "lum_hbeta": 3.609,
    "lum_oiii": 3.473,
    "lum_halpha": 2.535,
    "lum_nii": 2.525,
}

# Table 3 of Runnholm et al. 2020 obeys these two. Its E(B−V) follows Cardelli's reddening, but its SFRs
# need more attenuation at Hα than Cardelli's.
BALMER_DEX_PER_EBV = 0.429  # log(Hα / Hβ) for each magnitude of E(B−V)
_AT_HALPHA = 3.33

# The one curve on which lyacast both dims lines and restores them: that reddening, and that A(Hα).
ATTENUATION = {line: _AT_HALPHA + k - CARDELLI["lum_halpha"] for line, k in CARDELLI.items()}
ATTENUATION["lum_hbeta"] = _AT_HALPHA + 2.5 * BALMER_DEX_PER_EBV


def dust_transmission(line: str, ebv: ArrayLike, curve: Mapping[str, float] = ATTENUATION) -> Floats:
    """The share of a line, such as "lum_hbeta", that dust lets through. A negative E(B−V) counts as none."""
    return 10 ** (-0.4 * curve[line] * np.maximum(ebv, 0))

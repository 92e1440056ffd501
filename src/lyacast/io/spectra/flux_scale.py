"""What a file's flux is: its unit, or where it states none, what its values allow."""

import re

import numpy as np

from lyacast import units
from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.columns import SpectrumColumn
from lyacast.pixels import block_medians, typical_size
from lyacast.spectrum import Spectrum

NAME_THE_FLUX_UNIT = "Give the unit with `flux_unit=`: uJy, say, or flambda or fnu for an arbitrary scale."
_CGS = 1e-10  # A flux below this is in cgs units.
# A quasar in Jy. No usual scale of f_λ gives such numbers.
_LIKE_JANSKY = (3e-8, 3e-3)
# Most quasars' f_λ, in the usual 1e-17 erg/s/cm²/Å or scaled to 1. Their f_ν in mJy, µJy or nJy seldom is.
_LIKE_FLAMBDA = (0.3, 10.0)
# d ln flux / d ln λ. A quasar has about −1.4 in f_λ and 0.6 in f_ν, but dust can take f_λ's above these.
_RED_SLOPE, _REDDEST_SLOPE = -0.25, 0.25
_SLOPE_RANGE, _SLOPE_SPAN = (1270.0, 2700.0), 1.2  # rest Å, and the least ratio of wavelengths to judge by
_SPACE_UV = 3200.0  # Å, below which spectra come in f_λ, and often of dusty Seyferts


def stated_flux_unit(column: SpectrumColumn) -> str:
    """The name decides where the unit is only a number or a remark, as in "fnu (normalised)"."""
    stated = column.stated_unit
    is_known = units.parse_flux_unit(stated) not in (None, units.FluxUnit())
    return (
        stated if is_known or units.is_magnitude(stated) or "/" in stated else column.implied_unit or stated
    )


def check_unknown_flux(flux: Floats, text: str, in_microns: bool, bare: bool) -> tuple[str, ...]:
    """Flux of no known unit is taken as f_λ. Refuse or flag it where its size makes f_ν likely."""
    if units.is_magnitude(text) or re.search(r"erg|jy|hz|\bw\b", text, re.I):
        raise InputError(f"The unit '{text}' is not a flux density that lyacast knows. {NAME_THE_FLUX_UNIT}")
    level = typical_size(flux)
    if level < 1e-24 or _LIKE_JANSKY[0] < level < _LIKE_JANSKY[1] or (in_microns and bare and level > _CGS):
        message = f"The flux (about {level:.1g}) has no unit, and may be f_ν or f_λ. {NAME_THE_FLUX_UNIT}"
        raise InputError(message, Refusal.AMBIGUOUS)
    return ("flux_unit_assumed",) if in_microns and level > _CGS else ()


def check_unknown_slope(spectrum: Spectrum, z: float) -> tuple[str, ...]:
    """The same, where the flux rises to the red as a quasar's f_ν does."""
    low, high = np.multiply(_SLOPE_RANGE, 1 + z)
    red = (spectrum.wavelength > low) & (spectrum.wavelength < high) & (spectrum.ivar > 0)
    wavelength, flux = spectrum.wavelength[red], spectrum.flux[red]
    if low < _SPACE_UV or flux.size < 24 or wavelength[-1] < _SLOPE_SPAN * wavelength[0]:
        return ()
    places, levels = block_medians(wavelength, 8), block_medians(flux, 8)
    if levels.min() < _CGS:
        return ()
    slope, level = np.polyfit(np.log(places), np.log(levels), 1)[0], np.median(levels)
    if slope > _RED_SLOPE and (
        "flux_unit_assumed" in spectrum.flags or not _LIKE_FLAMBDA[0] < level < _LIKE_FLAMBDA[1]
    ):
        raise InputError(
            f"The flux has no unit, and goes as λ^{slope:.1f}, which is like a quasar's f_ν (λ^0.6) and not "
            f"its f_λ (λ^−1.4). {NAME_THE_FLUX_UNIT}",
            Refusal.AMBIGUOUS,
        )
    return ("flux_unit_assumed",) if slope > _REDDEST_SLOPE else ()


def is_divided_by(flux: Floats, continuum: Floats) -> bool:
    """Whether a flux stays nearer to 1 than to the continuum's shape, in the half where no forest is."""
    known = np.flatnonzero(np.isfinite(flux) & (continuum > 0))
    red = known[known.size // 2 :]
    if red.size < 16:
        return False
    levels, shape = (np.log(np.maximum(block_medians(each[red], 16), 1e-300)) for each in (flux, continuum))
    from_one, from_shape = np.abs(levels), np.abs(levels - shape - np.median(levels - shape))
    return bool(np.median(from_one) < 0.3 and np.minimum(from_one, 1).sum() < np.minimum(from_shape, 1).sum())

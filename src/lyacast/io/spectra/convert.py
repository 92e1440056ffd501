"""From a file's own units to observed vacuum Å and f_λ: the one place where that happens."""

import re
from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import Segment
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.spectrum import Spectrum
from lyacast.units import (
    NOISE_POWERS,
    FluxUnit,
    is_magnitude,
    parse_flux_unit,
    parse_noise_unit,
    parse_wavelength_unit,
)

_NO_UNIT = ("", "none", "unknown", "undefined", "n/a", "---", "1", "dimensionless", "unitless")
_PLAUSIBLE_FLUX = (1e-26, 1e-7)
# A quasar in Jy. No usual scale of f_λ gives such numbers.
_LIKE_JANSKY = (3e-8, 3e-3)
_MAX_WEIGHT = 1e10
_MEDIA = {True: "air, converted to vacuum", False: "vacuum", None: "taken as vacuum (else --air)"}
_NAME_THE_FLUX = "Give it with --flux-unit: uJy, say, or flambda or fnu for an arbitrary scale."


def convert(segment: Segment, options: SpectrumOptions, notes: dict[str, str]) -> Spectrum:
    """One segment as a Spectrum. What was understood of its units goes into `notes`."""
    check_size(segment.flux.size, MAX_PIXELS, "pixels in a spectrum")
    with np.errstate(invalid="ignore"):
        stored, flux = np.asarray(segment.wavelength, dtype=float), np.asarray(segment.flux, dtype=float)
        noise = None if segment.noise is None else np.asarray(segment.noise, dtype=float)
    if stored.shape != flux.shape or (noise is not None and noise.shape != flux.shape):
        raise InputError("The wavelength, flux and noise differ in length. Name the right ones with --parts.")

    wave_text = options.wave_unit or segment.wave_unit
    if unlabelled := wave_text.lower() in _NO_UNIT:
        wave_text = _only_possible_unit(stored, options)
    if (wave_unit := parse_wavelength_unit(wave_text)) is None:
        raise InputError(f"The wavelength unit '{wave_text}' is not understood. Give it with --wave-unit.")
    wavelength = wave_unit.to_angstrom(stored)
    air = segment.air if options.air is None else options.air
    notes["wavelength unit"] = f"{wave_text}{' (from the values)' * unlabelled}; {_MEDIA[air]}"

    flux_text = options.flux_unit or segment.flux_unit
    if flux_unit := parse_flux_unit(flux_text):
        flags: tuple[str, ...] = ("not_flux_calibrated",) * flux_unit.counts
    else:
        flags = _check_unknown_flux(flux, flux_text, in_microns=wave_unit.scale == 1e4, bare=unlabelled)
        flux_unit, flux_text = FluxUnit(), f"{flux_text or 'not stated'}; taken as f_λ on any scale"
    with np.errstate(all="ignore"):
        factor = flux_unit.to_flambda(wavelength)
        flux = flux * factor
        if noise is not None:
            own = None if options.flux_unit else parse_noise_unit(segment.noise_unit, segment.noise_kind)
            if own and own.absolute and flux_unit.absolute:
                factor = own.to_flambda(wavelength)
            noise = noise * factor ** NOISE_POWERS[segment.noise_kind]
    # Headers often keep their unit after the flux has been multiplied by 1e17 or normalised.
    calibrated = flux_unit.absolute and _PLAUSIBLE_FLUX[0] < _level(flux) < _PLAUSIBLE_FLUX[1]
    ruled_out = flux_unit.absolute and not calibrated
    notes["flux unit"] = flux_text + ", but the values rule that scale out" * ruled_out
    if segment.good is not None:
        # Through the noise where there is one, so that a masked pixel keeps its flux for figures.
        (flux if noise is None else noise)[~segment.good] = np.nan

    noises: dict[str, Any] = {segment.noise_kind: noise}
    spectrum = Spectrum(wavelength, flux, air=bool(air), calibrated=calibrated, flags=flags, **noises)
    if count := _discount_incredible(spectrum.ivar):
        notes["discounted"] = f"{count:,} pixels whose errors are almost 0"
    return spectrum


def _discount_incredible(ivar: Floats) -> int:
    """Where their calibration fails, pipelines leave errors of almost 0, which would outweigh all the rest.

    The file does not mark these pixels as bad, so they stay, but with no weight to speak of.
    """
    typical = _level(ivar[ivar > 0])
    incredible = ivar > _MAX_WEIGHT * typical
    ivar[incredible] = typical / _MAX_WEIGHT
    return int(np.count_nonzero(incredible))


def _only_possible_unit(values: Floats, options: SpectrumOptions) -> str:
    """The unit of unlabelled wavelengths, where only one could put Lyα in the spectrum."""
    real = values[(values > 0) & (values < np.inf)]
    if not real.size:
        raise InputError(
            "No wavelength is a positive number. Name the right column with --parts wavelength=NAME."
        )
    low, high = real.min(), real.max()
    if high > 1200 and (low > 700 or high > 2700 or options.rest_frame or options.z == 0) and low > 50:
        return "Angstrom"
    if low >= 2.9 and high <= 4.5:
        return "log10"
    if 0.08 < low < 2.3 and high < 30:
        return "um"
    likely = "nm" if low > 50 else "m" if high < 1e-4 else "ln" if low > 6.5 and high < 11 else "UNIT"
    raise InputError(
        f"The wavelengths run from {low:.5g} to {high:.5g} with no unit. Give it with --wave-unit {likely} "
        "(angstrom, nm, um, m, log10 or ln; wave_unit= in Python)."
    )


def _check_unknown_flux(flux: Floats, text: str, *, in_microns: bool, bare: bool) -> tuple[str, ...]:
    """Flux of no known unit is taken as f_λ. Refuse or flag it where f_ν is likely."""
    if is_magnitude(text) or re.search(r"erg|jy|hz|\bw\b", text, re.I):
        raise InputError(f"The flux unit '{text}' is not a flux density that lyacast knows. {_NAME_THE_FLUX}")
    level = _level(flux)
    if level < 1e-24 or _LIKE_JANSKY[0] < level < _LIKE_JANSKY[1] or (in_microns and bare and level > 1e-10):
        raise InputError(f"The flux (about {level:.1g}) has no unit, and may be f_ν or f_λ. {_NAME_THE_FLUX}")
    return ("flux_unit_assumed",) if in_microns and level > 1e-10 else ()


def _level(values: Floats) -> float:
    """The typical size of the values, from a few hundred of them."""
    sample = np.abs(values[:: max(values.size // 200, 1)])
    sample = np.sort(sample[sample > 0])
    return float(sample[sample.size // 2]) if sample.size else 1e-17

"""From a file's own units to observed vacuum Å and f_λ: the one place where that happens."""

import re
from typing import Any

import numpy as np

from lyacast import units
from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.cells import is_null
from lyacast.io.spectra.columns import MASK_ROLES, NOISE_ROLES, Roles, SpectrumColumn
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.spectrum import Spectrum

NAME_THE_FLUX_UNIT = "Give the unit with `flux_unit=`: uJy, say, or flambda or fnu for an arbitrary scale."
_NO_UNIT = ("", "none", "unknown", "undefined", "n/a", "---", "1", "dimensionless", "unitless")
_PLAUSIBLE_FLUX = (1e-26, 1e-7)
# A quasar in Jy. No usual scale of f_λ gives such numbers.
_LIKE_JANSKY = (3e-8, 3e-3)
_MAX_WEIGHT = 1e10
_MEDIA = {True: "air, converted to vacuum", False: "vacuum", None: "taken as vacuum (else `air=True`)"}


def convert(piece: Roles, air: bool | None, options: SpectrumOptions, notes: dict[str, str]) -> Spectrum:
    """One piece as a Spectrum. `air` is what the header says. What was understood goes into `notes`."""
    notes.update({role: str(column) for role, column in piece.items()})
    kind = next((role for role in NOISE_ROLES if role in piece), "error")
    stored, flux = piece["wavelength"].numbers(), piece["flux"].numbers()
    noise = piece[kind].numbers() if kind in piece else None
    if stored.shape != flux.shape or (noise is not None and noise.shape != flux.shape):
        raise InputError(
            "The wavelength, flux and noise differ in length. Name the right ones with `parts=`."
        )
    good = ~is_null(flux)
    for role in piece.keys() & MASK_ROLES:
        if piece[role].values.shape == flux.shape:  # and so no flag of the whole row
            good &= _unmasked(piece[role], role)

    wave_text = options.wave_unit or _wavelength_unit(piece["wavelength"])
    if unlabelled := wave_text.lower() in _NO_UNIT:
        wave_text = _only_possible_unit(stored, options)
    if (wave_unit := units.parse_wavelength_unit(wave_text)) is None:
        raise InputError(f"The wavelength unit '{wave_text}' is not understood. Give it with `wave_unit=`.")
    wavelength = wave_unit.to_angstrom(stored)
    air = _is_air(piece["wavelength"], air) if options.air is None else options.air
    notes["wavelength unit"] = f"{wave_text}{' (from the values)' if unlabelled else ''}; {_MEDIA[air]}"

    flux_text = options.flux_unit or _flux_unit(piece["flux"])
    if flux_unit := units.parse_flux_unit(flux_text):
        flags: tuple[str, ...] = ("not_flux_calibrated",) if flux_unit.counts else ()
    else:
        flags = _check_unknown_flux(flux, flux_text, in_microns=wave_unit.scale == 1e4, bare=unlabelled)
        flux_unit, flux_text = units.FluxUnit(), f"{flux_text or 'not stated'}; taken as f_λ on any scale"
    with np.errstate(all="ignore"):
        factor = flux_unit.to_flambda(wavelength)
        flux = flux * factor
        if noise is not None:
            own = units.parse_noise_unit(piece[kind].stated_unit, kind)
            if own and own.absolute and flux_unit.absolute and not options.flux_unit:
                factor = own.to_flambda(wavelength)
            noise = noise * factor ** units.NOISE_POWERS[kind]
    # Headers often keep their unit after the flux has been multiplied by 1e17 or normalised.
    calibrated = flux_unit.absolute and _PLAUSIBLE_FLUX[0] < _level(flux) < _PLAUSIBLE_FLUX[1]
    ruled_out = flux_unit.absolute and not calibrated
    notes["flux unit"] = f"{flux_text}, but the values rule that scale out" if ruled_out else flux_text
    # Through the noise where there is one, so that a masked pixel keeps its flux for figures.
    (flux if noise is None else noise)[~good] = np.nan

    noises: dict[str, Any] = {kind: noise}
    spectrum = Spectrum(wavelength, flux, air=bool(air), calibrated=calibrated, flags=flags, **noises)
    if count := _discount_incredible(spectrum.ivar):
        notes["discounted"] = f"{count:,} pixels whose errors are almost 0"
    return spectrum


def _unmasked(column: SpectrumColumn, role: str) -> Bools:
    """Pipelines disagree on whether a set "mask" means good or bad, so the few it singles out are the bad."""
    values = column.numbers()
    is_set = (values != 0) & ~is_null(values)
    if role == "mask":
        share = is_set.mean()
        role = "bad" if share <= 1 / 3 or (values.max() > 1 and share < 1) else "good"
        if role == "good" and share < 2 / 3:
            raise InputError(
                f"{column} is set on {share:.0%} of the pixels, which may be the good or the bad ones. Say "
                f"which with `parts={{'good': {column.label!r}}}` or `parts={{'bad': {column.label!r}}}`.",
                Refusal.AMBIGUOUS,
            )
    return (is_set == (role == "good")) & ~np.isnan(values)


def _wavelength_unit(column: SpectrumColumn) -> str:
    """The stated unit, as a logarithm if the name shows one, as in "loglam"."""
    unit, logarithm = column.stated_unit, re.match("log|ln", column.name)
    if logarithm and not unit.lower().startswith(logarithm[0]):
        return f"{logarithm[0]} {unit or 'Angstrom'}"
    return unit


def _is_air(column: SpectrumColumn, by_header: bool | None) -> bool | None:
    """A wavelength column's own name, comment or UCD outranks the header."""
    words = f"{column.name} {column.description}".lower()
    if "vac" in words:
        return False
    return True if re.search(r"\bair\b|obs\.atmos", words) or "air" in column.name else by_header


def _flux_unit(column: SpectrumColumn) -> str:
    """The name decides where the unit is only a number or a remark, as in "fnu (normalised)"."""
    stated = column.stated_unit
    is_known = units.parse_flux_unit(stated) not in (None, units.FluxUnit())
    return (
        stated if is_known or units.is_magnitude(stated) or "/" in stated else column.implied_unit or stated
    )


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
        raise InputError("No wavelength is above 0. Name the column with `parts={'wavelength': 'NAME'}`.")
    low, high = real.min(), real.max()
    if high > 1200 and (low > 700 or high > 2700 or options.rest_frame or options.z == 0) and low > 50:
        return "Angstrom"
    if low >= 2.9 and high <= 4.5:
        return "log10"
    if 0.08 < low < 2.3 and high < 30:
        return "um"
    likely = "nm" if low > 50 else "m" if high < 1e-4 else "ln" if low > 6.5 and high < 11 else "UNIT"
    raise InputError(
        f"The wavelengths run from {low:.5g} to {high:.5g} with no unit. Give it with `wave_unit={likely!r}` "
        "(angstrom, nm, um, m, log10 or ln).",
        Refusal.AMBIGUOUS,
    )


def _check_unknown_flux(flux: Floats, text: str, *, in_microns: bool, bare: bool) -> tuple[str, ...]:
    """Flux of no known unit is taken as f_λ. Refuse or flag it where f_ν is likely."""
    if units.is_magnitude(text) or re.search(r"erg|jy|hz|\bw\b", text, re.I):
        raise InputError(f"The unit '{text}' is not a flux density that lyacast knows. {NAME_THE_FLUX_UNIT}")
    level = _level(flux)
    if level < 1e-24 or _LIKE_JANSKY[0] < level < _LIKE_JANSKY[1] or (in_microns and bare and level > 1e-10):
        message = f"The flux (about {level:.1g}) has no unit, and may be f_ν or f_λ. {NAME_THE_FLUX_UNIT}"
        raise InputError(message, Refusal.AMBIGUOUS)
    return ("flux_unit_assumed",) if in_microns and level > 1e-10 else ()


def _level(values: Floats) -> float:
    """The typical size of the values, from a few hundred of them."""
    sample = np.abs(values[:: max(values.size // 200, 1)])
    sample = np.sort(sample[sample > 0])
    return float(sample[sample.size // 2]) if sample.size else 1e-17

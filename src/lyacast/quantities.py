"""Arrays that carry an astropy unit or a mask. astropy is imported only if a unit is there."""

from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.spectral_units import NOISE_POWERS, is_magnitude, parse_flux_unit, parse_wavelength_unit


def unit_of(values: Any) -> Any:
    """The unit of a Quantity or table column, masked or not; None if it has none or is dimensionless."""
    wrapped = values.data if isinstance(values, np.ma.MaskedArray) else None
    unit = getattr(values, "unit", getattr(wrapped, "unit", None))
    return unit if unit is not None and str(unit) else None


def plain_numbers(values: Any, what: str) -> Floats:
    """A native float64 copy, with NaN where `values` is masked."""
    check_size(max(getattr(values, "size", 1), 1), MAX_PIXELS, "pixels in a spectrum")
    try:
        with np.errstate(invalid="ignore"):
            numbers = np.array(getattr(values, "unmasked", values), dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be an array of numbers: {error}.") from error
    mask = getattr(values, "mask", None)
    if isinstance(mask, np.ndarray):
        numbers[mask] = np.nan
    return numbers


def to_angstrom(values: Floats, unit: Any) -> Floats:
    from astropy import units

    if parsed := parse_wavelength_unit(str(unit)):  # first, since astropy takes "A" for ampere
        return parsed.to_angstrom(values)
    if not unit.is_equivalent(units.AA, units.spectral()):
        raise InputError(f"The wavelength is in '{unit}', which is not a length, frequency or energy.")
    with np.errstate(divide="ignore"):
        return unit.to(units.AA, values, units.spectral())


def flambda_factor(wavelength: Floats, unit: Any) -> tuple[Any, bool]:
    """What turns a flux into f_λ, and whether that is then in erg/s/cm²/Å."""
    from astropy import units

    if is_magnitude(str(unit)):
        raise InputError(f"The flux is in {unit}. Convert magnitudes to a flux density first.")
    flambda, density = units.Unit("erg/(s cm2 Angstrom)"), units.spectral_density(wavelength * units.AA)
    if unit.is_equivalent(flambda, density):
        return unit.to(flambda, 1.0, density), True
    parsed = parse_flux_unit(str(unit))
    return (parsed.to_flambda(wavelength), parsed.absolute) if parsed else (1.0, False)


def sigma_in_flux_units(wavelength: Floats, kind: str, unit: Any, flux_unit: Any) -> Any:
    """The size, in the flux's unit, of a σ whose error, variance or ivar is 1 in `unit`."""
    from astropy import units

    if flux_unit is not None and kind == "error" and unit == flux_unit:
        return 1.0
    try:
        sigma_unit = unit ** (1 / NOISE_POWERS[kind])
        return sigma_unit.to(flux_unit, 1.0, units.spectral_density(wavelength * units.AA))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"The {kind} is in {unit}, which does not suit a flux in {flux_unit or 'no unit'}."
        ) from error

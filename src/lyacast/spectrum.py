"""One object's spectrum, in the units that the rest of lyacast assumes."""

from __future__ import annotations

from typing import Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.pixels import air_to_vacuum, ascending, estimate_ivar, to_ivar
from lyacast.units import flambda_factor, sigma_in_flux_units, to_angstrom, unit_of

FLUX_UNIT = "erg / (s cm2 Angstrom)"  # of a calibrated spectrum
MIN_REDSHIFT, MAX_REDSHIFT = -0.01, 20.0
_PIXEL_ARGUMENTS = {"wavelength", "flux", "ivar", "error", "variance", "air"}


class Spectrum:
    """A one-dimensional spectrum.

    Give the noise as one of `ivar`, `error` (1σ) or `variance`; without any it is estimated from the
    pixel-to-pixel scatter. Quantities are converted, and plain numbers are taken as Å and f_λ. `air` declares
    air wavelengths. Masked or non-finite pixels become bad pixels, and those with no positive wavelength are
    dropped. The arrays are copied.

    Attributes:
        wavelength: observed vacuum Å, strictly ascending, float64.
        flux: f_λ, finite everywhere; erg/s/cm²/Å if `calibrated`, else the unit it came in.
        ivar: inverse variance of `flux`; 0 marks a bad pixel.
        z: redshift, or None until it is given.
        z_err: 1σ error of `z` (in z, not km/s), or None if unknown.
        name: the object's label.
        calibrated: whether the flux unit was known.
        resolution: resolving power λ/FWHM, or None if unknown.
        flags: what was assumed in reading it, such as "noise_estimated".
        position: right ascension and declination in degrees, if a survey's file gave them.
        catalog_row: the row of the redshift catalogue that matched, counted from 0.
    """

    wavelength: Floats
    flux: Floats
    ivar: Floats
    z: float | None = None
    z_err: float | None = None
    name: str = ""
    calibrated: bool = False
    resolution: float | None = None
    flags: tuple[str, ...] = ()
    position: tuple[float, float] | None = None
    catalog_row: int | None = None

    def __init__(
        self,
        wavelength: Any,
        flux: Any,
        *,
        ivar: Any = None,
        error: Any = None,
        variance: Any = None,
        air: bool = False,
        z: float | None = None,
        z_err: float | None = None,
        name: str = "",
        calibrated: bool = False,
        resolution: float | None = None,
        flags: tuple[str, ...] = (),
        position: tuple[float, float] | None = None,
        catalog_row: int | None = None,
    ) -> None:
        noises = {"ivar": ivar, "error": error, "variance": variance}
        given = [kind for kind, values in noises.items() if values is not None]
        if len(given) > 1:
            raise InputError(f"Give the noise once, not as both {' and '.join(given)}.")

        grid, values = _plain_numbers(wavelength, "wavelength"), _plain_numbers(flux, "flux")
        _check_shapes(grid, values, "flux")
        if unit_of(wavelength) is not None:
            grid = to_angstrom(grid, unit_of(wavelength))
        weight = np.ones_like(values)
        if given:
            weight = _weights(given[0], noises[given[0]], grid, unit_of(flux))
        with np.errstate(all="ignore"):
            if unit_of(flux) is not None:
                factor, calibrated = flambda_factor(grid, unit_of(flux))
                values, weight = values * factor, weight / factor**2
            finite = np.isfinite(values)
            values[~finite] = 0.0
            weight[~(finite & (weight > 0) & (weight < np.inf))] = 0.0

        grid, values, weight = ascending(grid, values, weight)
        if not given:
            weight, flags = estimate_ivar(values, weight > 0), (*flags, "noise_estimated")
        self.wavelength, self.flux, self.ivar = air_to_vacuum(grid) if air else grid, values, weight
        self._label(
            z=z,
            z_err=z_err,
            name=name,
            calibrated=calibrated,
            resolution=resolution,
            flags=flags,
            position=position,
            catalog_row=catalog_row,
        )

    @classmethod
    def unchecked(cls, wavelength: Floats, flux: Floats, ivar: Floats, **labels: Any) -> Spectrum:
        """Wrap arrays that already keep the attributes' promises, without copying or looking at them."""
        spectrum = cls.__new__(cls)
        spectrum.wavelength, spectrum.flux, spectrum.ivar = wavelength, flux, ivar
        spectrum._label(**labels)
        return spectrum

    def replace(self, **changes: Any) -> Spectrum:
        """A copy with some attributes changed, such as `z` or `flux`. New labels alone share the arrays."""
        attributes = {**vars(self), **changes}
        if _PIXEL_ARGUMENTS.isdisjoint(changes):
            return Spectrum.unchecked(**attributes)
        if "ivar" not in changes and ("error" in changes or "variance" in changes):
            del attributes["ivar"]
        return Spectrum(**attributes)

    def _label(self, **labels: Any) -> None:
        if unknown := labels.keys() - Spectrum.__annotations__:
            raise TypeError(f"A Spectrum has no attribute {min(unknown)}.")
        vars(self).update(labels)
        self.z, self.z_err = check_redshift(self.z, self.z_err)
        self.resolution = number_within(self.resolution, 1.0, 1e7, "The resolving power")
        self.name, self.calibrated = str(self.name), bool(self.calibrated)
        self.flags = tuple(dict.fromkeys(self.flags))

    def __repr__(self) -> str:
        span = f"{self.wavelength[0]:.0f}–{self.wavelength[-1]:.0f} Å"
        return f"Spectrum({self.name!r}, {self.wavelength.size:,} pixels, {span}, z={self.z})"


def check_redshift(z: Any, z_err: Any = None) -> tuple[float | None, float | None]:
    """A redshift and its error as floats or None; values that cannot be either are refused."""
    return (
        number_within(z, MIN_REDSHIFT, MAX_REDSHIFT, "The redshift"),
        number_within(z_err, 0.0, 1.0, "The redshift error (in z, not km/s)"),
    )


def number_within(value: Any, low: float, high: float, what: str) -> float | None:
    """`value` as a float between two bounds. None passes through."""
    if value is None:
        return None
    try:
        number = np.nan if value is np.ma.masked else float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not low <= number <= high:
        raise InputError(f"{what} must be one number from {low:g} to {high:g}, not {value}.")
    return number


def _plain_numbers(values: Any, what: str) -> Floats:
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


def _check_shapes(wavelength: Floats, values: Floats, what: str) -> None:
    if wavelength.ndim != 1 or wavelength.shape != values.shape:
        raise InputError(
            f"The wavelength has shape {wavelength.shape} and the {what} {values.shape}. "
            "Give one-dimensional arrays of one length, for one object."
        )


def _weights(kind: str, noise: Any, wavelength: Floats, flux_unit: Any) -> Floats:
    """Inverse variance in the flux's own unit."""
    values = _plain_numbers(noise, kind)
    if values.ndim == 0:
        values = np.full(wavelength.shape, values)
    _check_shapes(wavelength, values, kind)
    if (unit := unit_of(noise)) is None:
        return to_ivar(kind, values)
    with np.errstate(all="ignore"):
        return to_ivar(kind, values) / sigma_in_flux_units(wavelength, kind, unit, flux_unit) ** 2

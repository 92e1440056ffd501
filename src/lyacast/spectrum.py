"""One object's spectrum, in the units that the rest of lyacast assumes."""

from types import EllipsisType
from typing import Any, Self

import numpy as np
from astropy import units as u
from numpy.typing import ArrayLike

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.fill import clean_weights
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.noise import doubt_noise
from lyacast.pixels import (
    finished,
    from_ivar,
    pixel_order,
    to_ivar,
)
from lyacast.units import flambda_factor, sigma_in_flux_units, to_angstrom, unit_of

FLUX_UNIT = "erg / (s cm2 Angstrom)"  # of a calibrated spectrum
# A stated redshift outside this range is a null marker or a mistake.
PLAUSIBLE_REDSHIFTS = (-0.01, 20.0)
PLAUSIBLE_EBV = (0.0, 5.0)
NOISE_ESTIMATED = "noise_estimated"
_PIXEL_ARGUMENTS = {"wavelength", "flux", "ivar", "error", "variance", "air"}


class Spectrum:
    """A one-dimensional spectrum.

    Quantities are converted, and plain numbers are taken as Å and f_λ. Masked or non-finite pixels become bad
    pixels, as do runs of one repeated flux, and those with no positive wavelength are dropped. The arrays are
    copied.

    Args:
        wavelength: observed Å, or a Quantity of length, frequency or energy, in any order.
        flux: f_λ on any scale, or a Quantity of any flux density.
        ivar, error, variance: the noise, as one of inverse variance, 1σ and variance, in the flux's unit
            unless it has its own. Without any it is estimated from the pixel-to-pixel scatter.
        air: whether the wavelengths are in air.
        check_noise: whether to refuse a noise that the flux's own scatter contradicts.
        z, z_err, name, calibrated, resolution, ebv, dereddened, flags, position, catalog_row: the attributes.

    Attributes:
        wavelength: observed vacuum Å, strictly ascending, float64.
        flux: f_λ, finite everywhere; erg/s/cm²/Å if `calibrated`, else the unit it came in.
        ivar: inverse variance of `flux`; 0 marks a bad pixel.
        z: redshift, or None until it is given.
        z_err: 1σ error of `z` (in z, not km/s), or None if unknown.
        name: the object's label.
        calibrated: whether the flux unit was known.
        resolution: resolving power λ/FWHM, or None if unknown.
        ebv: the Milky Way's E(B−V) towards the object in magnitudes, or None if unknown.
        dereddened: whether `flux` is already corrected for that dust. If not, only luminosities are.
        flags: what was assumed in reading it, such as "noise_estimated".
        position: right ascension and declination in degrees, if a survey's file gave them.
        catalog_row: the row of the redshift catalogue that matched, counted from 0.

    Raises:
        InputError: for arrays of different lengths, a unit of the wrong kind, an impossible redshift, or a
            noise that is not of the kind given.

    Example:
        >>> import lyacast
        >>> from astropy import units as u
        >>> lyacast.Spectrum([500, 501, 502] * u.nm, [2.0, 2.1, 1.9], error=0.1, z=2.5, name="q")
        Spectrum('q', 3 pixels, 5000–5020 Å, z=2.5)
    """

    wavelength: Floats
    flux: Floats
    ivar: Floats
    z: float | None = None
    z_err: float | None = None
    name: str = ""
    calibrated: bool = False
    resolution: float | None = None
    ebv: float | None = None
    dereddened: bool = False
    flags: tuple[str, ...] = ()
    position: tuple[float, float] | None = None
    catalog_row: int | None = None

    def __init__(
        self,
        wavelength: ArrayLike,
        flux: ArrayLike,
        *,
        ivar: ArrayLike | None = None,
        error: ArrayLike | None = None,
        variance: ArrayLike | None = None,
        air: bool = False,
        check_noise: bool = True,
        z: float | None = None,
        z_err: float | None = None,
        name: str = "",
        calibrated: bool = False,
        resolution: float | None = None,
        ebv: float | None = None,
        dereddened: bool = False,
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
        wavelength_unit, flux_unit = unit_of(wavelength), unit_of(flux)
        if wavelength_unit is not None:
            grid = to_angstrom(grid, wavelength_unit)
        weight = _weights(given[0], noises[given[0]], grid, flux_unit) if given else np.ones_like(values)
        order = pixel_order(grid)
        grid, values, weight = grid[order], values[order], weight[order]
        good = clean_weights(values, weight)
        if given and check_noise:
            _check_noise(grid, values[good], weight[good], given[0])
        if flux_unit is not None:
            with np.errstate(all="ignore"):
                factor, calibrated = flambda_factor(grid, flux_unit)
                values, weight = values * factor, weight / factor**2
        self.wavelength, self.flux, self.ivar = finished(grid, values, weight, air=air, estimate=not given)
        flags = flags if given else (*flags, NOISE_ESTIMATED)
        self.z, self.z_err, self.name, self.calibrated = z, z_err, name, calibrated
        self.resolution, self.ebv, self.dereddened, self.flags = resolution, ebv, dereddened, flags
        self.position, self.catalog_row = position, catalog_row
        self._check_labels()

    @classmethod
    def unchecked(cls, wavelength: Floats, flux: Floats, ivar: Floats, *, calibrated: bool = False) -> Self:
        """Wrap arrays that already keep the attributes' promises, without copying or looking at them.

        Args:
            wavelength, flux, ivar, calibrated: the attributes of these names.
        """
        spectrum = cls.__new__(cls)
        spectrum.wavelength, spectrum.flux, spectrum.ivar = wavelength, flux, ivar
        spectrum.calibrated = calibrated
        return spectrum

    def replace(
        self,
        *,
        wavelength: ArrayLike | EllipsisType = ...,
        flux: ArrayLike | EllipsisType = ...,
        ivar: ArrayLike | EllipsisType | None = ...,
        error: ArrayLike | EllipsisType | None = ...,
        variance: ArrayLike | EllipsisType | None = ...,
        air: bool | EllipsisType = ...,
        z: float | EllipsisType | None = ...,
        z_err: float | EllipsisType | None = ...,
        name: str | EllipsisType = ...,
        calibrated: bool | EllipsisType = ...,
        resolution: float | EllipsisType | None = ...,
        ebv: float | EllipsisType | None = ...,
        dereddened: bool | EllipsisType = ...,
        flags: tuple[str, ...] | EllipsisType = ...,
        position: tuple[float, float] | EllipsisType | None = ...,
        catalog_row: int | EllipsisType | None = ...,
    ) -> "Spectrum":
        """A copy with what is given changed, and the rest kept.

        Args:
            wavelength, flux, ivar, error, variance, air: new pixels, as the class takes them.
            z, z_err, name, calibrated, resolution, ebv, dereddened, flags, position, catalog_row: new labels.
                If only these change, the copy shares the arrays.
        """
        changes = {key: value for key, value in locals().items() if key != "self" and value is not ...}
        attributes = vars(self) | changes
        if _PIXEL_ARGUMENTS.isdisjoint(changes):
            copy = Spectrum.__new__(Spectrum)
            vars(copy).update(attributes)
            copy._check_labels()
            return copy
        if is_new_noise := "ivar" not in changes and ("error" in changes or "variance" in changes):
            del attributes["ivar"]
        return Spectrum(**attributes, check_noise=is_new_noise)

    def _check_labels(self) -> None:
        self.z, self.z_err = check_redshift(self.z, self.z_err)
        self.resolution = number_within(self.resolution, 1.0, 1e7, "The resolving power")
        self.ebv = number_within(self.ebv, *PLAUSIBLE_EBV, "E(B−V)")
        self.name, self.calibrated = str(self.name), bool(self.calibrated)
        self.flags = tuple(dict.fromkeys(self.flags))

    def __repr__(self) -> str:
        span = f"{self.wavelength[0]:.0f}–{self.wavelength[-1]:.0f} Å"
        return f"Spectrum({self.name!r}, {self.wavelength.size:,} pixels, {span}, z={self.z})"


def check_redshift(z: Any, z_err: Any = None) -> tuple[float | None, float | None]:
    """A redshift and its error as floats or None; values that cannot be either are refused."""
    return (
        number_within(z, *PLAUSIBLE_REDSHIFTS, "The redshift"),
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


def _check_noise(wavelength: Floats, flux: Floats, ivar: Floats, kind: str) -> None:
    if doubt := doubt_noise(wavelength, flux, from_ivar(kind, ivar), kind):
        advice = f"Give it as {doubt.kind}=" if doubt.kind else "Leave it out to have it estimated"
        raise InputError(f"The {kind} {doubt.reason}. {advice}.", Refusal.AMBIGUOUS)


def _weights(kind: str, noise: Any, wavelength: Floats, flux_unit: u.UnitBase | None) -> Floats:
    """Inverse variance in the flux's own unit."""
    values = _plain_numbers(noise, kind)
    if values.ndim == 0:
        values = np.full(wavelength.shape, values)
    _check_shapes(wavelength, values, kind)
    if (unit := unit_of(noise)) is None:
        return to_ivar(kind, values)
    with np.errstate(all="ignore"):
        return to_ivar(kind, values) / sigma_in_flux_units(wavelength, kind, unit, flux_unit) ** 2

"""What a user can say about spectrum files that the files do not say themselves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from astropy import units as u

from lyacast.errors import InputError
from lyacast.io.spectra.columns import NOISE_ROLES
from lyacast.spectrum import PLAUSIBLE_EBV, check_redshift, number_within
from lyacast.units import parse_flux_unit, parse_wavelength_unit

ROLES = ("wavelength", "flux", *NOISE_ROLES, "continuum", "good", "bad")


@dataclass(frozen=True, kw_only=True)
class SpectrumOptions:
    """Options of reading. Each overrides what the file says.

    Attributes:
        z, z_err: the redshift and its 1σ error.
        catalog: a table of redshifts, matched by file name, id, TARGETID or plate, MJD and fibre.
        z_column, id_column: the catalogue's columns of redshifts and of names, if their names do not show it.
        only_listed: leave out the objects that the catalogue lacks.
        select: names of the objects to take from a file that holds several.
        parts: the column or HDU that plays each role, as {"wavelength": 1, "flux": 0, "error": 2}.
            The roles are wavelength, flux, error, variance, ivar, continuum, and the masks good and bad.
        error_file: a FITS image with the 1σ error of a flux image.
        wave_unit: "angstrom", "nm", "um", "m", "log10" or "ln" (logarithms of Å).
        flux_unit: such as "uJy" or "1e-17 erg/s/cm2/A"; "flambda" or "fnu" for an arbitrary scale.
        air: True for air wavelengths, False for vacuum; None follows the file, or else takes vacuum.
        rest_frame: the wavelengths are already divided by 1 + z.
        resolution: resolving power λ/FWHM.
        join: further files that hold other arms or exposures of the same object.
        scale_match: bring joined pieces to one level where they overlap.
        check_noise: refuse a noise that the flux's own scatter contradicts.
        ebv: remove Galactic extinction from the flux with this E(B−V), in magnitudes. Without it the flux
            stays as observed, and luminosities are corrected by the file's own value.
        mask, mask_rest: ranges of observed and rest-frame Å to ignore, as [(7590, 7680)].

    Raises:
        InputError: for a value that cannot be right, or options that contradict each other.

    Example:
        >>> import lyacast
        >>> lyacast.SpectrumOptions(wave_unit="nm", mask=[(7590, 7680)]).mask
        ((7590.0, 7680.0),)
    """

    z: float | None = None
    z_err: float | None = None
    catalog: str | Path | None = None
    z_column: str | None = None
    id_column: str | None = None
    only_listed: bool = False
    select: Any = ()
    parts: Mapping[str, str | int] = field(default_factory=dict, hash=False)
    error_file: str | Path | None = None
    wave_unit: str | None = None
    flux_unit: str | None = None
    air: bool | None = None
    rest_frame: bool = False
    resolution: float | None = None
    join: Sequence[str | Path] = ()
    scale_match: bool = True
    check_noise: bool = True
    ebv: float | None = None
    mask: Sequence[tuple[float, float]] = ()
    mask_rest: Sequence[tuple[float, float]] = ()

    def __post_init__(self) -> None:
        z, z_err = check_redshift(self.z, self.z_err)
        names = self.select if isinstance(self.select, list | tuple | set) else [self.select]
        # Absolute paths, since a worker on another machine may start in another folder.
        plain = {
            "z": z,
            "z_err": z_err,
            "ebv": number_within(self.ebv, *PLAUSIBLE_EBV, "E(B−V)"),
            "resolution": number_within(self.resolution, 1.0, 1e7, "The resolving power"),
            "wave_unit": None if self.wave_unit is None else str(self.wave_unit),
            "flux_unit": None if self.flux_unit is None else str(self.flux_unit),
            "catalog": self.catalog and _absolute(self.catalog),
            "error_file": self.error_file and _absolute(self.error_file),
            "join": tuple(map(_absolute, self.join)),
            "select": tuple(map(str, names)),
            "parts": {role: str(label) for role, label in (self.parts or {}).items()},
            "mask": _ranges(self.mask),
            "mask_rest": _ranges(self.mask_rest),
        }
        for name, value in plain.items():
            object.__setattr__(self, name, value)
        self._check()

    def _check(self) -> None:
        if self.z is not None and self.catalog:
            raise InputError("Give the redshift with `z=` or with `catalog=`, not both.")
        if (self.z_column or self.id_column or self.only_listed) and not self.catalog:
            raise InputError("`z_column=`, `id_column=` and `only_listed=True` need a `catalog=`.")
        if unknown := set(self.parts) - set(ROLES):
            raise InputError(f"`parts=` has no role '{min(unknown)}'. The roles are {', '.join(ROLES)}.")
        named = [label for role, label in self.parts.items() if role in NOISE_ROLES]
        if len(named) > 1 or (self.error_file and {*named} - {Path(self.error_file).name, "none"}):
            raise InputError("Name the noise once: in `parts=`, or with `error_file=`.")
        if self.error_file and self.join:
            raise InputError("One `error_file=` cannot serve several joined files.")
        if self.wave_unit and parse_wavelength_unit(self.wave_unit) is None:
            raise InputError(f"`wave_unit={self.wave_unit!r}` is not angstrom, nm, um, m, log10 or ln.")
        if self.flux_unit and parse_flux_unit(self.flux_unit) is None:
            raise InputError(
                f"`flux_unit={self.flux_unit!r}` is not a flux density such as uJy or '1e-17 erg/s/cm2/A'. "
                "For an arbitrary scale, say flambda or fnu."
            )

    @property
    def files(self) -> list[Path]:
        """The further files that these options read, which no output may replace."""
        return [Path(name) for name in (self.catalog, self.error_file, *self.join) if name]


def _absolute(path: str | Path) -> Path:
    return Path(path).expanduser().absolute()


def _ranges(ranges: Iterable[Any]) -> tuple[tuple[float, float], ...]:
    try:
        pairs = tuple((_angstrom(low), _angstrom(high)) for low, high in ranges)
    except (TypeError, ValueError) as error:
        raise InputError("Give masks as pairs of wavelengths in Å, such as [(7590, 7680)].") from error
    for low, high in pairs:
        if not low < high:
            raise InputError(f"The mask {low:g} to {high:g} Å is empty. Put the shorter wavelength first.")
    return pairs


def _angstrom(value: float | u.Quantity) -> float:
    return float(u.Quantity(value, u.AA).value)

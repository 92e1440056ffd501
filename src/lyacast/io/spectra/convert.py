"""From a file's own units to observed vacuum Å and f_λ: the one place where that happens."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lyacast import units
from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.fill import clean_weights
from lyacast.io.cells import is_null
from lyacast.io.spectra.axis import read_axis
from lyacast.io.spectra.columns import NOISE_ROLES, RawSpectrum, Roles, noise_advice, say_parts
from lyacast.io.spectra.flux_scale import check_unknown_flux, is_divided_by, stated_flux_unit
from lyacast.io.spectra.masks import unmasked
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.spellings import RELATIVE_NOISE
from lyacast.noise import doubt_noise
from lyacast.pixels import finished, from_ivar, pixel_order, to_ivar, typical_size
from lyacast.spectrum import NOISE_ESTIMATED, Spectrum

_PLAUSIBLE_FLUX = (1e-26, 1e-7)


class Converted(NamedTuple):
    """An object's pieces, and whether their flux had no unit and was taken as f_λ."""

    pieces: list[Spectrum]
    flux_assumed: bool


def convert(
    pieces: Sequence[Roles], raw: RawSpectrum, stretch: float, options: SpectrumOptions, notes: dict[str, str]
) -> Converted:
    """An object's pieces as spectra, with wavelengths times `stretch`. `notes` gets what was understood."""
    if not any(_has_noise(piece) for piece in pieces):
        pieces = [{role: piece[role] for role in piece if role not in NOISE_ROLES} for piece in pieces]
    notes.update({role: str(column) for role, column in pieces[0].items() if role != "continuum"})
    stored = [_StoredPiece(piece, raw, stretch, options, notes) for piece in pieces]
    if options.check_noise:
        _check_noise(stored, options)
    if filled := sum(piece.filled for piece in stored):
        notes["ignored"] = f"{filled:,} pixels that are fill, or whose errors are placeholders"
    return Converted([piece.spectrum() for piece in stored], any(piece.unit is None for piece in stored))


def _has_noise(piece: Roles) -> bool:
    """Pipelines that compute no errors leave the column blank or 0. An ivar of 0 does mean bad, though."""
    for kind in piece.keys() & NOISE_ROLES:
        noise = piece[kind].numbers()
        return bool((noise >= 0 if kind == "ivar" else noise > 0).any())
    return False


class _StoredPiece:
    """A piece's numbers as they are stored, which is how fill and the kind of noise show.

    Attributes:
        kind: of its noise; None if it has none.
        wavelength: Å, in the observed frame and the file's medium.
        flux, ivar: in the flux's own unit.
        good: the pixels with data.
        filled: how many more had a flux and a noise, and no mask.
        unit: of the flux; None if that is unknown.
    """

    def __init__(
        self, roles: Roles, raw: RawSpectrum, stretch: float, options: SpectrumOptions, notes: dict[str, str]
    ) -> None:
        self.roles, self._notes = roles, notes
        self.kind = next((role for role in NOISE_ROLES if role in roles), None)
        if len({roles[role].values.shape for role in ("wavelength", "flux", self.kind or "flux")}) > 1:
            raise InputError(
                "The wavelength, flux and noise differ in length. Name the right ones with `parts=`."
            )
        if self.kind and re.search(RELATIVE_NOISE, roles[self.kind].name):
            raise InputError(
                f"{roles[self.kind]} is relative to the flux. Make a 1σ error of it, or have the noise "
                f"estimated with {say_parts(options.parts, error='none')}."
            )
        self._axis = read_axis(roles["wavelength"], raw, options)
        self._order, notes["wavelength unit"] = pixel_order(self._axis.wavelength), self._axis.note
        self.wavelength = self._axis.wavelength[self._order] * stretch
        flux = roles["flux"].numbers()
        ivar = to_ivar(self.kind, roles[self.kind].numbers()) if self.kind else np.ones(flux.shape)
        usable = np.isfinite(flux) & ~is_null(flux) & unmasked(roles) & (ivar > 0)
        self.flux, self.ivar = flux[self._order], np.where(usable, ivar, 0.0)[self._order]
        self.good = clean_weights(self.flux, self.ivar)
        self.filled = np.count_nonzero(usable) - np.count_nonzero(self.good)

        self._continuum = self._divided_out(options)
        scaled = [roles["flux"]] if self._continuum is None else [roles["continuum"], roles["flux"]]
        self._unit_text = options.flux_unit or next(filter(None, map(stated_flux_unit, scaled)), "")
        self.unit = units.parse_flux_unit(self._unit_text)
        if self.kind and self.unit and self.unit.absolute and not options.flux_unit:
            own = units.parse_noise_unit(roles[self.kind].stated_unit, self.kind)
            if own and own.absolute and own != self.unit:
                with np.errstate(all="ignore"):
                    self.ivar *= (
                        self.unit.to_flambda(self.wavelength) / own.to_flambda(self.wavelength)
                    ) ** 2

    def _divided_out(self, options: SpectrumOptions) -> Floats | None:
        """The continuum, if the flux was divided by it."""
        column = self.roles.get("continuum")
        if column is None or column.values.shape != self.flux.shape or column.values.dtype.kind in "USO":
            return None
        continuum, order = column.numbers()[self._order], np.argsort(self.wavelength)
        if not is_divided_by(np.where(self.good, self.flux, np.nan)[order], continuum[order]):
            return None
        if "flux" in options.parts and "continuum" not in options.parts:
            raise InputError(
                f"The flux, {self.roles['flux']}, is continuum-normalised, which removes the emission lines "
                f"that a prediction reads. Multiply it by {column} with "
                f"{say_parts(options.parts, continuum=column.label)}.",
                Refusal.AMBIGUOUS,
            )
        self._notes["continuum"] = f"{column}, which multiplies the normalised flux"
        return np.where(continuum > 0, continuum, np.nan)

    def spectrum(self) -> Spectrum:
        factor: Floats | float = 1.0 if self._continuum is None else self._continuum
        unit, text, axis = self.unit, self._unit_text, self._axis
        if unit:
            flags: tuple[str, ...] = ("not_flux_calibrated",) if unit.counts else ()
        else:
            flags = check_unknown_flux(
                (self.flux * factor)[self.good], text, axis.in_microns, axis.unlabelled
            )
            unit, text = units.FluxUnit(), f"{text or 'not stated'}; taken as f_λ on any scale"
        with np.errstate(all="ignore"):
            factor = factor * unit.to_flambda(self.wavelength)
            flux, ivar = self.flux * factor, self.ivar / factor**2
        # Headers often keep their unit after the flux has been multiplied by 1e17 or normalised.
        calibrated = unit.absolute and _PLAUSIBLE_FLUX[0] < typical_size(flux[self.good]) < _PLAUSIBLE_FLUX[1]
        ruled_out = unit.absolute and not calibrated
        self._notes["flux unit"] = f"{text}, but the values rule that scale out" if ruled_out else text
        pixels = finished(self.wavelength, flux, ivar, air=axis.in_air, estimate=not self.kind)
        spectrum = Spectrum.unchecked(*pixels, calibrated=calibrated)
        spectrum.flags = flags if self.kind else (*flags, NOISE_ESTIMATED)
        return spectrum


def _check_noise(pieces: list[_StoredPiece], options: SpectrumOptions) -> None:
    """Refuse a column that cannot be its kind of noise. It has one meaning, so pieces are judged together."""
    if (kind := pieces[0].kind) is None:
        return
    alike = [piece for piece in pieces if piece.kind == kind]
    flux = np.concatenate([piece.flux[piece.good] for piece in alike])
    ivar = np.concatenate([piece.ivar[piece.good] for piece in alike])
    if doubt := doubt_noise(alike[0].wavelength, flux, from_ivar(kind, ivar), kind):
        column = pieces[0].roles[kind]
        raise InputError(
            f"The noise, {column}, {doubt.reason}. {noise_advice(options.parts, doubt.kind, column)}",
            Refusal.AMBIGUOUS,
        )

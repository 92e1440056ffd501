"""One object's finished spectrum: its redshift, its pieces joined, its frame, its masks and its dust."""

from itertools import compress

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.axis import is_rest_frame
from lyacast.io.spectra.columns import RawSpectrum
from lyacast.io.spectra.convert import convert
from lyacast.io.spectra.flux_scale import check_unknown_slope
from lyacast.io.spectra.join import join_spectra
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.redshifts import CatalogEntry
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.physics.extinction import galactic_transmission
from lyacast.spectrum import Spectrum


def assemble(
    group: list[RawSpectrum],
    name: str,
    entry: CatalogEntry | None,
    options: SpectrumOptions,
    notes: dict[str, str],
) -> Spectrum:
    """`group` has the object as each of the files to join holds it. What was understood goes into `notes`."""
    own = next((raw for raw in group if raw.z is not None), group[0])
    z, z_err, notes["redshift"] = own.z, None, own.z_origin
    flags = ["pipeline_redshift_warning"] if own.z_doubted else []
    if options.z is not None:
        z, flags, notes["redshift"] = options.z, [], "given"
    elif entry is not None and entry.z is not None:
        z, z_err, flags, notes["redshift"] = entry.z, entry.z_err, [], str(options.catalog)
    elif options.catalog and z is not None:
        flags.append("redshift_not_from_catalog")

    pieces = [_pixels(raw, z, options, notes if raw is group[0] else {}) for raw in group]
    spectrum = _with_dust(join_spectra(pieces, scale_match=options.scale_match), group, options)
    rest = [np.multiply(ends, _stretch(z, "`mask_rest=`")) for ends in options.mask_rest]
    for low, high in (*options.mask, *rest):
        is_masked = (spectrum.wavelength >= low) & (spectrum.wavelength <= high)
        spectrum = spectrum.replace(ivar=np.where(is_masked, 0.0, spectrum.ivar))
    lowest_resolution = min((raw.resolution for raw in group if raw.resolution), default=None)
    return spectrum.replace(
        name=(entry and entry.name) or name,
        z=z,
        z_err=z_err if options.z_err is None else options.z_err,
        resolution=options.resolution or lowest_resolution,
        flags=(*spectrum.flags, *(flag for raw in group for flag in raw.flags), *flags),
        position=group[0].position,
        catalog_row=None if entry is None else entry.row,
    )


def _pixels(raw: RawSpectrum, z: float | None, options: SpectrumOptions, notes: dict[str, str]) -> Spectrum:
    """One object's pieces, converted, joined and in the observed frame."""
    given = list(raw.pieces)
    pieces = [piece for piece in given if not isinstance(piece, Spectrum)]
    if not pieces:
        return _joined([piece for piece in given if isinstance(piece, Spectrum)], options, notes)
    axes = [piece["wavelength"] for piece in pieces]
    check_size(sum(axis.values.size for axis in axes), MAX_PIXELS, "pixels in a spectrum")
    if len(axes) > 1:
        # An order that was never extracted has no wavelengths at all.
        pieces = list(compress(pieces, [(axis.numbers() > 0).sum() > 1 for axis in axes])) or pieces[:1]
    at_rest = options.rest_frame or is_rest_frame(axes[0])
    converted = convert(pieces, raw, _stretch(z, "A rest-frame spectrum") if at_rest else 1.0, options, notes)
    spectrum = _joined(converted.pieces, options, notes)
    if converted.flux_assumed and z is not None:
        spectrum = spectrum.replace(flags=(*spectrum.flags, *check_unknown_slope(spectrum, z)))
    if at_rest:
        notes["frame"] = "rest, multiplied by 1 + z"
        # People scale such a flux by 1, by 1 + z or by its cube, and files do not say which.
        if spectrum.calibrated and "obs" not in pieces[0]["flux"].name:
            return spectrum.replace(calibrated=False, flags=(*spectrum.flags, "flux_frame_unknown"))
    return spectrum


def _joined(pieces: list[Spectrum], options: SpectrumOptions, notes: dict[str, str]) -> Spectrum:
    if len(pieces) > 1:
        notes["pieces"] = f"{len(pieces)} joined"
    return join_spectra(pieces, scale_match=options.scale_match, calibrated_together=True)


def _stretch(z: float | None, needed_by: str) -> float:
    if z is None:
        raise InputError(f"{needed_by} needs the redshift. Give `z=` or `catalog=`.", Refusal.NO_REDSHIFT)
    return 1 + z


def _with_dust(spectrum: Spectrum, group: list[RawSpectrum], options: SpectrumOptions) -> Spectrum:
    """With the file's Galactic E(B−V) noted, or with the user's removed from the flux."""
    is_removed = any(raw.dereddened for raw in group)
    if options.ebv is None or (is_removed and not options.ebv):
        return spectrum.replace(ebv=next((raw.ebv for raw in group if raw.ebv), None), dereddened=is_removed)
    if is_removed:
        raise InputError("Its header says that Galactic dust is already removed, so leave `ebv=` out.")
    if not options.ebv:
        return spectrum.replace(ebv=0.0)
    passed = galactic_transmission(spectrum.wavelength, options.ebv)
    return spectrum.replace(
        flux=spectrum.flux / passed, ivar=spectrum.ivar * passed**2, ebv=options.ebv, dereddened=True
    )

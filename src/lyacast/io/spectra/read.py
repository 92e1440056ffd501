"""From a file to its spectra: the choice of objects, their catalogue rows, and what went wrong."""

import os
import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy import units as u

from lyacast.errors import InputError, Refusal, listing
from lyacast.io.spectra.assemble import assemble
from lyacast.io.spectra.columns import RawSpectrum
from lyacast.io.spectra.detect import IMAGE, read_raw
from lyacast.io.spectra.formats.by_specutils import NOISE_KINDS
from lyacast.io.spectra.formats.cards import comment_labels
from lyacast.io.spectra.hints import ALL_MASKED
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.redshifts import load_catalog
from lyacast.io.spectra.sources import file_stem
from lyacast.spectrum import Spectrum

_SAME_REDSHIFT = 0.05


class Unreadable(NamedTuple):
    """A file or object that could not be read, and why."""

    name: str
    reason: str
    kind: Refusal = Refusal.UNREADABLE


def read_spectrum(
    path: str | Path | Sequence[str | Path],
    z: float | None = None,
    *,
    z_err: float | None = None,
    catalog: str | Path | None = None,
    z_column: str | None = None,
    id_column: str | None = None,
    only_listed: bool = False,
    select: str | int | Collection[str | int] = (),
    parts: Mapping[str, str | int] | None = None,
    error_file: str | Path | None = None,
    wave_unit: str | u.UnitBase | None = None,
    flux_unit: str | u.UnitBase | u.Quantity | None = None,
    air: bool | None = None,
    rest_frame: bool = False,
    resolution: float | None = None,
    join: Sequence[str | Path] = (),
    scale_match: bool = True,
    check_noise: bool = True,
    ebv: float | None = None,
    mask: Sequence[tuple[float, float]] = (),
    mask_rest: Sequence[tuple[float, float]] = (),
) -> Spectrum:
    """Read one object's spectrum. Each keyword overrides what the file says.

    Args:
        path: a file of any known format, or a list of files to join.
        z, z_err: the redshift and its 1σ error. Without them it is the catalogue's or the file's, or None.
        catalog: a table of redshifts, matched by file name, id, TARGETID or plate, MJD and fibre.
        z_column, id_column: the catalogue's columns of redshifts and of names, if their names do not show it.
        only_listed: leave out the objects that the catalogue lacks.
        select: the name of the object to take from a file that holds several.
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

    Returns:
        The spectrum, in observed vacuum Å and f_λ.

    Raises:
        InputError: if the file is damaged, holds several objects or no good pixel, or leaves a column or a
            unit in doubt.

    Example:
        >>> import lyacast
        >>> lyacast.write_table({"wave": [500, 501], "flux": [2.0, 2.1], "err": [0.1, 0.1]}, "q.csv")
        >>> lyacast.read_spectrum("q.csv", z=2.5, wave_unit="nm")
        Spectrum('q', 2 pixels, 5000–5010 Å, z=2.5)
    """
    if not isinstance(path, str | os.PathLike):
        if not isinstance(path, list | tuple | np.ndarray) or not len(path):
            raise InputError("Give the path of a spectrum, or a list of the paths to join.")
        path, join = path[0], (*path, *join)
    spectra = _readable(path, locals())
    if len(spectra) != 1:
        raise InputError(
            f"{path} holds {len(spectra)} objects ({listing([spectrum.name for spectrum in spectra])}). "
            "Choose one with `select='NAME'`, or take them all with read_spectra.",
            Refusal.AMBIGUOUS,
        )
    if not spectra[0].ivar.any():
        raise InputError(f"{path}: {ALL_MASKED}", Refusal.NO_COVERAGE)
    return spectra[0]


def read_spectra(
    path: str | Path,
    z: float | None = None,
    *,
    z_err: float | None = None,
    catalog: str | Path | None = None,
    z_column: str | None = None,
    id_column: str | None = None,
    only_listed: bool = False,
    select: str | int | Collection[str | int] = (),
    parts: Mapping[str, str | int] | None = None,
    error_file: str | Path | None = None,
    wave_unit: str | u.UnitBase | None = None,
    flux_unit: str | u.UnitBase | u.Quantity | None = None,
    air: bool | None = None,
    rest_frame: bool = False,
    resolution: float | None = None,
    join: Sequence[str | Path] = (),
    scale_match: bool = True,
    check_noise: bool = True,
    ebv: float | None = None,
    mask: Sequence[tuple[float, float]] = (),
    mask_rest: Sequence[tuple[float, float]] = (),
) -> list[Spectrum]:
    """Read every object of a file, such as a DESI coadd.

    Args:
        path: a file of any known format.
        select: the names of the objects to take; by default, all.
        z, z_err, catalog, z_column, id_column, only_listed: the redshifts, as for `read_spectrum`.
        parts, error_file, wave_unit, flux_unit, air, rest_frame, resolution: what the file holds, likewise.
        join, scale_match, check_noise, ebv, mask, mask_rest: what to do to each spectrum, likewise.

    Returns:
        The spectra, in the file's order. One whose pixels are all bad keeps its place. One that cannot be
        read is left out, with a warning.

    Raises:
        InputError: if no object can be read.

    Example:
        >>> import lyacast
        >>> pixels = {"id": list("aaabbb"), "wave": [5000, 5001, 5002] * 2, "flux": [2.0] * 6}
        >>> lyacast.write_table(pixels, "two.csv")
        >>> [spectrum.name for spectrum in lyacast.read_spectra("two.csv")]
        ['a', 'b']
    """
    return _readable(path, locals())


def _readable(path: Any, arguments: Mapping[str, Any]) -> list[Spectrum]:
    """The objects that can be read with the options that are among a function's arguments."""
    options = SpectrumOptions(**{field.name: arguments[field.name] for field in fields(SpectrumOptions)})
    results = [result for result, _ in read_file(Path(path).expanduser(), options)]
    spectra = [result for result in results if isinstance(result, Spectrum)]
    for fault in (result for result in results if isinstance(result, Unreadable)):
        if not spectra:
            raise InputError(fault.reason, fault.kind)
        warnings.warn(fault.reason, stacklevel=3)
    return spectra


def read_objects(path: str | Path, options: SpectrumOptions | None = None) -> list[Spectrum | Unreadable]:
    """Read a file for a batch: a bad file or object gives an Unreadable instead of an exception."""
    options = options or SpectrumOptions()
    try:
        results = [result for result, _ in read_file(Path(path), options)]
    except InputError as error:
        return [Unreadable(file_stem(path), str(error), error.kind)]
    for place, result in enumerate(results):
        if isinstance(result, Unreadable):
            continue
        if not result.ivar.max() > 0:
            results[place] = Unreadable(result.name, f"{path}: {ALL_MASKED}", Refusal.NO_COVERAGE)
        elif result.z is None and options.catalog:
            reason = f"{options.catalog} gives no redshift for {result.name}. Add it, or use `only_listed=`."
            results[place] = Unreadable(result.name, reason, Refusal.NO_REDSHIFT)
    return results


def as_spectrum(source: Any, z: float | None = None) -> Spectrum:
    """A Spectrum from a Spectrum, a specutils spectrum or a path. `z`, if given, replaces its redshift."""
    if isinstance(source, str | os.PathLike):
        return read_spectrum(Path(source), z)
    if hasattr(source, "spectral_axis"):
        source = _from_specutils(source)
    if not isinstance(source, Spectrum):
        raise InputError(
            f"A {type(source).__name__} is not a spectrum. Give a path, a specutils Spectrum, or "
            "lyacast.Spectrum(wavelength, flux, error=error, z=z)."
        )
    return source if z is None else source.replace(z=z)


def _from_specutils(source: Any) -> Spectrum:
    noise = {}
    if (uncertainty := source.uncertainty) is not None:
        if uncertainty.uncertainty_type not in NOISE_KINDS:
            raise InputError("The spectrum's uncertainty is of unknown kind. Make it a StdDevUncertainty.")
        noise[NOISE_KINDS[uncertainty.uncertainty_type]] = uncertainty.quantity
    flux = source.flux if source.mask is None else np.where(source.mask, np.nan, source.flux)
    header = comment_labels([], dict(source.meta.get("header") or {}))
    in_air = str(getattr(getattr(source.wcs, "wcs", None), "ctype", "")).count("AWAV") > 0
    # specutils reports 0 for a redshift that was never set.
    spectrum = Spectrum(
        source.spectral_axis.quantity, flux, air=in_air, z=float(source.redshift) or None, **noise
    )
    return spectrum.replace(ebv=header.ebv, dereddened=header.dereddened)


def read_file(path: Path, options: SpectrumOptions) -> list[tuple[Spectrum | Unreadable, dict[str, str]]]:
    """Every object of a file, with notes of what was understood on the way to it.

    A fault of the file raises InputError, and a fault of one object makes it Unreadable.
    """
    catalog = load_catalog(options.catalog, options.z_column, options.id_column) if options.catalog else None
    kind, everything = _raw_spectra(path, options)
    chosen = _selected(path, everything, options)
    if len(chosen) > 1 and options.z is not None and not options.join:
        raise InputError(
            f"{path} holds {len(chosen)} objects ({listing([raw.name for raw in chosen])}), which one "
            "redshift cannot fit. Choose one with `select='NAME'`, give `catalog=`, or `join=` them as one.",
            Refusal.AMBIGUOUS,
        )
    groups = [_to_join(path, chosen, options)] if options.join else [[raw] for raw in chosen]
    own_file = path if len(everything) == 1 or options.join else None

    readings, source = [], " + ".join(map(str, options.join or [path]))
    for group in groups:
        first = group[0]
        name, notes = first.name or file_stem(path), {"format": kind, **first.notes}
        names = [first.name, *([file_stem(path), path.name] if own_file else []), *first.aliases]
        try:
            entry = catalog.find(filter(None, names), own_file) if catalog else None
            if options.only_listed and (entry is None or entry.z is None):
                continue
            with _blaming(source if own_file else f"{source}, object {name}"):
                result: Spectrum | Unreadable = assemble(group, name, entry, options, notes)
        except InputError as error:
            result = Unreadable(name, str(error), error.kind)
        readings.append((result, notes))
    return readings


@contextmanager
def _blaming(source: Path | str) -> Iterator[None]:
    """Turn whatever a bad file causes into one message that names it."""
    try:
        yield
    except InputError as error:
        cause = f"{str(error).rstrip('.')}."
        raise InputError(cause if error.file == str(source) else f"{source}: {cause}", error.kind) from error
    except OSError as error:
        message = f"Cannot read {error.filename or source}: {error.strerror or error}."
        raise InputError(message, Refusal.UNREADABLE) from error
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        message = f"{source} is corrupt, or is not laid out as its format should be ({error})."
        raise InputError(message, Refusal.UNREADABLE) from error


def _raw_spectra(path: Path, options: SpectrumOptions) -> tuple[str, list[RawSpectrum]]:
    with _blaming(path):
        kind, spectra = read_raw(path, options)
        if options.error_file and kind != IMAGE:
            raise InputError(f"`error_file=` goes with a FITS image, and this is read as: {kind}.")
    return kind, spectra


def _selected(path: Path, spectra: list[RawSpectrum], options: SpectrumOptions) -> list[RawSpectrum]:
    wanted, names = set(options.select), [raw.name or file_stem(path) for raw in spectra]
    chosen = [raw for raw, name in zip(spectra, names, strict=True) if wanted & {name, *raw.aliases}]
    if wanted and not chosen:
        raise InputError(f"{path} has no object {' or '.join(sorted(wanted))}, only: {listing(names)}.")
    return chosen or spectra


def _to_join(path: Path, chosen: list[RawSpectrum], options: SpectrumOptions) -> list[RawSpectrum]:
    """One object from each of the files; or, if there is only one file, all that were chosen from it."""
    files = [(path, chosen)]
    for other in (Path(other) for other in options.join if other != path.absolute()):
        spectra = _raw_spectra(other, options)[1]
        files.append((other, _selected(other, spectra, options) if len(spectra) > 1 else spectra))
    if len(files) == 1:
        return chosen
    for file, spectra in files:
        if len(spectra) > 1:
            names = listing([raw.name for raw in spectra])
            message = f"{file} holds several objects ({names}). Choose the one to join with `select='NAME'`."
            raise InputError(message, Refusal.AMBIGUOUS)
    redshifts = [raw.z for _, [raw] in files if raw.z is not None]
    if options.z is None and redshifts and np.ptp(redshifts) > _SAME_REDSHIFT:
        raise InputError(
            f"The files to join give redshifts from {min(redshifts):.3f} to {max(redshifts):.3f}. "
            "If they really are one object, give its redshift with `z=`.",
            Refusal.AMBIGUOUS,
        )
    return [raw for _, [raw] in files]

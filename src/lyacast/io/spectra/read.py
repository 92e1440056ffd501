"""The ways in: a file, several files of one object, or a spectrum that is already in memory."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.errors import InputError, listing
from lyacast.io.spectra.hints import ALL_MASKED
from lyacast.io.spectra.objects import Unreadable, read_file
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import file_stem
from lyacast.spectrum import Spectrum

__all__ = ["Unreadable", "as_spectrum", "read_objects", "read_spectra", "read_spectrum"]


def read_spectrum(
    path: str | Path | Sequence[str | Path], z: float | None = None, **options: Any
) -> Spectrum:
    """Read one object's spectrum from a file, or from a list of files that are joined.

    The redshift is `z`, or else the file's own, or else None. `options` are those of SpectrumOptions.
    """
    if not isinstance(path, str | os.PathLike):
        if not isinstance(path, list | tuple | np.ndarray) or not len(path):
            raise InputError("Give the path of a spectrum, or a list of the paths to join.")
        options["join"] = tuple(path)
        path = path[0]
    spectra = read_spectra(path, z, **options)
    if len(spectra) != 1:
        raise InputError(
            f"{path} holds {len(spectra)} objects ({listing([spectrum.name for spectrum in spectra])}). "
            "Choose one with select=NAME (--select), or take them all with read_spectra."
        )
    if not spectra[0].ivar.any():
        raise InputError(f"{path}: {ALL_MASKED}")
    return spectra[0]


def read_spectra(path: str | Path, z: float | None = None, **options: Any) -> list[Spectrum]:
    """Read every object of a file.

    One whose pixels are all bad keeps its place in the list. One that cannot be read is left out with a
    warning, or raises InputError if no other can.
    """
    results = [
        reading.result for reading in read_file(Path(path).expanduser(), SpectrumOptions(z=z, **options))
    ]
    spectra = [result for result in results if isinstance(result, Spectrum)]
    for fault in (result for result in results if isinstance(result, Unreadable)):
        if not spectra:
            raise InputError(fault.reason)
        warnings.warn(fault.reason, stacklevel=2)
    return spectra


def read_objects(path: str | Path, options: SpectrumOptions | None = None) -> list[Spectrum | Unreadable]:
    """Read a file for a batch: a bad file or object gives an Unreadable instead of an exception."""
    options = options or SpectrumOptions()
    try:
        results = [reading.result for reading in read_file(Path(path), options)]
    except InputError as error:
        return [Unreadable(file_stem(path), str(error))]
    for place, result in enumerate(results):
        if isinstance(result, Unreadable):
            continue
        if not result.ivar.max() > 0:
            results[place] = Unreadable(result.name, f"{path}: {ALL_MASKED}")
        elif result.z is None and options.catalog:
            reason = f"{options.catalog} gives no redshift for {result.name}. Add one, or use --only-listed."
            results[place] = Unreadable(result.name, reason)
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
        kinds = {"std": "error", "var": "variance", "ivar": "ivar"}
        if uncertainty.uncertainty_type not in kinds:
            raise InputError("The spectrum's uncertainty is of unknown kind. Make it a StdDevUncertainty.")
        noise[kinds[uncertainty.uncertainty_type]] = uncertainty.quantity
    flux = source.flux if source.mask is None else np.where(source.mask, np.nan, source.flux)
    # specutils reports 0 for a redshift that was never set.
    return Spectrum(source.spectral_axis.quantity, flux, z=float(source.redshift) or None, **noise)

"""DESI coadds: a row a target in each arm's images, with the redshifts in a redrock file beside them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.io.fits import FitsFile, Hdu, open_fits
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import SURVEY_FLUX_UNIT, Record, Segment, usable_redshift
from lyacast.io.spectra.sources import redshift_file
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.spectrum import Spectrum

_RESOLUTION = 3000.0
_PARTS = {"wavelength": "*_WAVELENGTH", "flux": "*_FLUX", "ivar": "*_IVAR", "bad": "*_MASK"}
_BLOCK_ROWS = 8  # Few enough for the working arrays to stay in the processor's cache.


def is_coadd(file: FitsFile) -> bool:
    return file.find("FIBERMAP") is not None and bool(_arms(file))


def read_coadd(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    fibermap = _needed(file, "FIBERMAP")
    targets = fibermap.column("TARGETID").tolist()
    pixels = _Pixels(file, len(targets), few=bool(options.select or options.only_listed))
    redshifts = {} if options.z is not None else _redshifts(file)
    positions: list[Any] = [None] * len(targets)
    if fibermap.has("TARGET_RA", "TARGET_DEC"):
        ra, dec = fibermap.column("TARGET_RA").tolist(), fibermap.column("TARGET_DEC").tolist()
        positions = list(zip(ra, dec, strict=True))
    overridden = options.wave_unit or options.flux_unit or options.air
    # A "spectra" file has a row for each exposure of a target, where a coadd has one.
    rows_of: dict[int, list[int]] = {}
    for row, target in enumerate(targets):
        rows_of.setdefault(target, []).append(row)

    def load(rows: list[int]) -> list[Segment | Spectrum]:
        return [pixels.segment(row) if overridden else pixels.spectrum(row) for row in rows]

    return [
        Record(
            load=partial(load, rows),
            parts={**_PARTS, "wavelength unit": "Angstrom; vacuum", "flux unit": SURVEY_FLUX_UNIT},
            name=str(target),
            aliases=(f"desi-{target}",),
            resolution=_RESOLUTION,
            position=positions[rows[0]],
            **redshifts.get(target, {}),
        )
        for target, rows in rows_of.items()
    ]


class _Pixels:
    """The arms averaged onto their common grid, a block of targets at a time."""

    def __init__(self, file: FitsFile, count: int, *, few: bool) -> None:
        names = _arms(file)
        grids = [_needed(file, f"{arm}_WAVELENGTH").image().astype(float).round(4) for arm in names]
        check_size(sum(grid.size for grid in grids), MAX_PIXELS, "pixels in a spectrum")
        self._wavelength = np.unique(np.concatenate(grids))
        self._wavelength.flags.writeable = False  # Every target shares it.
        self._arms = []
        for arm, grid in zip(names, grids, strict=True):
            flux, ivar = _needed(file, f"{arm}_FLUX"), _needed(file, f"{arm}_IVAR")
            if not flux.shape == ivar.shape == (count, grid.size) or not grid.min() > 0:
                raise InputError(
                    f"The {arm} arm does not match its wavelengths and the {count} targets of FIBERMAP."
                )
            where: Any = self._wavelength.searchsorted(grid)
            if (np.diff(where) == 1).all():
                where = slice(where[0], where[-1] + 1)
            self._arms.append((where, flux, ivar, file.find(f"{arm}_MASK")))
        self._count, self._block = count, (-1, np.empty(0))
        # Fresh memory costs more than the arithmetic, and far less in one piece. But a few chosen targets
        # should not keep the whole piece alive.
        self._whole = None if few else np.empty((2, count, self._wavelength.size))

    def spectrum(self, row: int) -> Spectrum:
        size = 1 if self._whole is None else _BLOCK_ROWS
        start = row - row % size
        if self._block[0] != start:
            rows = slice(start, min(start + size, self._count))
            block = np.empty((2, 1, self._wavelength.size)) if self._whole is None else self._whole[:, rows]
            block[0], block[1] = self._averaged(rows)
            block[0] *= 1e-17
            block[1] *= 1e34
            self._block = (start, block)
        block = self._block[1]
        return Spectrum.unchecked(
            self._wavelength, block[0, row - start], block[1, row - start], calibrated=True
        )

    def segment(self, row: int) -> Segment:
        """A target as the file stores it, for options that dispute the file's units."""
        spectrum = self.spectrum(row)
        flux, ivar = spectrum.flux * 1e17, spectrum.ivar * 1e-34
        return Segment(
            wavelength=self._wavelength, flux=flux, noise=ivar, noise_kind="ivar", flux_unit=SURVEY_FLUX_UNIT
        )

    def _averaged(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        shape = (rows.stop - rows.start, self._wavelength.size)
        weighted, total = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        with np.errstate(all="ignore"):
            for where, flux_hdu, ivar_hdu, mask_hdu in self._arms:
                ivar = ivar_hdu.image(rows).astype(np.float32)
                product = flux_hdu.image(rows).astype(np.float32)
                product *= ivar
                bad = ~(np.isfinite(product) & (ivar > 0))
                if mask_hdu is not None:
                    bad |= mask_hdu.image(rows).astype(bool)
                if bad.any():
                    ivar[bad] = product[bad] = 0
                weighted[:, where] += product
                total[:, where] += ivar
            weighted /= np.maximum(total, np.finfo(np.float32).tiny)
        return weighted, total


def _arms(file: FitsFile) -> list[str]:
    return [arm for arm in ("B", "R", "Z", "BRZ", "BR", "RZ") if file.find(f"{arm}_WAVELENGTH")]


def _needed(file: FitsFile, name: str) -> Hdu:
    if (hdu := file.find(name)) is None:
        raise InputError(f"This DESI file has no HDU {name}. If it is cut short, download it again.")
    return hdu


def _redshifts(file: FitsFile) -> dict[int, dict[str, Any]]:
    """Record fields by TARGETID, from the file itself or its redrock (formerly zbest) partner."""
    partner = redshift_file(file.path)
    source = file if file.find("REDSHIFTS") or partner is None else _opened(partner)
    if (table := source.find("REDSHIFTS") or source.find("ZBEST")) is None:
        return {}
    doubted = table.column("ZWARN") != 0 if table.has("ZWARN") else np.zeros(table.shape, bool)
    other = table.column("SPECTYPE") != "QSO" if table.has("SPECTYPE") else np.zeros(table.shape, bool)
    return {
        target: {
            "z": usable_redshift(z),
            "z_origin": source.path.name,
            "z_flags": ("pipeline_redshift_warning",) if warned else (),
        }
        for target, z, warned in zip(
            table.column("TARGETID").tolist(),
            table.column("Z").tolist(),
            (doubted | other).tolist(),
            strict=True,
        )
    }


def _opened(path: Path) -> FitsFile:
    try:
        if file := open_fits(path):
            return file
        raise InputError("It is not a FITS file.")
    except InputError as error:
        raise InputError(f"Its redshift file {path} cannot be read. {error}") from error

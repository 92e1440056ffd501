"""DESI coadds: a row a target in each arm's images, with the redshifts in a redrock file beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.columns import RawSpectrum, Roles, SpectrumColumn, usable_redshift
from lyacast.io.spectra.formats.hdus import SURVEY_FLUX_UNIT, Hdu, open_fits
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import redshift_file
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.spectrum import Spectrum

_RESOLUTION = 3000.0
_BLOCK_ROWS = 8  # Few enough for the working arrays to stay in the processor's cache.
_IMAGES = {"wavelength": "*_WAVELENGTH", "flux": "*_FLUX", "ivar": "*_IVAR", "bad": "*_MASK"}
_NOTES = _IMAGES | {"wavelength unit": "Angstrom; vacuum", "flux unit": SURVEY_FLUX_UNIT}


def read_coadd(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """A "spectra" file has a row for each exposure of a target, where a coadd has one."""
    named = {hdu.name: hdu for hdu in hdus}
    arms = [arm for arm in ("B", "R", "Z", "BRZ", "BR", "RZ") if f"{arm}_WAVELENGTH" in named]
    if options.parts or "FIBERMAP" not in named or not arms:
        return []
    fibermap = named["FIBERMAP"]
    pixels = _Arms(named, arms, few=bool(options.select or options.only_listed))
    disputed = options.wave_unit or options.flux_unit or options.air
    rows_of: dict[int, list[int]] = {}
    for row, target in enumerate(_cells(fibermap, "TARGETID")):
        rows_of.setdefault(target, []).append(row)
    ra, dec = _cells(fibermap, "TARGET_RA"), _cells(fibermap, "TARGET_DEC")

    needs_redshifts = options.z is None and not options.only_listed
    redshifts = _redshifts(hdus) if needs_redshifts else {}
    if needs_redshifts and "REDSHIFTS" not in named and (partner := redshift_file(fibermap.path)):
        with open_fits(partner) as beside:
            redshifts = _redshifts(beside)
    return [
        RawSpectrum(
            pieces=map(pixels.columns if disputed else pixels.spectrum, rows),
            name=str(target),
            aliases=(f"desi-{target}",),
            notes=_NOTES,
            resolution=_RESOLUTION,
            position=None if ra[rows[0]] is None else (ra[rows[0]], dec[rows[0]]),
            **redshifts.get(target, {}),
        )
        for target, rows in rows_of.items()
    ]


class _Arms:
    """The arms of a file, averaged onto their common grid."""

    def __init__(self, named: Mapping[str, Hdu], arms: list[str], *, few: bool) -> None:
        grids = [named[f"{arm}_WAVELENGTH"].image().astype(float).round(4) for arm in arms]
        check_size(sum(grid.size for grid in grids), MAX_PIXELS, "pixels in a spectrum")
        self._wavelength = np.unique(np.concatenate(grids))
        self._wavelength.flags.writeable = False  # Every target shares it.
        self._arms = []
        for arm, grid in zip(arms, grids, strict=True):
            images = [named.get(f"{arm}_{kind}") for kind in ("FLUX", "IVAR", "MASK")]
            shapes = {image and image.shape for image in images[:2]}
            if shapes != {(*named["FIBERMAP"].shape, grid.size)} or not grid.min() > 0:
                raise InputError(
                    f"The {arm} arm lacks a flux or ivar that matches its wavelengths and FIBERMAP. "
                    "If the file is cut short, download it again.",
                    Refusal.UNREADABLE,
                )
            where: Any = self._wavelength.searchsorted(grid)
            if (np.diff(where) == 1).all():
                where = slice(where[0], where[-1] + 1)
            self._arms.append((where, [image.stored() for image in images if image]))
        # All targets at once are quicker, but a few chosen ones should not pay for the rest.
        self._whole = None if few else self._averaged(0, named["FIBERMAP"].shape[0])

    def spectrum(self, row: int) -> Spectrum:
        flux, ivar = self._averaged(row, row + 1)[:, 0] if self._whole is None else self._whole[:, row]
        return Spectrum.unchecked(self._wavelength, flux, ivar, calibrated=True)

    @np.errstate(all="ignore")
    def _averaged(self, first: int, stop: int) -> np.ndarray:
        """The flux and ivar of some rows, in erg/s/cm²/Å, with shape (2, rows, pixels)."""
        result = np.empty((2, stop - first, self._wavelength.size))
        for start in range(first, stop, _BLOCK_ROWS):
            rows = slice(start, min(start + _BLOCK_ROWS, stop))
            block = result[:, start - first : rows.stop - first]
            weighted, total = np.zeros(block.shape, np.float32)
            for where, images in self._arms:
                flux, ivar = (
                    scaling.apply(stored[rows]).astype(np.float32) for stored, scaling in images[:2]
                )
                flux *= ivar
                bad = ~(np.isfinite(flux) & (ivar > 0))
                for mask, scaling in images[2:]:
                    bad |= mask[rows] != -scaling.zero  # As stored, which is quicker. BLANK is not 0 either.
                flux[bad] = ivar[bad] = 0
                weighted[:, where] += flux
                total[:, where] += ivar
            weighted /= np.maximum(total, np.finfo(np.float32).tiny)
            np.multiply(weighted, 1e-17, out=block[0], dtype=float)
            np.multiply(total, 1e34, out=block[1], dtype=float)
        return result

    def columns(self, row: int) -> Roles:
        """A target in the file's units, for options that dispute them."""
        spectrum = self.spectrum(row)
        return {
            "wavelength": SpectrumColumn(_IMAGES["wavelength"], self._wavelength),
            "flux": SpectrumColumn(_IMAGES["flux"], spectrum.flux * 1e17, SURVEY_FLUX_UNIT),
            "ivar": SpectrumColumn(_IMAGES["ivar"], spectrum.ivar * 1e-34),
        }


def _cells(table: Hdu, name: str) -> list[Any]:
    """A column's cells, with None for null ones and for all of an optional column that is absent."""
    is_needed = name in ("TARGETID", "Z")
    return table.column(name).values.tolist() if is_needed or table.has(name) else [None] * table.shape[0]


def _redshifts(hdus: list[Hdu]) -> dict[int, dict[str, Any]]:
    """RawSpectrum fields by TARGETID, from a table of redrock (formerly zbest)."""
    return {
        target: {
            "z": usable_redshift(z),
            "z_origin": table.path.name,
            "z_doubted": bool(warning) or kind not in (None, "QSO"),
        }
        for table in hdus
        if table.name in ("REDSHIFTS", "ZBEST")
        for target, z, warning, kind in zip(
            *(_cells(table, name) for name in ("TARGETID", "Z", "ZWARN", "SPECTYPE")), strict=True
        )
    }

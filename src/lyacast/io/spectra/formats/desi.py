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
_IMAGES = {"wavelength": "*_WAVELENGTH", "flux": "*_FLUX", "ivar": "*_IVAR", "bad": "*_MASK"}
_NOTES = _IMAGES | {"wavelength unit": "Angstrom; vacuum", "flux unit": SURVEY_FLUX_UNIT}


def read_coadd(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """A "spectra" file has a row for each exposure of a target, where a coadd has one."""
    named = {hdu.name: hdu for hdu in hdus}
    arms = [arm for arm in ("B", "R", "Z", "BRZ", "BR", "RZ") if f"{arm}_WAVELENGTH" in named]
    if options.parts or "FIBERMAP" not in named or not arms:
        return []
    fibermap = named["FIBERMAP"]
    pixels = _Arms(named, arms)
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
    """The arms of a file, averaged onto their common grid for one target at a time."""

    def __init__(self, named: Mapping[str, Hdu], arms: list[str]) -> None:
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

    def spectrum(self, row: int) -> Spectrum:
        weighted, total = np.zeros((2, self._wavelength.size), np.float32)
        with np.errstate(all="ignore"):
            for where, images in self._arms:
                flux, ivar = (scaling.apply(stored[row]) for stored, scaling in images[:2])
                ivar = ivar.astype(np.float32)
                product = flux.astype(np.float32) * ivar
                bad = ~(np.isfinite(product) & (ivar > 0))
                for mask, scaling in images[2:]:
                    bad |= mask[row] != -scaling.zero  # As stored, which is quicker. A BLANK is not 0 either.
                ivar[bad] = product[bad] = 0
                weighted[where] += product
                total[where] += ivar
            weighted /= np.maximum(total, np.finfo(np.float32).tiny)
        flux, ivar = weighted.astype(float) * 1e-17, total.astype(float) * 1e34
        return Spectrum.unchecked(self._wavelength, flux, ivar, calibrated=True)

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

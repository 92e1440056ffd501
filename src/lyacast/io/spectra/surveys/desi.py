"""DESI coadds: a row a target in each arm's images, with the redshifts in a redrock file beside them."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from lyacast.arrays import Ints
from lyacast.errors import InputError, Refusal
from lyacast.fill import without_fill
from lyacast.io.spectra.columns import RawSpectrum, Roles, SpectrumColumn, usable_ebv, usable_redshift
from lyacast.io.spectra.formats.hdus import SURVEY_FLUX_UNIT, Hdu, open_fits
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import redshift_file
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.noise import doubt_noise
from lyacast.spectrum import Spectrum

_RESOLUTION = 3000.0
_BLOCK_ROWS = 8  # Few enough for the working arrays to stay in the processor's cache.
_IMAGES = {"wavelength": "*_WAVELENGTH", "flux": "*_FLUX", "ivar": "*_IVAR", "bad": "*_MASK"}
# FIBERSTATUS, as desispec defines it. A fibre that is broken or off its target, or has a bad trace, flat, arc
# or columns, is of no use. A bad amplifier spoils one arm, and a restricted reach nothing.
_FATAL_BITS = sum(1 << bit for bit in (2, 8, 9, 16, 17, 18, 19, 20, 21))
_AMPLIFIER_BITS = {"B": 1 << 22, "R": 1 << 23, "Z": 1 << 24}
_RESTRICTED = 1 << 3
_NOTES = _IMAGES | {"wavelength unit": "Angstrom; vacuum", "flux unit": SURVEY_FLUX_UNIT}


def read_coadd(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """A "spectra" file has a row for each exposure of a target, where a coadd has one."""
    named = {hdu.name: hdu for hdu in hdus}
    arms = [arm for arm in ("B", "R", "Z", "BRZ", "BR", "RZ") if f"{arm}_WAVELENGTH" in named]
    if options.parts or "FIBERMAP" not in named or not arms:
        return []
    fibermap = named["FIBERMAP"]
    statuses = _cells(fibermap, "COADD_FIBERSTATUS" if fibermap.has("COADD_FIBERSTATUS") else "FIBERSTATUS")
    status = np.array([cell or 0 for cell in statuses], dtype=np.int64) & ~_RESTRICTED
    pixels = _Arms(named, arms, status, few=bool(options.select or options.only_listed))
    if options.check_noise:
        pixels.check_noise()
    read = (
        pixels.columns
        if options.wave_unit or options.flux_unit or options.air or options.rest_frame
        else pixels.spectrum
    )
    rows_of: dict[int, list[int]] = {}
    for row, target in enumerate(_cells(fibermap, "TARGETID")):
        rows_of.setdefault(target, []).append(row)
    rows_of = {target: [row for row in rows if not status[row]] or rows for target, rows in rows_of.items()}
    ra, dec, ebv = (_cells(fibermap, name) for name in ("TARGET_RA", "TARGET_DEC", "EBV"))

    needs_redshifts = options.z is None and not options.only_listed
    redshifts = _redshifts(hdus) if needs_redshifts else {}
    if needs_redshifts and "REDSHIFTS" not in named and (partner := redshift_file(fibermap.path)):
        with open_fits(partner) as beside:
            redshifts = _redshifts(beside)
    return [
        RawSpectrum(
            pieces=_exposures(read, rows, status),
            name=str(target),
            aliases=(f"desi-{target}",),
            notes=_NOTES,
            ebv=usable_ebv(ebv[rows[0]]),
            flags=("fiber_status_warning",) if status[rows[0]] else (),
            resolution=_RESOLUTION,
            position=None if ra[rows[0]] is None else (ra[rows[0]], dec[rows[0]]),
            **redshifts.get(target, {}),
        )
        for target, rows in rows_of.items()
    ]


def _exposures(
    read: Callable[[int], Roles | Spectrum], rows: list[int], status: Ints
) -> Iterator[Roles | Spectrum]:
    if not (usable := [row for row in rows if not status[row] & _FATAL_BITS]):
        message = f"Its FIBERSTATUS is {status[rows[0]]}, so the fibre was broken or off its target."
        raise InputError(message, Refusal.NO_SIGNAL)
    yield from map(read, usable)


class _Arms:
    """The arms of a file, averaged onto their common grid."""

    def __init__(self, named: Mapping[str, Hdu], arms: list[str], status: Ints, *, few: bool) -> None:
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
            is_spoiled = status & _AMPLIFIER_BITS.get(arm, 0) != 0
            self._arms.append((where, [image.stored() for image in images if image], is_spoiled))
        # All targets at once are quicker, but a few chosen ones should not pay for the rest.
        self._whole = None if few else self._averaged(0, named["FIBERMAP"].shape[0])

    def spectrum(self, row: int) -> Spectrum:
        flux, ivar = self._averaged(row, row + 1)[:, 0] if self._whole is None else self._whole[:, row]
        good = ivar > 0
        if (kept := without_fill(flux, good)) is not good:
            ivar = ivar * kept
        return Spectrum.unchecked(self._wavelength, flux, ivar, calibrated=True)

    def check_noise(self) -> None:
        """The images have one meaning for all targets, so a few spread through the file stand for them."""
        flux, ivar = (
            scaling.apply(stored[:: max(len(stored) // 4, 1)]).ravel().astype(float)
            for stored, scaling in self._arms[0][1][:2]
        )
        if doubt := doubt_noise(self._wavelength, flux, ivar, "ivar"):
            raise InputError(f"Its IVAR {doubt.reason}, which DESI's own files never do.", Refusal.AMBIGUOUS)

    @np.errstate(all="ignore")
    def _averaged(self, first: int, stop: int) -> np.ndarray:
        """The flux and ivar of some rows, in erg/s/cm²/Å, with shape (2, rows, pixels)."""
        result = np.empty((2, stop - first, self._wavelength.size))
        for start in range(first, stop, _BLOCK_ROWS):
            rows = slice(start, min(start + _BLOCK_ROWS, stop))
            block = result[:, start - first : rows.stop - first]
            weighted, total = np.zeros(block.shape, np.float32)
            for where, images, is_spoiled in self._arms:
                flux, ivar = (
                    scaling.apply(stored[rows]).astype(np.float32) for stored, scaling in images[:2]
                )
                flux *= ivar
                bad = ~(np.isfinite(flux) & (ivar > 0))
                bad[is_spoiled[rows]] = True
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

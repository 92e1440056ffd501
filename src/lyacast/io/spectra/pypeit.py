"""PypeIt: spec1d files with an HDU for each object or order, and coadded or telluric-corrected tables."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from lyacast.io.fits import FitsFile, Hdu
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import SURVEY_FLUX_UNIT, Record, Segment, header_labels
from lyacast.io.spectra.roles import assign_roles
from lyacast.io.spectra.segments import segment_of
from lyacast.io.spectra.table import table_parts

# Fluxed before unfluxed, and optimal extraction before boxcar.
_FLUXES = ("OPT_FLAM", "BOX_FLAM", "OPT_COUNTS", "BOX_COUNTS", "flux")


def is_pypeit(file: FitsFile) -> bool:
    return any(_is_spectrum(file, hdu) for hdu in file)


def _is_spectrum(file: FitsFile, hdu: Hdu) -> bool:
    if hdu.has("wave", "flux", "ivar"):
        marked = hdu.get("DMODCLS") == "OneSpec" or hdu.get("PYP_SPEC") or file.primary.get("PYP_SPEC")
        return bool(marked) or hdu.has("wave_grid_mid")
    return hdu.has("OPT_WAVE") or hdu.has("BOX_WAVE")


def read_pypeit(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    objects: dict[str, list[Hdu]] = {}
    for hdu in file:
        if _is_spectrum(file, hdu):
            name = re.sub(r"-(ORDER|DET|MSC)\d+", "", hdu.name) if "ORDER" in hdu.name else hdu.name
            objects.setdefault(name, []).append(hdu)
    records = []
    for name, hdus in objects.items():
        labels = header_labels(hdus[0], file.primary)
        # The header's target is only one of the objects on a slit or mask.
        aliases = (name, hdus[0].text("MASKDEF_OBJNAME"), *(labels["aliases"] if len(objects) == 1 else ()))
        records.append(
            Record(
                load=partial(_segments, hdus, options),
                parts={role: str(part) for role, part in _roles(hdus[0], hdus, options).items()},
                **{**labels, "name": name if len(objects) > 1 else "", "aliases": aliases},
            )
        )
    return records


def _flux_column(hdus: list[Hdu], options: SpectrumOptions) -> str:
    """One column for all of an object's orders, so that counts are never joined to fluxes."""
    best = next((name for name in _FLUXES if any(hdu.has(name) for hdu in hdus)), "OPT_FLAM")
    return str(options.parts.get("flux", best))


def _roles(hdu: Hdu, hdus: list[Hdu], options: SpectrumOptions) -> dict[str, Part]:
    flux = _flux_column(hdus, options)
    hdu = hdu if hdu.has(flux) else next((other for other in hdus if other.has(flux)), hdu)
    prefix = flux[:4] if flux[:4].upper() in ("OPT_", "BOX_") else ""
    usual = {"wavelength": f"{prefix}wave", "flux": flux}
    if hdu.has(f"{prefix}mask") and not {"good", "bad"} & set(options.parts):
        usual["good"] = f"{prefix}mask"
    return assign_roles(table_parts(hdu), {**usual, **options.parts})


def _segments(hdus: list[Hdu], options: SpectrumOptions) -> list[Segment]:
    flux = _flux_column(hdus, options)
    segments = []
    for hdu in (hdu for hdu in hdus if hdu.has(flux)):
        segment = segment_of(_roles(hdu, hdus, options), air=False)
        unit = "counts" if "COUNTS" in flux.upper() or hdu.get("FLUXED") is False else SURVEY_FLUX_UNIT
        # Some archives have multiplied the 1e-17 out, and left the header as it was.
        if unit != "counts" and 0 < np.nanmax(np.abs(segment.flux), initial=0) < 1e-8:
            unit = "erg/s/cm2/A"
        stated = hdu.about(flux)
        segments.append(replace(segment, wave_unit=segment.wave_unit or "Angstrom", flux_unit=stated or unit))
    return segments

"""PypeIt: spec1d files with an HDU for each object or order, and coadded or telluric-corrected tables."""

import re
from dataclasses import replace

import numpy as np

from lyacast.io.spectra.columns import RawSpectrum, Roles, assign_roles
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import SURVEY_FLUX_UNIT, Hdu
from lyacast.io.spectra.options import SpectrumOptions

# Fluxed before unfluxed, and optimal extraction before boxcar.
_FLUXES = ("OPT_FLAM", "BOX_FLAM", "OPT_COUNTS", "BOX_COUNTS", "flux")


def read_pypeit(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """One flux column serves all of an object's orders, so that counts are never joined to fluxes."""
    objects: dict[str, list[Hdu]] = {}
    for hdu in (hdu for hdu in hdus if _is_spectrum(hdu, hdus[0])):
        name = re.sub(r"-(ORDER|DET|MSC)\d+", "", hdu.name) if "ORDER" in hdu.name else hdu.name
        objects.setdefault(name, []).append(hdu)
    spectra = []
    for name, orders in objects.items():
        best = next((name for name in _FLUXES if any(hdu.has(name) for hdu in orders)), _FLUXES[0])
        flux = str(options.parts.get("flux", best))
        pieces = [_order(hdu, flux, options) for hdu in [hdu for hdu in orders if hdu.has(flux)] or orders]
        labels, is_alone = header_labels(orders[0], hdus[0]), len(objects) == 1
        # The header's target is only one of the objects on a slit or mask.
        aliases = (name, orders[0].text("MASKDEF_OBJNAME"), *(labels.aliases if is_alone else ()))
        spectra.append(
            replace(labels, pieces=pieces, name="" if is_alone else name, aliases=aliases, air=False)
        )
    return spectra


def _is_spectrum(hdu: Hdu, primary: Hdu) -> bool:
    if hdu.has("wave", "flux", "ivar"):
        marked = hdu.get("DMODCLS") == "OneSpec" or hdu.get("PYP_SPEC") or primary.get("PYP_SPEC")
        return bool(marked) or hdu.has("wave_grid_mid")
    return hdu.has("OPT_WAVE") or hdu.has("BOX_WAVE")


def _order(hdu: Hdu, flux: str, options: SpectrumOptions) -> Roles:
    prefix = flux[:4] if flux[:4].upper() in ("OPT_", "BOX_") else ""
    usual = {"wavelength": f"{prefix}wave", "flux": flux}
    if hdu.has(f"{prefix}mask") and not {"good", "bad"} & set(options.parts):
        usual["good"] = f"{prefix}mask"
    roles = assign_roles(hdu.columns(), {**usual, **options.parts})
    unit = "counts" if "COUNTS" in flux.upper() or hdu.get("FLUXED") is False else SURVEY_FLUX_UNIT
    # Some archives have multiplied the 1e-17 out, and left the header as it was.
    if unit != "counts" and 0 < np.nanmax(np.abs(roles["flux"].numbers()), initial=0) < 1e-8:
        unit = "erg/s/cm2/A"
    return roles | {"wavelength": roles["wavelength"].or_in("Angstrom"), "flux": roles["flux"].or_in(unit)}

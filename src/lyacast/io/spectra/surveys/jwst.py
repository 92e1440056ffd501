"""JWST extracted spectra: the pipeline's x1d and c1d files, and the survey teams' tables."""

from dataclasses import replace
from itertools import chain

from lyacast.io.spectra.columns import RawSpectrum, assign_roles
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.formats.table import table_spectra
from lyacast.io.spectra.masks import JWST_DO_NOT_USE, with_flag_bits
from lyacast.io.spectra.options import SpectrumOptions

# Only the first of these that a file has is read; the others hold the same light.
_TABLES = ("EXTRACT1D", "COMBINE1D", "EXTRACT5PIX1D", "EXTRACT3PIX1D", "SPEC1D")
# Nominal resolving powers of NIRSpec, by the last letter of a grating's name.
_PRISM, _GRATINGS = 100.0, {"M": 1000.0, "H": 2700.0}


def read_jwst(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """HDUs of one source, such as its exposures or spectral orders, are joined."""
    name = next((name for name in _TABLES for hdu in hdus if hdu.name == name and hdu.is_table), None)
    if name == "SPEC1D" and not any(hdu.get("TELESCOP") == "JWST" for hdu in hdus):
        return []
    sources: dict[str, RawSpectrum] = {}
    for hdu in (hdu for hdu in hdus if hdu.name == name):
        roles = assign_roles(columns := hdu.columns(), options.parts)
        if "flux" in roles:
            roles["flux"] = roles["flux"].or_in(header_labels(hdu, hdus[0]).flux_unit or "Jy")
        if "bad" in roles and roles["bad"].name == "dq":
            roles["bad"] = with_flag_bits(roles["bad"], JWST_DO_NOT_USE)
        grating = (hdu.text("GRATING") or hdus[0].text("GRATING")).upper()
        resolution = _PRISM if grating == "PRISM" else _GRATINGS.get(grating[-1:])
        labels = replace(header_labels(hdu, hdus[0]), resolution=resolution, air=False)
        source = str(hdu.get("SRCNAME") or hdu.get("SOURCEID") or hdu.get("SLTNAME") or "")
        for raw in table_spectra(columns, roles, labels):
            key, aliases = raw.name or source or raw.aliases[0], (hdu.text("SOURCEID"), *raw.aliases)
            first = sources.get(key) or replace(raw, aliases=aliases, pieces=())
            sources[key] = replace(first, pieces=chain(first.pieces, raw.pieces))
    return [replace(raw, name=key if len(sources) > 1 else "") for key, raw in sources.items()]

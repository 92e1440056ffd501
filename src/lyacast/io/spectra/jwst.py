"""JWST extracted spectra: the pipeline's x1d and c1d files, and the survey teams' tables."""

from dataclasses import replace
from functools import partial

import numpy as np

from lyacast.io.fits import FitsFile
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import Record, Segment, header_labels
from lyacast.io.spectra.roles import assign_roles
from lyacast.io.spectra.table import table_parts, table_records

_TABLES = ("EXTRACT1D", "COMBINE1D", "EXTRACT5PIX1D", "EXTRACT3PIX1D", "SPEC1D")
_DO_NOT_USE = 1
# Nominal resolving powers of NIRSpec, by the last letter of a grating's name.
_PRISM, _GRATINGS = 100.0, {"M": 1000.0, "H": 2700.0}


def _table_name(file: FitsFile) -> str | None:
    """The first kind of extraction that the file has; the others hold the same light."""
    return next((name for name in _TABLES if (hdu := file.find(name)) and hdu.is_table), None)


def is_jwst(file: FitsFile) -> bool:
    name = _table_name(file)
    return name is not None and (name != "SPEC1D" or any(hdu.get("TELESCOP") == "JWST" for hdu in file))


def read_jwst(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    """HDUs of one source, such as its exposures or spectral orders, are joined."""
    name, sources = _table_name(file), dict[str, list[Record]]()
    for hdu in (hdu for hdu in file if hdu.name == name):
        parts = table_parts(hdu)
        roles = assign_roles(parts, options.parts)
        if "flux" in roles:
            roles["flux"] = roles["flux"].or_in(hdu.text("BUNIT") or file.primary.text("BUNIT") or "Jy")
        if "bad" in roles and roles["bad"].name == "dq":
            roles["bad"] = replace(roles["bad"], read=partial(_unusable, roles["bad"]))
        grating = (hdu.text("GRATING") or file.primary.text("GRATING")).upper()
        labels = header_labels(hdu, file.primary)
        labels["resolution"] = _PRISM if grating == "PRISM" else _GRATINGS.get(grating[-1:])
        source = str(hdu.get("SRCNAME") or hdu.get("SOURCEID") or hdu.get("SLTNAME") or "")
        for record in table_records(parts, roles, air=False, **labels):
            aliases = (hdu.text("SOURCEID"), *record.aliases)
            key = record.name or source or record.aliases[0]
            sources.setdefault(key, []).append(replace(record, aliases=aliases))
    return [
        replace(records[0], name=source if len(sources) > 1 else "", load=partial(_all_segments, records))
        for source, records in sources.items()
    ]


def _unusable(quality: Part) -> np.ndarray:
    return np.nan_to_num(quality.read(), nan=_DO_NOT_USE).astype(np.int64) & _DO_NOT_USE


def _all_segments(records: list[Record]) -> list[Segment]:
    return [segment for record in records for segment in record.load()]  # type: ignore[misc]

"""HST x1d, sx1 and x1dsum files of COS and STIS: a row a segment or order, and an HDU an exposure."""

from dataclasses import replace

import numpy as np

from lyacast.io.fits import FitsFile, Hdu
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.parts import Part
from lyacast.io.spectra.record import Record, Segment, header_labels
from lyacast.io.spectra.roles import assign_roles
from lyacast.io.spectra.segments import segment_of
from lyacast.io.spectra.table import table_parts


def _exposures(file: FitsFile) -> list[Hdu]:
    return [hdu for hdu in file if hdu.has("NELEM", "WAVELENGTH", "FLUX", "ERROR") and hdu.shape[0]]


def is_x1d(file: FitsFile) -> bool:
    return bool(_exposures(file))


def read_x1d(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    exposures = [(hdu, assign_roles(table_parts(hdu), options.parts)) for hdu in _exposures(file)]
    return [
        Record(
            load=lambda: [row for hdu, roles in exposures for row in _rows(hdu, roles)],
            parts={role: str(part) for role, part in exposures[0][1].items()},
            **header_labels(file.primary),
        )
    ]


def _rows(hdu: Hdu, roles: dict[str, Part]) -> list[Segment]:
    """Only the DQ bits that the header calls serious spoil a pixel. COS has already put that in DQ_WGT."""
    good = np.ones(hdu.column("FLUX").shape, bool)
    if "bad" in roles and roles["bad"].name == "dq":
        roles = {role: part for role, part in roles.items() if role != "bad"}
        serious = hdu.column("DQ").astype(np.int64) & hdu.get("SDQFLAGS", -1)
        good = hdu.column("DQ_WGT") > 0 if hdu.has("DQ_WGT") else serious == 0
    segments = []
    for row, length in enumerate(hdu.column("NELEM")):
        segment = segment_of(roles, np.s_[row, :length], air=False)
        segments.append(replace(segment, good=good[row, :length] & segment.good))
    return segments

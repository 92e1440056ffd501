"""HST x1d, sx1 and x1dsum files of COS and STIS: a row a segment or order, and an HDU an exposure."""

from dataclasses import replace

import numpy as np

from lyacast.io.spectra.columns import RawSpectrum, assign_roles, rows_of
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.masks import with_flag_bits
from lyacast.io.spectra.options import SpectrumOptions


def read_x1d(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """Only the DQ bits that the header calls serious spoil a pixel. COS has already put that in DQ_WGT."""
    pieces = []
    for hdu in (hdu for hdu in hdus if hdu.has("NELEM", "WAVELENGTH", "FLUX", "ERROR")):
        roles = assign_roles(hdu.columns(), options.parts)
        if "bad" in roles and roles["bad"].name == "dq":
            roles["bad"] = with_flag_bits(roles["bad"], hdu.get("SDQFLAGS", -1))
            if hdu.has("DQ_WGT"):
                roles["bad"] = replace(roles["bad"], values=~(hdu.column("DQ_WGT").numbers() > 0))
        lengths = np.ma.filled(hdu.column("NELEM").values, 0)
        pieces += [rows_of(roles, np.s_[row, :length]) for row, length in enumerate(lengths)]
    return [replace(header_labels(hdus[0]), pieces=pieces, air=False)] if pieces else []

"""Spextool (SpeX, TripleSpec): rows of wavelength, flux, error and flags for each order and aperture."""

from dataclasses import replace

from lyacast.io.spectra.columns import RawSpectrum, SpectrumColumn, rows_of
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.remarks import stated_air


def read_spextool(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The flags are warnings, such as of a repaired pixel, so they mask nothing."""
    hdu = hdus[0]
    if options.parts or len(hdu.shape) not in (2, 3) or hdu.shape[-2] not in (3, 4) or not hdu.get("XUNITS"):
        return []
    planes, labels = hdu.image().reshape(-1, *hdu.shape[-2:]), header_labels(hdu)
    roles = {
        "wavelength": SpectrumColumn("row 1", planes[:, 0], hdu.text("XUNITS")),
        "flux": SpectrumColumn("row 2", planes[:, 1], hdu.text("YUNITS")),
        "error": SpectrumColumn("row 3", planes[:, 2]),
    }
    orders = [rows_of(roles, plane) for plane in range(len(planes))]
    count = min(max(int(hdu.get("NAPS", 1)), 1), len(planes))
    names = [f"aperture-{n + 1}" for n in range(count)] if count > 1 else [""]
    return [
        replace(labels, pieces=orders[n::count], name=name, air=bool(stated_air(labels.remarks)))
        for n, name in enumerate(names)
    ]

"""Spextool (SpeX, TripleSpec): rows of wavelength, flux, error and flags for each order and aperture."""

from functools import partial

from lyacast.io.fits import FitsFile
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import Record, Segment, header_air, header_labels


def is_spextool(file: FitsFile) -> bool:
    shape = file.primary.shape
    return len(shape) in (2, 3) and shape[-2] in (3, 4) and bool(file.primary.get("XUNITS"))


def read_spextool(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    """The flags are warnings, such as of a repaired pixel, so they mask nothing."""
    header = file.primary
    planes = header.image().reshape(-1, *header.shape[-2:])
    apertures = min(max(int(header.get("NAPS", 1)), 1), len(planes))

    def orders(aperture: int) -> list[Segment]:
        return [
            Segment(
                wavelength=rows[0],
                flux=rows[1],
                noise=rows[2],
                wave_unit=header.text("XUNITS"),
                flux_unit=header.text("YUNITS"),
                air=bool(header_air(header)),
            )
            for rows in planes[aperture::apertures]
        ]

    return [
        Record(
            load=partial(orders, aperture),
            parts={"wavelength": "row 1", "flux": "row 2", "error": "row 3"},
            name=f"aperture-{aperture + 1}" if apertures > 1 else "",
            **header_labels(header),
        )
        for aperture in range(apertures)
    ]

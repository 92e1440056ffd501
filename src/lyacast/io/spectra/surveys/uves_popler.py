"""UVES_popler: rows of normalised flux, error, expected scatter, continuum and status."""

from dataclasses import replace

from lyacast.io.spectra.columns import RawSpectrum, SpectrumColumn, usable_redshift
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.dispersion import dispersion, dispersion_unit
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.options import SpectrumOptions

_VALID = 1


def read_popler(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The continuum keeps the instrument's response, unless the exposures were flux-calibrated."""
    hdu = hdus[0]
    titles = [(hdu.text(f"ARRAY{n}") or hdu.text(f"UP_ARR0{n}")).lower() for n in (1, 4, 5)]
    if options.parts or not all(map(str.startswith, titles, ("normali", "continuum", "status"))):
        return []
    flux, error, _, continuum, status = hdu.image()[:5]
    piece = {
        "wavelength": SpectrumColumn("header", dispersion(hdu), dispersion_unit(hdu)),
        "flux": SpectrumColumn("0:1", flux * continuum, "counts", "normalised flux times 0:4"),
        "error": SpectrumColumn("0:2", error * continuum, title="normalised error times 0:4"),
        "good": SpectrumColumn("0:5", status == _VALID, title="status"),
    }
    labels = replace(header_labels(hdu), pieces=[piece], air=False)
    z = usable_redshift(hdu.get("UP_ZEM"))  # 0 unless it was given
    return [replace(labels, z=z, z_origin="header card UP_ZEM") if z else labels]

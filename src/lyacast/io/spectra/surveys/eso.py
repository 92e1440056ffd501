"""ESO phase 3 spectra (the Science Data Products standard): one row of arrays."""

from dataclasses import replace

from lyacast.errors import InputError
from lyacast.io.spectra.columns import RawSpectrum, assign_roles
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.formats.table import table_spectra
from lyacast.io.spectra.options import SpectrumOptions


def read_phase3(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """The wavelength's UCD is "em.wl" in vacuum. In air it is "em.wl;obs.atmos", which conversion notices."""
    primary, table = hdus[0], hdus[:2][-1]
    if not primary.text("PRODCATG").startswith("SCIENCE.SPECTRUM") or not table.is_table:
        return []
    if primary.get("CONTNORM") is True and "flux" not in options.parts:
        raise InputError(
            "The flux is divided by its continuum (CONTNORM), which removes the emission lines that the "
            "prediction reads. Use the unnormalised product, or name such a column: `parts={'flux': 'NAME'}`."
        )
    roles = assign_roles(columns := table.columns(), options.parts)
    if "flux" in roles and primary.text("FLUXCAL") == "UNCALIBRATED":
        roles["flux"] = roles["flux"].or_in("counts")
    air = False if "wavelength" in roles and "em.wl" in roles["wavelength"].description else None
    return table_spectra(columns, roles, replace(header_labels(table, primary), air=air))

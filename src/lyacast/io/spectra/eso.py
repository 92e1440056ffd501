"""ESO phase 3 spectra (the Science Data Products standard): one row of arrays."""

from dataclasses import replace

from lyacast.errors import InputError
from lyacast.io.fits import FitsFile
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import Record, header_labels
from lyacast.io.spectra.roles import assign_roles
from lyacast.io.spectra.table import table_parts, table_records


def is_phase3(file: FitsFile) -> bool:
    table = file.find(1)
    return (
        file.primary.text("PRODCATG").startswith("SCIENCE.SPECTRUM") and table is not None and table.is_table
    )


def read_phase3(file: FitsFile, options: SpectrumOptions) -> list[Record]:
    """The wavelength's UCD is "em.wl;obs.atmos" in air, which its part notices, and "em.wl" in vacuum."""
    table = file.find(1)
    assert table is not None
    parts = table_parts(table)
    if file.primary.get("CONTNORM") is True and "flux" not in options.parts:
        raise InputError(
            "The flux is divided by its continuum (CONTNORM), which removes the emission lines that the "
            "prediction reads. Use the unnormalised product, or name such a column with --parts flux=NAME."
        )
    roles = assign_roles(parts, options.parts)
    if "flux" in roles and file.primary.text("FLUXCAL") == "UNCALIBRATED" and not roles["flux"].unit:
        roles["flux"] = replace(roles["flux"], unit="counts")
    air = False if "wavelength" in roles and "em.wl" in roles["wavelength"].description else None
    return table_records(parts, roles, air=air, **header_labels(table, file.primary))

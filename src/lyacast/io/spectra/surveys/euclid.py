"""Euclid's slitless spectra: for each object a header with its id, then tables of SIGNAL, MASK and VAR."""

from dataclasses import replace

from lyacast.io.spectra.columns import NOISE_ROLES, RawSpectrum, assign_roles
from lyacast.io.spectra.formats.cards import header_labels
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.units import NOISE_POWERS, parse_flux_unit


def read_euclid(hdus: list[Hdu], options: SpectrumOptions) -> list[RawSpectrum]:
    """A dither's table is passed over where the file has combined ones."""
    tables = [hdu for hdu in hdus if hdu.has("WAVELENGTH", "SIGNAL", "MASK", "VAR")]
    tables = [hdu for hdu in tables if "COMBINED" in hdu.name] or tables
    wanted, spectra, name = set(tables), [], ""
    for hdu in hdus:
        name = hdu.text("OBJ_ID") or name
        if hdu not in wanted:
            continue
        roles = assign_roles(hdu.columns(), options.parts)
        # Archives that cut one object out put the scale into the unit.
        unit = parse_flux_unit(roles["flux"].unit)
        scale = 1.0 if unit and unit.scale != 1 else hdu.get("FSCALE", hdus[0].get("FSCALE", 1.0))
        for role in roles.keys() & {"flux", *NOISE_ROLES}:
            roles[role] = replace(
                roles[role], values=roles[role].numbers() * scale ** NOISE_POWERS.get(role, 1)
            )
        label = name or (f"{hdu.name or 'HDU'}-{hdu.number}" if len(tables) > 1 else "")
        spectra.append(replace(header_labels(hdu), pieces=[roles], name=label, air=False))
    return spectra

"""A file's spectral axis: its unit, its medium and its frame."""

import re
from typing import NamedTuple

import numpy as np

from lyacast import units
from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.columns import RawSpectrum, SpectrumColumn
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.remarks import stated_air
from lyacast.io.spectra.spellings import FREQUENCY

_NO_UNIT = ("", "none", "unknown", "undefined", "n/a", "---", "1", "dimensionless", "unitless")
_LIGHT = (100.0, 1e7)  # Å
_MEDIA = {True: "air, converted to vacuum", False: "vacuum", None: "taken as vacuum (else `air=True`)"}


class SpectralAxis(NamedTuple):
    """Wavelengths in Å, still in the file's medium and frame, and what the file showed of them."""

    wavelength: Floats
    in_air: bool
    in_microns: bool
    unlabelled: bool
    note: str


def read_axis(column: SpectrumColumn, raw: RawSpectrum, options: SpectrumOptions) -> SpectralAxis:
    stored, text = column.numbers(), options.wave_unit or _wavelength_unit(column)
    if unlabelled := text.lower() in _NO_UNIT:
        if re.fullmatch(FREQUENCY, column.name):
            raise InputError(f"{column} has no unit. Give it, as in `wave_unit='Hz'`.", Refusal.AMBIGUOUS)
        text = _only_possible_unit(stored, options)
    if (unit := units.parse_wavelength_unit(text)) is None:
        raise InputError(f"The wavelength unit '{text}' is not understood. Give it with `wave_unit=`.")
    wavelength = unit.to_angstrom(stored)
    if unit.inverse and not ((wavelength > _LIGHT[0]) & (wavelength < _LIGHT[1])).any():
        raise InputError(
            f"In {text}, {column} is far from any ultraviolet or visible light. Give `wave_unit=`."
        )
    air = _is_air(column, raw) if options.air is None else options.air
    note = f"{text}{' (from the values)' if unlabelled else ''}; {_MEDIA[air]}"
    return SpectralAxis(wavelength, bool(air), unit.scale == 1e4, unlabelled, note)


def is_rest_frame(column: SpectrumColumn) -> bool:
    return bool(re.search("rest|rf", column.name))


def _wavelength_unit(column: SpectrumColumn) -> str:
    """The stated unit, as a logarithm if the name shows one, as in "loglam"."""
    unit, logarithm = column.stated_unit, re.match("log|ln", column.name)
    if logarithm and not unit.lower().startswith(logarithm[0]):
        return f"{logarithm[0]} {unit or 'Angstrom'}"
    return unit


def _is_air(column: SpectrumColumn, raw: RawSpectrum) -> bool | None:
    """A wavelength column's own name, comment or UCD outranks the header."""
    if medium := re.search("air|awav|vac", column.name):
        return medium[0] != "vac"
    if "obs.atmos" in column.description:
        return True
    if column.description.strip() and (air := stated_air([f"wavelength {column.description}"])) is not None:
        return air
    return stated_air(raw.remarks) if raw.air is None else raw.air


def _only_possible_unit(values: Floats, options: SpectrumOptions) -> str:
    """The unit of unlabelled wavelengths, where only one could put Lyα in the spectrum."""
    real = values[(values > 0) & (values < np.inf)]
    if not real.size:
        raise InputError("No wavelength is above 0. Name the column with `parts={'wavelength': 'NAME'}`.")
    low, high = real.min(), real.max()
    if (
        1200 < high < _LIGHT[1]
        and (low > 700 or high > 2700 or options.rest_frame or options.z == 0)
        and low > 50
    ):
        return "Angstrom"
    if low >= 2.9 and high <= 4.5:
        return "log10"
    if 0.08 < low < 2.3 and high < 30:
        return "um"
    likely = "nm" if low > 50 else "m" if high < 1e-4 else "ln" if low > 6.5 and high < 11 else "UNIT"
    raise InputError(
        f"The wavelengths run from {low:.5g} to {high:.5g} with no unit. Give it with `wave_unit={likely!r}` "
        "(angstrom, nm, um, m, log10 or ln).",
        Refusal.AMBIGUOUS,
    )

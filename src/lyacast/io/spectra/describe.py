"""What was understood of a spectrum file, for a person to check."""

import numpy as np

from lyacast.io.spectra.hints import coverage_hint
from lyacast.io.spectra.objects import Reading, Unreadable
from lyacast.io.spectra.options import NOISE_ROLES
from lyacast.physics.constants import C_KMS
from lyacast.spectrum import Spectrum

_MAX_OBJECTS = 10
_SNR_WINDOW = (1290.0, 1450.0)


def describe(readings: list[Reading]) -> str:
    """A block of lines for each of a file's first objects."""
    blocks = []
    for reading in readings[:_MAX_OBJECTS]:
        facts = {"object": reading.result.name, **reading.notes}
        if isinstance(reading.result, Unreadable):
            facts["unreadable"] = reading.result.reason
        else:
            if facts.keys().isdisjoint(NOISE_ROLES):
                facts["error"] = "none; estimated from the scatter (else --parts error=NAME or --error-file)"
            facts |= _measured(reading.result, facts.pop("redshift"))
        blocks.append("\n".join(f"  {label:<16} {value}" for label, value in facts.items()))
    if len(readings) > _MAX_OBJECTS:
        blocks.append(f"  ...and {len(readings) - _MAX_OBJECTS:,} more objects; show one with --select NAME.")
    return "\n\n".join(blocks) or "  No object is in the catalogue."


def _measured(spectrum: Spectrum, z_origin: str) -> dict[str, str]:
    good, z = spectrum.ivar > 0, spectrum.z
    facts = {"redshift": "none; give --z or --catalog" if z is None else f"{z:.5f} ({z_origin})"}
    if good.any():
        wavelength, flux = spectrum.wavelength[good], spectrum.flux[good]
        snr = flux * np.sqrt(spectrum.ivar[good])
        step = C_KMS * np.median(np.diff(np.log(spectrum.wavelength)))
        facts["pixels"] = f"{good.sum():,} good of {good.size:,}, {step:.3g} km/s each"
        facts["coverage"] = f"{wavelength[0]:.0f}–{wavelength[-1]:.0f} Å"
        facts["median flux"] = f"{np.median(flux):.3g}{' erg/s/cm²/Å' * spectrum.calibrated}"
        facts["S/N"] = f"{np.median(snr):.1f} a pixel"
        if z is not None:
            rest = wavelength / (1 + z)
            facts["coverage"] += f"; rest {rest[0]:.0f}–{rest[-1]:.0f} Å"
            if (window := (rest > _SNR_WINDOW[0]) & (rest < _SNR_WINDOW[1])).any():
                facts["S/N"] += (
                    f"; {np.median(snr[window]):.1f} over rest {_SNR_WINDOW[0]:.0f}–{_SNR_WINDOW[1]:.0f} Å"
                )
    optional = {
        "resolution": f"R = {spectrum.resolution:.0f}" if spectrum.resolution else "",
        "flags": ", ".join(spectrum.flags),
        "no red side": coverage_hint(spectrum) if z is not None or not good.any() else "",
    }
    return facts | {label: value for label, value in optional.items() if value}

"""Likely causes of a spectrum that misses the wavelengths a model needs."""

import numpy as np

from lyacast.spectrum import Spectrum

ALL_MASKED = (
    "Every pixel is masked, or has no flux or no positive error. Check the mask and the noise column."
)
RED_SIDE = (1290.0, 1450.0)  # rest Å


def coverage_hint(spectrum: Spectrum) -> str:
    """A sentence on why the red side of Lyα may be missing, and the fix; empty if nothing stands out."""
    good = spectrum.wavelength[spectrum.ivar > 0]
    if not good.size:
        return ALL_MASKED
    low, high, stretch = float(good[0]), float(good[-1]), 1 + (spectrum.z or 0.0)

    def covers(start: float, end: float) -> bool:
        return start < RED_SIDE[0] * stretch and end > RED_SIDE[1] * stretch

    if covers(low, high):
        return ""
    causes = []
    if stretch > 1 and covers(low * stretch, high * stretch):
        causes.append("already in the rest frame (use `rest_frame=True`, or multiply them by 1 + z)")
    readings = {"nm": (10 * low, 10 * high), "um": (1e4 * low, 1e4 * high), "m": (1e10 * low, 1e10 * high)}
    if high < 12:
        readings |= {"log10": (10**low, 10**high), "ln": (np.exp(low), np.exp(high))}
    causes += [
        f"in {unit}{' of Å' if unit[0] == 'l' else ''} (use `wave_unit={unit!r}`, or convert them to Å)"
        for unit, ends in readings.items()
        if covers(*ends) and ends[1] < 3e5
    ]
    if causes:
        return f"The wavelengths, {low:.5g} to {high:.5g}, look as if they are {', or '.join(causes)}."
    if high < RED_SIDE[1]:
        return f"The wavelengths, {low:.5g} to {high:.5g}, may not be in Å: give their `wave_unit=`."
    if covers(spectrum.wavelength[0], spectrum.wavelength[-1]):
        return "The spectrum has pixels there, but they are masked."
    first, last = max(low / RED_SIDE[0] - 1, 0.0), high / RED_SIDE[1] - 1
    if first >= last:
        return ""
    return f"Its {low:.0f}–{high:.0f} Å would suit z = {first:.2f} to {last:.2f}: check the redshift."

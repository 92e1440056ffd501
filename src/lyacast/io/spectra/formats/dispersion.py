"""Wavelengths from an image's header: FITS world coordinates, and IRAF's multispec system (Valdes 1993)."""

import re
from collections.abc import Iterator
from itertools import count, islice, takewhile
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev, legendre

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.formats.hdus import Hdu
from lyacast.units import parse_wavelength_unit

_CHEBYSHEV, _LEGENDRE, _CUBIC_SPLINE, _LINEAR_SPLINE, _PIXEL_ARRAY, _SAMPLED_ARRAY = range(1, 7)
# Like IRAF, take a "logarithm" above this to be a wavelength that was mislabelled.
_LARGEST_LOGARITHM = 20


def is_multispec(hdu: Hdu) -> bool:
    return hdu.text("CTYPE1").upper().startswith("MULTISPE") or "multispec" in hdu.text("WAT0_001")


def has_dispersion(hdu: Hdu) -> bool:
    """Whether the header gives wavelengths along the first axis."""
    if is_multispec(hdu):
        return True
    not_spectral = re.match("PIX|RA-|DEC-|GLON", hdu.text("CTYPE1").upper()) or hdu.get("DC-FLAG") == -1
    start, step = _start(hdu), _step(hdu)
    # Writers with no wavelengths number the pixels from 0 or 1, but 1 µm is a wavelength.
    counts_pixels = start in (0, 1) and (step == 1 or not (_stated_unit(hdu) or 0 < (step or 0) < 0.05))
    return not (not_spectral or start is None or step is None or counts_pixels)


def _stated_unit(hdu: Hdu) -> str:
    """IRAF states it in a card of its own, and leaves in CUNIT1 whatever the two-dimensional image had."""
    by_iraf = re.search(r"units=\s*(\w+)", _attributes(hdu, 1))
    stated = [unit for unit in (hdu.text("CUNIT1"), by_iraf and by_iraf[1]) if unit]
    return min(stated, key=lambda unit: parse_wavelength_unit(unit) is None, default="")


def dispersion_unit(hdu: Hdu) -> str:
    """The unit that the header states, as "log10 ..." where the coordinate is a logarithm; or empty."""
    unit = _stated_unit(hdu) or ("Hz" if hdu.text("CTYPE1").upper() == "FREQ" else "")
    is_logarithm = not is_multispec(hdu) and _is_log10(hdu)
    return f"log10 {unit}".strip() if is_logarithm and "log" not in unit.lower() else unit


def dispersion(hdu: Hdu) -> Floats:
    """The coordinate of each pixel: shape (pixels,), or (apertures, pixels) for multispec."""
    pixel = np.arange(1.0, hdu.shape[-1] + 1)
    if is_multispec(hdu):
        return _multispec(hdu, (pixel - hdu.get("LTV1", 0)) / hdu.get("LTM1_1", 1))
    start, offset = _start(hdu), (pixel - hdu.get("CRPIX1", 1)) * (_step(hdu) or 0)
    kind = hdu.text("CTYPE1").upper()
    if re.fullmatch("(WAVE|AWAV)-LOG", kind) and not _is_log10(hdu):
        return start * np.exp(offset / start)
    if re.match(r"(WAVE|AWAV)-(?!LOG|WAV)\w{3}$|(FREQ|ENER|WAVN)-|VELO|VRAD|VOPT", kind):
        message = f"Its spectral axis is of type {kind}. Save the wavelengths as a column or an HDU."
        raise InputError(message, Refusal.UNREADABLE)
    return start + offset


def _start(hdu: Hdu) -> Any:
    """SDSS's COEFF0, a logarithm, and old IRAF's W0 stand in where the standard's card is missing."""
    return hdu.get("CRVAL1", hdu.get("COEFF0", hdu.get("W0")))


def _step(hdu: Hdu) -> float | None:
    if step := hdu.get("CD1_1"):
        return step
    if hdu.get("CDELT1"):
        return hdu.get("CDELT1") * hdu.get("PC1_1", 1)
    return hdu.get("COEFF1") or hdu.get("WPC")


def _is_log10(hdu: Hdu) -> bool:
    start, kind = _start(hdu), hdu.text("CTYPE1").upper()
    # The FITS standard's "-LOG" starts from a wavelength, but many writers put its logarithm there.
    misused = "LOG" in kind and 2.5 < start < 5 and not re.match("um|mic", hdu.text("CUNIT1").lower())
    is_marked = hdu.get("DC-FLAG") == 1 or start == hdu.get("COEFF0")
    return misused or (is_marked and abs(start) < _LARGEST_LOGARITHM)


def _attributes(hdu: Hdu, axis: int) -> str:
    """IRAF cuts one long string into cards of 68 characters, whose trailing spaces count."""
    keys = (f"WAT{axis}_{n:03d}" if n < 1000 else f"WAT{axis}{n:04d}" for n in count(1))
    cards = takewhile(lambda card: card is not None, (hdu.get(key) for key in keys))
    return "".join(str(card).ljust(68) for card in cards)


def _multispec(hdu: Hdu, pixel: Floats) -> Floats:
    described = dict(re.findall(r'spec(\d+)\s*=\s*"([^"]*)"', _attributes(hdu, 2)))
    rows = []
    for line in range(1, (hdu.shape[-2] if len(hdu.shape) > 1 else 1) + 1):
        physical = round((line - hdu.get("LTV2", 0)) / hdu.get("LTM2_2", 1))
        if str(physical) not in described:
            raise InputError(f"Its multispec header lacks aperture {physical}.", Refusal.UNREADABLE)
        # IRAF may leave no space between a two-digit exponent and the next number.
        words = re.sub(r"(E[-+]\d\d)(?=\d\.|-)", r"\1 ", described[str(physical)].upper().replace("D", "E"))
        fields = iter(map(float, words.split()))
        _, _, kind, start, step, valid, doppler, _, _ = islice(fields, 9)
        if kind == -1:
            raise InputError("Its wavelengths are not calibrated (multispec type -1).", Refusal.UNREADABLE)
        values = start + step * (pixel - 1)
        if kind == 1 and abs(start) < _LARGEST_LOGARITHM:
            values = 10**values
        elif kind == 2:
            values, total = np.zeros_like(pixel), 0.0
            for weight in fields:
                zero_point, function = islice(fields, 2)
                values += weight * (zero_point + _function(int(function), fields, pixel))
                total += weight
            values /= total
        rows.append(np.where(np.arange(pixel.size) < valid, values / (1 + doppler), 0.0))
    return np.array(rows)


def _function(kind: int, fields: Iterator[float], pixel: Floats) -> Floats:
    """One term of a non-linear dispersion, whose parameters it takes from `fields`."""

    def take(size: int) -> Floats:
        return np.fromiter(fields, float, size)

    size = int(take(1)[0])
    if kind == _PIXEL_ARRAY:
        return np.interp(pixel, np.arange(1, size + 1), take(size))
    if kind == _SAMPLED_ARRAY:
        return np.interp(pixel, *take(1 + 2 * size)[1:].reshape(size, 2).T)
    low, high = take(2)
    fraction = (pixel - low) / (high - low)
    if kind in (_CHEBYSHEV, _LEGENDRE):
        return (chebyshev.chebval if kind == _CHEBYSHEV else legendre.legval)(2 * fraction - 1, take(size))
    if kind not in (_LINEAR_SPLINE, _CUBIC_SPLINE):
        raise InputError(f"Its multispec header uses the undefined function type {kind}.", Refusal.UNREADABLE)
    from scipy.interpolate import BSpline

    # IRAF's splines are B-splines on even knots, whose cubic basis sums to 6 instead of 1.
    degree, norm = (3, 6) if kind == _CUBIC_SPLINE else (1, 1)
    return norm * BSpline(np.arange(-degree, size + degree + 1), take(size + degree), degree)(fraction * size)

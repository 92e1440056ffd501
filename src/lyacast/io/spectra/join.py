"""Joining the arms, orders or exposures of one object."""

from collections.abc import Sequence

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.limits import check_size
from lyacast.spectrum import Spectrum

MAX_PIECES = 1000
# A ratio less precise than this is applied only if it is clearly not 1, or it would add error.
_MAX_RATIO_ERROR, _CLEAR_SIGMAS = 0.05, 3.0
_FLAGGED_RATIO = 1.3
_ORDER_TOLERANCE = 0.1


def join_spectra(
    pieces: Sequence[Spectrum], *, scale_match: bool = True, calibrated_together: bool = False
) -> Spectrum:
    """One spectrum from several, averaged by inverse variance on the coarser grid where they overlap.

    With `scale_match`, pieces that differ significantly in their overlap take the level of the first.
    Pieces `calibrated_together`, such as echelle orders, keep their median level, and are rescaled only for a
    flat offset of over 10%: errors at the edges of many orders would otherwise add up to a tilt.
    """
    check_size(len(pieces), MAX_PIECES, "arms, orders or exposures of one object")
    if len(pieces) == 1:
        return pieces[0]
    usable = [_trimmed(piece) for piece in pieces if np.count_nonzero(piece.ivar) > 1]
    if len(usable) < 2:
        return usable[0] if usable else pieces[0]
    order = sorted(range(len(usable)), key=lambda index: usable[index].wavelength[0])
    flags = [flag for piece in usable for flag in piece.flags]
    scales = np.ones(len(usable))
    joined, previous = usable[order[0]], order[0]
    for index in order[1:]:
        piece = usable[index]
        ratio = _ratio(joined, piece, scales[previous], calibrated_together) if scale_match else None
        if ratio is None and not calibrated_together:
            _check_same_unit(usable[previous], piece)
            flags += ["pieces_not_scale_matched"] if scale_match else []
        scales[index] = ratio or scales[previous]
        joined, previous = _merged(joined, _scaled(piece, scales[index])), index

    in_one_unit = len({piece.calibrated for piece in usable}) == 1
    if in_one_unit and scales.max() > _FLAGGED_RATIO * scales.min():
        flags.append("pieces_disagree")
    joined = _scaled(joined, 1 / (np.median(scales) if calibrated_together else scales[0]))
    return joined.replace(flags=tuple(flags), calibrated=usable[0].calibrated)


def _trimmed(piece: Spectrum) -> Spectrum:
    good = np.flatnonzero(piece.ivar)
    span = slice(good[0], good[-1] + 1)
    return piece.replace(wavelength=piece.wavelength[span], flux=piece.flux[span], ivar=piece.ivar[span])


def _scaled(piece: Spectrum, scale: float) -> Spectrum:
    return Spectrum.unchecked(piece.wavelength, piece.flux * scale, piece.ivar / scale**2)


def _check_same_unit(first: Spectrum, second: Spectrum) -> None:
    levels = [np.median(np.hypot(p.flux[p.ivar > 0], p.ivar[p.ivar > 0] ** -0.5)) for p in (first, second)]
    if max(levels) > 1e3 * min(levels):
        raise InputError(
            f"The files' fluxes (about {levels[0]:.1g} and {levels[1]:.1g}) are in different units, and they "
            "were not matched in an overlap. Put the units in the files, or bring them to one scale.",
            Refusal.AMBIGUOUS,
        )


def _overlap(first: Spectrum, second: Spectrum) -> tuple[Spectrum, Spectrum, Bools, Floats, Floats]:
    """The coarser piece, the finer, which finer pixels fall on coarser ones, and their flux and ivar."""
    low = max(first.wavelength[0], second.wavelength[0])
    high = min(first.wavelength[-1], second.wavelength[-1])
    steps = [np.diff(p.wavelength[(p.wavelength >= low) & (p.wavelength <= high)]) for p in (first, second)]
    step = [np.median(values) if values.size else np.inf for values in steps]
    host, guest = (second, first) if step[1] > 1.01 * step[0] else (first, second)
    grid, gaps = host.wavelength, np.diff(host.wavelength)
    nearest = np.searchsorted(grid[:-1] + gaps / 2, guest.wavelength)
    width = np.minimum(np.append(gaps, np.inf), np.insert(gaps, 0, np.inf))
    falls = np.abs(guest.wavelength - grid[nearest]) < 0.75 * width[nearest]
    ivar = np.bincount(nearest[falls], guest.ivar[falls], grid.size).astype(float)
    weighted = np.bincount(nearest[falls], (guest.flux * guest.ivar)[falls], grid.size)
    return host, guest, falls, np.divide(weighted, ivar, out=np.zeros(grid.size), where=ivar > 0), ivar


def _merged(first: Spectrum, second: Spectrum) -> Spectrum:
    host, guest, falls, flux, ivar = _overlap(first, second)
    # Spectrum averages the pixels that share a wavelength.
    return Spectrum(
        np.concatenate([host.wavelength, host.wavelength[ivar > 0], guest.wavelength[~falls]]),
        np.concatenate([host.flux, flux[ivar > 0], guest.flux[~falls]]),
        ivar=np.concatenate([host.ivar, ivar[ivar > 0], guest.ivar[~falls]]),
        check_noise=False,
    )


def _ratio(joined: Spectrum, piece: Spectrum, expected: float, calibrated_together: bool) -> float | None:
    """The factor for `piece`: `expected` unless the overlap shows otherwise; None if it cannot tell."""
    host, _, _, flux, ivar = _overlap(joined, piece)
    both = (ivar > 0) & (host.ivar > 0)
    if both.sum() < 5:
        return None
    fluxes, variances = np.array([host.flux[both], flux[both]]), 1 / np.array([host.ivar[both], ivar[both]])
    if host is piece:
        fluxes, variances = fluxes[::-1], variances[::-1]
    # Both means take the same weights, so that lines and slopes cancel in their ratio.
    weight = 1 / (variances / np.median(variances, axis=1, keepdims=True)).sum(axis=0)
    for _ in range(3):
        sums, errors = fluxes @ weight, np.sqrt(variances @ weight**2)
        if (sums <= 0).any():
            return None
        ratio = sums[0] / sums[1]
        spread = variances[0] + ratio**2 * variances[1]
        misfit = np.abs(fluxes[0] - ratio * fluxes[1]) / np.sqrt(spread)
        weight = (misfit < 5 * max(1.0, 1.5 * np.median(misfit))) / spread
    error, difference = np.hypot(*(errors / sums)), abs(np.log(ratio / expected))
    sigmas = abs(sums[0] - expected * sums[1]) / np.hypot(errors[0], expected * errors[1])
    if error > _MAX_RATIO_ERROR and (sigmas < _CLEAR_SIGMAS or error > 1 / _CLEAR_SIGMAS):
        return None
    if sigmas < 2 or (calibrated_together and difference < _ORDER_TOLERANCE):
        return expected
    # The ratio of two orders often runs away at the edge of one, which is no error of scale.
    terms = np.array([fluxes[0] * weight, (fluxes[0] - ratio * fluxes[1]) * weight, spread * weight**2])
    level, excess, variance = np.array([part.sum(axis=1) for part in np.array_split(terms, 3, axis=1)]).T
    # A small offset must be seen to be flat. A large one need only be so within the noise.
    slack = _CLEAR_SIGMAS * np.sqrt(variance) if difference > np.log(_FLAGGED_RATIO) else 0
    is_flat = (np.abs(excess) <= difference / 4 * level + slack).all()
    return float(ratio) if is_flat or not calibrated_together else expected

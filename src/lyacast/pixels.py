"""Operations on the bare arrays of a spectrum."""

from statistics import NormalDist

import numpy as np

from lyacast.arrays import Bools, Floats, Ints
from lyacast.errors import InputError

_NOISE_BLOCK = 100


def air_to_vacuum(wavelength: Floats) -> Floats:
    """Vacuum Å from Å in standard air (Ciddor 1996). Below 2000 Å, by convention, both are vacuum."""
    vacuum = wavelength
    for _ in range(3):
        s2 = (1e4 / np.maximum(vacuum, 2000.0)) ** 2
        vacuum = wavelength * (1 + 5.792105e-2 / (238.0185 - s2) + 1.67917e-3 / (57.362 - s2))
    return np.where(wavelength < 2000.0, wavelength, vacuum)


def to_ivar(kind: str, noise: Floats) -> Floats:
    """Inverse variance from "error", "variance" or "ivar" noise. Noise that is not positive gives 0."""
    if kind == "ivar":
        return noise
    with np.errstate(all="ignore"):
        return np.where(noise > 0, 1 / (noise**2 if kind == "error" else noise), 0.0)


def from_ivar(kind: str, ivar: Floats) -> Floats:
    """The reverse, for good pixels."""
    return ivar if kind == "ivar" else 1 / (np.sqrt(ivar) if kind == "error" else ivar)


def ascending(wavelength: Floats, flux: Floats, ivar: Floats) -> tuple[Floats, Floats, Floats]:
    """Drop padding, sort, and average pixels that share a wavelength."""
    if wavelength.size > 1 and wavelength[0] > 0 and wavelength[-1] < np.inf:  # noqa: SIM102
        if (wavelength[1:] > wavelength[:-1]).all():
            return wavelength, flux, ivar
    real = (wavelength > 0) & (wavelength < np.inf)
    grid, pixel = np.unique(wavelength[real], return_inverse=True)
    if grid.size < 2:
        raise InputError("A spectrum needs at least two pixels with different, positive wavelengths.")
    flux, ivar = flux[real], ivar[real]
    total = np.bincount(pixel, ivar)
    # Where every copy of a pixel is bad, their plain mean stands in.
    share = np.divide(ivar, total[pixel], out=1 / np.bincount(pixel)[pixel], where=total[pixel] > 0)
    return grid, np.bincount(pixel, share * flux), total  # type: ignore[return-value]


def typical_size(values: Floats) -> float:
    """The median size of the values, from a few hundred of them."""
    sample = np.abs(values[:: max(values.size // 200, 1)])
    sample = np.sort(sample[sample > 0])
    return float(sample[sample.size // 2]) if sample.size else 1e-17


def block_medians(values: Floats, blocks: int) -> Floats:
    """The medians of so many equal stretches. Any values left over are dropped from the start."""
    return np.median(values[values.size % blocks :].reshape(blocks, -1), axis=1)


def pixel_order(wavelength: Floats) -> slice | Ints:
    """An index that sorts shuffled pixels. Echelle orders that follow one another stay as they are."""
    falls = np.count_nonzero(wavelength[1:] < wavelength[:-1])
    return (
        np.argsort(wavelength, kind="stable") if 0.1 < falls / max(wavelength.size, 1) < 0.9 else slice(None)
    )


def finished(
    wavelength: Floats, flux: Floats, ivar: Floats, *, air: bool, estimate: bool
) -> tuple[Floats, Floats, Floats]:
    """Pixels as a Spectrum holds them, from ones whose fill has no weight. The arrays may be changed.

    With `estimate`, `ivar` only marks the good pixels.
    """
    unusable = ~np.isfinite(flux)
    flux[unusable], ivar[unusable | ~(ivar < np.inf)] = 0.0, 0.0
    wavelength, flux, ivar = ascending(wavelength, flux, ivar)
    return (
        air_to_vacuum(wavelength) if air else wavelength,
        flux,
        estimate_ivar(flux, ivar > 0) if estimate else ivar,
    )


def row_quantile(values: Floats, usable: Bools, probability: float) -> Floats:
    """A quantile of each row's usable values; infinite where there are none."""
    ordered = np.sort(np.where(usable, values, np.inf), axis=1)
    return ordered[np.arange(len(values)), (probability * usable.sum(axis=1)).astype(int)]


def pixel_scatter(
    flux: Floats,
    variance: Floats | None = None,
    *,
    lag: int = 2,
    usable: Bools | None = None,
    quantile: float = 0.5,
) -> Floats:
    """The noise along the last axis, from second differences (Stoehr et al. 2008, ASP Conf. Ser. 394, 505).

    Args:
        flux: one curve, or one in each row.
        variance: each pixel's stated variance. The result is then a multiple of the stated σ.
        lag: how many pixels apart the three of a difference are. 2 skips correlated neighbours.
        usable: for rows, which differences count; 2 × `lag` fewer than pixels.
        quantile: of the differences' sizes. A lower one is less moved by absorption lines.
    """
    before, middle, after = np.s_[..., : -2 * lag], np.s_[..., lag:-lag], np.s_[..., 2 * lag :]
    spread = 6.0 if variance is None else variance[before] + 4 * variance[middle] + variance[after]
    sizes = np.abs(flux[before] - 2 * flux[middle] + flux[after]) / spread**0.5
    size = np.quantile(sizes, quantile, axis=-1) if usable is None else row_quantile(sizes, usable, quantile)
    return size / NormalDist().inv_cdf(0.5 + quantile / 2)


def estimate_ivar(flux: Floats, good: Bools) -> Floats:
    """Inverse variance from the scatter of the good pixels.

    Each block of pixels takes the scatter of the next block to the red, so that absorption on the blue side
    of Lyα never sets the weights of the red side.
    """
    values, ivar = flux[good], np.zeros_like(flux)
    if values.size < 5:
        return ivar
    size = min(_NOISE_BLOCK, max(values.size // 8, 5))
    spare = values.size % size
    blocks = values[spare:].reshape(-1, size)
    # The floor gives a noiseless model spectrum finite weights.
    sigma = np.maximum(pixel_scatter(blocks), 1e-3 * np.median(np.abs(blocks), axis=1))
    following = np.minimum((np.arange(values.size) - spare) // size + 1, len(blocks) - 1)
    ivar[good] = to_ivar("error", sigma[following])
    return ivar

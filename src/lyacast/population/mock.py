"""An invented galaxy catalogue, for trying the tools without a simulation."""

from math import gamma

import numpy as np
from astropy.table import Table

from lyacast.errors import InputError
from lyacast.limits import check_size
from lyacast.physics.cosmology import MAX_REDSHIFT, hubble
from lyacast.population.schechter import UVLuminosityFunction
from lyacast.provenance import provenance

# Bouwens et al. 2021 (AJ 162, 47), at z = 5.9.
BOUWENS_2021_Z6 = UVLuminosityFunction(m_star=-20.93, phi_star=0.51e-3, alpha=-1.93)
MAX_GALAXIES = 50_000_000

# Round numbers of the right order for z ≈ 6; nothing here was fitted.
CORRELATION_LENGTH = 4.0  # comoving Mpc
CORRELATION_SLOPE = 1.8
SMOOTHING = 1.5  # comoving Mpc
BIAS = 4.0
MAX_CELLS = 192


def mock_catalog(
    *, box_size: float = 100.0, z: float = 5.9, uv: UVLuminosityFunction = BOUWENS_2021_Z6, seed: int = 0
) -> Table:
    """Galaxies drawn from a UV luminosity function and scattered over a lognormal density field.

    Args:
        box_size: the side of the periodic box, from 10 to 10,000 comoving Mpc.
        z: the redshift, which labels the rows and scales the velocities.
        uv: the magnitudes' distribution; by default that of Bouwens et al. 2021 at z = 5.9.
        seed: of the density field and the galaxies.

    Returns:
        A table of `x`, `y` and `z` (comoving Mpc), `vz` (linear-theory peculiar velocity, km/s), `m_uv`,
        `redshift`, and `is_mock`, which labels every row as invented.

    Raises:
        InputError: if the box or redshift is out of range, or there would be over 50 million galaxies.

    Example:
        >>> import lyacast
        >>> lyacast.mock_catalog(box_size=30).colnames
        ['x', 'y', 'z', 'vz', 'm_uv', 'redshift', 'is_mock']
    """
    if not (10 <= box_size <= 1e4 and 0 < z <= MAX_REDSHIFT):
        raise InputError(f"A mock needs a box of 10 to 10,000 Mpc and 0 < z ≤ 30; got {box_size} and {z}.")
    magnitudes, densities = uv.slices(10_000)
    expected = densities.sum() * box_size**3
    check_size(round(expected), MAX_GALAXIES, "mock galaxies")
    random = np.random.default_rng(seed)
    cells = min(round(box_size / SMOOTHING), MAX_CELLS)
    contrast, velocity = _fields(box_size, cells, z, random)

    density = np.exp(contrast).ravel()
    home = np.repeat(np.arange(cells**3), random.poisson(expected * density / density.sum()))
    random.shuffle(home)
    corners = np.unravel_index(home, contrast.shape)
    columns = {
        name: (corner + random.random(len(home))) * (box_size / cells)
        for name, corner in zip("xyz", corners, strict=True)
    }
    columns["vz"] = velocity.ravel()[home]
    columns["m_uv"] = np.interp(random.random(len(home)), densities.cumsum() / densities.sum(), magnitudes)
    return Table(
        {**columns, "redshift": np.full(len(home), z), "is_mock": np.ones(len(home), dtype=bool)},
        units={"x": "Mpc", "y": "Mpc", "z": "Mpc", "vz": "km/s"},
        meta=provenance(model="mock: not a simulation", seed=seed, box_size=box_size, z=z, uv=vars(uv)),
        copy=False,
    )


def _fields(box_size: float, cells: int, z: float, random: np.random.Generator) -> tuple[np.ndarray, ...]:
    """A Gaussian field with a power-law correlation function, and its infall along the last axis in km/s."""
    wavenumbers = 2 * np.pi * np.fft.fftfreq(cells, box_size / cells)
    kx, ky, kz = np.ix_(wavenumbers, wavenumbers, np.abs(wavenumbers[: cells // 2 + 1]))
    k = np.sqrt(kx**2 + ky**2 + kz**2)
    k[0, 0, 0] = np.inf
    slope = CORRELATION_SLOPE
    amplitude = 4 * np.pi * CORRELATION_LENGTH**slope * gamma(2 - slope) * np.sin(np.pi * slope / 2)
    power = amplitude * k ** (slope - 3) * np.exp(-((k * SMOOTHING) ** 2))
    shape, axes = (cells,) * 3, (0, 1, 2)
    modes = np.fft.rfftn(random.standard_normal(shape)) * np.sqrt(power * (cells / box_size) ** 3)
    infall = 1j * kz / k**2 * modes / BIAS * hubble(z) / (1 + z)
    return np.fft.irfftn(modes, shape, axes), np.fft.irfftn(infall, shape, axes)

"""The power spectrum of a periodic cube."""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from lyacast.arrays import Floats, Ints


@dataclass(frozen=True)
class PowerSpectrum:
    """Averages over shells in wavenumber, each of shape (shells,). Powers are in intensity² × comoving Mpc³.

    Attributes:
        k: the shell's mean wavenumber, per comoving Mpc (no h).
        modes: the number of independent Fourier modes in it.
        power: clustering plus shot noise, through the beam if there is one.
        power_err: its 1σ sample variance, were the field Gaussian.
        shot_noise: the part of `power` that is due to galaxies being points.
        quadrupole: the second Legendre moment of the clustering about the line of sight.
    """

    k: Floats
    modes: Ints
    power: Floats
    power_err: Floats
    shot_noise: Floats
    quadrupole: Floats

    @property
    def clustering(self) -> Floats:
        return self.power - self.shot_noise


def power_spectrum(
    cube: Floats, box_size: float, shot_noise: float, beam_across: float = 0.0, beam_along: float = 0.0
) -> PowerSpectrum:
    """The power of points that were summed into cells, with axis 0 the line of sight.

    Binning leaves shot noise white and damps clustering by a sinc, which is divided out. That holds up
    to half the Nyquist wavenumber, where the shells stop. The beam's Gaussian σ, in Mpc, are applied here.
    """
    cells = len(cube)
    top = cells // 4
    signed = np.r_[0 : top + 1, -top:0]
    # Dropping the unwanted wavenumbers after each axis saves most of the time and memory.
    field = np.stack(
        [fft.fft(fft.rfft(plane.astype(np.float32))[:, : top + 1], axis=0)[signed] for plane in cube]
    )
    field = fft.fft(field, axis=0, overwrite_x=True)[signed]
    measured = np.abs(field).astype(float) ** 2 * (box_size**3 / float(cells) ** 6)
    # Everything below is even in each component of k, so average over their signs first.
    steps = np.arange(top + 1)
    measured = (measured[steps] + measured[-steps]) / 2
    measured = (measured[:, steps] + measured[:, -steps]) / 2

    along, up, right = np.ix_(steps, steps, steps)
    radius = np.sqrt(along**2 + up**2 + right**2)
    fundamental = 2 * np.pi / box_size
    window = (np.sinc(along / cells) * np.sinc(up / cells) * np.sinc(right / cells)) ** 2
    beam = np.exp(-(fundamental**2) * ((beam_along * along) ** 2 + beam_across**2 * (up**2 + right**2)))
    clustering = (measured - shot_noise) / window * beam
    legendre = 1.5 * (along / np.maximum(radius, 1)) ** 2 - 0.5

    # Each non-zero component has two signs, and a mode is not independent of its opposite.
    share = (1 + (along > 0)) * (1 + (up > 0)) * (1 + (right > 0)) / 2
    edges = np.unique(np.geomspace(1, top + 1, round(8 * np.log10(top + 1)) + 2).round()) - 0.5
    shell = np.digitize(radius, edges).ravel()

    def total(values: Floats | float) -> Floats:
        return np.bincount(shell, (share * values).ravel(), minlength=len(edges) + 1)[1:-1].astype(float)

    modes = total(1.0)
    shot = shot_noise * total(beam) / modes
    power = total(clustering) / modes + shot
    return PowerSpectrum(
        k=fundamental * total(radius) / modes,
        modes=modes.round().astype(int),
        power=power,
        power_err=np.abs(power) / np.sqrt(modes),
        shot_noise=shot,
        quadrupole=5 * total(clustering * legendre) / modes,
    )

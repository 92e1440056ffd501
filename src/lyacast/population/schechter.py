"""Schechter functions: a UV one as input, and a fit to a Lyα one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lyacast.arrays import Floats
from lyacast.errors import InputError

LN10 = np.log(10)
MIN_FIT_BINS = 4
MIN_FIT_GALAXIES = 10
# Scatter makes the form only approximate. Without this floor on each bin's relative error, the crowded
# faint bins would set the whole fit, and its errors would be far too small.
ERROR_FLOOR = 0.1
POOR_FIT_RMS = 0.3  # dex


def _log_schechter(log_ratio: Floats, log_phi_star: float, alpha: float) -> Floats:
    """log10 of the density per dex at log10(L / L*)."""
    return np.log10(LN10) + log_phi_star + (alpha + 1) * log_ratio - 10**log_ratio / LN10


@dataclass(frozen=True, kw_only=True)
class UVLuminosityFunction:
    """A Schechter function in observed absolute UV magnitude, to stand in for a catalogue.

    Attributes:
        m_star: the characteristic AB magnitude.
        phi_star: the normalisation, per comoving Mpc³.
        alpha: the faint-end slope.
        m_faint: the AB magnitude at which the population ends.

    Example:
        >>> import lyacast
        >>> uv = lyacast.UVLuminosityFunction(m_star=-20.93, phi_star=5.1e-4, alpha=-1.93)
        >>> print(f"{uv.phi(-20):.2e}")
        6.81e-04
    """

    m_star: float
    phi_star: float
    alpha: float
    m_faint: float = -16.0

    def __post_init__(self) -> None:
        if not (-26 < self.m_star < -14 and 0 < self.phi_star < 1 and -4 < self.alpha < 1):
            raise InputError(
                f"M* = {self.m_star}, φ* = {self.phi_star} and α = {self.alpha} are not a UV luminosity "
                "function. Give them in that order, with φ* per Mpc³ and not as a logarithm, such as "
                "-20.93 0.00051 -1.93."
            )
        if not self.m_star < self.m_faint <= -8:
            raise InputError(f"The faint limit must lie between M* and -8; got {self.m_faint}.")

    def phi(self, m_uv: ArrayLike) -> Floats:
        """Galaxies per comoving Mpc³ per magnitude.

        Args:
            m_uv: absolute AB magnitudes.
        """
        log_ratio = 0.4 * (self.m_star - np.asarray(m_uv, dtype=float))
        return 0.4 * 10 ** _log_schechter(log_ratio, np.log10(self.phi_star), self.alpha)

    def slices(self, count: int) -> tuple[Floats, Floats]:
        """The centres of thin slices in magnitude, and the galaxies per comoving Mpc³ in each.

        Args:
            count: how many slices, from 3.5 magnitudes brighter than `m_star` down to `m_faint`.
        """
        edges, step = np.linspace(self.m_star - 3.5, self.m_faint, count + 1, retstep=True)
        centres = edges[:-1] + step / 2
        return centres, self.phi(centres) * step


@dataclass(frozen=True)
class SchechterFit:
    """A Schechter function fitted to a binned Lyα luminosity function.

    Attributes:
        log_phi_star, log_lum_star, alpha: log10 per comoving Mpc³, log10 erg/s, and the faint-end slope.
        errors: their 1σ errors, in that order, from Poisson errors and a floor of 10% a bin.
            They are scaled up where χ² exceeds its degrees of freedom. That of a fixed slope is 0.
        log_lum_range: the span of the fitted bins.
        rms: the fitted bins' scatter about the fit, in dex, which shows how well the form suits them.
    """

    log_phi_star: float
    log_lum_star: float
    alpha: float
    errors: tuple[float, ...]
    log_lum_range: tuple[float, float]
    rms: float

    def phi(self, log_lum: ArrayLike) -> Floats:
        """Galaxies per comoving Mpc³ per dex."""
        log_ratio = np.asarray(log_lum, dtype=float) - self.log_lum_star
        return 10 ** _log_schechter(log_ratio, self.log_phi_star, self.alpha)

    def __str__(self) -> str:
        advice = "; the form is a poor match, so prefer the binned values" if self.rms > POOR_FIT_RMS else ""
        return (
            f"log φ* = {self.log_phi_star:.2f} ± {self.errors[0]:.2f}, "
            f"log L* = {self.log_lum_star:.2f} ± {self.errors[1]:.2f}, "
            f"α = {self.alpha:.2f} ± {self.errors[2]:.2f} "
            f"(log L {self.log_lum_range[0]:g} to {self.log_lum_range[1]:g}, residuals {self.rms:.2f} dex)"
            + advice
        )


def fit_schechter(
    log_lum: Floats, width: float, phi: Floats, counts: Floats, fixed_alpha: float | None
) -> SchechterFit | None:
    """Maximise the Poisson likelihood of bins that hold `counts` > 0 galaxies.

    Returns None if there are too few, or if they show no knee to fit.
    """
    if len(phi) < MIN_FIT_BINS or counts.sum() < MIN_FIT_GALAXIES:
        return None
    from scipy.optimize import least_squares

    counts = 1 / (1 / counts + ERROR_FLOOR**2)
    held = [] if fixed_alpha is None else [fixed_alpha]
    free = slice(3 - len(held))
    nodes, weights = np.polynomial.legendre.leggauss(5)

    def model_over_data(parameters: Floats) -> Floats:
        log_phi_star, log_lum_star, alpha = np.append(parameters, held)
        log_ratio = log_lum[:, None] + nodes * width / 2 - log_lum_star
        log_phi = np.maximum(_log_schechter(log_ratio, log_phi_star, alpha), -200)
        return 10**log_phi @ weights / 2 / phi

    def deviance_residuals(parameters: Floats) -> Floats:
        ratio = model_over_data(parameters)
        return np.sign(ratio - 1) * np.sqrt(2 * counts * np.maximum(ratio - 1 - np.log(ratio), 0))

    middle = len(phi) // 2
    bounds = np.array([[-30, log_lum[0] - 1.5, -5], [30, log_lum[-1] + 1.5, 3]])[:, free]
    start = [np.log10(phi[middle]), log_lum[middle], -1.5][free]
    best = least_squares(deviance_residuals, np.clip(start, *bounds), bounds=bounds)
    if not best.success or (np.abs(best.x - bounds) < 0.01).any():
        return None
    misfit = max(2 * best.cost / (len(phi) - len(best.x)), 1)
    errors = np.sqrt(misfit * np.diag(np.linalg.pinv(best.jac.T @ best.jac)))
    log_phi_star, log_lum_star, alpha = np.append(best.x, held).tolist()
    span = round(float(log_lum[0] - width / 2), 6), round(float(log_lum[-1] + width / 2), 6)
    rms = float(np.sqrt(np.mean(np.log10(model_over_data(best.x)) ** 2)))
    return SchechterFit(log_phi_star, log_lum_star, alpha, (*errors.tolist(), 0.0)[:3], span, rms)

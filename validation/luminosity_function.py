"""The predicted Lyα luminosity function at z = 5.7 against observed ones, and SPHINX20's.

Run `python -m validation.luminosity_function [FIGURE]` with LYACAST_REFERENCE_DATA set.
"""

import os
import sys
from pathlib import Path

import numpy as np

from lyacast.galaxy.derived import fuv_from_m_uv, intrinsic_lya
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import load_relation
from lyacast.io.tables.read import read_table
from lyacast.physics.constants import C_ANGSTROM
from lyacast.physics.magnitudes import FUV_WAVELENGTH
from lyacast.plots.style import GREY, save_figure
from lyacast.population.luminosity.function import luminosity_function
from lyacast.population.schechter import UVLuminosityFunction

Z = 5.7
# Bouwens et al. 2021 (AJ 162, 47): their fit to the evolution of each parameter, at this redshift.
UV = UVLuminosityFunction(
    m_star=-21.03 - 0.04 * (Z - 6),
    phi_star=0.40e-3 * 10 ** (-0.33 * (Z - 6) - 0.024 * (Z - 6) ** 2),
    alpha=-1.94 - 0.11 * (Z - 6),
)
SFR_PER_UV = 1.15e-28  # M☉/yr per erg/s/Hz (Madau & Dickinson 2014), here without a dust correction
M_UV = np.linspace(-25, -15, 1001)
SPHINX_VOLUME = 20.0**3


def without_scatter(log_lum_of_m_uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """log L and log φ, both rising in L, where each magnitude has one luminosity."""
    phi = UV.phi(M_UV) / np.abs(np.gradient(log_lum_of_m_uv, M_UV))
    return log_lum_of_m_uv[::-1], np.log10(phi[::-1])


def constant_escape(fraction: float) -> tuple[np.ndarray, np.ndarray]:
    sfr = SFR_PER_UV * fuv_from_m_uv(M_UV) * FUV_WAVELENGTH**2 / C_ANGSTROM
    return without_scatter(np.log10(fraction * intrinsic_lya(sfr)))


def compare_with_observed(folder: Path, figure_path: str | None) -> None:
    table = read_table(folder / "luminosity_functions/points.csv")
    points = table[(abs(table["z"] - Z) < 0.25) & (table["upper_limit"] == 0) & (table["source_doubts"] == 0)]

    def residuals(curve: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        return np.interp(points["log_L"], *curve) - np.asarray(points["log_phi"])

    def rms(values: np.ndarray) -> float:
        return float(np.sqrt(np.mean(values**2)))

    whole, strong = (luminosity_function(UV, z=Z, volume=1e8, bin_width=0.1, min_ew=ew) for ew in (None, 25))
    galaxies = Galaxies(len(M_UV), {"m_uv": M_UV, "z": np.full(len(M_UV), Z)})
    best = min(np.arange(0.05, 1, 0.01), key=lambda fraction: rms(residuals(constant_escape(fraction))))
    curves = {
        "Default relation": (whole.log_lum, np.log10(whole.phi)),
        "Default relation, EW > 25 Å": (strong.log_lum, np.log10(strong.phi)),
        "Escape fraction 0.3": constant_escape(0.3),
        f"Escape fraction {best:.2f}, fitted to these points": constant_escape(best),
    }
    surveys = sorted(set(points["ref"]))
    print(f"{UV}\nPredicted − observed log φ in dex, over {len(points)} points; the mean for each survey")
    print(f"| Model | Mean | RMS | {' | '.join(surveys)} |")
    for name, curve in curves.items():
        errors = residuals(curve)
        each = " | ".join(f"{errors[points['ref'] == survey].mean():+.2f}" for survey in surveys)
        print(f"| {name} | {errors.mean():+.2f} | {rms(errors):.2f} | {each} |")
    errors = residuals(curves["Default relation"])
    for name, rows in ("below", points["log_L"] < 43.2), ("above", points["log_L"] >= 43.2):
        print(f"Default relation, {name} log L = 43.2: {errors[rows].mean():+.2f}")
    smooth = np.polynomial.Polynomial.fit(points["log_L"], points["log_phi"], 2)
    print(f"The points about their own parabola: RMS {rms(smooth(points['log_L']) - points['log_phi']):.2f}")
    median = 10 ** load_relation().predict(galaxies, "luminosity").quantile(0.5)
    light = np.trapezoid(median * UV.phi(M_UV) * (UV.m_faint >= M_UV), M_UV)
    print(f"The median alone gives {light / whole.luminosity_density:.0%} of the light")
    print(whole, end="\n\n")

    if figure_path:
        figure = luminosity_function(UV, z=Z, volume=1e7, bin_width=0.1).plot(observed=points)
        name, (log_lum, log_phi) = list(curves.items())[-1]
        figure.axes[0].plot(log_lum, 10**log_phi, color=GREY, ls=":", label=name)
        figure.axes[0].legend(loc="lower left", frameon=False, fontsize=9)
        save_figure(figure, figure_path)


def sphinx(folder: Path) -> None:
    print("| SPHINX20 z | Galaxies | log light density | Without SFR and mass | Light outside training |")
    table = read_table(folder / "simulations/sphinx20.csv")
    for z in np.unique(table["redshift"]).tolist():
        result, fewer = (
            luminosity_function(table, volume=SPHINX_VOLUME, z=z, sightlines=10, columns=columns)
            for columns in (None, {"sfr": "none", "mass": "none"})
        )
        coverage = result.coverage
        density = " | ".join(f"{np.log10(each.luminosity_density):.2f}" for each in (result, fewer))
        print(f"| {z:g} | {coverage.rows // 10} | {density} | {coverage.outside_share:.0%} |")


if __name__ == "__main__":
    data = Path(os.environ["LYACAST_REFERENCE_DATA"], "galaxies")
    compare_with_observed(data, sys.argv[1] if sys.argv[1:] else None)
    sphinx(data)

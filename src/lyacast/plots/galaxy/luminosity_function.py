"""The figure of a luminosity function."""

from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lyacast.arrays import Floats
from lyacast.plots.style import BLUE, DARK, GREEN, ORANGE, PURPLE, RED, new_figure, plain, styled
from lyacast.population.luminosity.counts import EMITTER_EWS
from lyacast.population.luminosity.function import LuminosityFunction
from lyacast.population.luminosity.observed import ObservedPoints, read_observed

DENSITY_LABEL = r"$\phi$ (cMpc$^{-3}$ dex$^{-1}$)"


@styled
def draw_luminosity_function(result: LuminosityFunction, *, observed: Table | str | Path | None) -> Figure:
    """The luminosity function over `observed` points (a table or path), its EWs and its emitter fraction."""
    surveys = [] if observed is None else read_observed(observed, result.z)
    figure = new_figure(9.0, 5.0)
    axes = figure.subplot_mosaic([["lum", "ew"], ["lum", "emitters"]], width_ratios=[1.6, 1])
    _luminosities(axes["lum"], result, surveys)

    widths = result.ew_distribution
    _density(axes["ew"], 10 ** widths["log_ew"], widths["phi"], widths["phi_err"], decades=3)
    axes["ew"].set(xscale="log", xlabel=r"Rest EW(Ly$\alpha$) (Å)", ylabel=DENSITY_LABEL)

    _emitters(axes["emitters"], result.emitter_fraction)
    return figure


def _emitters(axes: Axes, fractions: Table) -> None:
    """Against magnitude, or as one level if the galaxies have none."""
    has_magnitude = np.isfinite(fractions["m_uv"]).any()
    for ew, colour, marker in zip(EMITTER_EWS, (BLUE, ORANGE), "os", strict=True):
        values, errors = fractions[f"fraction_ew{ew}"], fractions[f"fraction_ew{ew}_err"]
        style: dict[str, Any] = {"color": colour, "lw": 1, "label": f"EW > {ew} Å"}
        if has_magnitude or not len(values):
            axes.errorbar(fractions["m_uv"], values, errors, marker=marker, ms=3.5, **style)
        else:
            axes.axhline(values[0], **style)
    axes.set(xlabel=r"$M_\mathrm{UV}$", ylabel="Emitter fraction", ylim=(0, 1))
    if not has_magnitude:
        axes.set(xlabel=r"All galaxies (no $M_\mathrm{UV}$ given)", xticks=[])
    axes.legend(loc="upper left")


def _density(axes: Axes, x: Floats, phi: Floats, error: Floats, decades: float, label: str = "") -> None:
    axes.set_yscale("log")
    if not len(phi):
        return
    floor = max(phi.max() / 10**decades, phi[phi > 0].min())
    axes.fill_between(x, np.maximum(phi - error, floor / 100), phi + error, color=BLUE, alpha=0.2, lw=0)
    axes.plot(x, np.where(phi > 0, phi, np.nan), color=BLUE, label=label)
    axes.set_ylim(floor / 2, phi.max() * 3)
    if len(shown := x[phi >= floor]) > 1:
        axes.set_xlim(shown[0], shown[-1])


def _luminosities(axes: Axes, result: LuminosityFunction, surveys: list[ObservedPoints]) -> None:
    _density(
        axes, result.log_lum, result.phi, result.phi_err, decades=7, label="Predicted, with Poisson error"
    )
    if len(result.phi):
        axes.set_xlim(left=max(axes.get_xlim()[0], result.log_lum[result.phi.argmax()] - 1))
    if result.schechter is not None:
        log_lum = np.linspace(*result.schechter.log_lum_range, 100)
        axes.plot(log_lum, result.schechter.phi(log_lum), color=DARK, ls="--", lw=1, label="Schechter fit")
    for points, colour, marker in zip(surveys, cycle([RED, GREEN, ORANGE, PURPLE]), cycle("osD^v")):
        below = np.where(points.upper_limit, 0.4 * points.phi, points.phi - points.low)
        style: dict[str, Any] = {"color": colour, "marker": marker, "ms": 4, "ls": "none", "elinewidth": 0.8}
        axes.errorbar(
            points.log_lum, points.phi, [below, points.high - points.phi], uplims=points.upper_limit, **style
        )
        axes.plot([], [], color=colour, marker=marker, ms=4, ls="none", label=plain(points.label).lstrip("_"))
        if len(result.phi) and (points.phi > 0).any():
            (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
            axes.set_xlim(min(left, points.log_lum.min() - 0.2), max(right, points.log_lum.max() + 0.2))
            axes.set_ylim(min(bottom, points.phi[points.phi > 0].min() / 3), max(top, points.phi.max() * 3))
    at = "No redshift given, " if result.z is None else f"z = {result.z:.3g}, "
    axes.set(
        xlabel=r"$\log_{10}\,L(\mathrm{Ly}\alpha)$ (erg s$^{-1}$)",
        ylabel=DENSITY_LABEL,
        title=f"{at}{result.coverage.outside_share:.0%} of the light from outside the training range",
    )
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower left")

"""Galaxies' transmissions, and the neutral fraction that they imply."""

from typing import Any

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.typing import ColorType

from lyacast.arrays import Floats
from lyacast.estimate import SUFFIXES
from lyacast.inference.galaxies.neutral_fraction import NeutralFraction
from lyacast.inference.galaxies.redshift_bins import Constraint, RedshiftBin
from lyacast.inference.galaxies.transmission import Transmissions
from lyacast.plots.style import BLUE, DARK, MOST_WITH_BARS, ORANGE, new_figure, styled

_X_HI = r"Neutral fraction $x_\mathrm{HI}$"


def plot_transmissions(result: Transmissions) -> Figure:
    return plot_transmission_table(result.table, result.galaxies.value("z"))


@styled
def plot_transmission_table(table: Table, z: Floats) -> Figure:
    """Against redshift, or against the row if some have none."""
    figure = new_figure(6.5, 4)
    axes = figure.subplots()
    median, low, high = (np.asarray(table[f"transmission{suffix}"]) for suffix in SUFFIXES)
    shown, limit = np.isfinite(median), np.asarray(table["transmission_is_limit"])
    by_z, few = np.isfinite(z[shown]).all(), shown.sum() <= MOST_WITH_BARS
    x = z if by_z else np.arange(1.0, len(table) + 1)
    look: dict[str, Any] = {"linestyle": "", "markersize": 4 if few else 1.5, "rasterized": not few}
    if (rows := shown & ~limit).any():
        if few:
            axes.vlines(x[rows], low[rows], high[rows], color=BLUE, linewidth=0.7, alpha=0.4)
        label = "Median, with 68% interval" if few else "Median"
        axes.plot(x[rows], median[rows], marker="o", color=BLUE, markeredgewidth=0, label=label, **look)
    if (rows := shown & limit).any():
        axes.plot(x[rows], median[rows], marker="v", color=ORANGE, mfc="none", label="Upper limit", **look)
    axes.axhline(1, color=DARK, linewidth=0.8, linestyle="--", zorder=0)
    axes.set(xlabel="Redshift" if by_z else "Row", ylabel="Observed / predicted Lyα", yscale="log")
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def _draw_bin(axes: Axes, each: RedshiftBin, colour: ColorType) -> None:
    if each.constraint == Constraint.UNCONSTRAINED:
        axes.axvspan(*each.z_span, color=colour, alpha=0.12, linewidth=0)
        return
    if each.constraint == Constraint.MEASURED:
        level = each.x_hi.median
        for share, width in ((0.95, 0.8), (0.68, 2.5)):
            axes.vlines(each.z, *each.x_hi.interval(share), color=colour, linewidth=width)
        axes.plot(each.z, level, "o", color=colour)
    else:
        upper = each.constraint == Constraint.UPPER_LIMIT
        level = each.x_hi.quantile(0.95 if upper else 0.05)
        tip = float(np.clip(level + (-0.12 if upper else 0.12), 0, 1))
        arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", (each.z, tip), (each.z, level), arrowprops=arrow)
    axes.hlines(level, *each.z_span, color=colour, linewidth=0.8)


@styled
def plot_neutral_fraction(result: NeutralFraction) -> Figure:
    """Each bin's posterior, and against redshift its median with 68% and 95% intervals, or a 95% limit."""
    figure = new_figure(7.5, 3.4)
    left, right = figure.subplots(1, 2)
    for each in result.bins:
        label = f"$z$ = {each.z_span[0]:.1f}–{each.z_span[1]:.1f} ({each.galaxies:,})"
        colour = left.plot(each.grid, each.density, label=label)[0].get_color()
        left.fill_between(each.grid, each.density, color=colour, alpha=0.12, linewidth=0)
        _draw_bin(right, each, colour)
    tallest = max(each.density.max() for each in result.bins)
    left.set(xlabel=_X_HI, ylabel="Posterior density", xlim=(0, 1), ylim=(0, 1.4 * tallest))
    left.legend(loc="upper center", ncols=2, fontsize=8, handlelength=1.2, columnspacing=1)
    span = (result.bins[0].z_span[0] - 0.3, result.bins[-1].z_span[1] + 0.3)
    right.set_title("Bars: 68% and 95%. Arrows: 95% limits", fontsize=8)
    right.set(xlabel="Redshift", ylabel=_X_HI, xlim=span, ylim=(0, 1))
    return figure

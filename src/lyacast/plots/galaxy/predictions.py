"""Galaxy predictions against what was observed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.estimate import SUFFIXES
from lyacast.galaxy.catalog.read import ColumnOptions, ColumnsLike, read_galaxies
from lyacast.galaxy.derived import complete
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.linear.terms import response_name
from lyacast.galaxy.relation import Target
from lyacast.plots.style import (
    BLUE,
    DARK,
    GREEN,
    GREY,
    MOST_WITH_BARS,
    ORANGE,
    PURPLE,
    RED,
    new_figure,
    plain,
    styled,
)

TARGET_LABELS = {
    "luminosity": r"log $L_{\mathrm{Ly}\alpha}$ (erg s$^{-1}$)",
    "ew": "log EW(Lyα) (Å)",
    "ew_fuv": r"log $L_{\mathrm{Ly}\alpha} / L_\mathrm{FUV}$ (Å)",
    "fesc": r"log $f_\mathrm{esc}$(Lyα)",
    "v_red": r"log $v_\mathrm{red}$ (km s$^{-1}$)",
}
_LOOKS = ((BLUE, "o"), (ORANGE, "s"), (GREEN, "D"), (RED, "^"), (PURPLE, "P"))


@dataclass(frozen=True)
class Points:
    """One sample's galaxies, each array of shape (galaxies,) and in the units of the axes.

    `low` and `high` bound the predictions. Where `is_limit`, `observed` is an upper limit.
    """

    observed: Floats
    predicted: Floats
    low: Floats | None = None
    high: Floats | None = None
    is_limit: Bools | None = None
    name: str = ""


def draw_comparison(figure: Figure | SubFigure, samples: Sequence[Points], label: str) -> tuple[Axes, Axes]:
    """Predicted against observed, over a panel of residuals. The legend gives each sample's RMS."""
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    for index, points in enumerate(samples):
        colour, marker = _LOOKS[index % len(_LOOKS)]
        shown = np.isfinite(points.observed) & np.isfinite(points.predicted)
        limit = shown & (False if points.is_limit is None else points.is_limit)
        measured, few = shown & ~limit, shown.sum() <= MOST_WITH_BARS
        name = (f"{plain(points.name)}: " if points.name else "") + f"{measured.sum():,} measured"
        if measured.any():
            name += f", RMS {np.sqrt(np.mean((points.predicted - points.observed)[measured] ** 2)):.2f}"
        for axes, base in ((top, np.zeros(len(shown))), (bottom, points.observed)):
            x, y = points.observed, points.predicted - base
            if few and points.low is not None and points.high is not None:
                low, high = (np.maximum(end - base, -1e3)[measured] for end in (points.low, points.high))
                axes.vlines(x[measured], low, high, color=colour, linewidth=0.7, alpha=0.4)
            look = {"color": colour, "linestyle": "", "markersize": 4 if few else 1.5, "rasterized": not few}
            axes.plot(x[measured], y[measured], marker=marker, markeredgewidth=0, label=name, **look)
            if limit.any():
                legend = f"{limit.sum():,} upper {'limits' if limit.sum() > 1 else 'limit'}"
                look["color"] = colour if few else GREY
                axes.plot(x[limit], y[limit], marker="<", fillstyle="none", label=legend, **look)
    values = np.concatenate([[*points.observed, *points.predicted] for points in samples])
    values = values[np.isfinite(values)]
    if values.size:
        margin = 0.08 * np.ptp(values) or 0.5
        ends = (values.min() - margin, values.max() + 2 * margin)
        top.plot(ends, ends, color=DARK, linewidth=0.8, linestyle="--", zorder=0)
        top.set(xlim=ends, ylim=ends)
        extent = 1.1 * np.nanmax(np.abs(np.concatenate([[margin], *(p.get_ydata() for p in bottom.lines)])))
        bottom.set_ylim(-extent, extent)
    bottom.axhline(0, color=DARK, linewidth=0.8, linestyle="--", zorder=0)
    top.set_ylabel(f"Predicted {label}")
    bottom.set(xlabel=f"Observed {label}", ylabel="Pred. − obs.")
    top.legend(loc="upper left", handletextpad=0.1)
    return top, bottom


@styled
def plot_predictions(table: Table, target: Target, *, columns: ColumnsLike = None) -> Figure:
    """Draw a table that `predict_galaxies` made; `columns` are the options that it was read with."""
    names = [f"pred_log_{response_name(target)}{suffix}" for suffix in SUFFIXES]
    if not set(names) <= set(table.colnames):
        raise InputError(f"The figure needs the columns {', '.join(names)}. Keep them in the table.")
    median, low, high = np.array([np.ma.filled(table[name], np.nan) for name in names], dtype=float)
    source = table[[name for name in table.colnames if name not in names]]
    galaxies = complete(read_galaxies(source, replace(ColumnOptions.of(columns), join=None)).galaxies)
    observed, is_limit = _observed(galaxies, response_name(target))
    if np.isfinite(observed + median).any():
        figure = new_figure(4.8, 5.8)
        points = Points(observed, median, low, high, is_limit)
        draw_comparison(figure, [points], TARGET_LABELS[target])
        return figure
    return _plot_alone(median, low, high, galaxies.value("m_uv"), TARGET_LABELS[target])


def _observed(galaxies: Galaxies, name: str) -> tuple[Floats, Bools]:
    """Logarithms, with anything below S/N = 1 as a 2σ limit."""
    value, error = galaxies.value(name), galaxies.error(name)
    given = galaxies.is_limit(name)
    faint = (value < error) & ~given
    level = np.where(faint, 2 * error, value)
    return np.log10(np.where(level > 0, level, np.nan)), faint | given


def _plot_alone(median: Floats, low: Floats, high: Floats, m_uv: Floats, label: str) -> Figure:
    """Against M_UV where most rows have it, and otherwise in order, beside a histogram."""
    figure = new_figure(6.5, 4)
    axes, side = figure.subplots(1, 2, sharey=True, width_ratios=[4, 1])
    shown = np.isfinite(median)
    if np.isfinite(m_uv[shown]).sum() > shown.sum() / 2:
        x = m_uv
        axes.invert_xaxis()
        axes.set_xlabel(r"$M_\mathrm{UV}$")
    else:
        x = np.argsort(np.argsort(np.where(shown, median, np.inf))) + 1.0
        axes.set_xlabel("Galaxies, in order of the prediction")
    few = shown.sum() <= MOST_WITH_BARS
    bars = np.flatnonzero(shown & np.isfinite(low))[:: max(shown.sum() // MOST_WITH_BARS, 1)]
    axes.vlines(x[bars], low[bars], high[bars], color=GREY, linewidth=0.7, alpha=0.6, label="68% interval")
    axes.plot(x[shown], median[shown], "o", ms=4 if few else 1.5, mew=0, rasterized=not few, label="Median")
    axes.set_ylabel(f"Predicted {label}")
    axes.legend()
    side.hist(median[shown], bins=min(40, shown.sum() // 4 + 3), orientation="horizontal", color=BLUE)
    side.set_xlabel("Galaxies")
    return figure

"""Figures of fits and of their validation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from lyacast.errors import InputError
from lyacast.galaxy.derived_table import DerivedQuantities
from lyacast.galaxy.linear.fit import RelationFit
from lyacast.galaxy.linear.sample import FitSample
from lyacast.galaxy.linear.score import RelationScore
from lyacast.galaxy.linear.validate import Validation
from lyacast.galaxy.variables import VARIABLES
from lyacast.plots.galaxy.predictions import TARGET_LABELS, Points, draw_comparison
from lyacast.plots.style import BLUE, DARK, GREY, RED, new_figure, styled


def draw_in_own_space(
    figure: Figure | SubFigure, sample: FitSample, points: Sequence[Points]
) -> tuple[Axes, Axes]:
    """`draw_comparison` in the space that `sample` was fitted in."""
    label = TARGET_LABELS[sample.target]
    if sample.cuts.response.log:
        return draw_comparison(figure, points, label)
    label = label.removeprefix("log ")
    if sample.target == "luminosity":
        label = label.replace("(erg", "($10^{42}$ erg")
        points = [_divided(each, 1e42) for each in points]
    return draw_comparison(figure, points, label)


def _divided(points: Points, unit: float) -> Points:
    arrays: dict[str, Any] = {
        name: getattr(points, name) for name in ("observed", "predicted", "low", "high")
    }
    return replace(points, **{name: array / unit for name, array in arrays.items() if array is not None})


def mark_rms(residuals: Axes, value: float, style: str = "-.") -> None:
    for sign in (-1, 1):
        residuals.axhline(sign * value, color=GREY, linewidth=0.8, linestyle=style, zorder=0)


def score_points(score: RelationScore, name: str) -> Points:
    return Points(score.observed, score.predicted, score.interval[0], score.interval[1], name=name)


@styled
def plot_fit(fit: RelationFit) -> Figure:
    """Predicted against observed, with the Monte Carlo percentiles as bars."""
    figure = new_figure(4.8, 5.8)
    low, high = fit.predicted_range
    top, _ = draw_in_own_space(figure, fit.sample, [Points(fit.observed, fit.predicted, low, high)])
    top.set_title(f"Fitted galaxies: $R^2$ = {fit.r2:.2f}")
    return figure


@styled
def plot_score(score: RelationScore) -> Figure:
    figure = new_figure(4.8, 5.8)
    draw_comparison(figure, [score_points(score, score.source)], TARGET_LABELS[score.target])
    return figure


@styled
def plot_validation(validation: Validation) -> Figure:
    """The errors of the folds, each galaxy as predicted without it, and the second table if there is one."""
    sample, test = validation.sample, validation.test
    figure = new_figure(12.6 if test else 8.4, 5.2)
    parts = np.asarray(figure.subfigures(1, 3 if test else 2))

    axes = parts[0].subplots()
    repeats, folds = validation.fold_rms.shape
    axes.hist(validation.fold_rms.ravel(), bins=30, color=GREY, label=f"Each of {folds} × {repeats} folds")
    for name, value, colour, style in [
        ("Mean of the folds", validation.k_fold_rms, DARK, "-"),
        ("Leave-one-out", validation.leave_one_out_rms, BLUE, "--"),
        ("Guessing the mean", sample.rms_of_mean, RED, ":"),
    ]:
        axes.axvline(
            value, ymax=0.78, color=colour, linestyle=style, label=f"{name}: {sample.with_unit(value)}"
        )
    axes.set(xlabel="RMS on held-out galaxies" + (f" ({sample.unit})" if sample.unit else ""), ylabel="Folds")
    axes.set_ylim(top=1.3 * axes.get_ylim()[1])
    axes.legend(loc="upper right")

    draw_in_own_space(
        parts[1], sample, [Points(sample.observed, validation.held_out, name="Left out in turn")]
    )
    if test:
        draw_comparison(parts[2], [score_points(test, test.source)], TARGET_LABELS[test.target])
    return figure


@styled
def plot_derived(result: DerivedQuantities) -> Figure:
    """A histogram of each quantity that was derived, without upper limits."""
    names, galaxies = list(result.filled), result.galaxies
    if not names:
        raise InputError("There is nothing to draw: no further quantity follows from the table's columns.")
    across = min(len(names), 3)
    down = -(-len(names) // across)
    figure = new_figure(3 * across, 2.4 * down)
    for place, name in enumerate(names, 1):
        variable, axes = VARIABLES[name], figure.add_subplot(down, across, place)
        values = np.where(galaxies.upper_limits.get(name, False), np.nan, galaxies.values[name])
        log = variable.positive and name != "oh"
        values = np.log10(values) if log else values
        axes.hist(values[np.isfinite(values)], bins="sturges", color=BLUE)
        axes.locator_params(axis="y", integer=True)
        unit = variable.unit.replace("Angstrom", "Å").replace("solMass", "M$_\\odot$")
        quantity = f"log {variable.label}" if log else variable.label
        axes.set(xlabel=f"{quantity} ({unit})" if unit else quantity, ylabel="Galaxies")
    return figure

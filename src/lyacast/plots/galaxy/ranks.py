"""Figures of which variables matter."""

import numpy as np
from matplotlib.figure import Figure, SubFigure

from lyacast.galaxy.linear.plan import MeasurementPlan
from lyacast.galaxy.linear.rank import Ranking, SelectionMethod
from lyacast.galaxy.linear.terms import label
from lyacast.plots.style import BLUE, DARK, GREY, new_figure, plain, styled


def draw_ranking(figure: Figure | SubFigure, ranking: Ranking) -> None:
    """The share of resamplings that gave each variable each rank, with the rank as measured as a dot."""
    count = len(ranking.sample.terms)
    order = np.argsort(sum(ranking.mean_rank(method) for method in SelectionMethod))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, method in zip(panels, SelectionMethod, strict=True):
        extent = (0.5, count + 0.5, count - 0.5, -0.5)
        image = axes.imshow(
            ranking.frequencies[method][order], cmap="Blues", vmin=0, vmax=1, extent=extent, aspect="auto"
        )
        axes.plot(ranking.ranks[method][order], range(count), "o", ms=4, mfc="white", mec=DARK, mew=0.8)
        axes.set(xlabel=f"Rank in {method} selection", xticks=range(1, count + 1, 1 + count // 11))
        axes.tick_params(which="both", length=0)
    panels[0].set_yticks(range(count), [plain(label(ranking.sample.names[place])) for place in order])
    figure.colorbar(image, ax=panels, label="Share of resamplings\n(dots: rank as measured)", pad=0.02)


@styled
def plot_ranking(ranking: Ranking) -> Figure:
    figure = new_figure(7.5, 1.6 + 0.2 * len(ranking.sample.terms))
    draw_ranking(figure, ranking)
    return figure


@styled
def plot_plan(plan: MeasurementPlan) -> Figure:
    """What each candidate would take off the error, with the standard error of that."""
    sample, candidates = plan.sample, plan.candidates
    figure = new_figure(5.5, 1.4 + 0.22 * len(candidates))
    axes = figure.subplots()
    axes.barh(
        range(len(candidates)),
        [candidate.gain for candidate in candidates],
        xerr=[candidate.gain_err for candidate in candidates],
        tick_label=[plain(label(candidate.variable)) for candidate in candidates],
        color=[BLUE if candidate.gain > candidate.gain_err else GREY for candidate in candidates],
        error_kw={"ecolor": DARK, "lw": 0.8},
    )
    axes.axvline(0, color=DARK, lw=0.8)
    axes.set(xlabel="Fall in leave-one-out RMS" + (f" ({sample.unit})" if sample.unit else ""))
    axes.set_ylim(len(candidates) - 0.4, -0.6)
    axes.tick_params(axis="y", which="both", length=0)
    in_hand = (
        ", ".join(map(label, sample.names)) if 0 < len(sample.names) < 5 else f"{len(sample.names)} variables"
    )
    axes.set_title(plain(f"With {in_hand} in hand: {sample.with_unit(plan.current_rms)}"))
    return figure

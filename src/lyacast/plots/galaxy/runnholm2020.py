"""Figures 1–6 of Runnholm et al. 2020, redrawn from its printed tables."""

from collections.abc import Callable

import numpy as np
from matplotlib.figure import Figure

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.galaxy.linear.fit import RelationFit
from lyacast.galaxy.linear.least_squares import rms
from lyacast.galaxy.linear.score import RelationScore
from lyacast.galaxy.runnholm2020.reproduce import Reproduction
from lyacast.plots.galaxy.fits import draw_in_own_space, mark_rms
from lyacast.plots.galaxy.predictions import TARGET_LABELS, Points, draw_comparison
from lyacast.plots.galaxy.ranks import draw_ranking
from lyacast.plots.style import GREY, new_figure, styled


def _surveys(ids: np.ndarray) -> dict[str, Bools]:
    extended = np.char.startswith(ids.astype(str), "e")
    return {"LARS": ~extended, "eLARS": extended}


def _by_survey(fit: RelationFit) -> list[Points]:
    low, high = fit.predicted_range
    return [
        Points(fit.observed[rows], fit.predicted[rows], low[rows], high[rows], name=name)
        for name, rows in _surveys(fit.sample.ids).items()
    ]


def _with_green_peas(
    ids: np.ndarray, observed: Floats, predicted: Floats, peas: RelationScore
) -> list[Points]:
    local = [Points(observed[rows], predicted[rows], name=name) for name, rows in _surveys(ids).items()]
    return [*local, Points(peas.observed, peas.predicted, name="Green Peas")]


def _relations(run: Reproduction) -> Figure:
    figure = new_figure(9, 5.6)
    for part, name in zip(np.asarray(figure.subfigures(1, 2)), ("physical", "observable"), strict=True):
        fit = run.fits[name]
        top, bottom = draw_in_own_space(part, fit.sample, _by_survey(fit))
        top.set_title(f"{name.capitalize()} variables: $R^2$ = {fit.r2:.2f}, RMS {fit.rms:.2f} dex")
        mark_rms(bottom, fit.rms)
    return figure


def _rankings(run: Reproduction) -> Figure:
    figure = new_figure(7.5, 7)
    parts = np.asarray(figure.subfigures(2, height_ratios=[3, 4]))
    for part, (name, ranking) in zip(parts, run.rankings.items(), strict=True):
        draw_ranking(part, ranking)
        part.suptitle(f"{name.capitalize()} variables", fontsize=10)
    return figure


def _green_peas(run: Reproduction) -> Figure:
    fit, peas = run.fits["observable"], run.green_peas["observable"]
    figure = new_figure(4.8, 5.8)
    points = [*_by_survey(fit), Points(peas.observed, peas.predicted, name="Green Peas")]
    _, bottom = draw_in_own_space(figure, fit.sample, points)
    mark_rms(bottom, fit.rms)
    mark_rms(bottom, rms(np.concatenate([each.predicted - each.observed for each in points])), ":")
    return figure


def _linear_space(run: Reproduction) -> Figure:
    fit, peas = run.fits["linear"], run.green_peas["linear"]
    shown = fit.predicted > 0
    points = _with_green_peas(
        fit.sample.ids[shown], np.log10(fit.observed[shown]), np.log10(fit.predicted[shown]), peas
    )
    figure = new_figure(4.8, 5.8)
    top, _ = draw_comparison(figure, points, TARGET_LABELS["luminosity"])
    hidden = np.sum(~shown) + peas.left_out.get("predicted to absorb", 0)
    top.set_title(f"Fitted in linear space; {hidden} negative predictions not shown")
    return figure


def _equivalent_width(run: Reproduction) -> Figure:
    local = run.ew_scores["lars"]
    points = _with_green_peas(local.ids, local.observed, local.predicted, run.ew_scores["green-peas"])
    figure = new_figure(4.8, 5.8)
    for axes in draw_comparison(figure, points, TARGET_LABELS["ew_fuv"]):
        axes.axvspan(axes.get_xlim()[0], 1, color=GREY, alpha=0.2, linewidth=0, zorder=0)
    return figure


def _escape_fraction(run: Reproduction) -> Figure:
    fit, figure = run.fits["fesc"], new_figure(4.8, 5.8)
    _, bottom = draw_in_own_space(figure, fit.sample, _by_survey(fit))
    mark_rms(bottom, fit.rms)
    return figure


_FIGURES: dict[int, Callable[[Reproduction], Figure]] = dict(
    enumerate([_relations, _rankings, _green_peas, _linear_space, _equivalent_width, _escape_fraction], 1)
)


@styled
def plot_paper_figure(run: Reproduction, *, number: int) -> Figure:
    if number not in _FIGURES:
        raise InputError(f"The paper has Figures 1 to {len(_FIGURES)}, not {number}.")
    return _FIGURES[number](run)

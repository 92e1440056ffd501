"""Figures of a quasar model's errors, training and architecture search."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lyacast.plots.style import BLUE, DARK, GREEN, GREY, ORANGE, RED, new_figure, plain, styled
from lyacast.quasar.network.train import PAPER_LAYERS
from lyacast.quasar.training.evaluate import WING, Evaluation
from lyacast.quasar.training.search import Search
from lyacast.quasar.training.train import Training

_WAVELENGTH = "Rest wavelength (Å)"


@styled
def plot_evaluation(evaluation: Evaluation, *, examples: bool = False) -> Figure:
    """ε_C and coverage against wavelength beside the correlation matrix, or example predictions."""
    if examples:
        return _examples(evaluation)
    figure = new_figure(9.0, 4.4)
    axes = figure.subplot_mosaic("EM;EM;CM", width_ratios=(1, 1.05))
    _errors(axes["E"], evaluation)
    wavelength = evaluation.wavelength_rest

    coverage = axes["C"]
    coverage.sharex(axes["E"])
    axes["E"].set_xlabel("")
    axes["E"].tick_params(labelbottom=False)
    for level, inside, colour in ((68, evaluation.inside_68, GREEN), (95, evaluation.inside_95, ORANGE)):
        coverage.plot(wavelength, 100 * inside, color=colour, lw=1.2)
        coverage.axhline(level, color=colour, lw=0.7, ls=":")
    coverage.set(xlabel=_WAVELENGTH, ylabel="In band (%)", yticks=(0, 34, 68, 95), ylim=(0, 108))

    image = axes["M"].imshow(
        evaluation.correlation,
        origin="lower",
        extent=(*wavelength[[0, -1]], *wavelength[[0, -1]]),
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
    )
    axes["M"].set(xlabel=_WAVELENGTH, ylabel=_WAVELENGTH, facecolor=GREY)
    figure.colorbar(image, cax=axes["M"].inset_axes((1.03, 0, 0.04, 1)), label=r"Correlation of $\epsilon_C$")
    return figure


@styled
def plot_training(training: Training) -> Figure:
    """The test split's errors, beside a network's learning curve."""
    record = training.model.file.metadata
    if "losses" not in record:
        return plot_evaluation(training.test)
    figure = new_figure(9.0, 3.6)
    learning, errors = figure.subplots(1, 2)
    losses = np.array(record["losses"])
    learning.semilogy(np.arange(len(losses)) + 1, losses, label=["training", "validation"])
    learning.axvline(record["best_epoch"], color=GREY, ls="--", label="kept")
    learning.set(xlabel="Epoch", ylabel="Mean squared error")
    learning.legend()
    _errors(errors, training.test)
    return figure


@styled
def plot_search(search: Search) -> Figure:
    """Each architecture's scatter against its size, beside the winner's test errors."""
    figure = new_figure(9.0, 3.6)
    trials, errors = figure.subplots(1, 2)
    points = np.array([(trial.parameters / 1000, 100 * trial.scatter) for trial in search.trials])
    paper = [trial.hidden for trial in search.trials].index(PAPER_LAYERS)
    trials.plot(*points.T, "o", color=GREY, ms=4)
    trials.plot(*points[paper], "s", color=ORANGE, label=f"paper's: {search.trials[paper].label}")
    trials.plot(*points[0], "*", color=BLUE, ms=11, label=f"best: {search.trials[0].label}")
    trials.set(xlabel="Parameters (thousands)", ylabel="Validation scatter, 1210–1250 Å (%)")
    trials.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, borderaxespad=0, columnspacing=0.5)
    _errors(errors, search.best.test)
    return figure


def _errors(axes: Axes, evaluation: Evaluation) -> None:
    wavelength = evaluation.wavelength_rest
    axes.axvspan(*wavelength[WING][[0, -1]], color=GREY, alpha=0.15, lw=0)
    axes.axhline(0, color=GREY, lw=0.7)
    axes.plot(wavelength, 100 * evaluation.scatter, color=BLUE, ls="--", label="standard deviation")
    axes.plot(wavelength, 100 * evaluation.mean, color=BLUE, label="mean")
    axes.set(xlabel=_WAVELENGTH, ylabel=r"$\epsilon_C$ (%)", xlim=wavelength[[0, -1]])
    axes.set_title(f"{plain(evaluation.meta['model'])}, {len(evaluation.names):,} spectra")
    axes.margins(y=0.08)
    axes.legend(loc="upper right")


def _examples(evaluation: Evaluation) -> Figure:
    figure = new_figure(9.0, 7.0)
    panels = figure.subplots(3, 2, sharex=True).ravel()
    for axes, (prediction, continuum) in zip(panels, evaluation.examples, strict=False):
        spectrum, wavelength = prediction.spectrum, prediction.wavelength_rest
        assert spectrum.z is not None
        unit = np.interp(1285, wavelength, prediction.flux)
        rest = spectrum.wavelength / (1 + spectrum.z)
        shown = (rest > 1165) & (rest < 1305)
        observed = np.where(spectrum.ivar > 0, spectrum.flux, np.nan)[shown]
        low, high = prediction.interval(0.68)
        axes.plot(rest[shown], observed / unit, color=DARK, lw=0.4, alpha=0.7, label="spectrum")
        axes.plot(
            continuum.wavelength_rest, continuum.flux / unit, color=RED, lw=1.2, label="fitted continuum"
        )
        axes.plot(wavelength, prediction.flux / unit, color=BLUE, label="prediction, 68% band")
        axes.fill_between(wavelength, low / unit, high / unit, color=BLUE, alpha=0.25, lw=0)
        top = np.nanmax(np.concatenate([high, continuum.flux])) / unit
        axes.set(xlim=(1170, 1290), ylim=(0, 1.25 * top))
        axes.set_title(f"{plain(spectrum.name)[:40]}, z = {spectrum.z:.2f}")
    for axes in panels[len(evaluation.examples) :]:
        axes.remove()
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel(_WAVELENGTH, fontsize="medium")
    figure.supylabel("Flux over the prediction at 1285 Å", fontsize="medium")
    return figure

"""Figures of predicted quasar lines and fitted continua."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lyacast.arrays import Floats
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.plots.style import BLUE, DARK, GREY, RED, new_figure, plain, styled
from lyacast.quasar.continuum import Continuum
from lyacast.quasar.prediction import QuasarPrediction, QuasarPredictions
from lyacast.spectrum import Spectrum

_EMISSION_LINES = {"Lyα": LYA_WAVELENGTH, "N V": 1240.8, "Si IV": 1398.0, "C IV": 1549.1, "C III]": 1908.7}
_DRAWN_PIXELS = 900
_MOST_LINES_DRAWN = 200


def flux_axis(spectrum: Spectrum, typical: float) -> tuple[float, str]:
    """A power of ten to divide fluxes by, and the axis label that goes with it."""
    power = int(np.floor(np.log10(typical)))
    if spectrum.calibrated:
        return 10.0**power, rf"$f_\lambda$ ($10^{{{power}}}$ erg s$^{{-1}}$ cm$^{{-2}}$ Å$^{{-1}}$)"
    return (1.0, r"$f_\lambda$") if abs(power) < 4 else (10.0**power, rf"$f_\lambda$ / $10^{{{power}}}$")


@styled
def draw_prediction(line: QuasarPrediction) -> Figure:
    """The whole red side above, and the line with its bands below."""
    figure = new_figure(7.0, 5.8)
    whole, close = figure.subplots(2, 1, height_ratios=[1, 1.45])
    unit, label = flux_axis(line.spectrum, float(np.median(line.flux)))
    rest = line.spectrum.wavelength / (1 + (line.spectrum.z or 0.0))
    reddest = max(rest[line.pixels_read].max(), 1600)
    for axes, span in ((whole, (1140, reddest)), (close, (line.wavelength_rest[0], 1310))):
        top = _draw_data(axes, line, rest, span, unit)
        for level, alpha in ((0.95, 0.13), (0.68, 0.27)):
            low, high = line.interval(level)
            band = f"{level:.0%} band"
            axes.fill_between(
                line.wavelength_rest, low / unit, high / unit, color=RED, alpha=alpha, lw=0, label=band
            )
        axes.plot(line.wavelength_rest, line.flux / unit, color=RED, lw=1.4, label="Predicted intrinsic line")
        axes.set(xlim=span, ylim=(0, 1.12 * max(top, line.interval(0.95)[1].max() / unit)))
    for name, wavelength in _EMISSION_LINES.items():
        axes = close if wavelength < 1300 else whole
        axes.text(
            wavelength,
            0.95,
            name,
            transform=axes.get_xaxis_transform(),
            ha="center",
            va="top",
            fontsize=8,
            clip_on=True,
        )
    close.legend(loc="upper right")
    close.set_xlabel("Rest wavelength (Å)")
    figure.supylabel(label, fontsize=10)
    title = f"{plain(line.spectrum.name)[:60]}   z = {line.spectrum.z:.3f}   {plain(line.model.name)} model"
    whole.set_title(title + (f"\nflags: {plain(', '.join(line.flags))}" if line.flags else ""))
    return figure


def _draw_data(
    axes: Axes, line: QuasarPrediction, rest: Floats, span: tuple[float, float], unit: float
) -> float:
    """Draw the spectrum, averaged down to what the page can show, and return its height."""
    shown = np.flatnonzero((rest > span[0]) & (rest < span[1]))
    if shown.size == 0:
        return 0.0
    starts = np.arange(0, shown.size, -(-shown.size // _DRAWN_PIXELS))
    good = line.spectrum.ivar[shown] > 0

    def averaged(values: Floats) -> Floats:
        count = np.add.reduceat(good, starts, dtype=float)
        return np.add.reduceat(values[shown] * good, starts) / np.where(count > 0, count, np.nan)

    wavelength, flux = averaged(rest), averaged(line.spectrum.flux) / unit
    read = averaged(line.pixels_read.astype(float)) > 0.5
    axes.plot(
        wavelength, np.where(read, np.nan, flux), color=DARK, alpha=0.65, lw=0.5, label="Observed, not read"
    )
    axes.plot(wavelength, np.where(read, flux, np.nan), color=BLUE, lw=0.5, label="Read by the model")
    return float(np.nanpercentile(flux, 99.5)) if good.any() else 0.0


@styled
def draw_predictions(lines: QuasarPredictions) -> Figure:
    """The first lines on a common scale, and the median of all."""
    figure = new_figure()
    axes = figure.subplots()
    forecast = lines.forecast
    log_flux = np.delete(forecast.log_flux, list(forecast.refusals), axis=0)
    relative = np.exp(log_flux - log_flux[:, -1:])
    if len(relative):
        axes.plot(forecast.wavelength_rest, relative[:_MOST_LINES_DRAWN].T, color=GREY, lw=0.5)
        axes.plot(
            forecast.wavelength_rest,
            np.median(relative, axis=0),
            color=RED,
            label=f"Median of {len(relative)}",
        )
        axes.legend()
    axes.set(xlabel="Rest wavelength (Å)", ylabel="Predicted flux / flux at 1290 Å", ylim=(0, None))
    return figure


@styled
def draw_continuum(fit: Continuum) -> Figure:
    """The spectrum with its fitted curve and the rejected pixels: all of it above, and Lyα below."""
    figure = new_figure(7.0, 5.8)
    whole, close = figure.subplots(2, 1)
    unit, label = flux_axis(fit.spectrum, float(np.median(fit.observed[fit.observed > 0])))
    wavelength, seen = fit.wavelength_rest, np.isfinite(fit.observed)
    top = np.nanmax([np.nanpercentile(fit.observed, 99), *fit.flux]) / unit
    # Pixels wider than the grid's cells leave some empty, which must not break the line as a gap does.
    joined = seen | np.isnan(fit.flux)
    for axes, end in ((whole, wavelength[-1]), (close, 1300)):
        axes.plot(
            wavelength[joined], fit.observed[joined] / unit, color=DARK, alpha=0.65, lw=0.5, label="Observed"
        )
        axes.plot(
            wavelength[fit.rejected],
            fit.observed[fit.rejected] / unit,
            ".",
            color=BLUE,
            ms=3,
            label="Rejected",
        )
        axes.plot(wavelength, fit.flux / unit, color=RED, lw=1.4, label="Fitted continuum")
        axes.set(xlim=(wavelength[0], end), ylim=(-0.05 * top, 1.15 * top))
    whole.legend(loc="upper right")
    whole.set_title(f"{plain(fit.spectrum.name)[:60]}   z = {fit.spectrum.z:.3f}")
    close.set_xlabel("Rest wavelength (Å)")
    figure.supylabel(label, fontsize=10)
    return figure

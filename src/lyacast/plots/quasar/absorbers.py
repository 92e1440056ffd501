"""Figures of absorber fits: the spectrum with its model and residuals, and the posterior."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

from lyacast.arrays import Floats
from lyacast.estimate import Estimate
from lyacast.inference.absorbers.dla.model import RedshiftSource
from lyacast.inference.absorbers.dla.result import DlaFit, DlaStatus
from lyacast.inference.absorbers.result import FittedSpectrum
from lyacast.inference.absorbers.wing.combine import X_HI_GRID, CombinedWings
from lyacast.inference.absorbers.wing.result import WingFit, WingStatus
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.plots.quasar.lines import flux_axis
from lyacast.plots.style import BLUE, DARK, GREEN, GREY, ORANGE, RED, new_figure, plain, styled

_LOG_NHI = r"$\log\,N(\mathrm{H\,I})$"
_X_HI = r"$x_\mathrm{HI}$"
_MAX_POINTS = 1500
_WING_TITLES = {
    WingStatus.WING: "damping wing",
    WingStatus.NO_DETECTION: "no wing detected",
    WingStatus.IONISED: "no neutral IGM",
    WingStatus.DLA: "a damped absorber fits better",
}


@styled
def plot_dla(fit: DlaFit) -> Figure:
    figure, panels = _spectrum_figure(fit.fitted, fit.headline, fit.flags)
    _histogram(panels["first"], fit.log_nhi, _LOG_NHI)
    if fit.log_nhi_limit is not None:
        panels["first"].axvline(fit.log_nhi_limit, color=RED)
        panels["first"].set_xlim(right=max(fit.log_nhi_limit + 0.2, fit.log_nhi.samples.max()))
        panels["first"].set_title(f"< {fit.log_nhi_limit:.2f} (95%)")
    else:
        for absorber in fit.absorbers:
            centre = LYA_WAVELENGTH * (1 + absorber.z_abs.median) / (1 + (fit.fitted.spectrum.z or 0))
            panels["spectrum"].axvline(centre, ymax=0.85, color=RED, linestyle=":", linewidth=0.8)
    if partner := _partner(fit):
        _contours(panels["second"], fit.log_nhi, partner[0], _LOG_NHI, partner[1])
    else:
        panels["second"].barh(list(fit.probabilities), list(fit.probabilities.values()), color=BLUE)
        panels["second"].set(xlim=(0, 1), xlabel="Probability", ylabel="Cover")
        panels["second"].tick_params(axis="y", which="both", left=False, right=False)
    return figure


@styled
def plot_wing(fit: WingFit) -> Figure:
    title = f"{_WING_TITLES[fit.status]} ({fit.igm.split()[0]} IGM model)"
    figure, panels = _spectrum_figure(fit.fitted, title, fit.flags)
    _histogram(panels["first"], fit.x_hi, _X_HI, (0, 1), bins=10)
    depth_label = rf"$\tau$ at +{fit.velocity:.0f} km s$^{{-1}}$"
    if fit.status is WingStatus.IONISED:
        _histogram(panels["second"], fit.optical_depth, depth_label, (0, 1))
    else:
        _contours(panels["second"], fit.x_hi, fit.optical_depth, _X_HI, depth_label)
    return figure


@styled
def plot_combined(combined: CombinedWings) -> Figure:
    figure = new_figure(4.6, 3.4)
    axes = figure.subplots()
    _histogram(axes, combined.x_hi, _X_HI, (0, 1), bins=50)
    lines = axes.plot(X_HI_GRID, combined.densities.T, color=GREY, linewidth=0.8)
    axes.legend([axes.patches[0], lines[0]], [f"{len(lines)} combined", "Each quasar"])
    return figure


def _partner(fit: DlaFit) -> tuple[Estimate, str] | None:
    """The quantity most worth showing against the column density."""
    if fit.status is DlaStatus.NONE:
        return None
    if fit.covering_fraction:
        return fit.covering_fraction, "Covering fraction"
    if fit.emission and fit.emission.luminosity:
        return Estimate(np.log10(fit.emission.luminosity.samples)), r"$\log\,L$(Ly$\alpha$) (erg s$^{-1}$)"
    if fit.emission:
        return fit.emission.flux, r"Narrow Ly$\alpha$ flux"
    if fit.absorbers[0].z_source is not RedshiftSource.GIVEN:
        return fit.z_abs, r"$z_\mathrm{abs}$"
    return (fit.absorbers[1].log_nhi, f"Second {_LOG_NHI}") if len(fit.absorbers) > 1 else None


def _spectrum_figure(
    fitted: FittedSpectrum, headline: str, flags: tuple[str, ...]
) -> tuple[Figure, dict[str, Axes]]:
    figure = new_figure(10, 5.2)
    halves = figure.add_gridspec(1, 2, width_ratios=[2.7, 1])
    left, right = halves[0].subgridspec(2, 1, height_ratios=[3, 1]), halves[1].subgridspec(2, 1)
    top, first, second = (figure.add_subplot(cell) for cell in (left[0], right[0], right[1]))
    bottom = figure.add_subplot(left[1], sharex=top)
    top.tick_params(labelbottom=False)
    spectrum, grid = fitted.spectrum, fitted.wavelength_rest
    unit, flux_label = flux_axis(spectrum, float(np.median(fitted.intrinsic[1])))
    rest, flux, error = _data(fitted)

    top.axhline(0, color=GREY, linewidth=0.6)
    top.plot(rest, flux / unit, color=DARK, linewidth=0.6, drawstyle="steps-mid", label="Data")
    top.plot(rest, error / unit, color=GREEN, linewidth=0.6, label="Error")
    predicted = fitted.line.wavelength_rest, fitted.line.flux / unit
    top.plot(*predicted, color=ORANGE, linestyle="--", linewidth=1, label="Predicted from the red side")
    for band, colour, label in ((fitted.intrinsic, BLUE, "Intrinsic"), (fitted.absorbed, RED, "Absorbed")):
        top.fill_between(grid, band[0] / unit, band[2] / unit, color=colour, alpha=0.25, linewidth=0)
        top.plot(grid, band[1] / unit, color=colour, linewidth=1.2, label=label)
    height = 1.3 * max(fitted.intrinsic[2].max(), fitted.line.flux.max(), np.nanquantile(flux, 0.99)) / unit
    top.set(ylim=(min(-0.05 * height, np.nanquantile(flux, 0.02) / unit), height), ylabel=flux_label)
    top.legend(loc="upper center", ncols=5, columnspacing=1, handlelength=1.4)
    notes = f"\n{', '.join(flags)}" if flags else ""
    top.set_title(plain(f"{spectrum.name or 'Quasar'}, z = {spectrum.z:.3f}: {headline}") + notes)

    # Against the intrinsic flux, in which the unfitted forest and metal lines show as dips down to −1.
    intrinsic, absorbed = (np.interp(rest, grid, band[1]) for band in (fitted.intrinsic, fitted.absorbed))
    bottom.fill_between(rest, -error / intrinsic, error / intrinsic, color=GREEN, alpha=0.25, linewidth=0)
    bottom.plot(rest, (flux - absorbed) / intrinsic, color=DARK, linewidth=0.6, drawstyle="steps-mid")
    bottom.axhline(0, color=RED, linewidth=0.8)
    bottom.set(ylim=(-1.1, 0.6), ylabel="Residual /\nintrinsic", xlabel="Rest wavelength (Å)")
    bottom.set_xlim(max(grid[0], rest[0] - 10), grid[-1])
    for axes in (top, bottom):
        axes.axvspan(fitted.fitted_range[1], grid[-1], color=GREY, alpha=0.15, linewidth=0)
    return figure, {"spectrum": top, "first": first, "second": second}


def _data(fitted: FittedSpectrum) -> tuple[Floats, Floats, Floats]:
    """The pixels in view, averaged if they are too many to see, with NaN where they are bad."""
    spectrum = fitted.spectrum
    rest = spectrum.wavelength / (1 + (spectrum.z or 0))
    shown = np.flatnonzero((rest >= fitted.wavelength_rest[0]) & (rest <= fitted.wavelength_rest[-1]))
    group = np.arange(shown.size) // -(-shown.size // _MAX_POINTS)
    weight = np.bincount(group, spectrum.ivar[shown])
    weight[weight == 0] = np.nan
    flux = np.bincount(group, (spectrum.flux * spectrum.ivar)[shown]) / weight
    return np.bincount(group, rest[shown]) / np.bincount(group), flux, weight**-0.5


def _histogram(
    axes: Axes, estimate: Estimate, label: str, limits: tuple[float, float] | None = None, bins: int = 20
) -> None:
    axes.hist(
        estimate.samples, bins, range=limits, density=True, histtype="stepfilled", color=BLUE, alpha=0.6
    )
    median, (low, high) = estimate.median, estimate.interval()
    for value in (low, high):
        axes.axvline(value, color=DARK, linestyle=":", linewidth=0.8)
    axes.set(
        xlabel=label,
        ylabel="Posterior density",
        title=f"${median:.2f}^{{+{high - median:.2f}}}_{{-{median - low:.2f}}}$",
        xlim=limits,
    )
    axes.locator_params(axis="x", nbins=4)


def _contours(axes: Axes, x: Estimate, y: Estimate, x_label: str, y_label: str) -> None:
    """The draws, under contours that hold 68% and 95% of them."""
    counts, x_edges, y_edges = np.histogram2d(x.samples, y.samples, 24)
    density = gaussian_filter(counts, 1.3)
    ranked = np.sort(density, axis=None)[::-1]
    levels = np.unique(ranked[np.searchsorted(ranked.cumsum(), np.array([0.95, 0.68]) * ranked.sum())])
    axes.plot(x.samples, y.samples, ".", color=GREY, markersize=1.5, zorder=1, rasterized=True)
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in (x_edges, y_edges)]
    axes.contour(*centres, density.T, levels, colors=BLUE, linewidths=1)
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.ticklabel_format(useOffset=False)
    axes.locator_params(nbins=4)

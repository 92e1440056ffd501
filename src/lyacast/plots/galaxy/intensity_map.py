"""The figure of an intensity map."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from lyacast.plots.style import BLUE, DARK, ORANGE, new_figure, styled
from lyacast.population.intensity.cube import IntensityMap

# The slice's depth as a share of the box: a single plane of cells is mostly empty.
SLICE_DEPTH = 0.1
UNIT = r"erg s$^{-1}$ cm$^{-2}$ sr$^{-1}$"


@styled
def draw_intensity_map(result: IntensityMap) -> Figure:
    """A slice across the line of sight through the middle of the cube, and the power spectrum."""
    figure = new_figure(10.0, 4.2)
    left, right = figure.subplots(1, 2, width_ratios=[1.05, 1])
    box = result.box
    planes = max(round(box.cells * SLICE_DEPTH), 1)
    first = (box.cells - planes) // 2
    mean = result.mean_intensity or 1.0
    image = left.imshow(
        result.cube[first : first + planes].mean(axis=0),
        origin="lower",
        extent=(0, box.size, 0, box.size),
        norm=LogNorm(mean / 10, mean * 100),
        cmap=colormaps["magma"].with_extremes(bad=colormaps["magma"](0)),
        interpolation="nearest",
    )
    figure.colorbar(image, ax=left, label=rf"$\nu I_\nu$ ({UNIT})", extend="both", pad=0.02)
    left.set(
        xlabel="x (cMpc)", ylabel="y (cMpc)", title=f"z = {box.z:g}, {planes * box.cell_size:.3g} cMpc deep"
    )
    left.tick_params(which="both", color="white")
    _power(right, result)
    return figure


def _power(axes: Axes, result: IntensityMap) -> None:
    power = result.power
    axes.errorbar(power.k, power.power, power.power_err, color=DARK, marker="o", ms=3.5, lw=1, label="Total")
    axes.plot(
        power.k,
        np.where(power.clustering > 2 * power.power_err, power.clustering, np.nan),
        ".-",
        color=BLUE,
        label="Clustering, where above 2σ",
    )
    axes.plot(power.k, power.shot_noise, color=ORANGE, ls="--", label="Shot noise")
    axes.set(xlabel=r"$k$ (cMpc$^{-1}$)", ylabel=rf"$P(k)$ [({UNIT})$^2$ cMpc$^3$]")
    if (top := power.power.max()) > 0:
        axes.set(xscale="log", yscale="log", ylim=(max(power.shot_noise.min() / 10, top / 1e5), top * 3))
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    axes.legend()

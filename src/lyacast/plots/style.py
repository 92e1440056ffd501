"""The look that all figures share, and saving them."""

from collections.abc import Callable
from functools import wraps
from io import BytesIO
from pathlib import Path
from typing import Any, ParamSpec

import matplotlib as mpl
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from lyacast.io.atomic import atomic_path

# From the Okabe–Ito palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED, PURPLE = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7"
DARK, GREY = "#262626", "#A6A6A6"
MOST_WITH_BARS = 300  # points; more error bars than this hide the data

_STYLE: Any = {
    "font.size": 10,
    "axes.titlesize": 10,
    "axes.prop_cycle": cycler(color=[BLUE, ORANGE, GREEN, RED, PURPLE]),
    "legend.frameon": False,
    "legend.fontsize": 9,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "xtick.minor.visible": True,
    "ytick.minor.visible": True,
}

Arguments = ParamSpec("Arguments")


class _NotebookFigure(Figure):
    """A figure that shows itself in a notebook without pyplot's global state."""

    def _repr_png_(self) -> bytes:
        image = BytesIO()
        self.savefig(image, format="png", dpi=110)
        return image.getvalue()


def new_figure(width: float = 7.0, height: float = 4.5) -> Figure:
    """An empty figure; sizes in inches."""
    return _NotebookFigure(figsize=(width, height), layout="constrained")


def styled(draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Run a drawing function in lyacast's style, leaving the user's own settings alone."""

    @wraps(draw)
    def in_style(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return in_style


def plain(text: object) -> str:
    """A user's text as a label that matplotlib prints literally."""
    return "".join(c if c.isprintable() else " " for c in str(text)).replace("$", r"\$")


def save_figure(figure: Figure, path: str | Path) -> None:
    """Write a figure atomically; the extension picks the format."""
    with atomic_path(path) as scratch:
        figure.savefig(scratch, dpi=200)

"""What the network of Fathivavsari 2020 is fed, in training and prediction alike, and is taught.

The paper's weights come without their input convention. This one reproduces the author's predictions.
"""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.quasar.continuum import STEP, Continuum, fit_continuum, fit_ranges
from lyacast.spectrum import Spectrum

_LINES = {"Si IV": (1374.0, 120), "C IV": (1505.0, 170), "C III]": (1865.0, 160)}  # first Å, pixels
_BLUE_ANCHOR, _RED_ANCHOR = (1280.0, 1290.0), (1970.0, 2000.0)
_MIN_COVERED, _WHOLE = 0.7, 0.95  # of each window

INPUT_GRID = np.concatenate([first + STEP * np.arange(pixels) for first, pixels in _LINES.values()])
OUTPUT_GRID = 1170.0 + STEP * np.arange(240)
MAX_RED_MIN = _BLUE_ANCHOR[0]
# The line windows and anchors, with margins that steady the smoothing at their ends.
WINDOWS = ((MAX_RED_MIN, 1295.0), (1369.0, 1439.0), (1500.0, 1595.0), (1860.0, 2005.0))


@dataclass(frozen=True)
class Inputs:
    """One spectrum, prepared.

    Attributes:
        features: the smoothed lines over the power law, on `INPUT_GRID`.
        power_law: on `OUTPUT_GRID`, in the spectrum's unit; the network predicts flux over it.
        noise: the relative noise of a 0.5 Å pixel.
        absorbed: the share of Si IV or C IV, whichever is worse, that was rejected as absorption.
        has_gaps: whether part of a window had to be filled in.
    """

    features: Floats
    power_law: Floats
    noise: float
    absorbed: float
    has_gaps: bool


def fit_line_continuum(spectrum: Spectrum) -> Continuum:
    """The continuum that predictions are trained on and judged by; InputError if it misses the line."""
    continuum = fit_continuum(spectrum, stop=1300)
    if np.isfinite(continuum.at(OUTPUT_GRID[OUTPUT_GRID > 1220])).mean() < _MIN_COVERED:
        raise InputError(
            "The spectrum has too little flux over rest 1220–1290 Å to show its Lyα line.",
            Refusal.NO_COVERAGE,
        )
    return continuum


def prepare_inputs(spectrum: Spectrum) -> Inputs:
    """Smooth the three lines and divide by a power law; raise InputError if a window is missing."""
    fit = fit_ranges(spectrum, WINDOWS)
    grid, known = fit.wavelength_rest, np.isfinite(fit.flux)
    lines = {name: (first, first + STEP * pixels) for name, (first, pixels) in _LINES.items()}
    needed = {"continuum": _BLUE_ANCHOR, **lines}
    inside = {name: (grid >= low) & (grid < high) for name, (low, high) in needed.items()}
    for name, (low, high) in needed.items():
        if known[inside[name]].mean() < _MIN_COVERED:
            raise InputError(
                f"The network needs the {name} window, rest {low:g}–{high:g} Å, "
                f"and at z = {spectrum.z:g} this spectrum has too little coverage or flux there. "
                "Check the redshift, or use the default model.",
                Refusal.NO_COVERAGE,
            )

    # A spectrum that stops short of the red anchor lends its last value, which barely tilts the power law.
    curve = np.interp(grid, grid[known], fit.flux[known])
    red = (grid >= _RED_ANCHOR[0]) & (grid < _RED_ANCHOR[1])
    blue_level, red_level = np.median(curve[inside["continuum"]]), np.median(curve[red])
    pivot = np.mean(_BLUE_ANCHOR)
    slope = np.log(red_level / blue_level) / np.log(np.mean(_RED_ANCHOR) / pivot)

    good = np.isfinite(fit.observed)
    # Coarse pixels leave cells empty, and so hold less signal an Å than their own noise suggests.
    spacing = np.median(np.diff(np.flatnonzero(good)))
    return Inputs(
        features=np.interp(INPUT_GRID, grid, curve) / (blue_level * (INPUT_GRID / pivot) ** slope),
        power_law=blue_level * (OUTPUT_GRID / pivot) ** slope,
        noise=float(np.median((fit.error / curve)[good]) * np.sqrt(spacing)),
        absorbed=float(max(fit.rejected[inside[name]].mean() for name in ("Si IV", "C IV"))),
        has_gaps=any(known[window].mean() < _WHOLE for window in (*inside.values(), red)),
    )

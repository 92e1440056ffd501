"""Drawing the Lyα of a chunk of galaxies from a relation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
from scipy.special import ndtr

from lyacast.arrays import Bools, Floats
from lyacast.draws import row_uniforms
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Predictive, Relation, Target
from lyacast.physics.bubbles import transmission_quantile

# Draws worked on at once: few enough to stay in the processor's cache.
BLOCK_DRAWS = 2**16
# A galaxy's distribution is cut into at most this many strata of probability, with one draw in each.
MAX_STRATA = 128
# Rows before this get MAX_STRATA draws each. The number halves whenever the row number doubles.
WELL_SAMPLED_ROWS = 2**12
TAIL = 1e-12  # the least probability that is drawn, at either end
# Reading turns a zero into a blank with a flag. In a simulation, these zeros are meant.
_NO_YOUNG_STARS = {"non_positive_sfr", "non_positive_lum_halpha", "non_positive_lum_fuv"}
_UNKNOWN_BRIGHTNESS = {"no_brightness", "too_uncertain"}


def blocks(galaxies: Galaxies, *, stratified: bool) -> Iterator[tuple[slice, Galaxies, int]]:
    """Cut a chunk into (rows, their galaxies, draws for each).

    A small catalogue needs many draws a galaxy to fill its tails, and a large one does not. Letting the
    number fall with the row number suits both without knowing the table's length.
    """
    start = 0
    while start < galaxies.size:
        row = galaxies.first_row + start
        strata = max(MAX_STRATA >> (row // WELL_SAMPLED_ROWS).bit_length(), 1) if stratified else 1
        length = BLOCK_DRAWS // strata
        rows = slice(start, start + length - row % length)
        yield rows, galaxies.take(rows, row), strata
        start = rows.stop


@cache
def _strata_edges(strata: int) -> Floats:
    """Probabilities at even steps in σ, so that the tails are sampled as finely as the core."""
    span = min(4.5, 0.5 * strata)
    return np.r_[0, ndtr(np.linspace(-span, span, strata + 1)[1:-1]), 1][:, None]


@dataclass(frozen=True)
class LuminosityDraws:
    """Draws of shape (strata, galaxies); NaN for a galaxy without a prediction.

    Attributes:
        share: the probability that each stratum stands for, shape (strata, 1).
        probability: where in its galaxy's distribution each draw lies.
        transmission: of the IGM.
        predictive: the distribution of log10 erg/s, before the IGM.
        flags: from reading and from predicting, shape (galaxies,).
        dark, unknown: the galaxies that emit nothing, and those whose brightness is all but unknown.
    """

    share: Floats
    probability: Floats
    transmission: Floats | float
    predictive: Predictive
    flags: dict[str, Bools]
    dark: Bools
    unknown: Bools

    def log_lum(self) -> Floats:
        return self.screened(self.predictive.quantile(self.probability), if_dark=-np.inf)

    def screened(self, predicted: Floats, *, if_dark: float) -> Floats:
        """Blank the galaxies of unknown brightness, whose predictions must not enter a total, in place."""
        predicted[..., self.unknown] = np.nan
        predicted[..., self.dark] = if_dark
        return predicted


@dataclass(frozen=True)
class Emission:
    """A relation, seen through the IGM.

    Attributes:
        z: the redshift of every galaxy, or None to use their own.
        x_hi: the IGM's neutral fraction, or None to leave the light as the relation gives it.
    """

    relation: Relation
    z: float | None
    x_hi: float | None
    seed: int

    def __post_init__(self) -> None:
        if self.x_hi is not None and not 0 <= self.x_hi <= 1:
            raise InputError(f"The neutral fraction must lie between 0 and 1; got {self.x_hi}.")

    def draw(self, galaxies: Galaxies, strata: int) -> LuminosityDraws:
        probability, share = self._uniforms("scatter", galaxies, strata), np.ones((1, 1))
        if strata > 1:
            edges = _strata_edges(strata)
            share = np.diff(edges, axis=0)
            probability = np.clip(edges[:-1] + share * probability, TAIL, 1 - TAIL)
        predictive = self.predict(galaxies, "luminosity")
        transmission = self._transmission(galaxies, strata, self.x_hi) if self.x_hi else 1.0
        flags = galaxies.flags | predictive.flags

        def flagged(names: set[str]) -> Bools:
            return reduce(
                np.logical_or, (flags[name] for name in names & flags.keys()), np.zeros(galaxies.size, bool)
            )

        dark = flagged(_NO_YOUNG_STARS) & np.isnan(galaxies.value("lum_halpha"))
        return LuminosityDraws(
            share, probability, transmission, predictive, flags, dark, flagged(_UNKNOWN_BRIGHTNESS)
        )

    def predict(self, galaxies: Galaxies, target: Target) -> Predictive:
        # Few relations give a line's velocity, so that always comes from the default.
        relation = load_relation("default") if target == "v_red" else self.relation
        if self.z is not None:
            galaxies = replace(galaxies, values=galaxies.values | {"z": np.full(galaxies.size, self.z)})
        return relation.predict(galaxies, target)

    def redshifts(self, galaxies: Galaxies, needed_by: str) -> Floats:
        z = galaxies.value("z") if self.z is None else np.full(galaxies.size, self.z)
        if not (z > 0).all():
            raise InputError(
                f"{needed_by} needs every row's redshift. Give `z=`, or a column of redshifts.",
                Refusal.NO_REDSHIFT,
            )
        return z

    def _uniforms(self, purpose: str, galaxies: Galaxies, strata: int) -> Floats:
        return row_uniforms(self.seed, purpose, galaxies.first_row, galaxies.size, strata).clip(min=TAIL)

    def _transmission(self, galaxies: Galaxies, strata: int, x_hi: float) -> Floats:
        """Each draw has its own ionised bubble; each galaxy, one velocity offset."""
        z = self.redshifts(galaxies, "IGM attenuation")
        # The IGM is tabulated for one redshift at a time.
        z = z.round(1) if self.z is None else z
        log_v_red = self.predict(galaxies, "v_red").quantile(self._uniforms("velocity", galaxies, 1))[0]
        bubble = self._uniforms("bubble", galaxies, strata)
        transmission = np.ones(bubble.shape)
        for each in np.unique(z).tolist():
            rows = (z == each) & np.isfinite(log_v_red)
            transmission[:, rows] = transmission_quantile(
                bubble[:, rows], z=each, x_hi=x_hi, v_red=10 ** log_v_red[rows]
            )
        return transmission

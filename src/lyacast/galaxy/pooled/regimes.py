"""log(Lyα / FUV) from the properties: two planes, for compact starbursts and for larger, redder galaxies.

A gate, the logistic function of one linear score of the properties, says how far a galaxy is of the second
kind.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.pooled.conditioning import Conditioned


def averaged_gate(score: Floats, variance: Floats) -> tuple[Floats, Floats, Floats]:
    """The gate less ½, its derivative by the score, and its variance, over a normally distributed score."""
    damping = 1 / np.sqrt(1 + np.pi / 8 * variance)  # MacKay 1992
    lean = np.tanh(damping * score / 2) / 2
    doubt = 0.25 - lean**2
    return lean, damping * doubt, (1 - damping) * doubt


@dataclass(frozen=True, eq=False)
class Regimes:
    """log(Lyα / FUV) = level + slopes @ x + (gate − ½) × contrast @ x, where x is properties − `origin`.

    Attributes:
        score: the gate is the logistic function of this times (1, x).
        coefficients: the level, the slopes and the contrast, end to end.
        covariance: of the coefficients.
    """

    origin: Floats
    score: Floats
    coefficients: Floats
    covariance: Floats

    def compact(self) -> Regimes:
        """With the gate shut. Nearby, a faint galaxy is an evolved dwarf; in the early universe it is not."""
        return replace(self, score=np.append(-np.inf, 0 * self.origin))

    def combinations(self, added: Floats) -> Floats:
        """What `moments` needs its properties conditioned for, first and in this order."""
        slopes, contrast = self.coefficients[1:].reshape(2, -1)
        return np.array([slopes + added, contrast, self.score[1:]])

    def moments(self, mean: Floats, seen: Conditioned) -> tuple[Floats, Floats, Floats]:
        """For galaxies of a distribution with this `mean`: the expected log(Lyα / FUV), its variance from
        unmeasured properties (with the `added` combination), and its variance from the coefficients."""
        # x is `basis @ terms`, which has as few terms as the table has columns.
        basis = np.column_stack([mean - self.origin, seen.gain])
        terms = np.concatenate([np.ones((1, seen.pulls.shape[1])), seen.pulls])
        plane, contrast, score = self.combinations(0 * mean) @ basis @ terms
        of = seen.covariance
        contrast_variance, score_variance, together = of(1, 1), of(2, 2), of(1, 2)
        lean, rate, gate_variance = averaged_gate(self.score[0] + score, score_variance)
        centre = self.coefficients[0] + plane + lean * contrast + rate * together

        unmeasured = of(0, 0) + lean * (2 * of(0, 1) + lean * contrast_variance)
        unmeasured += 2 * rate * contrast * (of(0, 2) + lean * together)
        unmeasured += gate_variance * (contrast**2 + contrast_variance)

        # The design is (shared + lean × gated) @ terms.
        shared = np.concatenate([np.eye(1, len(terms)), basis, 0 * basis])
        gated = np.concatenate([np.zeros((1, len(terms))), 0 * basis, basis])
        steady, mixed, leaning = (
            np.einsum("kn,kn->n", left.T @ self.covariance @ right @ terms, terms)
            for left, right in ((shared, shared), (shared, gated), (gated, gated))
        )
        return centre, np.maximum(unmeasured, 0), steady + lean * (2 * mixed + lean * leaning)

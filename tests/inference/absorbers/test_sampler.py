import numpy as np
import pytest

from benchmarks import absorbers as benchmark
from lyacast.inference.absorbers.exploration import explore


@pytest.mark.parametrize("kind", ["dla", "wing"])
def test_same_posterior_as_emcee(kind):
    # Few modes, so that emcee mixes within a test's time; the benchmark compares all of them.
    _, posterior, absorber = benchmark.problem(kind, modes=5)
    runs = [benchmark.ours(posterior, absorber, seed) for seed in range(4)]  # One is uncertain by 0.1σ.
    ours = np.vstack([draws.parameters for draws in runs])
    theirs, memory = benchmark.with_emcee(posterior, runs[0], walkers=32, steps=2400)
    assert memory < 200
    gap = np.subtract(*(np.quantile(values, [0.16, 0.5, 0.84], axis=0) for values in (ours, theirs)))
    assert np.all(np.abs(gap) < 0.3 * theirs.std(axis=0))


def test_evidence_matches_a_grid():
    _, posterior, absorber = benchmark.problem("dla", modes=8)
    found = explore(posterior, absorber, np.random.default_rng(0))
    draws = found.points[found.resample(200)]
    axes = draws.mean(axis=0) + draws.std(axis=0) * np.linspace(-5, 5, 21)[:, None]
    points = np.stack(np.meshgrid(*axes.T), axis=-1).reshape(-1, 2)
    start = np.tile(found.weights @ found.xi, (len(points), 1))
    log_likelihood = posterior.marginalise(posterior.bin(absorber, points), start, [0.01] * 5)[0]
    cell = np.prod(axes[1] - axes[0]) / (2 * np.pi)
    expected = np.logaddexp.reduce(log_likelihood - 0.5 * (points**2).sum(axis=1)) + np.log(cell)
    assert found.log_evidence == pytest.approx(expected, abs=0.5)


def test_the_likelihoods_slope_is_its_derivative():
    _, posterior, _ = benchmark.problem("dla")
    model = np.maximum(posterior.sightline.flux, 0.2).astype(np.float32)[:, None] * np.float32(1.05)
    nudge = 0.002 * np.eye(model.size, dtype=np.float32)
    numerical = (
        posterior.lines.log_likelihood(model + nudge) - posterior.lines.log_likelihood(model - nudge)
    ) / 0.004
    assert posterior.lines.expand(model, 0)[1][:, 0] == pytest.approx(numerical, rel=0.02, abs=0.05)

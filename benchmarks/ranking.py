"""1,000 Monte Carlo rankings of 13 variables, against a loop of scikit-learn fits."""

import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
from sklearn.linear_model import LinearRegression

from benchmarks.timing import Comparison, best_seconds
from lyacast.arrays import Floats
from lyacast.galaxy.linear.rank import rank_variables, selection_ranks

DRAWS = 1000
# The loop takes minutes, and the same time for every draw, so it is timed on this many and scaled.
LOOP_DRAWS = 50


def loop_ranks(data: Floats) -> tuple[list[int], list[int]]:
    """Forward and backward ranks of one resampling, with a fit for every choice, as in the paper."""
    design, response = data[:, :-1], data[:, -1]

    def r2(places: list[int]) -> float:
        return LinearRegression().fit(design[:, places], response).score(design[:, places], response)

    count = design.shape[1]
    forward: list[int] = []
    while len(forward) < count:
        waiting = [place for place in range(count) if place not in forward]
        forward.append(max(waiting, key=lambda place: r2([*forward, place])))
    kept, dropped = list(range(count)), []
    while len(kept) > 1:
        dropped.append(max(kept, key=lambda place: r2([other for other in kept if other != place])))
        kept.remove(dropped[-1])
    backward = kept + dropped[::-1]
    return (np.argsort(forward) + 1).tolist(), (np.argsort(backward) + 1).tolist()


def measure() -> Iterator[Comparison]:
    sample = rank_variables(variables="observable").sample
    data = np.concatenate(list(sample.resampled(DRAWS, seed=0)))[:LOOP_DRAWS]
    start = time.perf_counter()
    theirs = [loop_ranks(draw) for draw in data]
    loop = (time.perf_counter() - start) * DRAWS / LOOP_DRAWS
    same = np.all(np.stack(selection_ranks(data), axis=1) == theirs, axis=(1, 2))
    if not same.all():
        raise RuntimeError(f"The ranks differ from scikit-learn's in {np.sum(~same)} of {LOOP_DRAWS} draws.")

    job, baseline = f"{DRAWS:,} rankings of 13 variables", "scikit-learn loop"
    note = f"loop timed on {LOOP_DRAWS} draws and scaled; the same ranks in each"
    api = best_seconds(lambda: rank_variables(variables="observable", draws=DRAWS))
    yield Comparison(job, baseline, api, loop, 100, note)
    words = [
        sys.executable,
        "-m",
        "lyacast",
        "galaxy",
        "rank",
        "--variables",
        "observable",
        "--draws",
        str(DRAWS),
    ]
    command = best_seconds(lambda: subprocess.run(words, check=True, capture_output=True))
    yield Comparison(
        f"{job}, whole command", baseline, command, loop, 40, "the loop's start-up is not counted"
    )

"""Training the default kind on 20,000 simulated spectra, against ten times the cost of 2,000.

Each size runs in a process of its own, for its peak memory. `python -m benchmarks.training N` runs one.
"""

import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Comparison
from lyacast.quasar.factor.train import train_factor_model
from lyacast.quasar.simulate import simulate_quasar
from lyacast.spectrum import Spectrum

SMALL, LARGE = 2_000, 20_000


def train(count: int) -> dict[str, float]:
    """Seconds of training, without those of simulating, and the process's peak memory."""
    rng = np.random.default_rng(0)
    simulating = 0.0

    def spectra() -> Iterator[Spectrum]:
        nonlocal simulating
        for seed in range(count):
            start = time.perf_counter()
            spectrum = simulate_quasar(z=rng.uniform(2.1, 3.5), snr=rng.uniform(5, 30), seed=seed)
            simulating += time.perf_counter() - start
            yield spectrum

    start = time.perf_counter()
    train_factor_model(spectra())
    seconds = time.perf_counter() - start - simulating
    bytes_a_unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_a_unit
    return {"seconds": seconds, "gigabytes": peak / 1e9}


def measure() -> Iterator[Comparison]:
    small, large = (
        json.loads(subprocess.check_output([sys.executable, "-m", "benchmarks.training", str(count)]))
        for count in (SMALL, LARGE)
    )
    yield Comparison(
        f"Train the default kind on {LARGE:,} spectra",
        f"{SMALL:,} spectra, scaled linearly",
        large["seconds"],
        small["seconds"] * LARGE / SMALL,
        target=1.0,
        note=f"peak memory {large['gigabytes']:.2f} GB, and {small['gigabytes']:.2f} GB for {SMALL:,}",
    )


if __name__ == "__main__":
    print(json.dumps(train(int(sys.argv[1]))))

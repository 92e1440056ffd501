"""Flat memory and linear time: ten times the input should take ten times as long, and no more memory.

`python -m benchmarks scaling` takes minutes and 3 GB of temporary disk.
"""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks.quasar_predict import command, link_copies, sdss_files
from benchmarks.timing import Comparison

SPECTRA, GALAXIES = 10**4, 10**6
# A child inherits its parent's peak memory, so a small go-between starts the command and reports on it.
_PEAK_OF = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))
"""


def write_galaxies(folder: Path, rows: int) -> None:
    """Partitioned Parquet, a million simulated galaxies a file."""
    random, size = np.random.default_rng(0), min(rows, 10**6)
    folder.mkdir()
    for part in range(rows // size):
        m_uv = -16 - random.exponential(1.0, size).clip(max=7.5)
        sfr = 10 ** (-0.4 * (m_uv + 18) + random.normal(0, 0.2, size))
        mass = sfr * 10 ** random.normal(8.2, 0.3, size)
        z = random.uniform(2, 6, size)
        columns = {"id": part * size + np.arange(size), "z": z, "m_uv": m_uv, "sfr": sfr, "mass": mass}
        parquet.write_table(pa.table(columns), folder / f"part-{part:03d}.parquet")


def seconds_and_megabytes(kind: str, source: Path, output: Path) -> tuple[float, float]:
    words = command(kind, "predict", source, "-o", output, "--workers", 1)
    seconds, peak = subprocess.check_output([sys.executable, "-c", _PEAK_OF, *words]).split()
    return float(seconds), float(peak)


def measure() -> Iterator[Comparison]:
    cases = (
        ("quasar", SPECTRA, "SDSS files", "out.fits", lambda to, n: link_copies(sdss_files(), n, to)),
        ("galaxy", GALAXIES, "rows of partitioned Parquet", "out.parquet", write_galaxies),
    )
    for kind, count, what, output, make in cases:
        measured = []
        for size in (count, 10 * count):
            with tempfile.TemporaryDirectory() as folder:
                make(Path(folder, "input"), size)
                measured.append(seconds_and_megabytes(kind, Path(folder, "input"), Path(folder, output)))
        (small_seconds, small_peak), (seconds, peak) = measured
        yield Comparison(
            f"`{kind} predict` on {10 * count:,} {what}, one worker, processor time",
            f"ten times its time on {count:,}",
            seconds,
            10 * small_seconds,
            0.9,
            f"peak memory {small_peak:.0f} MB, then {peak:.0f} MB",
        )

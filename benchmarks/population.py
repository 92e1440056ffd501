"""Ten million galaxies into a 256³ cube and into a luminosity function, on one core."""

import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from benchmarks.timing import Comparison
from lyacast.population.intensity.cube import intensity_map
from lyacast.population.luminosity.function import luminosity_function

BOX, CELLS, Z = 300.0, 256, 6.0
BASELINE = "`pyarrow.parquet.read_table`, then `numpy.histogramdd` weighted by a column, with no prediction"


def write_catalog(path: Path, rows: int, predictors: tuple[str, ...]) -> None:
    """Single-precision columns in random order, a million rows a group."""
    random = np.random.default_rng(0)
    names = ("x", "y", "z", *predictors)
    with parquet.ParquetWriter(path, pa.schema(dict.fromkeys(names, pa.float32()))) as writer:
        for group in [min(rows, 10**6)] * max(rows // 10**6, 1):
            columns = dict(zip("xyz", random.uniform(0, BOX, (3, group)), strict=True))
            columns["m_uv"] = -16 - random.exponential(1.0, group).clip(max=7.5)
            columns["sfr"] = 10 ** (-0.4 * (columns["m_uv"] + 18))
            columns["mass"] = columns["sfr"] * 10 ** random.normal(8.2, 0.3, group)
            columns["beta"] = random.normal(-2.1, 0.3, group)
            writer.write_table(pa.table({name: columns[name].astype(np.float32) for name in names}))


def histogram(path: Path) -> None:
    table = parquet.read_table(path, use_threads=False)
    x, y, z, weights = (column.to_numpy() for column in table.columns[:4])
    np.histogramdd([x, y, z], bins=CELLS, range=[(0, BOX)] * 3, weights=weights)


def cube(path: Path) -> None:
    intensity_map(path, box_size=BOX, z=Z, cells=CELLS)


def counts(path: Path) -> None:
    luminosity_function(path, volume=BOX**3, z=Z)


def _timed(job: Callable[[Path], None], path: Path) -> tuple[float, float]:
    job(path.with_name("warm.parquet"))  # so that neither side's imports are timed
    start = time.perf_counter()
    job(path)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def seconds_and_gigabytes(job: Callable[[Path], None], path: Path) -> tuple[float, float]:
    """In a fresh process, so that the peak memory is the job's own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as pool:
        return pool.submit(_timed, job, path).result()


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.parquet"), Path(folder, "large.parquet")
        write_catalog(Path(folder, "warm.parquet"), 100, ("m_uv",))
        # The map aims to keep up with the baseline from one or two predictors.
        targets = {("m_uv", "beta", "sfr", "mass"): None, ("sfr", "mass"): 1, ("m_uv",): 1}
        for predictors, target in targets.items():
            write_catalog(large, 10**7, predictors)
            (ours, memory), (theirs, their_memory) = (
                seconds_and_gigabytes(job, large) for job in (cube, histogram)
            )
            job = f"10⁷ galaxies with {', '.join(predictors)}: Parquet to 256³ cube and P(k)"
            yield Comparison(
                job, BASELINE, ours, theirs, target, f"peak {memory:.2f} GB against {their_memory:.2f}"
            )
        write_catalog(small, 10**6, ("m_uv",))
        for name, work in ("map", cube), ("lf", counts):
            (ours, memory), (tenth, small_memory) = (
                seconds_and_gigabytes(work, path) for path in (large, small)
            )
            note = f"peak {memory:.2f} GB against {small_memory:.2f} for 10⁶"
            yield Comparison(
                f"`galaxy {name}`, 10⁷ galaxies", "10 × its time for 10⁶", ours, 10 * tenth, 1, note
            )

"""How long the command takes to answer from a shell, against what any astronomy script pays to start."""

import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.quasar_predict import command, run, sdss_files
from benchmarks.timing import Comparison, best_seconds

REPEATS = 5


def measure() -> Iterator[Comparison]:
    baseline = best_seconds(partial(run, [sys.executable, "-c", "import astropy.table"]), REPEATS)
    predict = ("quasar", "predict", sdss_files()[0])
    with tempfile.TemporaryDirectory() as folder:
        # A ratio of 0.5 is twice the time of the import.
        jobs = {
            "`lyacast --help`": (["--help"], 1.0),
            "One SDSS spectrum, printed": (predict, 0.5),
            "One SDSS spectrum to FITS": ([*predict, "-o", Path(folder, "out.fits"), "--overwrite"], 0.5),
            "One SDSS spectrum to CSV": ([*predict, "-o", Path(folder, "out.csv"), "--overwrite"], 0.5),
        }
        for job, (words, target) in jobs.items():
            ours = best_seconds(partial(run, command(*words)), REPEATS)
            yield Comparison(job, '`python -c "import astropy.table"`', ours, baseline, target)

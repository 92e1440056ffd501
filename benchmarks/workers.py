"""Two workers against one, from the shell, with every start-up cost included. It needs two idle cores."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.quasar_predict import command, link_copies, run, sdss_files
from benchmarks.timing import Comparison, best_seconds

FILES = 20_000


def measure() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        spectra, output = Path(name, "spectra"), Path(name, "out.fits")
        link_copies(sdss_files(), FILES, spectra)
        words = command("quasar", "predict", spectra, "-o", output, "--overwrite", "--workers")
        one, two = (best_seconds(partial(run, [*words, count]), 1) for count in "12")
    job = f"`quasar predict` on {FILES:,} SDSS files, two workers"
    yield Comparison(job, "one worker", two, one, 1.7, f"{FILES / two:,.0f} a second")

"""Run every benchmark, or the named ones: `python -m benchmarks [TOPIC...]`."""

import pkgutil
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import benchmarks
from benchmarks.timing import measured

NOT_TOPICS = {"__main__", "timing"}


def main(topics: list[str]) -> None:
    known = [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]
    print("| Job | Baseline | lyacast (s) | Baseline (s) | Ratio | Target | Note |")
    print("|---|---|--:|--:|--:|--:|---|")
    for topic in topics or [name for name in known if name not in NOT_TOPICS]:
        # A process for each topic, since a child inherits its parent's peak memory.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            rows = pool.submit(measured, topic).result()
        for row in rows:
            target = (
                ""
                if row.target is None
                else f"{row.target:g}{'' if row.ratio >= row.target else ' (missed)'}"
            )
            print(
                f"| {row.job} | {row.baseline} | {row.ours_seconds:.3g} | {row.baseline_seconds:.3g} "
                f"| {row.ratio:.1f} | {target} | {row.note} |",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:])

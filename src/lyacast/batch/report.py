"""How a run over many objects went."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lyacast.arrays import Bools
from lyacast.batch.resume import Arrays

EXAMPLES = 5


@dataclass(repr=False, eq=False)
class BatchReport:
    """The tally of a run.

    Attributes:
        output: the file that was written, if any.
        rows: objects in all, failed ones included.
        failed: objects without a result.
        flagged: objects with a result and a reason to distrust it.
        resumed: objects that an earlier, interrupted run had finished.
        failures: the first few failed objects, as (name, reason).
        columns: the rows themselves, when there is no output file.
        described: the result in words, when there is just one object.
    """

    output: Path | None
    rows: int = 0
    failed: int = 0
    flagged: int = 0
    resumed: int = 0
    failures: list[tuple[str, str]] = field(default_factory=list)
    columns: Arrays = field(default_factory=dict)
    described: str = ""

    def count(
        self, good: Bools, flagged: Bools, describe: Callable[[int], tuple[str, str]], *, replayed: bool
    ) -> None:
        """Add a chunk's rows. `describe` gives a failed row's name and reason."""
        self.rows += good.size
        self.resumed += good.size if replayed else 0
        self.failed += int((~good).sum())
        self.flagged += int((good & flagged).sum())
        self.failures += map(describe, np.flatnonzero(~good)[: EXAMPLES - len(self.failures)].tolist())

    def summary(self) -> str:
        counts = {
            "flagged": self.flagged,
            "failed": self.failed,
            "kept from an interrupted run": self.resumed,
        }
        notes = [f"{count:,} {what}" for what, count in counts.items() if count]
        head = f"{self.rows:,} {'row' if self.rows == 1 else 'rows'}"
        head = f"Wrote {head} to {self.output}" if self.output else head
        lines = [f"{head}{': ' if notes else ''}{', '.join(notes)}."]
        lines += [f"  {name}: {reason}" for name, reason in self.failures]
        if self.failures and self.failed > len(self.failures):
            lines.append(
                f"  ...and {self.failed - len(self.failures):,} more, each with its reason in its row."
            )
        return "\n".join(lines)

    __repr__ = summary

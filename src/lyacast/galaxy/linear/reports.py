"""Wording that the summaries of fits, validations and rankings share."""

from collections.abc import Iterable, Mapping
from typing import Any

from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.sample import Sample


def aligned(columns: Mapping[str, Iterable[Any]]) -> str:
    """A short table as text, with numbers on the right."""
    padded = []
    for name, column in columns.items():
        values = list(column)
        sizes = [abs(value) for value in values if isinstance(value, float)]
        form = "" if not sizes else ".3f" if 0.002 < max(sizes) < 1e4 else ".3e"
        cells = [name, *(format(value, form) for value in values)]
        pad = str.ljust if all(isinstance(value, str) for value in values) else str.rjust
        padded.append([pad(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def verdict(sample: Sample, relation: LinearRelation) -> str:
    """The leave-one-out error beside that of guessing the mean."""
    of_mean, amount = sample.rms_of_mean, sample.with_unit
    line = f"Leave-one-out RMS {amount(relation.scatter)}; the mean alone gives {amount(of_mean)}"
    if relation.beats_mean:
        return line
    doubt = ", within the standard error of the difference" if relation.scatter < of_mean else ""
    return f"{line}\nThis fit is no better than the mean{doubt}. Use fewer variables or more galaxies."

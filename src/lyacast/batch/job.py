"""What to do to each spectrum, and doing it to one chunk so that no object can cost the others."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from lyacast.batch.resume import Arrays
from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.read import Unreadable, read_objects
from lyacast.result import OK
from lyacast.spectrum import Spectrum

FIGURE_DPI = 200


class Measurements(Protocol):
    """Results for several spectra."""

    def columns(self) -> Arrays:
        """A row a spectrum: floats and text, with `id`, `z` and `status` ("ok" or why it failed)."""

    def __getitem__(self, row: int, /) -> Any:
        """One good row's Result."""


@dataclass(frozen=True)
class Job:
    """A measurement to make on many spectra.

    Attributes:
        measure: takes a list of spectra. It is pickled, and no row may depend on the others.
        meta: the output's provenance; it must hold every setting that changes a result.
        shown: the columns worth printing for a person, beside the id, redshift and flags.
        slow: whether an object takes far longer to measure than to read. Objects are then handed out
            a few at a time, even from one file.
        curves: whether to keep columns that hold an array for each object.
        units: by column, for the output.
        inputs: other files that it reads, which the output must not replace and a resume must find unchanged.
        line_per_wavelength: whether a text output has a line for each element of the array columns.
        reword: is applied to the reason that an object failed.
    """

    measure: Callable[[list[Spectrum]], Measurements]
    meta: Mapping[str, Any]
    shown: tuple[str, ...] = ()
    slow: bool = False
    curves: bool = True
    units: Mapping[str, str] = field(default_factory=dict)
    inputs: tuple[str | Path, ...] = ()
    line_per_wavelength: bool = False
    reword: Callable[[str], str] = str


def one_by_one(fit: Callable[[Spectrum], Any]) -> Callable[[list[Spectrum]], Measurements]:
    """A job's `measure`, from a function of one spectrum whose result has `row()`, a dict of its values."""
    return partial(_Fits, fit)


class _Fits:
    def __init__(self, fit: Callable[[Spectrum], Any], spectra: list[Spectrum]) -> None:
        self._results: dict[int, Any] = {}
        self._rows: list[Arrays] = []
        for row, spectrum in enumerate(spectra):
            try:
                self._results[row] = fit(spectrum)
                values = {name: np.array([value]) for name, value in self._results[row].row().items()}
                self._rows.append({**values, **_bare_row(spectrum, OK)})
            except Exception as error:
                self._rows.append(_bare_row(spectrum, _reason(error)))

    def columns(self) -> Arrays:
        return stack(self._rows)

    def __getitem__(self, row: int) -> Any:
        return self._results[row]


class Item(NamedTuple):
    """A file to read, or an object already read, and the name of its file as the user gave it."""

    content: Path | Spectrum | Unreadable
    file: str


class SpectrumChunk(NamedTuple):
    """A task: some items, and how many of the job's sources they amount to."""

    items: list[Item]
    share: float


def read_item(item: Item, options: SpectrumOptions) -> list[Item]:
    """The objects of a file. Any other item is already one."""
    path = item.content
    if not isinstance(path, Path):
        return [item]
    try:
        objects = read_objects(path, options)
    except InputError:
        raise  # A fault of the options, which would be the same for every file.
    except Exception as error:
        objects = [Unreadable(path.stem, _reason(error))]
    for row, found in enumerate(objects):
        if isinstance(found, Unreadable):
            objects[row] = Unreadable(found.name, found.reason.replace(str(path), item.file))
    return [Item(found, item.file) for found in objects]


def run_chunk(
    chunk: SpectrumChunk, *, job: Job, options: SpectrumOptions, figures: bool, summaries: bool
) -> Arrays:
    """A row for every object of the chunk, in order, and the chunk's `share`."""
    items = [found for item in chunk.items for found in read_item(item, options)]
    spectra = {row: item.content for row, item in enumerate(items) if isinstance(item.content, Spectrum)}
    failed = {row: item.content for row, item in enumerate(items) if isinstance(item.content, Unreadable)}
    parts = _measure(list(spectra.values()), job, figures, summaries and len(items) == 1) if spectra else []
    parts += [_bare_row(bad, bad.reason) for bad in failed.values()]
    columns = stack(parts)
    if spectra and failed:
        order = np.argsort([*spectra, *failed])
        columns = {name: values[order] for name, values in columns.items()}
    columns["status"] = np.array([job.reword(status) for status in columns["status"].tolist()], dtype=str)
    files = np.array([item.file for item in items], dtype=str)
    return {**columns, "file": files, "share": np.array(chunk.share)}


def _measure(spectra: list[Spectrum], job: Job, figures: bool, summaries: bool) -> list[Arrays]:
    """Measure the spectra together. If that breaks, halve them until the culprit stands alone."""
    try:
        measured = job.measure(spectra)
        columns = {name: a for name, a in measured.columns().items() if job.curves or a.ndim == 1}
        good = columns["status"] == OK
        if summaries:
            columns["summary"] = np.array([measured[i].summary() if ok else "" for i, ok in enumerate(good)])
        if figures:
            columns["figure"] = np.array([_png(measured[i]) if ok else b"" for i, ok in enumerate(good)])
    except Exception as error:
        if len(spectra) == 1:
            return [_bare_row(spectra[0], _reason(error))]
        middle = len(spectra) // 2
        halves = spectra[:middle], spectra[middle:]
        return [part for half in halves for part in _measure(half, job, figures, summaries)]
    return [columns]


def _png(result: Any) -> bytes:
    image = BytesIO()
    result.plot().savefig(image, format="png", dpi=FIGURE_DPI)
    return image.getvalue()


def _reason(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    return f"Unexpected {type(error).__name__} (please report it): {' '.join(str(error).split())}"


def _bare_row(found: Spectrum | Unreadable, status: str) -> Arrays:
    z = getattr(found, "z", None)
    return {
        "id": np.array([found.name], dtype=str),
        "z": np.array([np.nan if z is None else z], dtype=float),
        "status": np.array([status]),
    }


def stack(parts: Sequence[Arrays], like: Arrays | None = None) -> Arrays:
    """Join rows, with the columns of `like` or else of the widest part. What a part lacks is blank."""
    if not parts:
        return {name: np.array([], dtype=kind) for name, kind in (("id", str), ("z", float), ("status", str))}
    like = like or max(parts, key=len)
    columns = {}
    for name in dict.fromkeys(["id", "z", "status", *like]):
        kind, shape = like[name].dtype, like[name].shape[1:]
        blank = np.nan if kind.kind == "f" else kind.type()
        pieces = [
            part[name] if name in part else np.full((len(part["id"]), *shape), blank, kind) for part in parts
        ]
        columns[name] = pieces[0] if len(pieces) == 1 else np.concatenate(pieces)
    return columns

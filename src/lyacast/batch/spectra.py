"""Running a job over many spectra, from files or memory, into one table."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.batch.figures import FigureFolder
from lyacast.batch.job import Item, Job, SpectrumChunk, read_item, run_chunk, stack
from lyacast.batch.progress import Progress
from lyacast.batch.report import BatchReport
from lyacast.batch.resume import Arrays, Journal
from lyacast.batch.workers import Workers
from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import expand_sources, files_read
from lyacast.io.tables.read import TableFormat, split_part
from lyacast.io.tables.write import check_table_output, output_format, write_chunks
from lyacast.result import OK

CHUNK_FILES = 128
CHUNK_BYTES = 32 * 2**20
MOST_SLOW_OBJECTS = 64


def process_spectra(
    sources: str | Path | Iterable[str | Path],
    job: Job,
    output: str | Path | None = None,
    *,
    options: SpectrumOptions | None = None,
    figures: str | Path | None = None,
    overwrite: bool = False,
    workers: Workers | None = None,
    chunk_size: int | None = None,
    progress: bool = True,
) -> BatchReport:
    """Make a row for every object in the sources, in order. After an interruption, call it again.

    Args:
        sources: files, folders, globs and @list files.
        job: what to measure.
        output: the table to write, in flat memory. Without one the rows come back in the report.
        options: how to read the files.
        figures: a folder in which to draw each object.
        overwrite: whether an existing output and figures may be replaced.
        workers: where to work.
        chunk_size: the most files in a task, or objects if the job is slow.
        progress: whether to show progress on standard error.

    Returns:
        The tally, with the rows themselves if there is no output.

    Raises:
        InputError: if no object gave a result. Nothing is written then.
    """
    words = [sources] if isinstance(sources, str | Path) else list(sources)
    options = options or SpectrumOptions()
    paths = expand_sources(words, besides=options.catalog)
    slow = job.slow or figures is not None
    inputs = files_read([*paths, *options.files])
    meta = {**job.meta, "settings": {**job.meta.get("settings", {}), **_given(options)}}
    if output is not None:
        lists = [str(word)[1:] for word in words if str(word).startswith("@")]
        check_table_output(output, overwrite=overwrite, inputs=[*inputs, *lists, *job.inputs])
    identity = {**meta, "chunk size": chunk_size, "figures": figures is not None, "curves": job.curves}
    named = [word for word in job.inputs if split_part(word)[0].exists()]  # unlike the model "default"
    journal = Journal(output, meta=identity, inputs=[*inputs, *named])
    report = BatchReport(None if output is None else Path(output))

    # Absolute, since a cluster's workers have their own working folder.
    items = (Item(path.absolute(), str(path)) for path in paths)
    chunks = (
        _object_chunks(items, options, chunk_size) if slow else _file_chunks(items, chunk_size or CHUNK_FILES)
    )
    work = partial(
        run_chunk, job=job, options=options, figures=figures is not None, summaries=len(paths) == 1
    )
    with journal, Progress(len(paths), "spectra", show=progress) as bar:
        folder = None if figures is None else FigureFolder(figures, overwrite=overwrite or journal.resumed)
        parts = _alike(_tallied(journal.map(work, chunks, workers), report, journal, bar))
        first = next(parts, None)
        if first is None:
            journal.discard()
            raise InputError(_why_nothing(report))
        parts = chain(iter([first]), parts)
        if folder is not None:
            parts = ({**part, "figure": folder.save(part["id"], part["figure"])} for part in parts)
        if output is None:
            report.columns = stack(list(parts))
        else:
            if job.line_per_wavelength and output_format(output) in (TableFormat.TEXT, TableFormat.ECSV):
                parts = map(_line_per_wavelength, parts)
            write_chunks(parts, output, meta=meta, overwrite=overwrite, units=job.units)
    return report


def _given(options: SpectrumOptions) -> dict[str, Any]:
    """The reading options that differ from their defaults."""
    defaults = asdict(SpectrumOptions())
    return {name: value for name, value in asdict(options).items() if value != defaults[name]}


def _file_chunks(items: Iterable[Item], size: int) -> Iterator[SpectrumChunk]:
    """Files for workers to read: many small ones to a task, or one large one."""
    chunk: list[Item] = []
    weight = 0
    for item in items:
        chunk.append(item)
        weight += _bytes(item.file)
        if len(chunk) == size or weight >= CHUNK_BYTES:
            yield SpectrumChunk(chunk, len(chunk))
            chunk, weight = [], 0
    if chunk:
        yield SpectrumChunk(chunk, len(chunk))


def _bytes(file: str) -> int:
    try:
        return Path(file).stat().st_size
    except OSError:
        return 0  # Reading it will give the reason.


def _object_chunks(
    items: Iterable[Item], options: SpectrumOptions, size: int | None
) -> Iterator[SpectrumChunk]:
    """Objects read here, so that those of one file can go to many workers.

    Chunks start at one object, to keep every worker busy, and grow so that a survey saves few files.
    """
    files = (read_item(item, options) for item in items)
    objects = ((found, 1 / len(file)) for file in files for found in file)
    for made in count():
        if not (some := list(islice(objects, size or min(1 + made // 50, MOST_SLOW_OBJECTS)))):
            return
        yield SpectrumChunk([found for found, _ in some], sum(share for _, share in some))


def _tallied(
    parts: Iterable[Arrays], report: BatchReport, journal: Journal, bar: Progress
) -> Iterator[Arrays]:
    def describe(row: int) -> tuple[str, str]:
        return str(part["id"][row]), str(part["status"][row])

    for part in parts:
        good = part["status"] == OK
        report.count(good, part.get("flags", np.array("")) != "", describe, replayed=journal.replaying)
        bar.advance(good.size, float(part.pop("share")), replayed=journal.replaying)
        report.described = str(part.pop("summary", [""])[0])
        yield part


def _alike(parts: Iterator[Arrays]) -> Iterator[Arrays]:
    """Give every part the columns of the first that has a result. With no such part, give nothing."""
    waiting: list[Arrays] = []
    for part in parts:
        if (part["status"] == OK).any():
            like = part
            break
        waiting.append({name: part[name] for name in ("id", "z", "status", "file")})
    else:
        return
    for part in chain(waiting, [like], parts):
        if len(part["id"]):
            yield stack([part], like)


def _line_per_wavelength(part: Arrays) -> Arrays:
    pixels = max(values[0].size for values in part.values())
    return {name: each.ravel() if each.ndim > 1 else each.repeat(pixels) for name, each in part.items()}


def _why_nothing(report: BatchReport) -> str:
    if not report.failures:
        return "The files hold no spectra."
    name, reason = report.failures[0]
    if report.rows == 1:
        return f"No result for {name}. {reason}"
    return f"All {report.rows:,} spectra failed, starting with {name}. {reason}"

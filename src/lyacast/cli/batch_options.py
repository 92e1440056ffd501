"""What the commands that run over many objects share: where to work, and reporting how it went."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from pathlib import Path
from typing import Any

import click

from lyacast.batch.job import Job
from lyacast.batch.report import BatchReport
from lyacast.batch.resume import journal_path
from lyacast.batch.spectra import process_spectra
from lyacast.batch.workers import Workers
from lyacast.cli.messages import print_note, print_result, with_options
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.io.tables.write import format_table

SOME_FAILED, INTERRUPTED = 1, 130

files_argument = click.argument("files", nargs=-1, required=True, metavar="FILE...")
chunk_rows_option = click.option(
    "--chunk-rows", type=click.IntRange(min=1), default=CHUNK_ROWS, help="Rows to read at a time."
)


def batch_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --workers and --scheduler, passed as `workers`, and say after Ctrl-C how to go on."""

    @click.option(
        "--workers", type=click.IntRange(min=1), metavar="N", help="Processes to use.  [default: every core]"
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Work on this Dask cluster instead.")
    @wraps(command)
    def with_workers(*, workers: int | None, scheduler: str | None, **options: Any) -> Any:
        try:
            return command(workers=Workers(workers, scheduler), **options)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            if (output := options.get("output")) and (saved := journal_path(output)).exists():
                click.echo(f"Run the same command again to finish; {saved} holds the work so far.", err=True)
            raise click.exceptions.Exit(INTERRUPTED) from None

    return with_workers


def run_job(
    job: Job,
    files: Sequence[str],
    options: SpectrumOptions,
    *,
    output: Path | None,
    overwrite: bool,
    plot: bool,
    workers: Workers,
    chunk_size: int | None = None,
    after: Callable[[BatchReport], None] | None = None,
) -> None:
    """Run a job over the files as a command: write or print the rows, sum up, and set the exit status.

    `after` is given the report just before the summary.
    """
    figures = Path(f"{output.with_suffix('') if output else 'lyacast'}_figures") if plot else None
    report = process_spectra(
        files,
        replace(job, curves=job.curves and bool(output or after), reword=with_options),
        output,
        options=options,
        figures=figures,
        overwrite=overwrite,
        workers=workers,
        chunk_size=chunk_size,
    )
    columns = report.columns
    if report.rows == 1 and report.described:
        print_result(report.described)
    elif columns:
        shown = ["id", "z", *job.shown, "flags", *(["status"] if report.failed else [])]
        click.echo(format_table({name: columns[name] for name in shown if name in columns}))
    if figures:
        click.echo(f"Drew figures in {figures}.", err=True)
    if after is not None:
        after(report)
    finish(report)


def finish(report: BatchReport) -> None:
    """Sum up on standard error, and exit 1 if any object failed."""
    if report.output or report.rows > 1:
        print_note(report.summary())
    if report.failed:
        raise click.exceptions.Exit(SOME_FAILED)

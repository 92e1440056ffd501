"""`lyacast quasar train`, `search` and `evaluate`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from lyacast.cli.batch_options import SOME_FAILED, files_argument
from lyacast.cli.options import model_option, output_option, overwrite_option, plot_option, seed_option
from lyacast.cli.spectrum_options import spectrum_options
from lyacast.errors import InputError
from lyacast.io.atomic import check_output
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import expand_sources
from lyacast.io.tables.write import check_table_output, write_table
from lyacast.quasar.evaluation import evaluate_quasar_model
from lyacast.quasar.model import DEFAULT_RED_MIN
from lyacast.quasar.network_training import EPOCHS, PAPER_LAYERS, PATIENCE
from lyacast.quasar.sample import HELD_OUT, MIN_SNR, Progress
from lyacast.quasar.search import TRIALS, search_networks
from lyacast.quasar.training import KINDS, train_quasar_model

_FILE = click.Path(path_type=Path)
_FAILURES_SHOWN = 5


def _sample_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        spectrum_options,
        overwrite_option,
        plot_option,
        seed_option,
        click.option(
            "--keep-flagged", is_flag=True, help="Also use BALs and others that the catalogue flags."
        ),
        click.option("--min-snr", type=float, default=MIN_SNR, help="Least S/N in an SDSS pixel."),
    ):
        command = option(command)
    return files_argument(command)


def _fitting_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option(
            "--patience",
            type=int,
            help=f"Stop a network this long after its best epoch.  [default: {PATIENCE}]",
        ),
        click.option("--epochs", type=int, help=f"A network's most epochs.  [default: {EPOCHS}]"),
        click.option(
            "--held-out",
            type=float,
            default=HELD_OUT,
            help="Share of quasars for validation, and again for the test.",
        ),
        click.option("--report", type=_FILE, help="Also write the results as a table."),
        click.option("-o", "--output", type=_FILE, required=True, help="The model file to write, NAME.npz."),
    ):
        command = option(command)
    return command


def _layer_sizes(ctx: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(size) for size in text.replace("-", ",").split(",")]
    except ValueError:
        raise click.BadParameter("give whole numbers, such as 300,295,95.") from None


@click.command()
@click.option("--kind", type=click.Choice(KINDS), default="default", help="network is the paper's kind.")
@click.option(
    "--hidden",
    callback=_layer_sizes,
    metavar="N,N,...",
    help=f"A network's hidden layers.  [default: {','.join(map(str, PAPER_LAYERS))}]",
)
@_fitting_options
@_sample_options
def train(**arguments: Any) -> None:
    """Train a quasar model on your own spectra, and test it on quasars that it never saw.

    FILE is a spectrum, a file of many, a folder, a quoted glob, or @LIST. Repeat spectra of one quasar
    stay in one split. The output is one file, which --model takes; --report has the test's errors.
    """
    _fit(train_quasar_model, **arguments)


@click.command()
@click.option("--trials", type=int, default=TRIALS, help="Architectures to train, the paper's among them.")
@_fitting_options
@_sample_options
def search(**arguments: Any) -> None:
    """Train networks of random architecture, and keep the one that scatters least over 1210–1250 Å.

    FILE is as for train. The output is the best network; --report has a row for each architecture.
    """
    _fit(search_networks, **arguments)


@click.command()
@model_option
@click.option("--red-min", type=float, default=DEFAULT_RED_MIN, help="Read only redward of this rest Å.")
@click.option("--keep-trained", is_flag=True, help="Also use quasars that the model trained on.")
@output_option
@click.option("--correlation", is_flag=True, help="Add the correlation matrix to the output table.")
@_sample_options
def evaluate(
    files: Sequence[str],
    output: Path | None,
    correlation: bool,
    plot: bool,
    overwrite: bool,
    spectrum_options: SpectrumOptions,
    **settings: Any,
) -> None:
    """Measure a model's relative continuum error ε_C against wavelength, and its band's coverage.

    FILE is as for train. --plot draws the error with its correlation matrix, and example predictions.
    """
    if correlation and not output:
        raise InputError("--correlation adds to the output table. Name one with -o.")
    paths = expand_sources(files)
    inputs = [*paths, *spectrum_options.files, settings["model"]]
    stem = output.with_suffix("") if output else "evaluation"
    figures = [Path(f"{stem}_{name}.png") for name in ("errors", "examples")] if plot else []
    _check_outputs(output, figures, overwrite, inputs)
    with _progress() as progress:
        result = evaluate_quasar_model(paths, options=spectrum_options, progress=progress, **settings)
    drawings = dict(zip(figures, (result.plot, result.plot_examples), strict=False))
    _finish(result, output, drawings, overwrite, correlation=correlation)


def _fit(
    fit: Callable[..., Any],
    files: Sequence[str],
    output: Path,
    report: Path | None,
    plot: bool,
    overwrite: bool,
    spectrum_options: SpectrumOptions,
    **settings: Any,
) -> None:
    if output.suffix != ".npz":
        raise InputError(f"A model file's name ends in .npz, such as {output.stem or 'model'}.npz.")
    paths = expand_sources(files)
    figures = [output.with_suffix(".png")] if plot else []
    _check_outputs(report, [output, *figures], overwrite, [*paths, *spectrum_options.files])
    given = {name: value for name, value in settings.items() if value is not None}
    with _progress() as progress:
        result = fit(paths, options=spectrum_options, progress=progress, **given)
    result.save(output, overwrite=overwrite)
    click.echo(f"Wrote {output}. Use it with --model {output}.", err=True)
    _finish(result, report, dict.fromkeys(figures, result.plot), overwrite)


def _check_outputs(table: Path | None, others: list[Path], overwrite: bool, inputs: list[Any]) -> None:
    if table:
        check_table_output(table, overwrite=overwrite, inputs=inputs)
    for path in others:
        if table and path.resolve() == table.resolve():
            raise InputError(f"Two outputs would both be {path}. Choose another name.")
        check_output(path, overwrite=overwrite, inputs=inputs)


def _finish(
    result: Any, table: Path | None, figures: dict[Path, Callable[[], Any]], overwrite: bool, **columns: bool
) -> None:
    """Print and write the result, and exit 1 if some input could not be read."""
    click.echo(result.summary())
    if table:
        rows = result.to_table(**columns)
        write_table(rows, table, meta=rows.meta, overwrite=overwrite)
    for path, draw in figures.items():
        from lyacast.plots.style import save_figure

        save_figure(draw(), path)
        click.echo(f"Drew {path}.", err=True)
    for reason in result.skipped.unreadable[:_FAILURES_SHOWN]:
        click.echo(f"Unreadable: {reason}", err=True)
    if result.skipped.unreadable:
        raise click.exceptions.Exit(SOME_FAILED)


@contextmanager
def _progress() -> Iterator[Progress]:
    """A bar for each stage in a terminal, and a line for each in a log."""
    from rich import console, progress

    stderr = console.Console(stderr=True)
    with progress.Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bars:
        stages: dict[str, Any] = {}

        def show(stage: str, fraction: float) -> None:
            if stage not in stages:
                for finished in stages.values():
                    bars.update(finished, completed=1)
                stages[stage] = bars.add_task(stage, total=1)
                if bars.disable:
                    click.echo(f"{stage}...", err=True)
            bars.update(stages[stage], completed=fraction)

        yield show

"""`lyacast quasar train`, `search` and `evaluate`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import click

from lyacast.batch.progress import Progress
from lyacast.cli.batch_options import SOME_FAILED, files_argument
from lyacast.cli.messages import print_note, print_result
from lyacast.cli.options import (
    model_option,
    option_group,
    output_option,
    overwrite_option,
    plot_option,
    seed_option,
)
from lyacast.cli.outputs import Outputs
from lyacast.cli.quasar.options import spectrum_options
from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.sources import expand_sources, files_read
from lyacast.quasar.model import DEFAULT_RED_MIN
from lyacast.quasar.network.train import EPOCHS, PAPER_LAYERS, PATIENCE
from lyacast.quasar.training.evaluate import evaluate_quasar_model
from lyacast.quasar.training.sample import HELD_OUT, MIN_SNR, Skipped, StageProgress
from lyacast.quasar.training.search import TRIALS, search_networks
from lyacast.quasar.training.train import ModelKind, train_quasar_model

_FILE = click.Path(path_type=Path)
_FAILURES_SHOWN = 5

_sample_options = option_group(
    files_argument,
    click.option("--min-snr", type=float, default=MIN_SNR, help="Least S/N in an SDSS pixel."),
    click.option("--keep-flagged", is_flag=True, help="Also use BALs and others that the catalogue flags."),
    seed_option,
    plot_option,
    overwrite_option,
    spectrum_options,
)
_fitting_options = option_group(
    click.option("-o", "--output", type=_FILE, required=True, help="The model file to write, NAME.npz."),
    click.option("--report", type=_FILE, help="Also write the results as a table."),
    click.option(
        "--held-out",
        type=float,
        default=HELD_OUT,
        help="Share of quasars for validation, and again for the test.",
    ),
    click.option("--epochs", type=int, help=f"A network's most epochs.  [default: {EPOCHS}]"),
    click.option(
        "--patience", type=int, help=f"Stop a network this long after its best epoch.  [default: {PATIENCE}]"
    ),
)


def _layer_sizes(ctx: click.Context, option: click.Parameter, text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(size) for size in text.replace("-", ",").split(",")]
    except ValueError:
        raise click.BadParameter("give whole numbers, such as 300,295,95.") from None


@click.command()
@click.option(
    "--kind",
    type=click.Choice([kind.value for kind in ModelKind]),
    default="default",
    help="network is the paper's kind.",
)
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
    outputs = Outputs(*files_read([*paths, *spectrum_options.files]), settings["model"], overwrite=overwrite)
    outputs.claim_tables(output)
    errors, examples = (
        outputs.claim_figure(output, part) if plot else None for part in ("_errors", "_examples")
    )
    with _progress() as progress:
        result = evaluate_quasar_model(paths, options=spectrum_options, progress=progress, **settings)
    print_result(result.summary())
    outputs.write(result.to_table(correlation=correlation), output)
    outputs.draw(result.plot, errors)
    outputs.draw(result.plot_examples, examples)
    _exit_if_unreadable(result.skipped)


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
    paths = expand_sources(files)
    outputs = Outputs(*files_read([*paths, *spectrum_options.files]), overwrite=overwrite)
    outputs.claim_model(output, table_options="--report")
    outputs.claim_tables(report)
    figure = outputs.claim_figure(output) if plot else None
    given = {name: value for name, value in settings.items() if value is not None}
    with _progress() as progress:
        result = fit(paths, options=spectrum_options, progress=progress, **given)
    result.save(output, overwrite=overwrite)
    click.echo(f"Wrote {output}. Use it with --model {output}.", err=True)
    print_result(result.summary())
    outputs.write(result.to_table(), report)
    outputs.draw(result.plot, figure)
    _exit_if_unreadable(result.skipped)


def _exit_if_unreadable(skipped: Skipped) -> None:
    for reason in skipped.unreadable[:_FAILURES_SHOWN]:
        print_note(f"Unreadable: {reason}")
    if skipped.unreadable:
        raise click.exceptions.Exit(SOME_FAILED)


@contextmanager
def _progress() -> Iterator[StageProgress]:
    """Name each stage as it starts, and show how far a long one has come."""
    with ExitStack() as shown:
        current, done, bar = "", 0.0, Progress(1, "")

        def show(stage: str, fraction: float) -> None:
            nonlocal current, done, bar
            if stage != current:
                shown.close()
                click.echo(f"{stage}...", err=True)
                current, done, bar = stage, 0.0, shown.enter_context(Progress(1, ""))
            bar.advance(0, share=fraction - done)
            done = fraction

        yield show

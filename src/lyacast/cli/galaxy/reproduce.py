"""`lyacast reproduce`."""

from functools import partial
from pathlib import Path

import click

from lyacast.cli.messages import print_result, with_options
from lyacast.cli.options import overwrite_option, seed_option
from lyacast.cli.outputs import Outputs
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.runnholm2020.reproduce import FIGURES, reproduce_paper
from lyacast.io.atomic import atomic_path


@click.command()
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="A folder for the report and its figures."
)
@click.option("--figure-format", type=click.Choice(["png", "pdf", "svg"]), default="png")
@seed_option
@overwrite_option
def reproduce(output: Path | None, figure_format: str, seed: int, overwrite: bool) -> None:
    """Redo Runnholm et al. 2020 from its printed tables, with its values beside ours.

    The report is printed. With -o it is also written, with Figures 1–6 and a table of the values.
    """
    if output is None:
        print_result(reproduce_paper(seed=seed).summary())
        return
    if output.is_file():
        raise InputError(f"The output {output} is a file. Name a folder.", Refusal.OUTPUT_TAKEN)
    report, values = output / "report.md", output / "values.csv"
    figures = {number: output / f"figure{number}.{figure_format}" for number in FIGURES}
    outputs = Outputs(overwrite=overwrite)
    outputs.claim(report, *figures.values())
    outputs.claim_tables(values)

    result = reproduce_paper(seed=seed)
    print_result(summary := result.summary())
    outputs.write(result.to_table(), values)
    parts = [with_options(summary), "## Figures"]
    for number, path in figures.items():
        outputs.draw(partial(result.plot, number=number), path)
        parts += [f"![Figure {number}]({path.name})", f"**Figure {number}.** {FIGURES[number]}"]
    with atomic_path(report) as scratch:
        scratch.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    click.echo(f"Wrote {report}.", err=True)

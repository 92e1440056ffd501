"""`lyacast reproduce`."""

from pathlib import Path

import click

from lyacast.cli.options import overwrite_option, seed_option
from lyacast.errors import InputError
from lyacast.galaxy.reproduce import FIGURES, reproduce_paper
from lyacast.io.atomic import atomic_path, check_output
from lyacast.io.tables.write import write_table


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
        click.echo(reproduce_paper(seed=seed).summary())
        return
    from lyacast.plots.style import save_figure

    if output.is_file():
        raise InputError(f"The output {output} is a file. Name a folder.")
    report, values = output / "report.md", output / "values.csv"
    figures = {number: output / f"figure{number}.{figure_format}" for number in FIGURES}
    for path in (report, values, *figures.values()):
        check_output(path, overwrite=overwrite)

    result = reproduce_paper(seed=seed)
    click.echo(summary := result.summary())
    table = result.to_table()
    write_table(table, values, meta=table.meta, overwrite=overwrite)
    parts = [summary, "## Figures"]
    for number, path in figures.items():
        save_figure(result.plot(number=number), path)
        parts += [f"![Figure {number}]({path.name})", f"**Figure {number}.** {FIGURES[number]}"]
    with atomic_path(report) as scratch:
        scratch.write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    click.echo(f"Wrote {report}, {values.name} and {len(figures)} figures.", err=True)

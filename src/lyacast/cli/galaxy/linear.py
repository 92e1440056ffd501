"""`lyacast galaxy fit`, `validate`, `rank` and `derive`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.messages import print_result
from lyacast.cli.options import (
    option_group,
    output_option,
    overwrite_option,
    plot_option,
    refuse_options,
    seed_option,
)
from lyacast.cli.outputs import Outputs
from lyacast.galaxy.catalog.read import Catalog
from lyacast.galaxy.derived_table import derive_quantities
from lyacast.galaxy.linear.fit import fit_relation
from lyacast.galaxy.linear.plan import is_table, next_measurement
from lyacast.galaxy.linear.rank import rank_variables
from lyacast.galaxy.linear.score import score_relation
from lyacast.galaxy.linear.terms import FitSpace, own_columns, parse_terms
from lyacast.galaxy.linear.validate import validate_relation
from lyacast.galaxy.relation import Target
from lyacast.galaxy.runnholm2020.tables import SAMPLE_FILES, is_packaged, read_sample
from lyacast.galaxy.variables import LYA_STRENGTHS
from lyacast.io.tables.write import format_table
from lyacast.result import Result

draws_option = click.option("--draws", type=int, default=1000, help="Resamplings within the errors.")
choice_options = option_group(
    click.argument("table", default="lars"),
    click.option(
        "--variables",
        metavar="LIST",
        help="observable, physical and any columns, joined by commas. log:NAME takes a column's logarithm "
        "and linear:NAME does not. [default: what the table has of the nearer set]",
    ),
    click.option("--target", type=click.Choice(get_args(Target)), default="luminosity"),
    click.option(
        "--space",
        type=click.Choice([space.value for space in FitSpace]),
        help="linear keeps net absorbers; semilog logs only the variables. [default: log; semilog for fesc]",
    ),
    click.option("--min-snr", type=float, help="Least S/N of the response. [default: 1; none if linear]"),
    click.option(
        "--min-ew", type=float, help="Keep Lyα EWs above this, in Å. [default: 10 for ew and ew_fuv]"
    ),
    seed_option,
    plot_option,
    overwrite_option,
    table_options,
)


def _outputs(*inputs: str | None, overwrite: bool) -> Outputs:
    return Outputs(
        *(SAMPLE_FILES[name] if name and is_packaged(name) else name for name in inputs), overwrite=overwrite
    )


def _delivery(
    outputs: Outputs, table: Path | None, plot: bool, beside: Path | None = None, extends: str | None = None
) -> Callable[[Result], None]:
    """Claim a table and a figure now. The function returned prints a result and writes them."""
    outputs.claim_tables(table)
    figure = outputs.claim_figure(beside or table) if plot else None

    def deliver(result: Result) -> None:
        print_result(result.summary())
        outputs.write(result.to_table(), table, extends=extends)
        outputs.draw(result.plot, figure)

    return deliver


def _report(table: str, catalog: Catalog) -> None:
    if not is_packaged(table) or catalog.mapping.options.settings():
        report_mapping(catalog.mapping)


@click.command()
@choice_options
@draws_option
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save the relation, as NAME.npz.")
@click.option("--coefficients", type=click.Path(path_type=Path), help="Write the coefficients to this table.")
@click.option("--predictions", type=click.Path(path_type=Path), help="Write each galaxy's fit to this table.")
def fit(
    table: str,
    output: Path | None,
    coefficients: Path | None,
    predictions: Path | None,
    plot: bool,
    overwrite: bool,
    **options: Any,
) -> None:
    """Fit a linear relation to TABLE (a file, lars or green-peas), as Runnholm et al. 2020 do.

    The saved relation is what --relation takes.
    """
    outputs = _outputs(table, overwrite=overwrite)
    outputs.claim_model(output, table_options="--coefficients or --predictions")
    outputs.claim_tables(predictions)
    deliver = _delivery(outputs, coefficients, plot, beside=output or predictions)
    result = fit_relation(table, **options)
    _report(table, result.sample.catalog)
    deliver(result)
    outputs.write(result.predictions(), predictions)
    if output:
        result.save(output, overwrite=overwrite)
        click.echo(f"Wrote {output}. Use it with --relation {output}.", err=True)


@click.command()
@choice_options
@click.option("--folds", type=int, default=3, help="Groups that the galaxies are split into.")
@click.option("--repeats", type=int, default=100, help="Times that they are split.")
@click.option("--test", metavar="TABLE", help="Also score the fit on this table.")
@click.option("--relation", help="Fit nothing: score this relation, by name or file, on TABLE.")
@output_option
def validate(
    table: str, relation: str | None, output: Path | None, plot: bool, overwrite: bool, **options: Any
) -> None:
    """Measure a fit to TABLE (a file, lars or green-peas) on galaxies left out of it."""
    deliver = _delivery(_outputs(table, options["test"], relation, overwrite=overwrite), output, plot)
    if relation is None:
        result = validate_relation(table, **options)
        _report(table, result.sample.catalog)
        if result.test:
            _report(options["test"], result.test.catalog)
        deliver(result)
        return
    refuse_options("--relation is already fitted", "variables", "space", "folds", "repeats", "test")
    cuts = {name: options[name] for name in ("target", "min_snr", "min_ew", "columns")}
    score = score_relation(relation, table, **cuts)
    _report(table, score.catalog)
    deliver(score)
    click.echo("This is a test only if the relation was not fitted to these galaxies.", err=True)


@click.command()
@choice_options
@draws_option
@click.option(
    "--have",
    metavar="LIST|TABLE",
    help="Instead, find which measurement to add to these variables, or to this table's columns.",
)
@output_option
def rank(table: str, have: Any, output: Path | None, plot: bool, overwrite: bool, **options: Any) -> None:
    """Rank the variables of TABLE (a file, lars or green-peas) by forward and backward selection.

    With --have, say which of --variables (by default, all) would cut the cross-validated error most.
    A TABLE without Lyα is taken as what you have, and judged on LARS.
    """
    own_table = have if have and is_table(have) else None
    deliver = _delivery(_outputs(table, own_table, overwrite=overwrite), output, plot)
    if have is None and not _has_response(table, options):
        click.echo(f"{table} has no Lyα to rank by. Judging on LARS what would add most to it.", err=True)
        table, have = "lars", table
    if have is None:
        ranking = rank_variables(table, **options)
        _report(table, ranking.sample.catalog)
        deliver(ranking)
        return
    refuse_options("Nothing is resampled to plan a measurement", "draws", "seed")
    del options["draws"], options["seed"]
    plan = next_measurement(have, table, **options)
    if is_table(have) and not is_packaged(have):
        report_mapping(read_sample(have, options["columns"]).mapping)
    _report(table, plan.sample.catalog)
    deliver(plan)


def _has_response(table: str, options: dict[str, Any]) -> bool:
    own = own_columns(parse_terms(options["variables"] or (), options["target"], FitSpace.LOG))
    given = read_sample(table, options["columns"], extra=own).galaxies.values
    # LARS has no velocities, so it could not stand in.
    return options["target"] == "v_red" or any(name in given for name in LYA_STRENGTHS)


@click.command()
@click.argument("table")
@click.option(
    "--fibre-halpha",
    metavar="COLUMN",
    help="Hα in the fibre that the other lines came through. They are scaled to the aperture of lum_halpha.",
)
@output_option
@plot_option
@overwrite_option
@table_options
def derive(table: str, output: Path | None, plot: bool, overwrite: bool, **options: Any) -> None:
    """Add to TABLE what follows from its columns, on the calibrations of Runnholm et al. 2020."""
    own_file = None if is_packaged(table) else table
    deliver = _delivery(_outputs(table, overwrite=overwrite), output, plot, extends=own_file)
    result = derive_quantities(table, **options)
    _report(table, result.catalog)
    deliver(result)
    if output is None:
        id_column = result.catalog.mapping.id_column
        ids = {id_column: result.catalog.table[id_column]} if id_column else {}
        click.echo(f"\n{format_table(ids | result.new_columns())}")

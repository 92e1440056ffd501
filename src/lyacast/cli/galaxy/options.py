"""The options that say what a galaxy table's columns mean."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from lyacast.cli.messages import print_note
from lyacast.errors import InputError
from lyacast.galaxy.catalog.mapping import ColumnMapping
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.io.atomic import check_output

_SAVE_TO = "lyacast.save_mapping"


def _pairs(_: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    if bad := [word for word in words if "=" not in word]:
        raise InputError(f"{option.opts[0]} takes {option.metavar}, not {bad[0]!r}.")
    return {key.strip(): value.strip() for key, _, value in (word.partition("=") for word in words)}


def _repeated(flag: str, name: str, metavar: str, text: str) -> Callable[..., Any]:
    return click.option(
        flag, name, multiple=True, metavar=metavar, callback=_pairs, help=f"{text} Repeatable."
    )


def _switch(flag: str, name: str, text: str) -> Callable[..., Any]:
    """Unless it is given it is None, which leaves a saved mapping's value alone."""
    return click.option(flag, name, is_flag=True, default=None, help=text)


_OPTIONS = [
    _repeated(
        "--column",
        "table_columns",
        "NAME=COLUMN",
        "Where a variable is: beta=beta1550, lum_oii=A+B, z=zspec,zphot, z=6 or sfr=none.",
    ),
    _repeated(
        "--unit", "table_units", "NAME=UNIT", "Its unit: o32=log, lines='1e-17 erg/s/cm2', m_uv=unsigned."
    ),
    _repeated(
        "--limit",
        "table_limits",
        "NAME=RULE",
        "What marks its upper limits: negative, negative-error, no-error, a column of flags, COLUMN=TEXT "
        "or COLUMN<NUMBER.",
    ),
    click.option("--limit-sigma", "table_limit_sigma", type=float, help="How many σ the upper limits are."),
    click.option(
        "--dust-corrected/--not-dust-corrected",
        "table_dust_corrected",
        default=None,
        help="Whether the nebular lines are already corrected for dust.",
    ),
    click.option(
        "--deredden/--no-deredden",
        "table_deredden",
        default=None,
        help="Whether to correct fluxes for the Milky Way's dust, by the table's Galactic E(B−V).",
    ),
    click.option(
        "--null", "table_nulls", type=float, multiple=True, help="A further number that means missing."
    ),
    click.option("--join", "table_join", metavar="TABLE", help="Add this table's columns, matched by id."),
    _switch("--partial-join", "table_partial_join", "Let a sample have rows that --join has no row for."),
    click.option(
        "--duplicates",
        "table_duplicates",
        type=click.Choice(["first", "keep"]),
        help="Where a sample's ids or rows repeat: count each galaxy's first row, or all as other galaxies.",
    ),
    _switch("--keep-summaries", "table_keep_summaries", "Take rows labelled Mean or Stack as galaxies."),
    click.option("--mapping", type=click.Path(path_type=Path), help="Start from a saved column mapping."),
    click.option("--save-mapping", type=click.Path(path_type=Path), help="Save the column mapping, as TOML."),
]


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the column options to a command, which gets them as `columns: ColumnOptions`."""

    @wraps(command)
    def with_columns(mapping: Path | None, save_mapping: Path | None, **options: Any) -> Any:
        said = ColumnOptions(
            **{name: options.pop(f"table_{name}") for name in ColumnOptions.__dataclass_fields__}
        )
        columns = ColumnOptions.load(mapping).overridden_by(said) if mapping else said
        if output := options.get("output"):
            if not Path(output).is_dir():
                check_output(output, overwrite=True, inputs=filter(None, [mapping, columns.join]))
            if save_mapping and save_mapping.resolve() == Path(output).resolve():
                raise InputError("--save-mapping and -o name the same file.")
        if save_mapping:
            paths = [value for value in [*options.values(), columns.join] if isinstance(value, str | Path)]
            check_output(save_mapping, overwrite=options.get("overwrite", False), inputs=paths)
            click.get_current_context().meta[_SAVE_TO] = save_mapping
        return command(columns=columns, **options)

    for option in reversed(_OPTIONS):
        with_columns = option(with_columns)
    return with_columns


def report_mapping(mapping: ColumnMapping) -> None:
    """Print the mapping, and save it if --save-mapping asked for that."""
    print_note(mapping)
    context = click.get_current_context(silent=True)
    if context and (path := context.meta.pop(_SAVE_TO, None)):
        mapping.save(path, overwrite=True)
        print_note(f"Saved the mapping in {path}; use it again with --mapping.")

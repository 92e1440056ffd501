"""Options that many commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lyacast.errors import InputError

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

output_option = click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Write here; the extension picks the format."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace outputs that exist.")
plot_option = click.option("--plot", is_flag=True, help="Also draw figures, beside the output.")
seed_option = click.option("--seed", type=click.IntRange(min=0), default=0, help="Seed of the random draws.")
model_option = click.option("--model", default="default", help="default, fathivavsari2020 or a model file.")
relation_option = click.option(
    "--relation",
    default="default",
    help="default, runnholm2020-observable, runnholm2020-physical or a relation file.",
)


def option_group(*options: Decorator) -> Decorator:
    """One decorator that adds these options, in this order."""

    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def refuse_options(reason: str, *names: str) -> None:
    """Stop if one of these options was typed, instead of ignoring it."""
    context = click.get_current_context()
    for name in names:
        if context.get_parameter_source(name) is not click.core.ParameterSource.DEFAULT:
            raise InputError(f"{reason}, so --{name.replace('_', '-')} has no meaning. Leave it out.")

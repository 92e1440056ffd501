"""The options that say what a galaxy table's columns mean."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from lyacast.galaxy.column_options import ColumnOptions


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def with_columns(**options: Any) -> Any:
        return command(columns=ColumnOptions(), **options)

    return with_columns


def report_mapping(mapping: Any) -> None:
    click.echo(str(mapping), err=True)

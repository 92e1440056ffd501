"""Printing the library's words, with the Python keywords that they name turned into the command's options."""

import ast
import re
import shlex
from typing import Any

import click

# `volume=`, `overwrite=True` or `ColumnOptions(units={'o32': 'log'})`
KEYWORD = re.compile(r"`(?P<call>[A-Z]\w+\()?(?P<name>[a-z_]+)=(?P<value>[^`]*)(?(call)\))`")
# Where an option is not simply its keyword with dashes.
_RENAMED = {"columns": "column", "units": "unit", "limits": "limit", "nulls": "null", "count": "workers"}
_NEGATED = {"dust_corrected": "--not-dust-corrected", "air": "--vacuum"}
_SEPARATE_WORDS = ("z_range", "zone")


def with_options(text: str) -> str:
    """The text with each keyword, such as `z_range=(5, 6)`, as it would be typed: --z-range 5 6."""

    def typed(found: re.Match[str]) -> str:
        try:
            return _option(found["name"], ast.literal_eval(found["value"] or "True"))
        except (SyntaxError, ValueError):
            return found[0]  # A user's own text, which only looks like a keyword.

    return KEYWORD.sub(typed, text)


def _option(keyword: str, value: Any) -> str:
    name = _RENAMED.get(keyword, keyword).replace("_", "-")
    if isinstance(value, bool):
        return f"--{name}" if value else _NEGATED.get(keyword, f"--no-{name}")
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    words = [str(item) for item in value] if isinstance(value, list | tuple) else [str(value)]
    return f"--{name} {shlex.join(words if keyword in _SEPARATE_WORDS else [','.join(words)])}"


def print_result(text: object) -> None:
    """Print on standard output."""
    click.echo(with_options(str(text)))


def print_note(text: object) -> None:
    """Print on standard error."""
    click.echo(with_options(str(text)), err=True)

"""The files that a command writes. Each is claimed before the work starts, so a refusal costs nothing."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from lyacast.errors import InputError
from lyacast.io.atomic import check_output
from lyacast.io.tables.read import split_part
from lyacast.io.tables.write import EXTENSIONS, check_table_output, write_chunks


class Outputs:
    """Refuses an output that is an input or another output, or that exists without `overwrite`.

    A path of None is an input or output that was not given.
    """

    def __init__(self, *inputs: str | Path | None, overwrite: bool) -> None:
        self._inputs = [split_part(source)[0] for source in inputs if source]
        self._overwrite, self._claimed = overwrite, set[Path]()

    def claim(self, *paths: Path | None) -> None:
        for path in filter(None, paths):
            if path.resolve() in self._claimed:
                raise InputError(f"Two outputs are both named {path}. Give each its own name.")
            self._claimed.add(path.resolve())
            check_output(path, overwrite=self._overwrite, inputs=self._inputs)

    def claim_tables(self, *paths: Path | None) -> None:
        self.claim(*paths)
        for path in filter(None, paths):
            check_table_output(path, overwrite=self._overwrite, inputs=self._inputs)

    def claim_model(self, path: Path | None, *, table_options: str) -> None:
        if path and path.suffix.lower() in EXTENSIONS:
            raise InputError(
                f"-o saves the fitted model, which is not a table: name it {path.with_suffix('.npz')}. "
                f"For a table, use {table_options}."
            )
        self.claim(path)

    def claim_figure(self, beside: Path | None, part: str = "") -> Path:
        """A PNG named after another output, or else after the command, as in galaxy_rank.png."""
        named = beside or Path("_".join(click.get_current_context().command_path.split()[-2:]))
        path = Path(f"{named.with_suffix('')}{part}.png")
        self.claim(path)
        return path

    def write(self, table: Any, path: Path | None, *, extends: str | Path | None = None) -> None:
        """The table's `meta` is its provenance. `extends` is the file whose columns it starts with."""
        if path:
            write_chunks([table], path, overwrite=self._overwrite, inputs=self._inputs, extends=extends)
            click.echo(f"Wrote {path}.", err=True)

    def draw(self, plot: Callable[[], Any], path: Path | None) -> None:
        if path:
            from lyacast.plots.style import save_figure

            save_figure(plot(), path)
            click.echo(f"Drew {path}.", err=True)

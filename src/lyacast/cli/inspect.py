"""`lyacast inspect`."""

import sys
from contextlib import redirect_stderr
from pathlib import Path

import click

from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.quasar.options import spectrum_options
from lyacast.errors import InputError, listing
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.io.spectra.describe import describe
from lyacast.io.spectra.objects import Unreadable, read_file
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.roles import role_of
from lyacast.io.spectra.sources import expand_sources


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@spectrum_options
@table_options
def inspect(files: tuple[str, ...], spectrum_options: SpectrumOptions, columns: ColumnOptions) -> None:
    """Show what lyacast understands of spectra or galaxy tables, given the same options as elsewhere."""
    paths, faults = expand_sources(files), 0
    for path in paths:
        try:
            _show(path, spectrum_options, columns)
        except InputError as error:
            if len(paths) == 1:
                raise
            click.echo(f"Error: {error}", err=True)
            faults += 1
    if faults:
        raise click.exceptions.Exit(2 if faults == len(paths) else 1)


# Both sets of options have a --join; here that of tables takes a longer name.
next(option for option in inspect.params if option.name == "table_join").opts = ["--join-table"]


def _show(path: Path, options: SpectrumOptions, columns: ColumnOptions) -> None:
    try:
        readings = read_file(path, options)
    except InputError:
        if options.parts or not _show_galaxies(path, columns):
            raise
        return
    if readings and all(isinstance(reading.result, Unreadable) for reading in readings):
        raise InputError(readings[0].result.reason)  # type: ignore[union-attr]
    click.echo(f"{path}\n{describe(readings)}")


def _show_galaxies(path: Path, columns: ColumnOptions) -> bool:
    """Show a galaxy table's column mapping. False means that the file is not such a table."""
    from lyacast.galaxy.catalog.read import iter_galaxies
    from lyacast.io.tables.read import peek_table

    try:
        names = peek_table(path).colnames
    except InputError:
        return False
    if columns == ColumnOptions() and ("wavelength" in map(role_of, names) or names[0] == "col1"):
        return False
    rows = 0
    for catalog in iter_galaxies(path, columns, keep=()):
        rows += len(catalog.table)
    if not catalog.mapping.sources:
        raise InputError(
            f"No column of {path} is recognised, among: {listing(names)}. Name those of a spectrum with "
            "--parts wavelength=NAME,flux=NAME,error=NAME, or those of galaxies with --column NAME=COLUMN."
        )
    click.echo(f"{path}: a table of {rows:,} galaxies")
    with redirect_stderr(sys.stdout):  # Here the mapping is the result.
        report_mapping(catalog.mapping)
    return True

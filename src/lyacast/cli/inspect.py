"""`lyacast inspect`."""

import sys
from contextlib import redirect_stderr
from pathlib import Path

import click
import numpy as np

from lyacast.cli.galaxy.options import report_mapping, table_options
from lyacast.cli.messages import print_note, print_result
from lyacast.cli.quasar.options import spectrum_options
from lyacast.errors import InputError, listing
from lyacast.galaxy.catalog.options import ColumnOptions
from lyacast.galaxy.catalog.read import iter_galaxies
from lyacast.io.spectra.columns import NOISE_ROLES, role_of
from lyacast.io.spectra.hints import RED_SIDE, coverage_hint
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.read import Unreadable, read_file
from lyacast.io.spectra.sources import expand_sources
from lyacast.io.tables.read import peek_table
from lyacast.physics.constants import C_KMS
from lyacast.quasar.luminosity import dust_note, is_dust_corrected
from lyacast.spectrum import Spectrum

_MAX_OBJECTS = 10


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
            print_note(f"Error: {error}")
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
    faults = [result for result, _ in readings if isinstance(result, Unreadable)]
    if faults and len(faults) == len(readings):
        raise InputError(faults[0].reason, faults[0].kind)
    print_result(f"{path}\n{_describe(readings)}")


def _describe(readings: list[tuple[Spectrum | Unreadable, dict[str, str]]]) -> str:
    """A block of lines for each of a file's first objects."""
    blocks = []
    for result, notes in readings[:_MAX_OBJECTS]:
        facts = {"object": result.name, **notes}
        if isinstance(result, Unreadable):
            facts["unreadable"] = result.reason
        else:
            if facts.keys().isdisjoint(NOISE_ROLES):
                facts["error"] = (
                    "none; estimated from the scatter (else `parts={'error': 'NAME'}` or `error_file=`)"
                )
            facts |= _measured(result, facts.pop("redshift"))
        blocks.append("\n".join(f"  {label:<16} {value}" for label, value in facts.items()))
    if len(readings) > _MAX_OBJECTS:
        blocks.append(
            f"  ...and {len(readings) - _MAX_OBJECTS:,} more objects; show one with `select='NAME'`."
        )
    return "\n\n".join(blocks) or "  No object is in the catalogue."


def _measured(spectrum: Spectrum, z_origin: str) -> dict[str, str]:
    good, z = spectrum.ivar > 0, spectrum.z
    facts = {"redshift": "none; give `z=` or `catalog=`" if z is None else f"{z:.5f} ({z_origin})"}
    if good.any():
        wavelength, flux = spectrum.wavelength[good], spectrum.flux[good]
        snr = flux * np.sqrt(spectrum.ivar[good])
        step = C_KMS * np.median(np.diff(np.log(spectrum.wavelength)))
        facts["pixels"] = f"{good.sum():,} good of {good.size:,}, {step:.3g} km/s each"
        facts["coverage"] = f"{wavelength[0]:.0f}–{wavelength[-1]:.0f} Å"
        facts["median flux"] = f"{np.median(flux):.3g}{' erg/s/cm²/Å' if spectrum.calibrated else ''}"
        facts["S/N"] = f"{np.median(snr):.1f} a pixel"
        if z is not None:
            rest = wavelength / (1 + z)
            facts["coverage"] += f"; rest {rest[0]:.0f}–{rest[-1]:.0f} Å"
            if (window := (rest > RED_SIDE[0]) & (rest < RED_SIDE[1])).any():
                facts["S/N"] += (
                    f"; {np.median(snr[window]):.1f} over rest {RED_SIDE[0]:.0f}–{RED_SIDE[1]:.0f} Å"
                )
    optional = {
        "resolution": f"R = {spectrum.resolution:.0f}" if spectrum.resolution else "",
        "Galactic dust": f"luminosities are {dust_note(spectrum)}" if is_dust_corrected(spectrum) else "",
        "flags": ", ".join(spectrum.flags),
        "no red side": coverage_hint(spectrum) if z is not None or not good.any() else "",
    }
    return facts | {label: value for label, value in optional.items() if value}


def _show_galaxies(path: Path, columns: ColumnOptions) -> bool:
    """Show a galaxy table's column mapping. False means that the file is not such a table."""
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

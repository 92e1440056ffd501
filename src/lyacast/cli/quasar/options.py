"""The options of every command that reads spectra."""

import re
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Any

import click

from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.redshifts import load_catalog
from lyacast.io.spectra.sources import expand_sources


def _ranges(ctx: click.Context, option: click.Parameter, words: tuple[str, ...]) -> list[tuple[float, float]]:
    found = [
        re.fullmatch(r"\s*(\d+\.?\d*)\s*[-:–]\s*(\d+\.?\d*)\s*", r) for word in words for r in word.split(",")
    ]
    if not all(found):
        raise click.BadParameter("give ranges in Å, such as 7590-7680.")
    return [(float(match[1]), float(match[2])) for match in found if match]


def _parts(ctx: click.Context, option: click.Parameter, words: tuple[str, ...]) -> dict[str, str]:
    pairs = [pair.partition("=") for word in words for pair in re.split(r",(?=\s*\w+=)", word)]
    if not all(label for _, _, label in pairs):
        raise click.BadParameter("give ROLE=NAME pairs, such as wavelength=1,flux=0,error=2.")
    return {role.strip().lower(): label.strip() for role, _, label in pairs}


_OPTIONS = (
    click.option("--z", type=float, help="Redshift, in place of the file's."),
    click.option("--z-err", type=float, help="1σ error of the redshift, in z."),
    click.option(
        "--catalog", metavar="TABLE", help="Redshifts by file, id, TARGETID or plate, mjd and fiberid."
    ),
    click.option("--z-column", metavar="NAME", help="The catalogue's redshift column."),
    click.option("--id-column", metavar="NAME", help="The catalogue's column of object or file names."),
    click.option("--only-listed", is_flag=True, help="Leave out objects that the catalogue lacks."),
    click.option("--select", metavar="NAME", multiple=True, help="Take this object from a file of several."),
    click.option(
        "--parts",
        metavar="ROLE=NAME,...",
        multiple=True,
        callback=_parts,
        help="Columns or HDUs of the wavelength, flux, error, variance, ivar, continuum, good or bad mask.",
    ),
    click.option("--error-file", metavar="FILE", help="An image with the 1σ error of a flux image."),
    click.option("--wave-unit", metavar="UNIT", help="angstrom, nm, um, m, log10 or ln."),
    click.option("--flux-unit", metavar="UNIT", help="Such as uJy or '1e-17 erg/s/cm2/A'; or flambda, fnu."),
    click.option("--air/--vacuum", default=None, help="The wavelengths' medium, in place of the file's."),
    click.option("--rest-frame", is_flag=True, help="The wavelengths are in the rest frame."),
    click.option("--resolution", type=float, help="Resolving power λ/FWHM."),
    click.option("--join", is_flag=True, help="The files are arms or exposures of one object."),
    click.option(
        "--scale-match/--no-scale-match", default=True, help="Match joined pieces where they overlap."
    ),
    click.option("--check-noise/--no-check-noise", default=True, help="Hold the noise against the scatter."),
    click.option("--ebv", type=float, help="Remove Galactic extinction with this E(B−V); 0 for none."),
    click.option("--mask", metavar="A-B", multiple=True, callback=_ranges, help="Ignore these observed Å."),
    click.option("--mask-rest", metavar="A-B", multiple=True, callback=_ranges, help="Ignore these rest Å."),
)


def spectrum_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the reading options to a command, which receives them as `spectrum_options`.

    With --join, the command's file argument is cut to its first file, and the options carry them all.
    """

    @wraps(command)
    def with_options(**arguments: Any) -> Any:
        settings = {field.name: arguments.pop(field.name) for field in fields(SpectrumOptions)}
        settings["join"] = _take_joined_files(arguments) if settings["join"] else ()
        options = SpectrumOptions(**settings)
        if options.catalog:  # A bad one stops the run, not each object.
            load_catalog(options.catalog, options.z_column, options.id_column)
        return command(spectrum_options=options, **arguments)

    for option in reversed(_OPTIONS):
        with_options = option(with_options)
    return with_options


def _take_joined_files(arguments: dict[str, Any]) -> tuple[str, ...]:
    for parameter in click.get_current_context().command.params:
        if isinstance(parameter, click.Argument) and parameter.nargs == -1 and parameter.name:
            files = expand_sources(arguments[parameter.name])
            arguments[parameter.name] = (parameter.type(str(files[0])),)
            return tuple(map(str, files))
    raise InputError("This command does not take --join.")

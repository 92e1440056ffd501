"""The `lyacast` command: the table of subcommands, and turning bad input into one message."""

import atexit
import gc
import os
from pkgutil import resolve_name
from typing import Any

import click

from lyacast.cli.messages import print_note
from lyacast.errors import InputError
from lyacast.version import __version__

# Set before numpy loads: our matrices are small, and the cores go to worker processes instead.
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(_variable, "1")
# Python would spend a tenth of a second, on leaving, in looking for garbage among the libraries' objects.
atexit.register(gc.freeze)


class LazyGroup(click.Group):
    """A group that imports a subcommand only to run it, so that `--help` is instant."""

    def __init__(self, name: str, table: dict[str, tuple[str, str]], **settings: Any) -> None:
        super().__init__(name, **settings)
        self.table = table
        for command, (_, summary) in table.items():
            self.add_command(click.Command(command, short_help=summary))

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in self.table:
            self.add_command(resolve_name(f"lyacast.cli.{self.table[args[0]][0]}"), args[0])
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            print_note(f"Error: {error}")
        except MemoryError as error:
            click.echo(
                f"Error: Out of memory; ask for fewer cells, draws or rows at a time. {error}", err=True
            )
        ctx.exit(2)


quasar = LazyGroup(
    "quasar",
    {
        "predict": ("quasar.predict:predict", "Predict the intrinsic Lyα line from the red side."),
        "dla": ("quasar.absorbers:dla", "Measure a proximate damped Lyα absorber."),
        "wing": ("quasar.absorbers:wing", "Measure the neutral fraction from the damping wing."),
        "fetch": ("quasar.fetch:fetch", "Download SDSS spectra."),
        "train": ("quasar.training:train", "Train a model on your own spectra."),
        "search": ("quasar.training:search", "Search network architectures at random."),
        "evaluate": ("quasar.training:evaluate", "Measure a model's error against wavelength."),
    },
    help="Quasar spectra: the intrinsic line and its absorbers.",
)

galaxy = LazyGroup(
    "galaxy",
    {
        "predict": ("galaxy.predict:predict", "Predict Lyα from other properties."),
        "fit": ("galaxy.linear:fit", "Fit a relation to your own table."),
        "validate": ("galaxy.linear:validate", "Cross-validate a relation."),
        "rank": ("galaxy.linear:rank", "Rank variables, and find what to measure next."),
        "derive": ("galaxy.linear:derive", "Work out E(B−V), SFR, O/H, EW and more."),
        "transmission": ("galaxy.transmission:transmission", "Each galaxy's IGM transmission."),
        "neutral-fraction": (
            "galaxy.neutral_fraction:neutral_fraction",
            "The neutral fraction from a sample.",
        ),
        "lf": ("galaxy.population:lf", "The Lyα luminosity function of a catalogue."),
        "map": ("galaxy.population:intensity_map", "A Lyα intensity cube and its power spectrum."),
    },
    help="Galaxy tables: Lyα predictions and their uses.",
)

main = LazyGroup(
    "lyacast",
    {
        "demo": ("demo:demo", "Run both predictions on built-in data."),
        "inspect": ("inspect:inspect", "Show what lyacast understands of a file."),
        "reproduce": ("galaxy.reproduce:reproduce", "Redo Runnholm et al. 2020 beside its printed values."),
    },
    help="Predict the Lyα light that a source emitted, and measure the hydrogen that absorbed it.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True},
)
main.add_command(quasar)
main.add_command(galaxy)
click.version_option(__version__, prog_name="lyacast")(main)

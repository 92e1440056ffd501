"""`lyacast quasar fetch`."""

import sys
from pathlib import Path

import click

from lyacast.cli.options import seed_option
from lyacast.errors import InputError
from lyacast.quasar.sdss_archive.download import ARCHIVE, MAX_CONNECTIONS, RELEASES, fetch_sdss, sdss_urls
from lyacast.quasar.sdss_archive.selection import describe_counts, select_sdss

_REASONS_SHOWN = 10


@click.command()
@click.argument("names", nargs=-1, metavar="[PLATE-MJD-FIBER]...")
@click.option("--catalog", metavar="TABLE", help="Take the spectra from this catalogue, such as DR16Q.")
@click.option("--min-snr", type=float, help="Only with a median S/N above this.")
@click.option("--z-min", type=float, help="Only from this redshift.")
@click.option("--z-max", type=float, help="Only up to this redshift.")
@click.option("--z-column", metavar="NAME", help="The catalogue's redshift column.")
@click.option("--no-bal", is_flag=True, help="Leave out broad-absorption-line quasars.")
@click.option("--limit", type=click.IntRange(min=1), help="At most this many, drawn at random.")
@seed_option
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), default="spectra", help="The folder to fill."
)
@click.option("--release", type=click.Choice(list(RELEASES)), default="dr17", help="The SDSS data release.")
@click.option("--archive", metavar="URL", default=ARCHIVE, help="The archive, or a mirror of it.")
@click.option(
    "--connections", type=click.IntRange(1, MAX_CONNECTIONS), default=4, help="Downloads at a time."
)
@click.option("--retries", type=click.IntRange(min=0), default=4, help="Further tries of a failed download.")
@click.option("--dry-run", is_flag=True, help="Print the addresses and download nothing.")
def fetch(
    names: tuple[str, ...],
    catalog: str | None,
    min_snr: float | None,
    z_min: float | None,
    z_max: float | None,
    z_column: str | None,
    no_bal: bool,
    limit: int | None,
    output: Path,
    release: str,
    archive: str,
    connections: int,
    retries: int,
    dry_run: bool,
    seed: int,
) -> None:
    """Download SDSS spectra, by name or from a catalogue. Repeat the command to resume it."""
    if catalog:
        selection = select_sdss(
            catalog,
            min_snr=min_snr,
            z_min=z_min,
            z_max=z_max,
            no_bal=no_bal,
            z_column=z_column,
            limit=limit,
            seed=seed,
        )
        click.echo(f"{catalog}: {describe_counts(selection.counts)}.", err=True)
        names += selection.names
    elif not names or no_bal or any(cut is not None for cut in (min_snr, z_min, z_max, z_column, limit)):
        raise InputError("Name spectra as PLATE-MJD-FIBER, or give --catalog; the cuts apply to a catalogue.")
    if dry_run:
        click.echo("\n".join(" ".join(sdss_urls(name, release=release, archive=archive)) for name in names))
        return

    with click.progressbar(
        length=1000, label="Downloading", file=sys.stderr, hidden=not sys.stderr.isatty()
    ) as bar:
        fetched = fetch_sdss(
            names,
            output,
            release=release,
            archive=archive,
            connections=connections,
            retries=retries,
            progress=lambda fraction: bar.update(round(1000 * fraction) - bar.pos),
        )
    click.echo(f"{len(fetched.paths):,} spectra are in {output}, {fetched.cached:,} of them from before.")
    if fetched.failed:
        for name, reason in list(fetched.failed.items())[:_REASONS_SHOWN]:
            click.echo(f"{name}: {reason}.", err=True)
        click.echo(f"{len(fetched.failed):,} failed. Run the command again to retry only those.", err=True)
        raise click.exceptions.Exit(1)

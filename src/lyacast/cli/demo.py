"""`lyacast demo`."""

from pathlib import Path

import click
import numpy as np
from astropy.table import Table

from lyacast.cli.options import overwrite_option
from lyacast.cli.outputs import Outputs
from lyacast.galaxy.predict import predict_galaxies
from lyacast.io.tables.write import write_table
from lyacast.plots.style import save_figure
from lyacast.quasar.predict import predict_quasar
from lyacast.quasar.simulate import simulate_quasar
from lyacast.spectrum import FLUX_UNIT

_FILES = ("simulated_quasar.ecsv", "quasar_line.ecsv", "quasar.png", "galaxies.ecsv", "galaxies.png")


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="lyacast-demo",
    help="The folder for tables and figures.",
)
@overwrite_option
def demo(output: Path, overwrite: bool) -> None:
    """Predict Lyα for a simulated quasar and for the real LARS galaxies."""
    paths = [output / name for name in _FILES]
    Outputs(overwrite=overwrite).claim(*paths)
    spectrum_file, line_file, quasar_figure, galaxy_file, galaxy_figure = paths

    spectrum = simulate_quasar(z=2.8, seed=1).replace(name="Simulated quasar")
    line = predict_quasar(spectrum)
    click.echo(f"A quasar simulated from lyacast's own model, which is no test of its accuracy.\n{line}\n")
    pixels = Table(
        [spectrum.wavelength, spectrum.flux, spectrum.ivar**-0.5],
        names=("wavelength", "flux", "error"),
        units=("Angstrom", FLUX_UNIT, FLUX_UNIT),
    )
    write_table(pixels, spectrum_file, meta={"z": spectrum.z, "simulated": True}, overwrite=overwrite)
    write_table(line.to_table(), line_file, overwrite=overwrite)
    save_figure(line.plot(), quasar_figure)

    galaxies = predict_galaxies("lars")
    detected = galaxies[galaxies["lum_lya"] >= galaxies["lum_lya_err"]]
    scatter = np.sqrt(np.mean((detected["pred_log_lum_lya"] - np.log10(detected["lum_lya"])) ** 2))
    click.echo(
        f"The {len(galaxies)} LARS galaxies (Runnholm et al. 2020), which are among those trained on.\n"
        f"  RMS error of log L(Lyα) for the {len(detected)} with Lyα detected: {scatter:.2f} dex\n"
    )
    write_table(galaxies, galaxy_file, overwrite=overwrite)
    save_figure(galaxies.plot(), galaxy_figure)
    click.echo(f"Wrote tables and figures in {output}. Next, try: lyacast quasar predict {spectrum_file}")

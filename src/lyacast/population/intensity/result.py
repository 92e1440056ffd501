"""A Lyα intensity cube with its mean and power spectrum."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.read import ColumnMapping
from lyacast.population.coverage import Coverage
from lyacast.population.intensity.box import Box
from lyacast.population.intensity.cube_file import write_cube
from lyacast.population.intensity.power import PowerSpectrum
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class IntensityMap(Result):
    """One realisation of a box's Lyα. Intensities are observed νI_ν in erg/s/cm²/sr.

    Attributes:
        cube: shape (line of sight, second position, first position), through the beam if there is one.
        box: its size, cells and redshift, and what they are on the sky.
        total_luminosity: the sum of the drawn luminosities, erg/s.
        mean_intensity: of the cube.
        expected_intensity: the mean over all realisations of the relation's scatter.
        shot_noise: the white power before any beam, intensity² × comoving Mpc³.
        power: the power spectrum.
        coverage: rows without a prediction, and the light from outside the training range.
        mapping: how the table's columns were understood.
        meta: the provenance.
    """

    cube: Floats
    box: Box
    total_luminosity: float
    mean_intensity: float
    expected_intensity: float
    shot_noise: float
    power: PowerSpectrum
    coverage: Coverage
    mapping: ColumnMapping
    meta: dict[str, Any]

    _drawn_by = "galaxy.intensity_map:draw_intensity_map"

    def summary(self) -> str:
        box, space = self.box, "redshift" if self.meta["settings"]["velocity"] else "real"
        lines = [
            f"Lyα of {self.coverage.rows:,} galaxies at z = {box.z:g}, relation {self.meta['model']}",
            f"Cube: {box.cells}³ cells over {box.size:.5g} comoving Mpc (no h), in {space} space; a cell is "
            f"{box.cell_size / box.mpc_per_arcsec:.3g}″ by {box.cell_size * box.angstrom_per_mpc:.3g} Å",
            f"Total luminosity: {self.total_luminosity:.4g} erg/s",
            f"Mean intensity: νIν = {self.mean_intensity:.4g} erg/s/cm²/sr, "
            f"Iν = {self.mean_intensity * box.jansky_per_intensity:.4g} Jy/sr",
            f"Expected over the relation's scatter: νIν = {self.expected_intensity:.4g} erg/s/cm²/sr",
            f"Shot noise: {self.shot_noise:.4g} (erg/s/cm²/sr)² Mpc³",
        ]
        return "\n".join(lines + self.coverage.lines())

    def to_table(self) -> Table:
        """The power spectrum."""
        from astropy.table import Table

        powers = "power", "power_err", "clustering", "shot_noise", "quadrupole"
        columns = {name: getattr(self.power, name) for name in ("k", *powers, "modes")}
        return Table(
            columns, units={"k": "1/Mpc"} | dict.fromkeys(powers, "erg2 Mpc3 / (s2 cm4 sr2)"), meta=self.meta
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the cube, its coordinates and its power spectrum as FITS or HDF5."""
        write_cube(path, self.cube, self.box, self.to_table(), overwrite=overwrite)

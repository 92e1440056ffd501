"""A Lyα intensity cube from a catalogue with positions, with its mean and power spectrum."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.read import ColumnMapping, ColumnsLike
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Relation
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.population.chunk import CatalogChunk, Mapper, Sums, added
from lyacast.population.coverage import PopulationCoverage, tally
from lyacast.population.emission import Emission, blocks
from lyacast.population.intensity.box import PeriodicBox
from lyacast.population.intensity.cube_file import write_cube
from lyacast.population.intensity.positions import CellFinder
from lyacast.population.intensity.power import PowerSpectrum, power_spectrum
from lyacast.population.lengths import comoving_mpc
from lyacast.population.reader import PopulationReader, require_positive
from lyacast.provenance import provenance
from lyacast.result import Result

# Luminosities travel in units of 10 to this power erg/s, so that they fit single precision.
LOG_LUM_UNIT = 42


@dataclass(frozen=True, repr=False, eq=False)
class IntensityMap(Result):
    """One realisation of a box's Lyα. Intensities are observed νI_ν in erg/s/cm²/sr.

    Attributes:
        cube: intensities of shape (line of sight, second position, first position), through any beam.
        box: its `size` (comoving Mpc), `cells` and `z`, and what they are on the sky.
        total_luminosity: the sum of the drawn luminosities, erg/s.
        mean_intensity: of the cube.
        expected_intensity: the mean over all realisations of the relation's scatter.
        shot_noise: the white power before any beam, intensity² × comoving Mpc³.
        power: the power spectrum in that unit, against `k` per comoving Mpc.
        coverage: rows without a prediction, and the light from outside the training range.
        mapping: how the table's columns were understood.
        meta: the provenance.

    Example:
        >>> import lyacast
        >>> result = lyacast.intensity_map(lyacast.mock_catalog(box_size=30), box_size=30, z=5.9, cells=16)
        >>> result.box.cell_size, result.power.k.shape
        (1.875, (4,))
        >>> result.save("cube.fits")
    """

    cube: Floats
    box: PeriodicBox
    total_luminosity: float
    mean_intensity: float
    expected_intensity: float
    shot_noise: float
    power: PowerSpectrum
    coverage: PopulationCoverage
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
        powers = "power", "power_err", "clustering", "shot_noise", "quadrupole"
        columns = {name: getattr(self.power, name) for name in ("k", *powers, "modes")}
        return Table(
            columns, units={"k": "1/Mpc"} | dict.fromkeys(powers, "erg2 Mpc3 / (s2 cm4 sr2)"), meta=self.meta
        )

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the cube, its coordinates and its power spectrum.

        Args:
            path: a FITS (.fits) or HDF5 (.h5, .hdf5) file.
            overwrite: whether to replace a file that exists.
        """
        write_cube(path, self.cube, self.box, self.to_table(), overwrite=overwrite)


def intensity_map(
    source: Any,
    *,
    box_size: float,
    z: float,
    cells: int = 128,
    positions: Sequence[str] | str | None = None,
    velocity: str | None = None,
    length_unit: str = "cMpc",
    little_h: float | None = None,
    z_range: tuple[float, float] | None = None,
    beam_fwhm: float | None = None,
    resolving_power: float | None = None,
    x_hi: float | None = None,
    relation: str | Path | Relation = "default",
    columns: ColumnsLike = None,
    seed: int = 0,
    chunk_rows: int = CHUNK_ROWS,
    mapper: Mapper = map,
) -> IntensityMap:
    """Give each galaxy one luminosity drawn from the relation, and sum them into a periodic cube.

    Args:
        source: a table, its path, or a folder of Parquet files.
        box_size: the side of the box, in `length_unit`. Positions run from 0 to this.
        z: the box's redshift. It picks one snapshot of several.
        cells: the number along each side, from 8 to 1024.
        positions: three columns, the last along the line of sight, or one column of 3-vectors.
            By default x, y, z and their usual spellings.
        velocity: a column of peculiar velocity along the line of sight, km/s, for redshift space.
        length_unit: cMpc, cMpc/h, ckpc, ckpc/h, pMpc or pkpc, for the input only.
        little_h: the h of those units; by default 0.6766.
        z_range: keep the rows between these redshifts, where each galaxy has its own.
        beam_fwhm: of a Gaussian beam on the sky, in arcseconds.
        resolving_power: λ / FWHM of a Gaussian along the line of sight.
        x_hi: attenuate by an IGM of this neutral fraction, from 0 to 1.
        relation: a name, file or fitted relation, as for `predict_galaxies`.
        columns: what the table's columns mean, as for `read_galaxies`.
        seed: picks the realisation of the relation's scatter.
        chunk_rows: rows to read at a time. It does not change the cube.
        mapper: works like `map`; a parallel one spreads the chunks over workers.

    Returns:
        The cube of νI_ν in erg/s/cm²/sr, with its mean and power spectrum. If some rows have no prediction,
        a warning says that these are lower limits.

    Raises:
        InputError: if the positions are missing or do not suit the box, a setting cannot be right, or no
            row has a prediction.

    Example:
        >>> import lyacast
        >>> mock = lyacast.mock_catalog(box_size=30, z=5.9)
        >>> lyacast.intensity_map(mock, box_size=30, z=5.9, cells=16, velocity="vz").cube.shape
        (16, 16, 16)
    """
    require_positive(
        {"`box_size=`": box_size, "`beam_fwhm=`": beam_fwhm, "`resolving_power=`": resolving_power}
    )
    relation = load_relation(relation)
    reader = PopulationReader(
        source, relation, columns=columns, z=z, z_range=z_range, chunk_rows=chunk_rows, positions=positions
    )
    box = PeriodicBox(box_size * comoving_mpc(length_unit, little_h, z), cells, z)
    across, along = box.beam_sigmas(beam_fwhm, resolving_power)

    # Draw each galaxy's Lyα, and add it to the cell that the galaxy is seen in.
    finder = CellFinder(box, reader, velocity, length_unit, little_h)
    drawer = _LuminosityDrawer(Emission(relation, reader.single_z, x_hi, seed))
    cube, sums = _deposit(box, mapper(drawer, finder.located_chunks()))
    coverage, totals = PopulationCoverage.from_tally(sums), _totals(box, sums)

    # Measure the power before smoothing, since the beam applies exactly in Fourier space.
    power = power_spectrum(cube, box.size, totals["shot_noise"], across, along)
    if across or along:
        gaussian_filter(cube, np.array([along, across, across]) / box.cell_size, mode="wrap", output=cube)

    meta = provenance(
        model=relation.name,
        checksum=relation.checksum,
        seed=seed,
        **reader.settings,
        box_size=box_size,
        cells=cells,
        positions=reader.positions,
        velocity=velocity,
        length_unit=length_unit,
        little_h=finder.little_h,
        beam_fwhm=beam_fwhm,
        resolving_power=resolving_power,
        x_hi=x_hi,
    )
    meta["results"] = {**totals, "coverage": asdict(coverage)}
    return IntensityMap(
        cube=cube,
        box=box,
        power=power,
        coverage=coverage.warned(),
        mapping=reader.mapping,
        meta=meta,
        **totals,
    )


@dataclass(frozen=True)
class _LuminosityDrawer:
    """Turns a chunk into one drawn luminosity a galaxy, and sums that add over chunks."""

    emission: Emission

    def __call__(self, chunk: CatalogChunk) -> Sums:
        drawn, parts = np.empty(chunk.galaxies.size, np.float32), []
        for rows, galaxies, _ in blocks(chunk.galaxies, stratified=False):
            draws = self.emission.draw(galaxies, 1)
            exponent = (np.log(10) * (draws.log_lum() - LOG_LUM_UNIT)).astype(np.float32)
            drawn[rows] = np.exp(exponent) * draws.transmission
            expected = draws.screened(draws.predictive.mean(), if_dark=0) * np.ravel(draws.transmission)
            parts.append(tally(expected, draws.flags, draws.dark))
        drawn[np.isnan(drawn)] = 0
        return added(parts) | {
            "drawn": drawn,
            "cell": chunk.columns["cell"],
            "rows_read": np.asarray(chunk.rows_read),
        }


def _deposit(box: PeriodicBox, parts: Iterable[Sums]) -> tuple[Floats, Sums]:
    """The cube of intensity, and the sums over all chunks."""
    cube, sums = np.zeros((box.cells,) * 3), Sums()
    for part in parts:
        drawn = part.pop("drawn").astype(float)
        # In row order, so that the cube is the same to the last bit however the table is cut.
        np.add.at(cube.reshape(-1), part.pop("cell"), drawn)
        sums = added([sums, part, {"drawn": drawn.sum(), "drawn_squared": np.square(drawn).sum()}])
    cube *= box.intensity_per_density * 10.0**LOG_LUM_UNIT / box.cell_size**3
    return cube, sums


def _totals(box: PeriodicBox, sums: Sums) -> dict[str, float]:
    """With X the intensity per luminosity density, the mean is X ΣL / V and the shot noise X² ΣL² / V."""
    volume, intensity_per_unit = box.size**3, box.intensity_per_density * 10.0**LOG_LUM_UNIT
    return {
        "total_luminosity": float(sums["drawn"] * 10.0**LOG_LUM_UNIT),
        "mean_intensity": float(sums["drawn"] * intensity_per_unit / volume),
        "expected_intensity": float(sums["light"] * box.intensity_per_density / volume),
        "shot_noise": float(sums["drawn_squared"] * intensity_per_unit**2 / volume),
    }

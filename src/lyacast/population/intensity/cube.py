"""A Lyα intensity cube from a catalogue with positions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnsLike
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Relation
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.limits import MAX_GRID_CELLS, check_size
from lyacast.physics.constants import FWHM_PER_SIGMA
from lyacast.population.chunk import Chunk, Mapper, Sums, added
from lyacast.population.coverage import Coverage, tally
from lyacast.population.emission import Emission, blocks
from lyacast.population.intensity.box import Box
from lyacast.population.intensity.positions import Placer
from lyacast.population.intensity.power import power_spectrum
from lyacast.population.intensity.result import IntensityMap
from lyacast.population.lengths import check_side, comoving_mpc
from lyacast.population.stream import Stream, require_positive
from lyacast.provenance import provenance

MIN_CELLS = 8
# Luminosities travel in this many erg/s, so that they fit single precision.
LOG_LUM_UNIT = 42


@dataclass(frozen=True)
class _LuminosityDrawer:
    """Turns a chunk into one drawn luminosity a galaxy, and sums that add over chunks."""

    emission: Emission

    def __call__(self, chunk: Chunk) -> Sums:
        drawn, parts = np.empty(chunk.galaxies.size, np.float32), []
        for rows, galaxies, _ in blocks(chunk.galaxies, stratified=False):
            draws = self.emission.draw(galaxies, 1)
            exponent = (np.log(10) * (draws.log_lum() - LOG_LUM_UNIT)).astype(np.float32)
            drawn[rows] = np.exp(exponent) * draws.transmission
            expected = draws.overruled(draws.predictive.mean(), 0) * np.ravel(draws.transmission)
            parts.append(tally(expected, draws.flags, draws.dark))
        drawn[np.isnan(drawn)] = 0
        return added(parts) | {
            "drawn": drawn,
            "cell": chunk.columns["cell"],
            "rows_read": np.asarray(chunk.rows_read),
        }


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
        cells: the number along each side.
        positions: three columns, the last along the line of sight, or one column of 3-vectors.
            By default x, y, z and their usual spellings.
        velocity: a column of peculiar velocity along the line of sight, km/s, for redshift space.
        length_unit: cMpc, cMpc/h, ckpc, ckpc/h, pMpc or pkpc, for the input only.
        little_h: the h of those units; by default 0.6766.
        z_range: keep the rows between these redshifts, where each galaxy has its own.
        beam_fwhm: of a Gaussian beam on the sky, in arcseconds.
        resolving_power: λ / FWHM of a Gaussian along the line of sight.
        x_hi: attenuate by an IGM of this neutral fraction.
        mapper: works like `map`; a parallel one spreads the chunks over workers.
    """
    require_positive(box_size=box_size, beam_fwhm=beam_fwhm, resolving_power=resolving_power)
    if cells < MIN_CELLS:
        raise InputError(f"A cube needs at least {MIN_CELLS} cells a side; got {cells}.")
    check_size(cells**3, MAX_GRID_CELLS, "cells")
    relation = load_relation(relation)
    stream = Stream(
        source, relation, columns=columns, z=z, z_range=z_range, chunk_rows=chunk_rows, positions=positions
    )
    box = Box(box_size * comoving_mpc(length_unit, little_h, z), cells, z)
    check_side(box.size, "--box-size")
    across = (beam_fwhm or 0) * box.mpc_per_arcsec / FWHM_PER_SIGMA
    along = box.wavelength / (resolving_power or np.inf) / box.angstrom_per_mpc / FWHM_PER_SIGMA
    if max(across, along) * FWHM_PER_SIGMA > box.size:
        raise InputError(
            f"The beam or spectral resolution is wider than the box, which spans "
            f"{box.size / box.mpc_per_arcsec:.0f} arcsec and {box.size * box.angstrom_per_mpc:.3g} Å."
        )
    placer = Placer(box, stream.header, stream.positions, velocity, length_unit, little_h)

    def chunks() -> Iterator[Chunk]:
        for chunk in stream.chunks(placer.columns):
            yield chunk.carrying(cell=placer.cells_of(chunk))
        placer.finish()

    cube = np.zeros((cells,) * 3)

    def deposited(part: Sums) -> Sums:
        drawn = part.pop("drawn").astype(float)
        # In row order, so that the cube is the same to the last bit however the table is cut.
        np.add.at(cube.reshape(-1), part.pop("cell"), drawn)
        return part | {"drawn": drawn.sum(), "drawn_squared": np.square(drawn).sum()}

    sums = added(
        map(deposited, mapper(_LuminosityDrawer(Emission(relation, stream.single_z, x_hi, seed)), chunks()))
    )
    coverage = Coverage.from_tally(sums)
    volume, intensity_per_unit = box.size**3, box.intensity_per_density * 10.0**LOG_LUM_UNIT
    cube *= intensity_per_unit / box.cell_size**3
    totals = {
        "total_luminosity": float(sums["drawn"] * 10.0**LOG_LUM_UNIT),
        "mean_intensity": float(sums["drawn"] * intensity_per_unit / volume),
        "expected_intensity": float(sums["light"] * box.intensity_per_density / volume),
        "shot_noise": float(sums["drawn_squared"] * intensity_per_unit**2 / volume),
    }
    power = power_spectrum(cube, box.size, totals["shot_noise"], across, along)
    if across or along:
        from scipy.ndimage import gaussian_filter

        gaussian_filter(cube, np.array([along, across, across]) / box.cell_size, mode="wrap", output=cube)
    meta = provenance(
        model=relation.name,
        checksum=relation.checksum,
        seed=seed,
        **stream.settings,
        box_size=box_size,
        cells=cells,
        positions=stream.positions,
        velocity=velocity,
        length_unit=length_unit,
        little_h=placer.little_h,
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
        mapping=stream.mapping,
        meta=meta,
        **totals,
    )

"""The Lyα luminosity function of a catalogue, or of a UV luminosity function."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.table import Table

from lyacast.arrays import Floats
from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnMapping, ColumnsLike
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Relation
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.population.chunk import Mapper, Sums, added
from lyacast.population.coverage import PopulationCoverage
from lyacast.population.emission import Emission
from lyacast.population.luminosity.counts import BinCounter
from lyacast.population.luminosity.tables import LuminosityBinning, emitter_fraction, ew_distribution
from lyacast.population.luminosity.volume import CountingVolume
from lyacast.population.reader import PopulationReader, require_positive
from lyacast.population.schechter import SchechterFit, UVLuminosityFunction
from lyacast.provenance import provenance
from lyacast.result import Result

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# erg/s/Mpc³: ten times what cosmic star formation made at its peak, even if all of its Lyα escaped.
MAX_COSMIC_DENSITY = 2e42


@dataclass(frozen=True, repr=False, eq=False)
class LuminosityFunction(Result):
    """What a population emits, with the relation's scatter. Densities are per comoving Mpc³ (no h).

    Attributes:
        log_lum: bin centres, log10 erg/s.
        phi: galaxies that pass the cuts, per Mpc³ per dex.
        phi_err: the Poisson error of counting them in the volume, in the same unit.
        ew_distribution: a table of `log_ew` (rest Å), `phi` and `phi_err` for the same galaxies.
        emitter_fraction: a table of `m_uv` and the shares of all galaxies with EW above 25 and 55 Å.
        schechter: the fit, or None if the bins cannot support one.
        number_density: of the galaxies that pass the cuts, inside the bins or not, per Mpc³.
        luminosity_density: their erg/s per Mpc³.
        z: the population's mean redshift, or None if it was not given.
        coverage: rows without a prediction, and the light from outside the training range.
        notes: what was assumed or left out.
        mapping: how the table's columns were understood.
        meta: the provenance.

    Example:
        >>> import lyacast
        >>> result = lyacast.luminosity_function({"m_uv": [-21.0, -20.0, -19.0]}, volume=1000, z=6)
        >>> round(result.number_density, 4)
        0.003
        >>> result.ew_distribution.colnames
        ['log_ew', 'phi', 'phi_err']
    """

    log_lum: Floats
    phi: Floats
    phi_err: Floats
    ew_distribution: Table
    emitter_fraction: Table
    schechter: SchechterFit | None
    number_density: float
    luminosity_density: float
    z: float | None
    coverage: PopulationCoverage
    notes: tuple[str, ...]
    mapping: ColumnMapping
    meta: dict[str, Any]

    _drawn_by = "galaxy.luminosity_function:draw_luminosity_function"

    def summary(self) -> str:
        at = "" if self.z is None else f" at z = {self.z:.3g}"
        lines = [
            f"Lyα luminosity function{at}, relation {self.meta['model']}",
            f"Number density: {self.number_density:.3g} per comoving Mpc³",
            f"Luminosity density: {self.luminosity_density:.3g} erg/s per comoving Mpc³",
            f"Schechter fit: {self.schechter or 'none; too few galaxies, or no knee, in the fitted range'}",
        ]
        if len(fractions := self.emitter_fraction):
            share = np.average(fractions["fraction_ew25"], weights=fractions["density"])
            lines.append(f"Emitters (EW > 25 Å): {share:.1%} of all galaxies")
        return "\n".join([*lines, *self.coverage.lines(), *self.notes])

    def to_table(self) -> Table:
        """A row a bin of luminosity."""
        columns = {"log_lum": self.log_lum, "phi": self.phi, "phi_err": self.phi_err}
        if self.schechter is not None:
            low, high = self.schechter.log_lum_range
            fitted = (self.log_lum > low) & (self.log_lum < high)
            columns["phi_schechter"] = np.where(fitted, self.schechter.phi(self.log_lum), np.nan)
        described = {"log_lum": "bin centre, log10 erg/s", "phi": "per comoving Mpc^3 per dex"}
        return Table(columns, descriptions=described, meta=self.meta)

    def plot(self, *, observed: Table | str | Path | None = None) -> Figure:
        """Draw the luminosity function, the EW distribution and the emitter fraction.

        Args:
            observed: a table of points to draw as well, or its path. It needs `log_lum` (log10 erg/s), and
                `phi` or `log_phi` (per comoving Mpc³ per dex).
        """
        return self._draw(observed=observed)


def luminosity_function(
    source: Any,
    *,
    volume: float | None = None,
    weight: str | None = None,
    z: float | None = None,
    z_range: tuple[float, float] | None = None,
    sightlines: int | None = None,
    length_unit: str = "cMpc",
    little_h: float | None = None,
    min_ew: float | None = None,
    min_flux: float | None = None,
    x_hi: float | None = None,
    bin_width: float = 0.2,
    fit_above: float | None = None,
    fit_alpha: float | None = None,
    relation: str | Path | Relation = "default",
    columns: ColumnsLike = None,
    seed: int = 0,
    chunk_rows: int = CHUNK_ROWS,
    mapper: Mapper = map,
) -> LuminosityFunction:
    """Spread each galaxy over the luminosities that the relation allows it, and count.

    Args:
        source: a table, its path, a folder of Parquet files, or a `UVLuminosityFunction`.
        volume: in `length_unit` cubed. For a UV function it only sets the errors (default 10⁶ Mpc³).
        weight: a column of how many galaxies each row stands for; without `volume`, per unit volume.
        z: the redshift of the population. It picks one snapshot of several.
        z_range: keep the rows of a light cone between these redshifts.
        sightlines: how many rows each galaxy has, where it is seen from several directions.
        length_unit: cMpc, cMpc/h, ckpc, ckpc/h, pMpc or pkpc, for the input only.
        little_h: the h of those units; by default 0.6766.
        min_ew, min_flux: cuts after the IGM, in rest Å and erg/s/cm².
        x_hi: attenuate by an IGM of this neutral fraction, from 0 to 1.
        bin_width: in dex.
        fit_above: log10 of the faintest luminosity to fit, in erg/s; by default 0.5 dex above the peak.
        fit_alpha: hold the fit's faint-end slope at this.
        relation: a name, file or fitted relation, as for `predict_galaxies`.
        columns: what the table's columns mean, as for `read_galaxies`.
        seed: of the draws from the relation's scatter.
        chunk_rows: rows to read at a time. It changes only the rounding of the sums.
        mapper: works like `map`; a parallel one spreads the chunks over workers.

    Returns:
        The luminosity function with its Schechter fit, the EW distribution and the emitter fraction.
        If some rows have no prediction, a warning says that these are lower limits.

    Raises:
        InputError: if the volume is not given, a setting cannot be right, no row has a prediction, or the
            table lacks a redshift, mixes snapshots or repeats its galaxies.

    Example:
        >>> import lyacast
        >>> uv = lyacast.UVLuminosityFunction(m_star=-20.93, phi_star=5.1e-4, alpha=-1.93)
        >>> result = lyacast.luminosity_function(uv, z=5.9)
        >>> round(result.number_density, 3)
        0.035
    """
    require_positive({"`volume=`": volume, "`sightlines=`": sightlines})
    require_positive({"`min_ew=`": min_ew, "`min_flux=`": min_flux, "`bin_width=`": bin_width})
    binning, relation = LuminosityBinning(bin_width, fit_above, fit_alpha), load_relation(relation)

    # Find the density of galaxies that each row stands for.
    if isinstance(source, UVLuminosityFunction):
        if z is None or weight or z_range or sightlines or little_h is not None or length_unit != "cMpc":
            raise InputError(
                "A UV luminosity function needs its redshift (`z=`) and is per comoving Mpc³. It takes no "
                "weights, sightlines, redshift range, length unit or h."
            )
        counted = CountingVolume.of_uv_function(source, volume)
        source, columns = counted.expected_galaxies(source), None
    else:
        counted = CountingVolume.of_catalog(volume, weight, sightlines, length_unit, little_h, z)
    reader = PopulationReader(source, relation, columns=columns, z=z, z_range=z_range, chunk_rows=chunk_rows)
    reader.refuse_hidden_redshift()

    # Draw each galaxy's Lyα, apply the IGM and the cuts, and add it to the bins.
    counter = BinCounter(Emission(relation, reader.single_z, x_hi, seed), binning.bins, min_ew, min_flux)
    sums = added(mapper(counter, counted.weighted_chunks(reader)))
    coverage = PopulationCoverage.from_tally(sums)
    if not sums["density"]:
        raise InputError("Every weight is 0, so there is nothing to count.")

    meta = provenance(
        model=relation.name,
        checksum=relation.checksum,
        seed=seed,
        **({"uv": asdict(counted.uv), "z": z} if counted.uv else {"weight": weight, **reader.settings}),
        volume=counted.volume,
        sightlines=sightlines,
        length_unit=length_unit,
        little_h=counted.little_h,
        min_ew=min_ew,
        min_flux=min_flux,
        x_hi=x_hi,
        **asdict(binning),
    )
    return _from_sums(counted.per_galaxy(sums), binning, reader, coverage.warned(), counted.notes(), meta)


def _from_sums(
    sums: Sums,
    binning: LuminosityBinning,
    reader: PopulationReader,
    coverage: PopulationCoverage,
    notes: list[str],
    meta: dict[str, Any],
) -> LuminosityFunction:
    """Turn the sums into densities per dex, and fit a Schechter function to the bright end."""
    log_lum, phi, phi_err = binning.densities(sums)
    schechter = binning.fit_bright_end(log_lum, phi, phi_err)
    number_density, luminosity_density = float(sums["lum"].sum()), float(sums["selected_light"])
    meta["results"] = {
        "number_density": number_density,
        "luminosity_density": luminosity_density,
        "schechter": schechter and asdict(schechter),
        "coverage": asdict(coverage),
    }
    return LuminosityFunction(
        log_lum=log_lum,
        phi=phi,
        phi_err=phi_err,
        ew_distribution=ew_distribution(sums, meta),
        emitter_fraction=emitter_fraction(sums, meta),
        schechter=schechter,
        number_density=number_density,
        luminosity_density=luminosity_density,
        z=reader.mean_z,
        coverage=coverage,
        notes=(*notes, *_cautions(sums, phi)),
        mapping=reader.mapping,
        meta=meta,
    )


def _cautions(sums: Sums, phi: Floats) -> list[str]:
    notes = []
    if sums["selected_light"] > MAX_COSMIC_DENSITY:
        notes.append(
            "No fair sample of the Universe is this bright. Is `volume=` the box's side, and not its cube?"
        )
    if not len(phi):
        notes.append("No galaxy passes the cuts.")
    if (no_ew := 1 - sums["parents"].sum() / sums["density"]) > 1e-9:
        notes.append(f"{no_ew:.1%} of the galaxies have no EW, for want of a UV luminosity.")
    return notes

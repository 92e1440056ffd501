"""A predicted Lyα luminosity function, with its equivalent widths and emitter fraction."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from lyacast.arrays import Floats
from lyacast.galaxy.catalog.read import ColumnMapping
from lyacast.population.coverage import Coverage
from lyacast.population.schechter import SchechterFit
from lyacast.result import Result

if TYPE_CHECKING:
    from astropy.table import Table


@dataclass(frozen=True, repr=False, eq=False)
class LuminosityFunction(Result):
    """What a population emits, with the relation's scatter. Densities are per comoving Mpc³ (no h).

    `plot(observed=table_or_path)` draws it over observed points.

    Attributes:
        log_lum: bin centres, log10 erg/s.
        phi: galaxies that pass the cuts, per Mpc³ per dex.
        phi_err: the Poisson error of counting them in the volume.
        ew_distribution: a table of `log_ew` (rest Å), `phi` and `phi_err` for the same galaxies.
        emitter_fraction: a table of `m_uv` and the shares of all galaxies with EW above 25 and 55 Å.
        schechter: the fit, or None if the bins cannot support one.
        number_density: of the galaxies that pass the cuts, inside the bins or not.
        luminosity_density: their erg/s per Mpc³.
        z: the population's mean redshift, or None if it was not given.
        coverage: rows without a prediction, and the light from outside the training range.
        notes: what was assumed or left out.
        mapping: how the table's columns were understood.
        meta: the provenance.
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
    coverage: Coverage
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
        from astropy.table import Table

        columns = {"log_lum": self.log_lum, "phi": self.phi, "phi_err": self.phi_err}
        if self.schechter is not None:
            low, high = self.schechter.log_lum_range
            fitted = (self.log_lum > low) & (self.log_lum < high)
            columns["phi_schechter"] = np.where(fitted, self.schechter.phi(self.log_lum), np.nan)
        described = {"log_lum": "bin centre, log10 erg/s", "phi": "per comoving Mpc^3 per dex"}
        return Table(columns, descriptions=described, meta=self.meta)

"""The Lyα luminosity function of a catalogue, or of a UV luminosity function."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.errors import InputError
from lyacast.galaxy.catalog.read import ColumnsLike
from lyacast.galaxy.predict import load_relation
from lyacast.galaxy.relation import Relation
from lyacast.io.tables.read import CHUNK_ROWS
from lyacast.population.chunk import Chunk, Mapper, added
from lyacast.population.coverage import Coverage
from lyacast.population.emission import WELL_SAMPLED_ROWS, Emission
from lyacast.population.lengths import check_side, comoving_mpc, used_little_h
from lyacast.population.luminosity.counts import BinCounter
from lyacast.population.luminosity.result import LuminosityFunction
from lyacast.population.luminosity.tables import (
    binned,
    emitter_fraction,
    ew_distribution,
    fit_bright_end,
    luminosity_bins,
)
from lyacast.population.schechter import UVLuminosityFunction
from lyacast.population.stream import Stream, require_positive
from lyacast.provenance import provenance

UV_SURVEY_VOLUME = 1e6
# erg/s/Mpc³: ten times what cosmic star formation made at its peak, even if all of its Lyα escaped.
MAX_COSMIC_DENSITY = 2e42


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
        x_hi: attenuate by an IGM of this neutral fraction.
        bin_width: in dex.
        fit_above: log10 of the faintest luminosity to fit; by default 0.5 dex above the peak.
        fit_alpha: hold the fit's faint-end slope at this.
        mapper: works like `map`; a parallel one spreads the chunks over workers.
    """
    require_positive(
        volume=volume, min_ew=min_ew, min_flux=min_flux, bin_width=bin_width, sightlines=sightlines
    )
    if not (-5 < (fit_alpha or 0) < 3 and 30 < (42 if fit_above is None else fit_above) < 50):
        raise InputError(
            "--fit-alpha is a slope such as -1.5, and --fit-above a log10 of erg/s such as 42.5."
        )
    lum_bins = luminosity_bins(bin_width)
    relation = load_relation(relation)
    unit_volume = comoving_mpc(length_unit, little_h, z) ** 3
    little_h = used_little_h([length_unit], little_h)
    if volume is not None:
        check_side((volume * unit_volume) ** (1 / 3), "--volume")
    notes, uv = [], source if isinstance(source, UVLuminosityFunction) else None
    if uv is not None:
        if z is None or weight or z_range or sightlines or length_unit != "cMpc":
            raise InputError(
                "A UV luminosity function needs its redshift (--z) and is per comoving Mpc³. It takes no "
                "weights, sightlines, redshift range or length unit."
            )
        volume, weight = volume or UV_SURVEY_VOLUME, "galaxies"
        magnitudes, densities = uv.slices(WELL_SAMPLED_ROWS)
        source, columns = {"m_uv": magnitudes, weight: densities * volume}, None
        notes.append(f"Galaxies down to M_UV = {uv.m_faint:g}; errors are for a survey of {volume:.3g} Mpc³.")
    elif volume is None and weight is None:
        raise InputError(
            "A luminosity function needs the catalogue's volume. Give --volume in comoving Mpc³, or --weight "
            "with a column of galaxies per Mpc³."
        )
    elif volume is not None:
        side, with_h = (volume * unit_volume) ** (1 / 3), f", for h = {little_h:.4g}" if little_h else ""
        notes.append(f"The volume is that of a cube {side:.4g} comoving Mpc across{with_h}.")
    stream = Stream(source, relation, columns=columns, z=z, z_range=z_range, chunk_rows=chunk_rows)
    stream.refuse_hidden_redshift()
    per_galaxy = 1 / (unit_volume * (volume or 1))

    def chunks() -> Iterator[Chunk]:
        for chunk in stream.chunks([weight] if weight else [], refuse_repeats=sightlines is None):
            weights = chunk.numbers(weight, low=0) if weight else np.ones(chunk.galaxies.size)
            yield chunk.carrying(weight=weights * per_galaxy)

    sums = added(
        mapper(
            BinCounter(Emission(relation, stream.single_z, x_hi, seed), lum_bins, min_ew, min_flux), chunks()
        )
    )
    coverage = Coverage.from_tally(sums)
    if not sums["density"]:
        raise InputError("Every weight is 0, so there is nothing to count.")
    # Each direction stands for a share of its galaxy, but the error is that of counting whole galaxies.
    share = 1 / (sightlines or 1)
    sums = {name: total * share for name, total in sums.items()}
    if uv is not None:
        for name in "lum", "ew", "parents":
            sums[f"{name}_variance"] = sums[name] * per_galaxy

    log_lum, phi, phi_err = binned(sums, "lum", lum_bins)
    schechter = fit_bright_end(log_lum, bin_width, phi, phi_err, fit_above, fit_alpha)
    if stream.mean_z is None:
        notes.append("No redshift was given (--z), so the relation is applied as for nearby galaxies.")
    if sums["selected_light"] > MAX_COSMIC_DENSITY:
        notes.append(
            "No fair sample of the Universe is this bright. Is --volume the box's side, and not its cube?"
        )
    if not len(phi):
        notes.append("No galaxy passes the cuts.")
    if (no_ew := 1 - sums["parents"].sum() / sums["density"]) > 1e-9:
        notes.append(f"{no_ew:.1%} of the galaxies have no EW, for want of a UV luminosity.")
    meta = provenance(
        model=relation.name,
        checksum=relation.checksum,
        seed=seed,
        **({"weight": weight, **stream.settings} if uv is None else {"uv": asdict(uv), "z": z}),
        volume=volume,
        sightlines=sightlines,
        length_unit=length_unit,
        little_h=little_h,
        min_ew=min_ew,
        min_flux=min_flux,
        x_hi=x_hi,
        bin_width=bin_width,
        fit_above=fit_above,
        fit_alpha=fit_alpha,
    )
    meta["results"] = {
        "number_density": float(sums["lum"].sum()),
        "luminosity_density": float(sums["selected_light"]),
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
        number_density=meta["results"]["number_density"],
        luminosity_density=meta["results"]["luminosity_density"],
        z=stream.mean_z,
        coverage=coverage.warned(),
        notes=tuple(notes),
        mapping=stream.mapping,
        meta=meta,
    )

"""The reference tables at z = 2–13, in lyacast's columns."""

import numpy as np
from astropy.table import Table, join, vstack

from lyacast.galaxy import derived
from lyacast.physics.cosmology import luminosity_per_flux
from validation.galaxy_reference import read_reference


def _stack(*tables: Table) -> Table:
    return vstack([table[[n for n in table.colnames if "_limit" not in n]] for table in tables])


def prieto_lyon(highest_z: float = 6.2, *, limits_as_quoted: bool = False) -> Table:
    """Prieto-Lyon et al. 2025: UV-selected at z = 5–6, cut on the photometric redshift.

    Most of its detections are fainter than the limits quoted for the rest, whose σ is unconfirmed. So the
    limits are lowered, by 0.45 dex, to where the detections die out: their lower quartile.
    """
    raw = read_reference("high_z/prietolyon2025.csv")
    detected = raw["Type"] == "LAE"
    z = np.where(np.isfinite(raw["zsys"]), raw["zsys"], np.where(detected, raw["z"], raw["photoz"]))
    per_flux = luminosity_per_flux(z)
    lowered = 0 if limits_as_quoted else np.nanmedian(raw["FluxLim"]) - np.nanquantile(raw["LyaFlux"], 0.25)
    flux = np.where(detected, raw["LyaFlux"], raw["FluxLim"] - lowered)
    table = Table({"z": z, "m_uv": raw["Muv"], "m_uv_err": raw["dMuv"]})
    table["beta"], table["beta_err"] = raw["slope"], raw["dslope"]
    table["lum_lya"] = per_flux * 10**flux
    table["lum_lya_err"], table["lum_lya_limit"] = per_flux * 10 ** raw["LyaErr"], ~detected
    # Hα errors that are not logarithms mark fluxes from photometry, which are left out.
    table["lum_halpha"] = np.where(raw["dHaFlux"] < -10, per_flux * 10 ** raw["HaFlux"], np.nan)
    table["lum_halpha_err"] = per_flux * 10 ** raw["dHaFlux"]
    table["v_red"], table["v_red_err"] = raw["voff"], raw["dvoff"]
    return table[np.isfinite(flux) & np.isfinite(raw["Muv"]) & (raw["photoz"] <= highest_z)]


def pentericci() -> Table:
    """Pentericci et al. 2018: dropouts at z ≈ 6. Those without a redshift are put at 5.9.

    Its limits are taken as 3σ, and as no deeper than 3 Å, where the continuum break decides the net flux.
    """
    raw = read_reference("high_z/pentericci_z6.dat", format="ascii")
    table = Table({"z": np.where(raw["zspec"] > 0, raw["zspec"], 5.9), "m_uv": raw["MUV"]})
    table["beta"], table["beta_err"] = raw["beta"], raw["err_beta"]
    table["ew_lya"] = np.where(raw["EW"] > 0, raw["EW"], np.maximum(raw["EWlim"], 3))
    table["ew_lya_err"], table["ew_lya_limit"] = raw["EWlim"] / 3, raw["EW"] <= 0
    return table


def tang() -> Table:
    """Tang et al. 2024: Lyα emitters at z = 5–6 with Hα. Their escape fractions give back the Hα."""
    raw = read_reference("high_z/tang2024.csv")
    per_flux = luminosity_per_flux(raw["z_lya"]) * 1e-20
    table = Table({"z": raw["z_lya"], "m_uv": raw["M_UV"], "m_uv_err": raw["e_M_UV"]})
    table["lum_lya"], table["lum_lya_err"] = per_flux * raw["F_lya_1e20"], per_flux * raw["e_F_lya_1e20"]
    table["ew_lya"], table["ew_lya_err"] = raw["EW_lya"], raw["e_EW_lya"]
    table["sfr"] = table["lum_lya"] / raw["fesc_caseB"] / derived.intrinsic_lya(1)
    table["sfr_err"] = table["sfr"] * raw["e_fesc_caseB"] / raw["fesc_caseB"]
    table["mass"] = 10 ** raw["logM"]
    table["v_red"], table["v_red_err"] = raw["dv_lya"], raw["e_dv_lya"]
    return table


def cassata() -> Table:
    """Cassata et al. 2020: massive Lyα emitters of ALPINE, z = 4.4–5.7. The SFRs are from SED fits."""
    raw = join(*(read_reference(f"high_z/cassata{part}.dat", format="ascii") for part in (1, 2)), keys="ID")
    table = Table({"z": raw["zCII"], "m_uv": -np.abs(raw["MFUV"]), "m_uv_err": raw["dMFUV+"]})
    table["mass"], table["sfr"] = 10 ** raw["logM"], 10 ** raw["logSFR"]
    table["sfr_err"] = table["sfr"] * np.log(10) * (raw["dlogSFR+"] + raw["dlogSFR-"]) / 2
    table["ew_lya"], table["ew_lya_err"] = raw["EWLya"], raw["dEWLya"]
    table["v_red"], table["v_red_err"] = raw["offsetLya"], raw["doffsetLya"]
    return table


def erb() -> Table:
    """Erb et al. 2014 and Steidel et al. 2014: z = 2–3, with enough Lyα to give a velocity.

    They list no errors, so 3 Å and 50 km/s are assumed, and net absorbers become limits at 3 Å.
    """
    raw = read_reference("high_z/erb2014.dat", format="ascii.no_header", names=["id", "m", "ew", "v", "z"])
    table = Table({"z": raw["z"], "m_uv": raw["m"], "ew_lya": np.maximum(raw["ew"], 3), "v_red": raw["v"]})
    table["ew_lya_err"], table["ew_lya_limit"], table["v_red_err"] = 3.0, raw["ew"] < 3, 50.0
    return table


def primal() -> Table:
    """JWST-PRIMAL (Heintz et al. 2025): z = 5–13, without Lyα. Lines below S/N = 2 are blank."""
    raw = read_reference("high_z/jwst_primal.csv", format="ascii.commented_header", delimiter=";")
    per_flux = luminosity_per_flux(raw["z_spec"]) * 1e-20
    table = Table({"z": raw["z_spec"], "m_uv": raw["M_UV"], "beta": raw["Beta_UV"]})
    table["beta_err"] = raw["err_Beta_UV"]
    lines = {"lum_halpha": "Halpha", "lum_hbeta": "Hbeta", "lum_oiii": "OIII_5008", "lum_oii": "OII_3727"}
    for name, source in lines.items():
        flux, error = raw[source], raw[f"err_{source}"]
        table[name] = np.where((flux > 2 * error) & (error > 0), per_flux * flux, np.nan)
        # The prism's flux calibration adds about a tenth.
        table[f"{name}_err"] = per_flux * np.hypot(error, 0.1 * flux)
    return table


def anchors() -> dict[str, Table]:
    """The UV-selected surveys after reionization."""
    return {"Prieto-Lyon": prieto_lyon(), "Pentericci": pentericci()}


def distant_properties() -> Table:
    """Every table at z > 4. PRIMAL's Balmer decrements scatter by 0.35 mag, so each row gives one line."""
    jwst = primal()
    jwst["lum_halpha"][np.isfinite(jwst["lum_hbeta"])] = np.nan
    return _stack(jwst, prieto_lyon(), pentericci(), tang(), cassata())


def distant_velocities() -> Table:
    table = _stack(tang(), cassata(), prieto_lyon(highest_z=8))["z", "m_uv", "v_red", "v_red_err"]
    return table[np.isfinite(np.ma.filled(table["v_red"], np.nan))]

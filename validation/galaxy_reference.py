"""The reference galaxy tables, brought to one set of conventions."""

import os
from pathlib import Path

import numpy as np
from astropy.table import Table, vstack

from lyacast.galaxy import derived
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.runnholm2020 import tables as samples
from lyacast.physics.constants import MPC_CM
from lyacast.physics.dust import CARDELLI, dust_transmission

# Green Peas that LzLCS or LARS also holds. Each galaxy is trained on once, in the other sample's row.
REPEATED_GREEN_PEAS = {
    "0911+1831": "J091113+183108",
    "0917+3152": "J091703+315221",
    "1133+6514": "J113304+651341",
    "1244+0216": "J124423+021540",
    "1249+1234": "J124835+123403",
    "1440+4619": "J144010+461937",
    "0938+5428": "L12",
}


def read_reference(name: str, **options: object) -> Table:
    table = Table.read(Path(os.environ["LYACAST_REFERENCE_DATA"]) / "galaxies" / name, **options)
    for column in table.colnames:
        if table[column].dtype.kind in "fi":
            table[column] = np.ma.filled(np.ma.asarray(table[column].data, dtype=float), np.nan)
    return table


def as_galaxies(table: Table, keep: tuple[str, ...] | None = None) -> Galaxies:
    """A table of this module, or only the columns `keep`, as a relation takes it."""
    numbers: dict[str, np.ndarray] = {
        name: np.ma.filled(np.ma.asarray(table[name].data, dtype=float), np.nan)
        for name in table.colnames
        if table[name].dtype.kind == "f"
    }
    values = {name: numbers[name] for name in keep or numbers if name in numbers and "_err" not in name}
    errors = {name: numbers[f"{name}_err"] for name in values if f"{name}_err" in numbers}
    limits = {name: np.array(table[f"{name}_limit"]) for name in values if f"{name}_limit" in table.colnames}
    return Galaxies(len(table), values, errors, limits)


def lzlcs() -> Table:
    """LzLCS+ (Flury et al. 2022; Jaskot et al. 2024), with its lines as they were observed.

    The table's lines are corrected for dust. Cardelli's law puts it back, so that they are measurements of
    the same kind as LARS's.
    """
    raw = read_reference("lzlcs.csv")
    per_flux = 4 * np.pi * (raw["d_lum"] * MPC_CM) ** 2 * 1e-17
    ebv = raw["E(B-V)_nebular"]
    table = Table({"id": raw["Object"], "lum_lya": raw["H1r_1216A"] * per_flux})
    table["lum_lya_err"] = raw["H1r_1216Ae"] * per_flux
    lines = {"lum_hbeta": ["H1r_4861A"], "lum_oiii": ["O3_5007A"], "lum_oii": ["O2_3726A", "O2_3729A"]}
    for name, parts in lines.items():
        dimmed = per_flux * dust_transmission(name, ebv, CARDELLI)
        table[name] = dimmed * sum(raw[part] for part in parts)
        table[f"{name}_err"] = dimmed * np.sqrt(sum(raw[f"{part}e"] ** 2 for part in parts))
    plain = {"m_uv": "M_1500", "beta": "beta1550", "uv_size": "r_50_phys", "ebv": "E(B-V)_nebular"}
    for name, source in (plain | {"oh": "OH_12", "ew_lya": "EW(LyA)"}).items():
        table[name] = np.where(raw[source] <= -99, np.nan, raw[source])
        table[f"{name}_err"] = raw[f"{source} err"]
    table["sfr"] = raw["SFR"]
    table["mass"] = 10 ** raw["log10(Mstar)"]
    table["f_cov"] = np.where(raw["Rl-LIS"] > 2, np.nan, 1 - raw["Rl-LIS"])
    table["f_cov_err"] = raw["Rl-LISerr"]
    return table


def _pairs(peas: Table, others: Table) -> tuple[Table, Table]:
    """The rows of the galaxies that both tables hold."""
    names = {pea: other for pea, other in REPEATED_GREEN_PEAS.items() if other in others["id"]}
    return (
        peas[[list(peas["id"]).index(name) for name in names]],
        others[[list(others["id"]).index(name) for name in names.values()]],
    )


def green_peas() -> Table:
    """Table 8 of Runnholm et al. 2020.

    Its `f_cov` is a residual flux. Its lines are corrected for an unprinted amount of dust, so they give an
    SFR and line ratios only.
    """
    table = Table(samples.green_peas().table)
    table["f_cov"] = 1 - table["f_cov"]
    table["sfr"] = derived.star_formation_rate(table["lum_halpha"], 0)
    table["o32"] = derived.o32_ratio(table["lum_oiii"], table["lum_oii"])
    lines = ["lum_oiii", "lum_hbeta", "lum_nii", "lum_halpha"]
    table["oh"] = derived.oxygen_abundance(*(table[line] for line in lines))
    table.remove_columns([*lines, "lum_oii"])
    return table


def lars() -> Table:
    """Tables 1–3 of Runnholm et al. 2020, as printed: the masses are sums over pixels."""
    table = Table(samples.lars().table)
    table["v95"], table["w90"] = table["v95"] * 1.0, table["w90"] * 1.0
    return table


def conventions() -> dict[str, float]:
    """The dex that bring the paper's tables to the scales of LzLCS. No Lyα enters them.

    The six galaxies in both Table 8 and LzLCS show that Table 8's FUV, being the continuum beside Lyα, is
    brighter than at 1500 Å, and that its O32 is about twice as high. LARS's lines were measured in the
    same way as Table 8's. The masses are compared at equal FUV, SFR, dust and O32.
    """
    old, new = lars(), lzlcs()
    here, there = _pairs(green_peas(), new)
    dimmed = dust_transmission("lum_oiii", there["ebv"]) / dust_transmission("lum_oii", there["ebv"])
    o32 = float(np.mean(np.log10(there["lum_oiii"] / there["lum_oii"] / dimmed / here["o32"])))
    new["lum_fuv"], new["o32"] = derived.fuv_from_m_uv(new["m_uv"]), new["lum_oiii"] / new["lum_oii"]
    old["o32"] *= 10**o32
    both = vstack([old, new], metadata_conflicts="silent")
    alike = [np.log10(both[name]) for name in ("lum_fuv", "sfr", "o32")]
    design = np.column_stack([np.arange(len(both)) < len(old), np.ones(len(both)), both["ebv"], *alike])
    return {
        "fuv": float(np.mean(np.log10(derived.fuv_from_m_uv(there["m_uv"]) / here["lum_fuv"]))),
        "o32": o32,
        "mass": -float(np.linalg.lstsq(design, np.log10(np.array(both["mass"])))[0][0]),
    }


def _rescale(table: Table, **dex: float) -> Table:
    for name, shift in dex.items():
        for column in {name, f"{name}_err"} & set(table.colnames):
            table[column] = table[column] * 10**shift
    return table


def local_samples(*, reconciled: bool = True) -> Table:
    """All three samples. `galaxy` is the same in the two rows of a repeated galaxy; one has `repeat`."""
    parts = {"LARS": lars(), "Green Peas": green_peas(), "LzLCS": lzlcs()}
    if reconciled:
        dex = conventions()
        _rescale(parts["LARS"], o32=dex["o32"], lum_oii=-dex["o32"], mass=dex["mass"])
        _rescale(parts["Green Peas"], o32=dex["o32"], lum_fuv=dex["fuv"])
    for name, part in parts.items():
        part["sample"] = name
        part["galaxy"] = [REPEATED_GREEN_PEAS.get(str(i), str(i)) for i in part["id"]]
        part["repeat"] = np.isin(part["id"], list(REPEATED_GREEN_PEAS))
    return vstack(list(parts.values()), metadata_conflicts="silent")

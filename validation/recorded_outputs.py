"""What lyacast gives on the reference data, kept so that no result can change unnoticed.

`tests/test_recorded_outputs.py` holds the code to the files in `tests/recorded/`. After a change that is
meant to move a result, record that topic again and say why in the commit:

    python -m validation.recorded_outputs absorbers
"""

import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike

import lyacast
from validation import reference

FOLDER = Path(__file__).parent.parent / "tests" / "recorded"
Outputs = dict[str, ArrayLike]

# Published tables, with what has to be said about their columns.
_GALAXY_TABLES = {
    "lars.csv": {"columns": {"z": 0}},
    "green_peas_as_printed.csv": {
        "columns": {"z": 0},
        "units": {"f_cov": "residual"},
        "dust_corrected": True,
    },
    "lzlcs.csv": {
        "columns": {"beta": "beta1550", "f_cov": "Rl-LIS"},
        "units": {"f_cov": "residual", "o32": "log"} | dict.fromkeys(["lines", "lum_lya"], "1e-17 erg/s/cm2"),
        "dust_corrected": True,
    },
    "simulations/sphinx20.csv": {},
    "high_z/jwst_primal.csv": {"units": {"lines": "1e-20 erg/s/cm2"}},
    "high_z/tang2024.csv": {},
    "high_z/erb2014.dat": {"columns": {"v_red": "dv"}},
    "high_z/pentericci_z6.dat": {
        "columns": {"ew_lya": "EW", "z": "zspec,6"},
        "limits": {"ew_lya": "negative"},
    },
    "high_z/yue2025_J0100.fits": {
        "units": {"lum_lya": "1e-18 erg/s/cm2"},
        "limits": {"lya": "negative-error"},
    },
}


def spectra() -> Outputs:
    """Sums that change if any pixel of any format is read differently."""
    outputs: Outputs = {}
    folder = reference.folder().parent / "formats"
    options = {
        "wifes_three_hdu.fits": {"parts": {"flux": 0, "wavelength": 1, "error": 2}},
        "table_nm.fits": {"wave_unit": "nm"},
    }
    for file in Table.read(folder / "expected.csv")["file"]:
        for place, each in enumerate(lyacast.read_spectra(folder / file, **options.get(file, {}))[:3]):
            good = each.ivar > 0
            means = [values[good].mean() for values in (each.wavelength, each.flux, np.sqrt(each.ivar))]
            outputs[f"{file} {place}"] = [good.sum(), *means, each.z or 0, each.resolution or 0]
            outputs[f"{file} {place} labels"] = [each.name, str(each.calibrated), *each.flags]
    return outputs


def quasars() -> Outputs:
    outputs: Outputs = {}
    chosen = [reference.load(row) for row in reference.catalog()[::20]]
    for model in "default", "fathivavsari2020":
        lines = lyacast.predict_quasars(chosen, model).to_table()
        outputs[f"{model} predicted"] = lines["status"] == "ok"
        for name in "flags", "line_flux", "ew", "ew_p16", "ew_p84", "peak_velocity":
            outputs[f"{model} {name}"] = lines[name]
        for name in "flux", "flux_p84":
            outputs[f"{model} mean {name}"] = lines[name].mean(axis=1)
    outputs["continuum"] = [lyacast.fit_continuum(each).at([1230.0, 1400.0]) for each in chosen[:4]]
    outputs["simulated"] = lyacast.simulate_quasar(seed=1).flux[::400]
    return outputs


def absorbers() -> Outputs:
    """Each estimate as its 16th, 50th and 84th percentile, over several seeds to steady them."""

    def percentiles(estimates: Iterable[lyacast.Estimate]) -> ArrayLike:
        return np.percentile(np.concatenate([each.samples for each in estimates]), [16, 50, 84])

    outputs: Outputs = {}
    rows, seeds = {row["id"]: row for row in reference.catalog()}, range(5)
    for name in "Q1313+1441", "J1212+0505", "PSS_J0034+1639":
        dlas = [lyacast.fit_dla(reference.load(rows[name]), seed=seed) for seed in seeds]
        outputs[f"{name} status"] = [str(dlas[0].status)]
        outputs[f"{name} log_nhi"] = percentiles(dla.log_nhi for dla in dlas)
    for row in reference.catalog()[reference.catalog()["scored"] == 1][::50]:
        outputs[f"{row['id']} status"] = [str(lyacast.fit_dla(reference.load(row)).status)]
    quasar = reference.load(rows["J1342+0928"])
    for igm in "uniform", "patchy":
        wings = [lyacast.fit_damping_wing(quasar, igm=igm, seed=seed) for seed in seeds]
        outputs[f"J1342+0928 {igm} x_hi"] = percentiles(wing.x_hi for wing in wings)
        outputs[f"J1342+0928 {igm} optical_depth"] = percentiles(wing.optical_depth for wing in wings)
    return outputs


def galaxies() -> Outputs:
    outputs: Outputs = {}
    folder = reference.folder().parent / "galaxies"
    for file, options in _GALAXY_TABLES.items():
        columns = lyacast.ColumnOptions(**options)
        for target in "luminosity", "ew", "fesc":
            table = lyacast.predict_galaxies(folder / file, target, columns=columns)
            outputs |= _sampled(f"{file} {target}", table, table.colnames[-4:])
    for relation in "runnholm2020-observable", "runnholm2020-physical":
        table = lyacast.predict_galaxies(lyacast.lars(), relation=relation)
        outputs |= _sampled(relation, table, table.colnames[-4:])
    distant = folder / "high_z" / "tang2024.csv"
    table = lyacast.galaxy_transmission(distant, limit_sigma=3).table
    outputs |= _sampled("transmission", table, table.colnames[-5:])
    bins = lyacast.fit_neutral_fraction(distant, limit_sigma=3).bins
    outputs["x_hi"] = [[each.x_hi.median, *each.x_hi.interval()] for each in bins]
    fit = lyacast.fit_relation(variables="physical")
    outputs["fit"] = [fit.r2, fit.rms, fit.relation.scatter]
    return outputs


def population() -> Outputs:
    sphinx = reference.folder().parent / "galaxies" / "simulations" / "sphinx20.csv"
    uv = lyacast.UVLuminosityFunction(m_star=-20.93, phi_star=5.1e-4, alpha=-1.93)
    cube = lyacast.intensity_map(lyacast.mock_catalog(box_size=50), box_size=50, z=5.9, cells=16)
    return {
        "sphinx phi": lyacast.luminosity_function(sphinx, volume=8000, z=6, sightlines=10).phi,
        "schechter phi": lyacast.luminosity_function(uv, z=5.9, x_hi=0.2, min_ew=25).phi,
        "intensity": [cube.mean_intensity, cube.expected_intensity, cube.shot_noise],
    }


def _sampled(label: str, table: Table, names: Iterable[str]) -> Outputs:
    """Eight or so evenly spaced rows of these columns."""
    return {f"{label} {name}": table[name][:: max(len(table) // 8, 1)] for name in names}


TOPICS: dict[str, Callable[[], Outputs]] = {
    topic.__name__: topic for topic in (spectra, quasars, absorbers, galaxies, population)
}


def record(topic: str) -> None:
    """Write a topic's file, with a line for each output and seven digits of each number."""
    rounded = np.vectorize(lambda number: float(f"{number:.7g}"), otypes=[float])
    lines = []
    for name, given in TOPICS[topic]().items():
        values = np.asarray(given)
        cells = rounded(values) if values.dtype.kind == "f" else values
        lines.append(f"{json.dumps(name)}: {json.dumps(cells.tolist())}")
    (FOLDER / f"{topic}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    for name in sys.argv[1:] or TOPICS:
        record(name)

"""The continuum fit, on simulated forests and against the known mean transmission of real ones.

python -m validation.continuum
"""

from itertools import pairwise

import numpy as np

from lyacast.errors import InputError
from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.quasar.continuum import fit_continuum
from lyacast.quasar.network.inputs import OUTPUT_GRID
from lyacast.quasar.simulate import simulate_quasar
from validation.reference import catalog, load

SIMULATED = 100
PARTS = {"1170–1216": OUTPUT_GRID < LYA_WAVELENGTH, "1216–1290": OUTPUT_GRID > LYA_WAVELENGTH}


def spread(values: np.ndarray) -> str:
    low, median, high = 100 * np.nanpercentile(values, [16, 50, 84])
    return f"{median:+.1f} ± {(high - low) / 2:.1f}"


def simulated() -> None:
    print(f"Fit / truth − 1 in %, median ± scatter, {SIMULATED} simulated quasars at S/N 15")
    for z in (2.2, 2.8, 3.6):
        errors: dict[bool, list[np.ndarray]] = {False: [], True: []}
        for seed in range(SIMULATED):
            clear = simulate_quasar(z=z, snr=1e6, seed=seed, forest=False)
            truth = np.interp(OUTPUT_GRID, clear.wavelength / (1 + z), clear.flux)
            spectrum = simulate_quasar(z=z, snr=15, seed=seed)
            for levelled, rows in errors.items():
                rows.append(fit_continuum(spectrum, level_forest=levelled).at(OUTPUT_GRID) / truth - 1)
        for levelled, rows in errors.items():
            parts = (f"{name}: {spread(np.array(rows)[:, part])}" for name, part in PARTS.items())
            print(f"  z = {z}, {'levelled' if levelled else 'rejection alone':16}", *parts, sep="   ")


def real() -> None:
    print("Rejection alone on real spectra of S/N > 7: known / measured mean transmission − 1 in %")
    rows = catalog()[(catalog()["flag"] == "") & (catalog()["snr"] > 7)]
    for low, high in pairwise((0, 2, 2.5, 3, 4)):
        ratios = []
        for row in rows[(rows["z"] > low) & (rows["z"] <= high)]:
            try:
                fit = fit_continuum(load(row), level_forest=False)
            except InputError:
                continue
            transmission = fit.observed / fit.flux
            forest = (fit.wavelength_rest < 1200) & np.isfinite(transmission)
            if forest.sum() >= 40:
                known = mean_transmission(fit.wavelength_rest[forest] * (1 + row["z"]) / LYA_WAVELENGTH - 1)
                ratios.append(known.mean() / transmission[forest].mean() - 1)
        print(f"  z = {low}–{high}, {len(ratios)} spectra: {spread(np.array(ratios))}")


if __name__ == "__main__":
    simulated()
    real()

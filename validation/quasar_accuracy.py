"""The default quasar model's accuracy and calibration, out of fold.

`python -m validation.quasar_accuracy [PREDICTIONS.csv]` also writes the predictions for the yardstick.
"""

import sys
from collections.abc import Callable

import numpy as np
from astropy.table import Table, vstack
from scipy import stats

from lyacast.physics.constants import C_KMS
from lyacast.quasar.model import QuasarModel
from lyacast.quasar.predict import predict_quasar, predict_quasars
from lyacast.quasar.prediction import QuasarPrediction
from lyacast.spectrum import Spectrum
from validation.reference import catalog, fold_model, load

RED_WING = np.arange(1219.0, 1248.0, 2.0)
DESIGN_FOLDS = (0, 1, 2)  # The model's design was chosen by its errors on these alone.

Spoil = Callable[[Spectrum, np.random.Generator], Spectrum]


def scored() -> Table:
    return catalog()[catalog()["scored"] == 1]


def observed_bins(spectrum: Spectrum, centres: np.ndarray) -> np.ndarray:
    """The median flux in 2 Å bins, and its noise; shape (2, bins)."""
    rest = spectrum.wavelength / (1 + spectrum.z)
    bins = [(np.abs(rest - centre) < 1) & (spectrum.ivar > 0) for centre in centres]
    return np.transpose(
        [
            (np.median(spectrum.flux[b]), 1.253 / spectrum.ivar[b].sum() ** 0.5) if b.any() else (np.nan,) * 2
            for b in bins
        ]
    )


def compare(line: QuasarPrediction, truth: Spectrum, centres: np.ndarray = RED_WING) -> np.ndarray:
    """Shape (4, bins): predicted / observed − 1, whether the 68% and 95% bands hold the observed flux, and
    ln of the density that the prediction gives it. The last three allow for its noise."""
    observed, noise = observed_bins(truth, centres)

    def at_bins(curve: np.ndarray) -> np.ndarray:
        return np.interp(centres * (1 + truth.z), line.wavelength, curve)

    predicted = at_bins(line.flux)
    inside = []
    for level, sigmas in ((0.68, 1.0), (0.95, 1.96)):
        low, high = map(at_bins, line.interval(level))
        allowed = np.hypot(np.where(observed > predicted, high - predicted, predicted - low), sigmas * noise)
        inside.append(np.abs(observed - predicted) < allowed)
    scale = np.hypot(at_bins(np.linalg.norm(line.error_modes, axis=0)), noise / predicted)
    density = stats.t.logpdf(np.log(np.maximum(observed / predicted, 0.05)), line.dof, scale=scale)
    return np.where(np.isfinite(observed), [predicted / observed - 1, *inside, density], np.nan)


def compare_all(
    truths: list[Spectrum], model: QuasarModel, spoil: Spoil | None = None, red_min: float = 1260.0
) -> np.ndarray:
    """`compare` for each quasar, shape (quasars, 4, bins); NaN for one that was refused, and for inputs."""
    # Seeded by name, so that a quasar is spoiled in one way whatever stands beside it.
    seen = (
        [spoil(truth, np.random.default_rng(list(truth.name.encode()))) for truth in truths]
        if spoil
        else truths
    )
    results = np.full((len(truths), 4, RED_WING.size), np.nan)
    for index, line in enumerate(predict_quasars(seen, model, red_min)):
        if line.status == "ok":
            results[index] = compare(line, truths[index])
    results[..., red_min < RED_WING] = np.nan
    return results


def trial(rows: Table, spoil: Spoil | None = None, red_min: float = 1260.0) -> np.ndarray:
    """`compare_all`, each quasar by the model that never saw its fold."""
    results = np.empty((len(rows), 4, RED_WING.size))
    for fold in set(rows["fold"]):
        inside = rows["fold"] == fold
        results[inside] = compare_all([load(row) for row in rows[inside]], fold_model(fold), spoil, red_min)
    return results


def figures(results: np.ndarray) -> dict[str, float]:
    """In per cent."""
    error, inside_68, inside_95, _ = np.moveaxis(results, 1, 0)
    values = np.nanmedian(np.abs(error)), np.nanmedian(error), np.nanmean(inside_68), np.nanmean(inside_95)
    return {
        name: 100 * value for name, value in zip(("error", "bias", "in_68", "in_95"), values, strict=True)
    }


def report(label: str, results: np.ndarray) -> None:
    predicted = np.isfinite(results[:, 0]).any(axis=1).sum()
    count = f"{predicted} of {len(results)}" if predicted < len(results) else predicted
    print("| {} | {} | {:.1f} | {:+.1f} | {:.0f} | {:.0f} |".format(label, count, *figures(results).values()))


def _rest(spectrum: Spectrum) -> np.ndarray:
    return spectrum.wavelength / (1 + spectrum.z)


def messy(spectrum: Spectrum, rng: np.random.Generator) -> Spectrum:
    """A 40 Å gap anywhere, nothing past 1620 Å, and an undeclared redshift error of ±700 km/s."""
    kept = (np.abs(_rest(spectrum) - rng.uniform(1280, 1600)) > 20) & (_rest(spectrum) < 1620)
    z = spectrum.z + (1 + spectrum.z) * rng.choice([-700, 700]) / C_KMS
    return spectrum.replace(ivar=spectrum.ivar * kept, z=z)


def noisy(spectrum: Spectrum, rng: np.random.Generator) -> Spectrum:
    """Noise added for an S/N of at most 3 in 69 km/s."""
    pixel_kms = C_KMS * np.gradient(np.log(spectrum.wavelength))
    level = np.median(spectrum.flux[(np.abs(_rest(spectrum) - 1370) < 80) & (spectrum.ivar > 0)])
    error = level / 3 * np.sqrt(69 / pixel_kms)
    flux = spectrum.flux + error * rng.standard_normal(error.size)
    return spectrum.replace(flux=flux, ivar=spectrum.ivar / (1 + spectrum.ivar * error**2))


def absorbed(spectrum: Spectrum, rng: np.random.Generator) -> Spectrum:
    """BAL troughs of C IV and Si IV, 2000–6000 km/s wide, and ten spikes."""
    outflow, width, depth = rng.uniform(4000, 15000), rng.uniform(2000, 6000), rng.uniform(0.4, 0.9)
    flux = spectrum.flux.copy()
    for centre, share in ((1549.0, 1.0), (1398.0, 0.6)):
        velocity = C_KMS * (1 - _rest(spectrum) / centre)
        flux *= 1 - share * depth * np.exp(-np.minimum((2 * (velocity - outflow) / width) ** 4, 50))
    flux[rng.choice(flux.size, 10)] *= 20
    return spectrum.replace(flux=flux)


def prism(spectrum: Spectrum, rng: np.random.Generator) -> Spectrum:
    """A resolving power of 100, with two pixels to it."""
    log_wavelength = np.log(spectrum.wavelength)
    centres = np.arange(log_wavelength[0], log_wavelength[-1], 0.005)
    profile = np.exp(-0.5 * ((log_wavelength - centres[:, None]) / 0.00425) ** 2) * (spectrum.ivar > 0)
    total = profile.sum(axis=1)
    ivar = profile @ spectrum.ivar / 2.1 * (total > 0.2 * np.median(total))
    flux = profile @ spectrum.flux / (total + 1e-30)
    return Spectrum(np.exp(centres), flux, ivar=ivar, z=spectrum.z, check_noise=False)


def without_civ(spectrum: Spectrum, rng: np.random.Generator) -> Spectrum:
    return spectrum.replace(ivar=spectrum.ivar * (_rest(spectrum) < 1480))


def main(rows: Table) -> None:
    results = trial(rows)
    width = np.array([predict_quasar(load(row), fold_model(row["fold"])).properties()["ew"] for row in rows])
    weak, strong = np.percentile(width, [33, 67])
    groups = {
        "All": np.ones(len(rows), bool),
        "Folds not used to choose the design": ~np.isin(rows["fold"], DESIGN_FOLDS),
        **{survey: rows["survey"] == survey for survey in sorted(set(rows["survey"]))},
        "S/N below 15": rows["snr"] < 15,
        "S/N above 40": rows["snr"] > 40,
        f"Weak lines (EW < {weak:.0f} Å)": width < weak,
        f"Strong lines (EW > {strong:.0f} Å)": width > strong,
    }
    print("| Quasars | Number | Error | Bias | In 68% | In 95% |\n|---|--:|--:|--:|--:|--:|")
    for label, chosen in groups.items():
        if chosen.any():
            report(label, results[chosen])
    spoils = {
        "40 Å gap, end at 1620 Å, z off by 700 km/s": messy,
        "Noise added, to S/N 3": noisy,
        "BAL troughs and spikes added": absorbed,
        "Blurred to R = 100": prism,
        "End at 1480 Å (no C IV)": without_civ,
    }
    for label, spoil in spoils.items():
        report(label, trial(rows, spoil))
    for red_min in (1230, 1290, 1350):
        report(f"`red_min` = {red_min}", trial(rows, red_min=red_min))


def write_predictions(path: str) -> None:
    tables = []
    for row in scored():
        table = predict_quasar(load(row), fold_model(row["fold"])).to_table()
        table.meta.clear()
        table["id"] = row["id"]
        tables.append(table)
    vstack(tables).write(path, overwrite=True)


if __name__ == "__main__":
    main(scored())
    for path in sys.argv[1:]:
        write_predictions(path)

"""What each correction of the factor model's errors does to their coverage, out of fold.

python -m validation.quasar_calibration
"""

from dataclasses import replace

import numpy as np

from lyacast.quasar.factor.bins import LINE_BINS, between
from lyacast.quasar.factor.calibration import ErrorCalibration, HeldOutErrors, fit_calibration
from lyacast.quasar.factor.line import LineModel
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.settings import FactorSettings
from lyacast.quasar.factor.train import train_uncalibrated
from lyacast.quasar.properties import half_width
from validation.quasar_accuracy import compare_all, noisy, prism, scored, without_civ
from validation.reference import catalog, load, training_spectra

SEEDS = 3
# Each has how the spectra are spoiled, and red_min.
TRIALS = {
    "As observed": (None, 1260),
    "S/N 3": (noisy, 1260),
    "R = 100": (prism, 1260),
    "No C IV": (without_civ, 1260),
    "From 1350 Å": (None, 1350),
    "From 1230 Å": (None, 1230),
}


def overall_factor(calibration: ErrorCalibration, errors: HeldOutErrors, settings: FactorSettings) -> float:
    """What would make the 68% band hold 68% of the held-out red wings. Format 1 was trained with it."""
    scale = half_width(0.68, calibration.dof) * np.exp(errors.predictors @ calibration.response)
    needed = (errors.residual**2 - errors.noise_variance) / (errors.nominal_variance * scale**2)
    used = np.isfinite(errors.noise_variance) & between(*settings.wing_range)[:LINE_BINS]
    return float(np.sqrt(np.clip(np.quantile(needed[used], 0.68), 0.5, 2)))


def scaled(calibration: ErrorCalibration, factor: float) -> ErrorCalibration:
    response = calibration.response.copy()
    response[0] += np.log(factor)
    return replace(calibration, response=response)


def variants(lines: LineModel, errors: HeldOutErrors) -> dict[str, FactorModel]:
    """The model as it is trained, and with one correction changed."""
    settings = lines.settings
    fitted = fit_calibration(errors, settings)
    constant = errors.predictors * (np.arange(errors.predictors.shape[1]) == 0)
    unwidened = replace(lines, basis=replace(lines.basis, settings=replace(settings, wing_widening=1.0)))
    parts = {
        "As trained": (lines, fitted),
        "Without the regression": (lines, replace(fitted, response=0 * fitted.response)),
        "Without its predictors": (lines, fit_calibration(replace(errors, predictors=constant), settings)),
        "Without κ": (unwidened, fitted),
        "With an overall factor": (lines, scaled(fitted, overall_factor(fitted, errors, settings))),
    }
    return {name: FactorModel.from_parts(*each, {}) for name, each in parts.items()}


def report(found: dict[str, np.ndarray]) -> None:
    """Each variant's results have shape (seeds, trials, quasars, 4, bins)."""
    results = {name: np.ma.masked_invalid(values) for name, values in found.items()}
    header = "| Errors | " + " | ".join(TRIALS) + " |\n|---|" + "--:|" * len(TRIALS)
    print(header)
    for name, values in results.items():
        inside = values[:, :, :, 1:3].mean(axis=(0, 2, 4))
        print(f"| {name} | " + " | ".join(f"{100 * a:.0f}, {100 * b:.0f}" for a, b in inside) + " |")

    trained = results.pop("As trained")
    print(f"\nChange of 100 ln density\n{header}")
    for name, values in results.items():
        change = 100 * (values - trained)[:, :, :, 3].mean(axis=(0, 3))
        cells = zip(change.mean(axis=1), standard_error(change), strict=True)
        print(f"| {name} | " + " | ".join(f"{mean:+.1f} ± {error:.1f}" for mean, error in cells) + " |")

    in_68 = 100 * trained[:, :, :, 1]
    print("\nStandard error in 68%:", standard_error(in_68.mean(axis=(0, 3))).round(1))
    print("Its range over the seeds:", in_68.mean(axis=(2, 3)).ptp(axis=0).round(1))


def standard_error(by_quasar: np.ma.MaskedArray) -> np.ndarray:
    return by_quasar.std(axis=1) / np.sqrt(by_quasar.count(axis=1))


def main() -> None:
    found: dict[str, list[list[np.ndarray]]] = {}
    factors = []
    for fold in range(5):
        training = training_spectra(catalog()[catalog()["fold"] != fold])
        truths = [load(row) for row in scored()[scored()["fold"] == fold]]
        for seed in range(SEEDS):
            lines, errors, _ = train_uncalibrated(training, seed=seed)
            factors.append(overall_factor(fit_calibration(errors, lines.settings), errors, lines.settings))
            for name, model in variants(lines, errors).items():
                results = [compare_all(truths, model, *trial) for trial in TRIALS.values()]
                found.setdefault(name, [[] for _ in range(SEEDS)])[seed].append(np.array(results))

    report({name: np.array([np.hstack(folds) for folds in seeds]) for name, seeds in found.items()})
    print(f"The overall factor: {min(factors):.2f} to {max(factors):.2f}, median {np.median(factors):.2f}")


if __name__ == "__main__":
    main()

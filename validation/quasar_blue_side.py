"""Whether the default model's line is the intrinsic one: free of the forest, and of trends with redshift."""

import numpy as np
from astropy.table import Table

from lyacast.physics.constants import LYA_WAVELENGTH
from lyacast.physics.forest import mean_transmission
from lyacast.quasar.factor.train import train_factor_model
from lyacast.quasar.predict import predict_quasar, predict_quasars
from validation.quasar_accuracy import compare, scored
from validation.reference import catalog, fold_model, load, training_spectra

BLUE_RANGES = ((1170, 1190), (1190, 1206), (1206, 1216))
RED_RANGES = ((1218, 1224), (1224, 1234), (1234, 1248))
REDSHIFT_RANGES = ((0, 2), (2, 2.5), (2.5, 3.5), (3.5, 4.5), (4.5, 5.5), (5.5, 7))


def median_and_error(values: np.ndarray) -> str:
    """In per cent; the error of the median is from the quasars' own scatter."""
    values = 100 * values[np.isfinite(values)]
    low, median, high = np.percentile(values, [16, 50, 84])
    return f"{median:+.1f} ± {1.253 * (high - low) / 2 / np.sqrt(values.size):.1f}"


def excess(rows: Table, ranges: tuple[tuple[int, int], ...]) -> np.ndarray:
    """Observed mean flux over the predicted line times the mean transmission, less 1; (quasars, ranges)."""
    result = np.full((len(rows), len(ranges)), np.nan)
    for index, row in enumerate(rows):
        spectrum = load(row)
        line = predict_quasar(spectrum, fold_model(row["fold"]))
        rest = spectrum.wavelength / (1 + spectrum.z)
        forest = np.where(
            rest < LYA_WAVELENGTH, mean_transmission(spectrum.wavelength / LYA_WAVELENGTH - 1), 1
        )
        ratio = spectrum.flux / np.interp(rest, line.wavelength_rest, line.flux) / forest
        for column, (low, high) in enumerate(ranges):
            inside = (rest > low) & (rest < high) & (spectrum.ivar > 0)
            if inside.sum() >= 5:
                result[index, column] = ratio[inside].mean() - 1
    return result


def print_row(label: str, values: np.ndarray) -> None:
    print(f"| {label} | {len(values)} | " + " | ".join(map(median_and_error, values.T)) + " |")


def main() -> None:
    rows = catalog()[(catalog()["flag"] == "") & (catalog()["snr"] > 5)]
    hubble = rows[rows["survey"] == "hst_fos"]
    print("Observed / predicted − 1, in", BLUE_RANGES)
    print_row("HST, z < 1.7", excess(hubble, BLUE_RANGES))
    for low, high in ((2.2, 2.5), (2.5, 3.0)):
        print_row(f"z = {low}–{high}", excess(rows[(rows["z"] > low) & (rows["z"] < high)], BLUE_RANGES))
    centres = np.arange(1171.0, 1216, 2)
    inside = [compare(predict_quasar(load(r), fold_model(r["fold"])), load(r), centres)[1:3] for r in hubble]
    print("HST bins inside the 68% and 95% bands:", np.round(100 * np.nanmean(inside, axis=(0, 2))))

    print("Observed / predicted − 1, in", RED_RANGES)
    for low, high in REDSHIFT_RANGES:
        print_row(
            f"z = {low}–{high}", excess(scored()[(scored()["z"] > low) & (scored()["z"] < high)], RED_RANGES)
        )

    print("Trained on z > 3.5 over trained on z < 3.5, less 1, for the same quasars, in", RED_RANGES)
    tested = [load(row) for row in scored()[scored()["fold"] >= 3]]
    others = catalog()[catalog()["fold"] < 3]
    near, far = (
        predict_quasars(tested, train_factor_model(training_spectra(others[chosen]))).columns()
        for chosen in (others["z"] < 3.5, others["z"] > 3.5)
    )
    ratio, rest = far["flux"] / near["flux"] - 1, np.nanmax(near["wavelength_rest"], axis=0)
    print_row(
        "Folds 3 and 4", np.transpose([ratio[:, (rest > a) & (rest < b)].mean(axis=1) for a, b in RED_RANGES])
    )


if __name__ == "__main__":
    main()

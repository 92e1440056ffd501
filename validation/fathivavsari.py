"""The author's network on the reference quasars, and the band that lyacast gives it.

    python -m validation.fathivavsari [--predictions FILE.csv] [--write]

Coverage is out of fold: each quasar's band is fitted to the other four folds. --predictions writes those
predictions for scoring, and --write rebuilds the shipped band from every fold.
"""

import argparse

import numpy as np
from astropy.table import Table, vstack

from lyacast.io.model_file import ModelFile
from lyacast.provenance import provenance
from lyacast.quasar.network.calibration import fit_band
from lyacast.quasar.network.fathivavsari2020 import BAND_FILE, NAME, SHA256, read_weights
from lyacast.quasar.network.model import NetworkModel
from lyacast.quasar.network.train import make_examples
from lyacast.quasar.predict import predict_quasar
from lyacast.quasar.training.evaluate import evaluate_predictions
from validation.reference import catalog, load

MIN_SNR = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--predictions")
    parser.add_argument("--write", action="store_true")
    arguments = parser.parse_args()

    layers, rows = read_weights(), catalog()
    clean = rows[(rows["flag"] == "") & (rows["snr"] > MIN_SNR)]
    examples = make_examples(load(row) for row in clean)
    residuals, folds = examples.residuals(layers), np.asarray(clean["fold"])[examples.used]
    if arguments.write:
        record = {"spectra": len(residuals), "weights_sha256": SHA256}
        band = fit_band(residuals, examples.noise)
        ModelFile("quasar-network-band", band.to_arrays(), record).save(BAND_FILE, overwrite=True)
    print(f"The band rests on {len(residuals)} unflagged spectra with S/N > {MIN_SNR}.")

    models = {
        fold: NetworkModel(layers, fit_band(residuals[folds != fold], examples.noise[folds != fold]), {})
        for fold in set(folds)
    }
    scored = rows[rows["scored"] == 1]
    predictions = [predict_quasar(load(row), models[row["fold"]]) for row in scored]
    print(evaluate_predictions(predictions, meta=provenance(model=NAME)))
    if arguments.predictions:
        tables = [
            Table({"id": [name] * line.flux.size, **line.to_table().columns})
            for name, line in zip(scored["id"], predictions, strict=True)
        ]
        vstack(tables).write(arguments.predictions, overwrite=True)


if __name__ == "__main__":
    main()

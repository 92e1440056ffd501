"""The default model, out of fold, by the measure of Fathivavsari 2020, beside that paper's network.

python -m validation.paper_measure [FOLDER for the figures]
"""

import sys
from pathlib import Path

import numpy as np

from lyacast.plots.style import save_figure
from lyacast.provenance import provenance
from lyacast.quasar.predict import predict_quasar
from lyacast.quasar.training.evaluate import evaluate_predictions
from validation.reference import catalog, fold_model, load


def main(folders: list[str]) -> None:
    rows = catalog()[catalog()["scored"] == 1]
    spectra = [load(row) for row in rows]
    models = {
        "default": [fold_model(int(fold)) for fold in rows["fold"]],
        "fathivavsari2020": ["fathivavsari2020"] * len(rows),
    }
    # The paper's own sample is SDSS spectra of S/N > 15.
    samples = {"every scored spectrum": np.ones(len(rows), bool), "SDSS alone": rows["survey"] == "sdss"}
    print("The paper: a scatter of 6–12% and a mean within about 1% over 1210–1250 Å, on SDSS DR14.")
    for name, chosen in models.items():
        predictions = [predict_quasar(*pair) for pair in zip(spectra, chosen, strict=True)]
        for label, inside in samples.items():
            lines = [predictions[row] for row in np.flatnonzero(inside)]
            result = evaluate_predictions(lines, meta=provenance(model=name))
            print(f"\n{label}\n{result}")
            if folders and inside.all():
                save_figure(result.plot(), Path(folders[0], f"{name}_errors.png"))
                save_figure(result.plot_examples(), Path(folders[0], f"{name}_examples.png"))


if __name__ == "__main__":
    main(sys.argv[1:])

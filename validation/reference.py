"""The reference quasars, and default models that never saw one fold of them."""

import hashlib
import os
from functools import cache
from pathlib import Path

from astropy.table import Row, Table

from lyacast.io.model_file import read_model_file
from lyacast.io.spectra.read import read_spectrum
from lyacast.quasar import factor
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.factor.train import train_factor_model
from lyacast.spectrum import Spectrum

_CACHE = Path(__file__).parent.parent / "build" / "folds"
_HARMLESS_FLAGS = ("", "airglow")


def folder() -> Path:
    if "LYACAST_REFERENCE_DATA" not in os.environ:
        raise SystemExit("Set LYACAST_REFERENCE_DATA to the folder of reference data.")
    return Path(os.environ["LYACAST_REFERENCE_DATA"]) / "quasars"


@cache
def catalog() -> Table:
    table = Table.read(folder() / "catalog.csv")
    table["flag"] = table["flag"].filled("")
    return table


def load(row: Row) -> Spectrum:
    return read_spectrum(folder() / row["file"], z=float(row["z"])).replace(name=str(row["id"]))


def training_spectra(rows: Table) -> list[Spectrum]:
    """Those without known absorbers or artefacts, and from before reionization could have dimmed them."""
    return [load(row) for row in rows if row["flag"] in _HARMLESS_FLAGS and row["z"] < 7]


@cache
def fold_model(fold: int) -> FactorModel:
    """Trained on the other four folds, and kept until the model's code changes."""
    recipe = b"".join(file.read_bytes() for file in sorted(Path(factor.__file__).parent.glob("*.py")))
    path = _CACHE / f"{hashlib.sha256(recipe).hexdigest()[:12]}-{fold}.npz"
    if not path.exists():
        train_factor_model(training_spectra(catalog()[catalog()["fold"] != fold])).save(path, overwrite=True)
    return FactorModel(read_model_file(path), f"fold {fold}")

"""Rebuild the shipped default quasar model from the reference data."""

from lyacast.quasar.factor.train import train_factor_model
from lyacast.quasar.predict import SHIPPED_MODEL
from validation.reference import catalog, training_spectra

if __name__ == "__main__":
    model = train_factor_model(training_spectra(catalog()))
    model.save(SHIPPED_MODEL, overwrite=True)
    print(f"{model}, {SHIPPED_MODEL.stat().st_size / 1e6:.2f} MB")

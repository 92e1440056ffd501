"""Laying absorbers over real quasars, and scoring the fits. Settings were tuned on folds 0 and 1."""

import argparse
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Floats
from lyacast.estimate import Estimate
from lyacast.physics.constants import C_KMS
from lyacast.quasar.model import QuasarModel
from lyacast.quasar.predict import load_model
from lyacast.quasar.simulate import simulate_quasar
from lyacast.spectrum import Spectrum
from validation.reference import catalog, fold_model, load

TUNING_FOLDS, REPORTED_FOLDS = (0, 1), (2, 3, 4)


class Host(NamedTuple):
    """A quasar to lay an absorber over, the model that predicts it, and its own random stream."""

    spectrum: Spectrum
    model: QuasarModel
    rng: np.random.Generator


def arguments(description: str, studies: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("studies", nargs="*", default=studies, help=f"any of {', '.join(studies)}")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of fits")
    parser.add_argument("--tuning", action="store_true", help="use the quasars that settings were tuned on")
    return parser.parse_args()


def clean_rows(tuning: bool) -> Table:
    """Unflagged quasars with S/N > 7 and no catalogued absorber."""
    rows = catalog()
    rows = rows[(rows["scored"] == 1) & rows["z_abs"].mask]
    return rows[np.isin(rows["fold"], TUNING_FOLDS if tuning else REPORTED_FOLDS)]


def thick_forest(rows: Table) -> Table:
    """Those at z = 4.5–5.5 whose spectra reach well into the forest."""
    return rows[(rows["z"] > 4.5) & (rows["z"] < 5.5) & (rows["rest_min"] < 1150)]


def quasars(rows: Table, count: float) -> Iterator[Host]:
    """So many of the rows in a fixed random order, repeated if need be."""
    order = np.resize(np.random.default_rng(0).permutation(len(rows)), round(count))
    for number, row in enumerate(rows[order]):
        yield Host(load(row), fold_model(int(row["fold"])), np.random.default_rng([number, int(row["fold"])]))


def mock_quasars(count: int, *, z: float = 2.5, snr: float = 30) -> Iterator[Host]:
    """Quasars drawn from the default model, which therefore has no bias on them."""
    for seed in range(count):
        spectrum = simulate_quasar(z=z, snr=snr, seed=seed)
        yield Host(spectrum, load_model("default"), np.random.default_rng([seed, 1]))


def absorbed(
    spectrum: Spectrum, transmission: Floats, rng: np.random.Generator, added: Floats | float = 0.0
) -> Spectrum:
    """The spectrum through an absorber and a one-pixel σ of blur, with the noise that it hid put back."""
    transmission = gaussian_filter1d(transmission, 1.0)
    noise = (
        _errors(spectrum)
        * np.sqrt(np.maximum(1 - transmission**2, 0))
        * rng.standard_normal(transmission.size)
    )
    added = gaussian_filter1d(np.broadcast_to(added, noise.shape), 1.0)
    return spectrum.replace(flux=spectrum.flux * transmission + added + noise)


def degraded(spectrum: Spectrum, snr: float, rng: np.random.Generator) -> Spectrum:
    """With noise added down to this S/N in 69 km/s, over rest 1290–1450 Å."""
    red = (rest(spectrum) > 1290) & (rest(spectrum) < 1450) & (spectrum.ivar > 0)
    pixel = C_KMS * np.median(np.diff(np.log(spectrum.wavelength[red])))
    target = np.median(spectrum.flux[red]) / snr * np.sqrt(69 / pixel)
    extra = max(target**2 - np.median(1 / spectrum.ivar[red]), 0)
    flux = spectrum.flux + np.sqrt(extra) * rng.standard_normal(spectrum.flux.size)
    return spectrum.replace(flux=flux, ivar=spectrum.ivar / (1 + extra * spectrum.ivar))


def rest(spectrum: Spectrum) -> Floats:
    return spectrum.wavelength / (1 + spectrum.z)


class Recovery(NamedTuple):
    """Estimates against their truths, shape (fits,).

    Attributes:
        error: the median less the truth.
        sigma: half the width of the 68% interval.
        rank: the share of the draws below the truth.
    """

    error: Floats
    sigma: Floats
    rank: Floats

    @staticmethod
    def of(estimates: Sequence[Estimate], truths: Sequence[float]) -> "Recovery":
        return Recovery(
            np.array([estimate.median for estimate in estimates]) - truths,
            np.array([np.ptp(estimate.interval()) / 2 for estimate in estimates]),
            np.array([np.mean(e.samples < truth) for e, truth in zip(estimates, truths, strict=True)]),
        )

    def inside(self, level: float) -> float:
        """The share of the truths that lie inside the central interval of this level."""
        return float(np.mean(np.abs(self.rank - 0.5) < level / 2))

    @property
    def pulls(self) -> Floats:
        """Errors in units of their error bars, cut at 3 so that no one fit rules a mean."""
        return np.clip(self.error / np.maximum(self.sigma, 1e-9), -3, 3)

    @property
    def misfit(self) -> Floats:
        """Sizes of the pulls, scaled to average 1 if the error bars are right; more if they are narrow."""
        return np.abs(self.pulls) * np.sqrt(np.pi / 2)


def scores(estimates: Sequence[Estimate], truths: Sequence[float], digits: int = 3) -> str:
    """Errors of the medians, and how many truths lie inside the 68% and 95% intervals."""
    recovery = Recovery.of(estimates, truths)
    error = recovery.error
    return (
        f"n {error.size}, 68% within {np.quantile(np.abs(error), 0.68):.{digits}f}, "
        f"RMS {np.sqrt(np.mean(error**2)):.{digits}f}, bias: median {np.median(error):+.{digits}f}, "
        f"mean {error.mean():+.{digits}f}, inside 68%: {recovery.inside(0.68):.0%}, "
        f"95%: {recovery.inside(0.95):.0%}"
    )


def _errors(spectrum: Spectrum) -> Floats:
    return np.divide(1, np.sqrt(spectrum.ivar), out=np.zeros(spectrum.ivar.size), where=spectrum.ivar > 0)

"""A model's relative continuum error ε_C, as Davies et al. 2018 and Fathivavsari 2020 report it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.stats import sigma_clip
from astropy.table import Table

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.provenance import provenance
from lyacast.quasar.continuum import Continuum
from lyacast.quasar.model import DEFAULT_RED_MIN, QuasarModel
from lyacast.quasar.network.inputs import OUTPUT_GRID, fit_line_continuum
from lyacast.quasar.predict import ModelChoice, load_model, predict_quasars
from lyacast.quasar.prediction import QuasarPrediction, RefusedQuasar
from lyacast.quasar.training.sample import MIN_SNR, Skipped, Sources, StageProgress, select_sample, silent
from lyacast.result import Result
from lyacast.spectrum import Spectrum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WING = (OUTPUT_GRID >= 1210) & (OUTPUT_GRID <= 1250)  # where damping wings are measured

_MIN_SPECTRA = 5  # at a wavelength, for a scatter to be quoted
_EXAMPLES = 6
_CHUNK = 200
_RANGES = ((1170, 1210), (1210, 1250), (1250, 1290))


def clipped_moments(errors: Floats) -> tuple[Floats, Floats, Bools]:
    """Each column's mean and standard deviation after three rounds of 3σ clipping, and what was kept."""
    kept = sigma_clip(np.ma.masked_invalid(errors), sigma=3, maxiters=3, cenfunc="mean", axis=0)
    enough = kept.count(axis=0) >= _MIN_SPECTRA
    mean, scatter = (np.where(enough, m.filled(np.nan), np.nan) for m in (kept.mean(0), kept.std(0, ddof=1)))
    return mean, scatter, ~np.ma.getmaskarray(kept)


def wing_scatter(errors: Floats) -> float:
    """The clipped scatter of ε_C averaged over 1210–1250 Å, on which the paper chose its network."""
    return _average(clipped_moments(errors)[1][WING])


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """How predictions compare with each quasar's fitted continuum.

    Attributes:
        names: the spectra that were measured.
        errors: ε_C = prediction / continuum − 1, shape (spectra, pixels); NaN where either is unknown.
        mean, scatter: of ε_C at each wavelength, after three rounds of 3σ clipping.
        correlation: of the clipped ε_C between wavelengths.
        inside_68, inside_95: the share of continua within the model's band, at each wavelength.
        examples: a few predictions drawn at random, each with its continuum.
        skipped: the spectra that were left out, and why.
        meta: provenance.
        wavelength_rest: Å, shape (pixels,).

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=seed) for seed in range(8)]
        >>> lyacast.evaluate_quasar_model(quasars).errors.shape
        (8, 240)
    """

    names: tuple[str, ...]
    errors: Floats
    mean: Floats
    scatter: Floats
    correlation: Floats
    inside_68: Floats
    inside_95: Floats
    examples: tuple[tuple[QuasarPrediction, Continuum], ...]
    skipped: Skipped
    meta: Mapping[str, Any]

    wavelength_rest = OUTPUT_GRID
    _drawn_by = "quasar.training:plot_evaluation"

    @property
    def wing_scatter(self) -> float:
        """`scatter` averaged over 1210–1250 Å."""
        return _average(self.scatter[WING])

    def summary(self) -> str:
        lines = [
            f"Model '{self.meta['model']}' on {len(self.names):,} spectra: ε_C = prediction / continuum − 1, "
            "clipped at 3σ",
            f"{'rest Å':11}{'mean':>8}{'scatter':>9}{'least–most':>13}{'in 68%':>9}{'in 95%':>9}",
        ]
        for low, high in _RANGES:
            part = (low <= OUTPUT_GRID) & (high >= OUTPUT_GRID) & np.isfinite(self.scatter)
            if not part.any():
                lines.append(f"{low}–{high}  fewer than {_MIN_SPECTRA} spectra show their continuum here")
                continue
            scatter = self.scatter[part]
            extremes = f"{100 * scatter.min():.1f}–{scatter.max():.1%}"
            lines.append(
                f"{low}–{high}  {self.mean[part].mean():+8.1%}{scatter.mean():9.1%}{extremes:>13}"
                f"{self.inside_68[part].mean():9.0%}{self.inside_95[part].mean():9.0%}"
            )
        if np.isfinite(self.scatter[OUTPUT_GRID[WING][0] > OUTPUT_GRID]).any():
            lines.append(
                "In the forest the fitted continuum errs too, which adds scatter and lowers coverage."
            )
        if seen := self.meta["settings"].get("trained_on_included"):
            lines.append(f"Warning: the model trained on {seen:,} of these, so the error is too flattering.")
        return "\n".join([*lines, str(self.skipped)] if self.skipped.counts else lines)

    def to_table(self, *, correlation: bool = False) -> Table:
        """A row a wavelength.

        Args:
            correlation: add the correlation matrix, as a two-dimensional column.
        """
        columns = {"wavelength_rest": OUTPUT_GRID, "spectra": np.isfinite(self.errors).sum(axis=0)}
        for name in ("mean", "scatter", "inside_68", "inside_95"):
            columns[name] = getattr(self, name)
        if correlation:
            columns["correlation"] = self.correlation
        return Table(columns, units={"wavelength_rest": "Angstrom"}, meta=dict(self.meta))

    def plot(self, *, examples: bool = False) -> Figure:
        """Draw ε_C, the band's coverage and the correlation matrix (figure 4 of Fathivavsari 2020).

        Args:
            examples: draw the example predictions instead.
        """
        return self._draw(examples=examples)

    def plot_examples(self) -> Figure:
        """Draw the example predictions (figure 5 of Fathivavsari 2020)."""
        return self.plot(examples=True)


def evaluate_quasar_model(
    sources: Sources,
    model: ModelChoice = "default",
    *,
    options: SpectrumOptions | None = None,
    red_min: float = DEFAULT_RED_MIN,
    min_snr: float = MIN_SNR,
    keep_flagged: bool = False,
    keep_trained: bool = False,
    seed: int = 0,
    progress: StageProgress = silent,
) -> Evaluation:
    """Measure a model's predictions against each quasar's fitted continuum.

    Args:
        sources: a file, folder, glob or @list, several of them, or spectra in memory. Files are streamed,
            never held together.
        model: "default", "fathivavsari2020", a model file's path or a trained model.
        options: how to read the files. Its catalogue also gives flags, and tells repeats of one quasar.
        min_snr: the least median S/N over rest 1290–1450 Å, in an SDSS pixel of 69 km/s.
        keep_flagged: also take what the catalogue flags, such as BAL quasars, or does not list.
        red_min: the model reads nothing at or below this rest wavelength; 1230 to 1350 Å.
        keep_trained: also take quasars that the model's file lists as trained on, which flatters it.
        seed: picks the examples.
        progress: called with a stage's name and its fraction done.

    Returns:
        The relative continuum error ε_C and the band's coverage, against wavelength.

    Raises:
        InputError: for a bad setting or model, or with fewer than 5 spectra that can be measured.

    Example:
        >>> import lyacast
        >>> quasars = [lyacast.simulate_quasar(seed=seed) for seed in range(8)]
        >>> lyacast.evaluate_quasar_model(quasars).wing_scatter < 0.2
        True
    """
    model = load_model(model)
    sample = select_sample(sources, options, min_snr=min_snr, keep_flagged=keep_flagged, progress=progress)
    unseen = sample.unseen_by(model)
    seen = len(sample) - len(unseen)
    if not keep_trained:
        if not unseen:
            raise InputError(
                f"The model trained on all {seen:,} usable spectra, so its error on them would be too "
                "flattering. Give other quasars, or measure these anyway with `keep_trained=True`."
            )
        sample = unseen
    meta = provenance(
        model=model.name,
        checksum=model.checksum,
        seed=seed,
        red_min=red_min,
        min_snr=min_snr,
        keep_flagged=keep_flagged,
        trained_on_included=seen if keep_trained else 0,
    )
    predictions = predict_each(sample.stream("Evaluating", progress), model, red_min)
    return evaluate_predictions(predictions, meta=meta, skipped=sample.skipped, seed=seed)


def predict_each(
    spectra: Iterable[Spectrum], model: QuasarModel, red_min: float = DEFAULT_RED_MIN
) -> Iterator[QuasarPrediction | RefusedQuasar]:
    """Each spectrum's prediction or refusal, holding only a chunk in memory."""
    stream = iter(spectra)
    while chunk := list(islice(stream, _CHUNK)):
        yield from predict_quasars(chunk, model, red_min)


def evaluate_predictions(
    predictions: Iterable[QuasarPrediction | RefusedQuasar],
    *,
    meta: Mapping[str, Any],
    skipped: Skipped | None = None,
    seed: int = 0,
) -> Evaluation:
    """Hold predictions, which may come from several models' folds, against their spectra's continua."""
    rng = np.random.default_rng(seed)
    left_out: Counter[str] = Counter()
    names, rows, examples = [], [], []
    inside = np.zeros((2, OUTPUT_GRID.size))
    reason = ""
    for prediction in predictions:
        if isinstance(prediction, RefusedQuasar):
            left_out["refused by the model"] += 1
            reason = f" The last refusal: {prediction.error()}"
            continue
        try:
            continuum = fit_line_continuum(prediction.spectrum)
        except InputError:
            left_out["without a continuum at Lyα"] += 1
            continue
        truth = continuum.at(OUTPUT_GRID)
        flux, low_68, high_68, low_95, high_95 = (
            np.interp(OUTPUT_GRID, prediction.wavelength_rest, curve)
            for curve in (prediction.flux, *prediction.interval(0.68), *prediction.interval(0.95))
        )
        names.append(prediction.spectrum.name)
        rows.append((flux / truth - 1).astype(np.float32))
        inside += [(low_68 <= truth) & (truth <= high_68), (low_95 <= truth) & (truth <= high_95)]
        examples.append((rng.random(), prediction, continuum))
        examples = sorted(examples, key=lambda example: example[0])[:_EXAMPLES]
    skipped = (skipped or Skipped()) + Skipped(left_out)
    if len(rows) < _MIN_SPECTRA:
        raise InputError(
            f"Only {len(rows)} spectra could be measured; give at least {_MIN_SPECTRA}. {skipped}{reason}"
        )

    errors = np.array(rows)
    mean, scatter, kept = clipped_moments(errors)
    inside_68, inside_95 = np.where(np.isfinite(scatter), inside / np.isfinite(errors).sum(0).clip(1), np.nan)
    chosen = tuple(example[1:] for example in examples)
    correlation = _correlation(errors - mean, kept)
    return Evaluation(
        tuple(names), errors, mean, scatter, correlation, inside_68, inside_95, chosen, skipped, meta
    )


def _correlation(deviations: Floats, kept: Bools) -> Floats:
    """Between each pair of wavelengths, over the spectra that kept both."""
    values = np.where(kept, deviations, 0).astype(float)
    squares = (values**2).T @ kept
    with np.errstate(invalid="ignore", divide="ignore"):
        return values.T @ values / np.sqrt(squares * squares.T)


def _average(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if known.size else np.nan

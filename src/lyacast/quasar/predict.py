"""Predicting a quasar's intrinsic Lyα line."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.io.model_file import PACKAGED_DATA, read_model_file
from lyacast.io.spectra.hints import coverage_hint
from lyacast.io.spectra.read import as_spectrum
from lyacast.quasar.factor.model import FactorModel
from lyacast.quasar.impostors import impostors
from lyacast.quasar.model import DEFAULT_RED_MIN, RED_MIN_RANGE, Forecast, QuasarModel, SpectrumLike
from lyacast.quasar.network.fathivavsari2020 import load_fathivavsari
from lyacast.quasar.network.model import NetworkModel
from lyacast.quasar.prediction import QuasarPrediction, QuasarPredictions, RefusedQuasar
from lyacast.spectrum import Spectrum

ModelChoice = str | Path | QuasarModel
SHIPPED_MODEL = PACKAGED_DATA / "quasar_default.npz"
_ROWS_AT_ONCE = 64  # Few enough that the working arrays stay in the processor's cache.
_NO_REDSHIFT = "No redshift. Give one with `z=` or `SpectrumOptions(catalog=)`."
_STAND_IN = Spectrum([4000.0, 4001.0, 4002.0], [1.0, 1.0, 1.0], ivar=[1.0, 1.0, 1.0], z=0.0)


def predict_quasar(
    spectrum: SpectrumLike,
    model: ModelChoice = "default",
    red_min: float = DEFAULT_RED_MIN,
    *,
    z: float | None = None,
    z_err: float | None = None,
) -> QuasarPrediction:
    """Predict the Lyα line that a quasar emitted, from the red side of its spectrum.

    Args:
        spectrum: a Spectrum, a specutils Spectrum or a file's path.
        model: "default", "fathivavsari2020", a model file's path or a trained model.
        red_min: nothing at or below this rest wavelength is read; 1230 to 1350 Å.
        z: the redshift, in place of the spectrum's own.
        z_err: its 1σ error (in z, not km/s), in place of the spectrum's own.

    Returns:
        The line with its correlated errors, in the spectrum's flux unit.

    Raises:
        InputError: for a bad setting or file, or a spectrum with no redshift, no red side, no signal or no
            quasar emission lines. Its `kind` tells these apart.

    Example:
        >>> import lyacast
        >>> line = lyacast.predict_quasar(lyacast.simulate_quasar(seed=1))
        >>> line.flux.shape, line.flags
        ((281,), ())
    """
    given = as_spectrum(spectrum, z=z)
    line = predict_quasars([given if z_err is None else given.replace(z_err=z_err)], model, red_min)[0]
    if isinstance(line, RefusedQuasar):
        raise line.error()
    return line


def predict_quasars(
    spectra: Iterable[SpectrumLike], model: ModelChoice = "default", red_min: float = DEFAULT_RED_MIN
) -> QuasarPredictions:
    """As `predict_quasar`, for many spectra and much faster. One that the model refuses costs no other.

    Args:
        spectra: each a Spectrum, a specutils Spectrum or a file's path.
        model: "default", "fathivavsari2020", a model file's path or a trained model.
        red_min: nothing at or below this rest wavelength is read; 1230 to 1350 Å.

    Returns:
        An entry for every spectrum, in order. Its `status` is "ok", or why it was refused.

    Raises:
        InputError: for a bad setting or a file that cannot be read.

    Example:
        >>> import lyacast
        >>> quasar = lyacast.simulate_quasar(seed=1)
        >>> lines = lyacast.predict_quasars([quasar, quasar.replace(z=None), quasar])
        >>> [line.status == "ok" for line in lines]
        [True, False, True]
    """
    if not RED_MIN_RANGE[0] <= red_min <= RED_MIN_RANGE[1]:
        raise InputError("`red_min=` must be a rest wavelength from {:g} to {:g} Å.".format(*RED_MIN_RANGE))
    loaded, given = load_model(model), [as_spectrum(spectrum) for spectrum in spectra]
    # A stand-in keeps the row of a spectrum without a redshift, and gives an empty list its shapes.
    rows = [_STAND_IN if spectrum.z is None else spectrum for spectrum in given] or [_STAND_IN]
    starts = range(0, len(rows), _ROWS_AT_ONCE)
    parts = [_screened(loaded, rows[start : start + _ROWS_AT_ONCE], red_min) for start in starts]
    refusals = {
        start + row: _explained(refusal, given[start + row])
        for start, part in zip(starts, parts, strict=True)
        for row, refusal in part.refusals.items()
        if given
    }
    return QuasarPredictions(given, loaded, red_min, _joined(parts, len(given), refusals))


def _screened(model: QuasarModel, spectra: Sequence[Spectrum], red_min: float) -> Forecast:
    forecast = model.forecast(spectra, red_min)
    refused = impostors(spectra, forecast, _shipped(), red_min, every_row=isinstance(model, NetworkModel))
    return replace(forecast, refusals=forecast.refusals | refused)


def _explained(refusal: InputError, spectrum: Spectrum) -> InputError:
    if spectrum.z is None:
        return InputError(_NO_REDSHIFT, Refusal.NO_REDSHIFT)
    hint = coverage_hint(spectrum) if refusal.kind is Refusal.NO_COVERAGE else ""
    return InputError(f"{refusal} {hint}".strip(), refusal.kind)


def _joined(parts: Sequence[Forecast], size: int, refusals: dict[int, InputError]) -> Forecast:
    log_flux = np.concatenate([part.log_flux for part in parts])[:size]
    modes = np.concatenate([part.error_modes for part in parts])[:size]
    log_flux[list(refusals)], modes[list(refusals)] = np.nan, np.nan
    flags = {name: np.concatenate([part.flags[name] for part in parts])[:size] for name in parts[0].flags}
    return Forecast(parts[0].wavelength_rest, log_flux, modes, parts[0].dof, flags, refusals)


def load_model(model: ModelChoice) -> QuasarModel:
    """Open a quasar model.

    Args:
        model: "default", "fathivavsari2020" or a model file's path. A model is returned as it is.

    Returns:
        What `predict_quasar` and the absorber fits take as their model, with its `name` and `checksum`.

    Raises:
        InputError: if there is no such model, or its file is damaged, of a later format or of another kind.

    Example:
        >>> import lyacast
        >>> lyacast.load_model("default")
        <quasar model default: 478 training spectra>
    """
    if not isinstance(model, str | Path):
        return model
    if model in ("default", "fathivavsari2020"):
        return _load(str(model), None)
    if not Path(model).is_file():
        raise InputError(
            f"No model {model}. Give default, fathivavsari2020 or the path of a model file.",
            Refusal.UNREADABLE,
        )
    return _load(str(Path(model).resolve()), Path(model).stat().st_mtime_ns)


@cache
def _shipped() -> FactorModel:
    return FactorModel(read_model_file(SHIPPED_MODEL), "default")


@lru_cache(maxsize=8)
def _load(source: str, modified: int | None) -> QuasarModel:
    """`modified` makes a file that was replaced load afresh."""
    if source == "default":
        return _shipped()
    if source == "fathivavsari2020" or source.lower().endswith((".h5", ".hdf5")):
        return load_fathivavsari(None if modified is None else source)
    file = read_model_file(source)
    if file.kind == FactorModel.KIND:
        return FactorModel(file, Path(source).name)
    if file.kind == NetworkModel.KIND:
        return NetworkModel.from_file(file, Path(source).name)
    raise InputError(f"{source} holds a {file.kind} model, not a quasar model.")

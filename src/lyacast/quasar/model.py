"""What any quasar model provides."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Protocol

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError
from lyacast.spectrum import Spectrum

DEFAULT_RED_MIN = 1260.0  # rest Å
RED_MIN_RANGE = (1230.0, 1350.0)
UNKNOWN_Z_ERR_KMS = 500.0  # the 1σ error taken for a redshift that comes without one


class _SpecutilsSpectrum(Protocol):
    @property
    def spectral_axis(self) -> object: ...


SpectrumLike = Spectrum | str | PathLike[str] | _SpecutilsSpectrum


@dataclass(frozen=True)
class Forecast:
    """A model's prediction for several spectra: ln flux = `log_flux` + ξ @ `error_modes`.

    Attributes:
        wavelength_rest: Å, shape (pixels,).
        log_flux: ln of the median flux in each spectrum's unit, shape (spectra, pixels).
        error_modes: shape (spectra, modes, pixels).
        dof: ξ is a multivariate Student t of unit scale with this many degrees of freedom.
        flags: for each reason to distrust a prediction, the spectra it applies to.
        refusals: row → why that spectrum has no prediction, with the kind of refusal. Its arrays
            then mean nothing.
    """

    wavelength_rest: Floats
    log_flux: Floats
    error_modes: Floats
    dof: float
    flags: dict[str, Bools]
    refusals: dict[int, InputError]


class QuasarModel(Protocol):
    """Anything that `predict_quasar` and the absorber fits take as their model."""

    @property
    def name(self) -> str: ...

    @property
    def checksum(self) -> str: ...

    @property
    def windows(self) -> Sequence[tuple[float, float]]:
        """The rest-frame ranges that the model reads, before the cut at `red_min`."""

    def forecast(self, spectra: Sequence[Spectrum], red_min: float) -> Forecast:
        """Predict from rest wavelengths above `red_min`. Every spectrum has a redshift."""

"""Scaling each spectrum's errors to the size that held-out spectra like it showed."""

from dataclasses import dataclass

import numpy as np

from lyacast.arrays import Floats
from lyacast.quasar.factor.grid import box_sum, span, times
from lyacast.quasar.factor.line import RawLines

_PEAK = span(1208, 1222)
_WING = span(1218, 1250)
_NEAR = span(1260, 1345)
_FLOOR = span(1275, 1295)


def traits(raw: RawLines) -> Floats:
    """What the size of the error may depend on, shape (spectra, traits); the first is a constant."""
    strength = raw.log_flux[:, _PEAK].mean(axis=1) - raw.log_flux[:, _FLOOR].mean(axis=1)
    nominal = np.sqrt(np.square(raw.modes[:, _WING]).sum(axis=2).mean(axis=1))
    return np.column_stack(
        [
            np.ones(len(strength)),
            np.clip(strength, 0, 2.5) - 1.2,
            np.log(raw.novelty + 0.3) + 0.3,
            np.clip(np.log(nominal / 0.09), -1, 0.5),
            np.sqrt(raw.rejected_share) - 0.2,
            (box_sum(raw.red.weight, 9)[:, _NEAR] == 0).mean(axis=1),
            np.log(raw.red.spacing),
            np.log(np.clip(raw.red.signal_to_noise, 5, 100) / 30) / 2,
        ]
    )


@dataclass(frozen=True)
class Band:
    """ln(error scale) = traits @ `response`, on the line's bins; errors are Student t with `dof`."""

    response: Floats
    dof: float

    def modes(self, raw: RawLines) -> Floats:
        return raw.modes * np.exp(times(traits(raw), self.response))[..., None]

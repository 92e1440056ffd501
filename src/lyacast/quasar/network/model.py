"""A dense network from the Si IV, C IV and C III] lines to Lyα (Fathivavsari 2020), run in numpy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from lyacast.arrays import Floats
from lyacast.errors import InputError, Refusal
from lyacast.io.model_file import ModelFile
from lyacast.quasar.model import Forecast
from lyacast.quasar.network.calibration import NetworkBand
from lyacast.quasar.network.inputs import INPUT_GRID, MAX_RED_MIN, OUTPUT_GRID, WINDOWS, prepare_inputs
from lyacast.spectrum import Spectrum

Layers = Sequence[tuple[Floats, Floats]]  # each layer's weights (inputs, outputs) and biases

_MIN_OUTPUT = 0.05  # of the power law: the last layer is linear, and can go negative on a strange input
_FAINT_OUTPUT = 0.5  # no quasar's line lies this far below its own continuum
_MIN_PEAK = 1.08  # C IV over the power law; a star or noise has no line
_MAX_ABSORBED = 0.22


def run_layers(layers: Layers, features: Floats) -> Floats:
    """Flux over the power law, shape (spectra, 240): ReLU layers, then a linear one."""
    for weights, biases in layers[:-1]:
        features = np.maximum(features @ weights + biases, 0)
    weights, biases = layers[-1]
    return np.maximum(features @ weights + biases, _MIN_OUTPUT)


@dataclass(frozen=True, repr=False, eq=False)
class NetworkModel:
    """A network with the band that was measured for it. `metadata` says how it was trained."""

    KIND: ClassVar[str] = "quasar-network"

    layers: Layers
    band: NetworkBand
    metadata: Mapping[str, Any]
    name: str = "trained"
    windows = WINDOWS

    @classmethod
    def from_file(cls, file: ModelFile, name: str = "trained") -> Self:
        count = sum(key.startswith("weights_") for key in file.arrays)
        try:
            layers = [(file.arrays[f"weights_{i}"], file.arrays[f"biases_{i}"]) for i in range(count)]
            model = cls(layers, NetworkBand.from_arrays(file.arrays), file.metadata, name)
            run_layers(layers, np.ones(INPUT_GRID.size)) @ model.band.modes.T
        except (KeyError, IndexError, ValueError) as error:
            raise InputError(
                f"This {file.kind} file does not hold a whole network. Train it again.", Refusal.UNREADABLE
            ) from error
        return model

    @property
    def file(self) -> ModelFile:
        arrays = self.band.to_arrays()
        for i, (weights, biases) in enumerate(self.layers):
            arrays |= {f"weights_{i}": weights, f"biases_{i}": biases}
        return ModelFile(self.KIND, arrays, self.metadata)

    @cached_property
    def checksum(self) -> str:
        return self.file.checksum

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        self.file.save(path, overwrite=overwrite)

    def forecast(self, spectra: Sequence[Spectrum], red_min: float) -> Forecast:
        if red_min > MAX_RED_MIN:
            raise InputError(
                f"The network is normalised at rest 1280–1290 Å, which `red_min={red_min:g}` hides. "
                f"Give at most {MAX_RED_MIN:g}, or use the default model."
            )
        features = np.ones((len(spectra), INPUT_GRID.size))
        power_law = np.ones((len(spectra), OUTPUT_GRID.size))
        noise, absorbed, gaps = np.zeros((3, len(spectra)))
        refusals = {}
        for row, spectrum in enumerate(spectra):
            try:
                inputs = prepare_inputs(spectrum)
            except InputError as error:
                refusals[row] = error
                continue
            features[row], power_law[row] = inputs.features, inputs.power_law
            noise[row], absorbed[row], gaps[row] = inputs.noise, inputs.absorbed, inputs.has_gaps

        output = run_layers(self.layers, features)
        carbon = features[:, (INPUT_GRID > 1525) & (INPUT_GRID < 1565)].max(axis=1)
        flags = {
            "low_signal": noise > self.band.max_noise,
            "bal_like": absorbed > _MAX_ABSORBED,
            "gaps": gaps > 0,
            "unlike_training": (carbon < _MIN_PEAK) | (output.min(axis=1) < _FAINT_OUTPUT),
        }
        modes = np.concatenate([self.band.error_modes(noise), _redshift_mode(output, spectra)], axis=1)
        return Forecast(OUTPUT_GRID, np.log(output * power_law), modes, self.band.dof, flags, refusals)

    def __repr__(self) -> str:
        sizes = [INPUT_GRID.size, *(biases.size for _, biases in self.layers)]
        return f"NetworkModel({self.name!r}, {'-'.join(map(str, sizes))})"


def _redshift_mode(output: Floats, spectra: Sequence[Spectrum]) -> Floats:
    """The change in ln flux when the line slides by its `z_err`, shape (spectra, 1, pixels)."""
    mode = np.zeros((len(spectra), 1, OUTPUT_GRID.size))
    for row, (line, spectrum) in enumerate(zip(np.log(output), spectra, strict=True)):
        if spectrum.z_err and spectrum.z is not None:
            shift = OUTPUT_GRID * spectrum.z_err / (1 + spectrum.z)
            blueward, redward = (np.interp(OUTPUT_GRID + step, OUTPUT_GRID, line) for step in (shift, -shift))
            mode[row, 0] = (redward - blueward) / 2
    return mode

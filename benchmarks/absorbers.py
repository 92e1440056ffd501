"""Absorber fits against emcee on the same posterior, over the absorber and every continuum mode."""

import time
from collections.abc import Iterator

import emcee
import numpy as np

from benchmarks.timing import Comparison, best_seconds
from lyacast.arrays import Floats
from lyacast.inference.absorbers.chains import AbsorberDraws, sample
from lyacast.inference.absorbers.dla import model as dla_model
from lyacast.inference.absorbers.dla.fit import fit_dla
from lyacast.inference.absorbers.exploration import explore
from lyacast.inference.absorbers.posterior import Absorber, AbsorberPosterior, to_parameters
from lyacast.inference.absorbers.settings import SETTINGS
from lyacast.inference.absorbers.sightline import prepare_sightline
from lyacast.inference.absorbers.wing import fit as wing
from lyacast.inference.absorbers.wing.igm import UniformIgm
from lyacast.physics.igm import damping_wing_depth
from lyacast.physics.voigt import voigt_depth
from lyacast.quasar.simulate import simulate_quasar
from lyacast.spectrum import Spectrum

WALKERS, STEPS = 64, 8000
TRUSTED_LENGTH = 50  # autocorrelation times, below which emcee refuses to vouch for a chain


def problem(kind: str, modes: int = SETTINGS.modes) -> tuple[Spectrum, AbsorberPosterior, Absorber]:
    """A simulated quasar behind a DLA of unknown redshift ("dla") or a half-neutral IGM ("wing")."""
    clear = simulate_quasar(z=3.0, snr=1e4, seed=1)
    if kind == "dla":
        spectrum, depth = clear, voigt_depth(clear.wavelength, 2.995, 21.0)
    else:
        spectrum = clear.replace(wavelength=clear.wavelength / 4 * 8.5, z=7.5)
        depth = damping_wing_depth(spectrum.wavelength, 7.46, 6, 0.5)
    error = np.full(depth.size, np.median(clear.flux) / 10)
    flux = spectrum.flux * np.exp(-depth) + error * np.random.default_rng(0).standard_normal(depth.size)
    spectrum = spectrum.replace(flux=flux, ivar=error**-2)
    far_wing = dla_model.far_wing if kind == "dla" else wing.far_wing
    sightline = prepare_sightline(spectrum, far_wing, model="default", red_min=1260, modes=modes)
    if kind == "dla":
        cloud = dla_model.Cloud(dla_model.searched_velocities(sightline))
        return spectrum, AbsorberPosterior(sightline), dla_model.Clouds(sightline, (cloud,))
    return spectrum, AbsorberPosterior(sightline), UniformIgm(sightline, wing.DEFAULT_ZONE, 6.0)


def ours(posterior: AbsorberPosterior, absorber: Absorber, seed: int = 0) -> AbsorberDraws:
    rng = np.random.default_rng(seed)
    return sample(posterior, explore(posterior, absorber, rng), rng)


def with_emcee(
    posterior: AbsorberPosterior, start: AbsorberDraws, walkers: int, steps: int
) -> tuple[Floats, float]:
    """Draws of the absorber's parameters, and the autocorrelation time.

    emcee gets every help: our vectorised likelihood, and a small ball at the posterior's centre to start.
    """
    size = start.points.shape[1]

    def log_posterior(state: Floats) -> Floats:
        points, xi = state[:, :size], state[:, size:]
        return posterior.log_density(posterior.bin(start.absorber, points), xi) - 0.5 * (points**2).sum(
            axis=1
        )

    states = np.hstack([start.points, start.xi])
    scatter = np.random.default_rng(1).standard_normal((walkers, states.shape[1]))
    sampler = emcee.EnsembleSampler(walkers, states.shape[1], log_posterior, vectorize=True)
    sampler.random_state = np.random.RandomState(1).get_state()
    sampler.run_mcmc(states.mean(axis=0) + 0.1 * states.std(axis=0) * scatter, steps)
    chain = sampler.get_chain(discard=steps // 4)[..., :size]
    memory = float(emcee.autocorr.integrated_time(chain, tol=0).max())
    return to_parameters(start.absorber, chain[::10].reshape(-1, size)), memory


def measure() -> Iterator[Comparison]:
    yield _compare("dla", "One DLA's posterior (log N, z, continuum)")
    yield _compare("wing", "One damping wing's posterior (x_HI, edge, continuum)")


def _compare(kind: str, job: str) -> Comparison:
    spectrum, posterior, absorber = problem(kind)
    draws, begun = ours(posterior, absorber), time.perf_counter()
    theirs, memory = with_emcee(posterior, draws, WALKERS, STEPS)
    seconds = time.perf_counter() - begun
    quantiles = [np.quantile(values[:, 0], [0.16, 0.5, 0.84]) for values in (draws.parameters, theirs)]
    gap = np.abs(quantiles[0] - quantiles[1]).max() / theirs[:, 0].std()
    whole = best_seconds(lambda: (fit_dla if kind == "dla" else wing.fit_damping_wing)(spectrum))
    return Comparison(
        job,
        f"emcee, {WALKERS} walkers for {STEPS:,} steps",
        best_seconds(lambda: ours(posterior, absorber)),
        seconds,
        target=20,
        note=f"quantiles agree to {gap:.2f} σ; emcee ran {STEPS / memory:.0f} of the {TRUSTED_LENGTH} "
        f"autocorrelation times that it asks for; the whole fit, with rival models, takes {whole:.2f} s",
    )

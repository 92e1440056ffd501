"""Wings laid over real quasars moved to z = 7.5: `python -m validation.wing [STUDY...] [--scale S]`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Floats
from lyacast.inference.absorbers.wing.combine import combine_damping_wings
from lyacast.inference.absorbers.wing.fit import DEFAULT_VELOCITY, fit_damping_wing
from lyacast.inference.absorbers.wing.igm import PATCH_LENGTH
from lyacast.inference.absorbers.wing.result import WingFit
from lyacast.physics.constants import C_KMS, LYA_WAVELENGTH
from lyacast.physics.cosmology import hubble
from lyacast.physics.igm import damping_wing_depth
from lyacast.physics.voigt import voigt_depth
from validation.injection import (
    Host,
    Recovery,
    absorbed,
    arguments,
    clean_rows,
    degraded,
    quasars,
    rest,
    scores,
)

Z, Z_END = 7.5, 6.0
Z_PER_MPC = float(hubble(Z)) / C_KMS  # comoving


class Trial(NamedTuple):
    fit: WingFit
    x_hi: float
    depth: float


def trials(
    hosts: Iterable[Host], *, igm: str = "uniform", proximity: bool = False, x_hi: float | None = None
) -> Iterator[Trial]:
    for spectrum, model, rng in hosts:
        truth = rng.uniform() if x_hi is None else x_hi
        z_edge = Z - rng.uniform(0.5, 5) * (1 + Z) * Z_PER_MPC
        spectrum = spectrum.replace(wavelength=rest(spectrum) * (1 + Z), z=Z)
        wavelength = np.append(
            spectrum.wavelength, LYA_WAVELENGTH * (1 + Z) * np.exp(DEFAULT_VELOCITY / C_KMS)
        )
        if igm == "uniform":
            depth = damping_wing_depth(wavelength, z_edge, Z_END, truth)
        else:
            depth = _patchy_depth(wavelength, z_edge, truth, rng)
        resonant = _proximity_depth(rest(spectrum), rng) if proximity else 0
        spectrum = absorbed(spectrum, np.exp(-depth[:-1] - resonant), rng)
        spectrum = degraded(spectrum, 10, rng) if proximity else spectrum
        yield Trial(fit_damping_wing(spectrum, igm=igm, model=model), truth, depth[-1])


def recovery(results: list[Trial]) -> Recovery:
    """Of the wing's optical depth, which the prior on x_HI shapes less than it does x_HI."""
    return Recovery.of([trial.fit.optical_depth for trial in results], [trial.depth for trial in results])


def _patchy_depth(wavelength: Floats, z: float, x_hi: float, rng: np.random.Generator) -> Floats:
    """Every patch summed, where the fit follows only the first."""
    depth, neutral = np.zeros(wavelength.size), rng.uniform() < x_hi
    while z > Z_END:
        end = max(z - rng.exponential(PATCH_LENGTH / (1 - x_hi if neutral else x_hi)) * Z_PER_MPC, Z_END)
        depth += damping_wing_depth(wavelength, z, end, 1) if neutral else 0
        z, neutral = end, not neutral
    return depth


def _proximity_depth(wavelength: Floats, rng: np.random.Generator) -> Floats:
    """A lognormal forest whose depth grows as distance squared, and reaches 1 at 1000–3000 km/s."""
    distance = np.maximum(-C_KMS * np.log(wavelength / LYA_WAVELENGTH), 0)
    field = gaussian_filter1d(rng.standard_normal(wavelength.size), 1.0)
    return (distance / rng.uniform(1000, 3000)) ** 2 * np.exp(1.2 * field / field.std())


def report(title: str, results: list[Trial]) -> None:
    fits = [trial.fit for trial in results]
    print(f"{title}\n  x_HI: {scores([fit.x_hi for fit in fits], [t.x_hi for t in results])}")
    print(f"  depth: {scores([fit.optical_depth for fit in fits], [t.depth for t in results])}")
    _tally(fits)


def mimics(rows: Table, count: float) -> None:
    """A metal-free DLA in an IGM with no wing of its own, and no light from behind the DLA."""
    fits = []
    for spectrum, model, rng in quasars(rows, count):
        spectrum = spectrum.replace(wavelength=rest(spectrum) * (1 + Z), z=Z)
        z_abs = Z - rng.uniform(0, 3000) / C_KMS * (1 + Z)
        depth = voigt_depth(spectrum.wavelength, z_abs, rng.uniform(20.3, 21.5))
        through = np.exp(-depth) * (spectrum.wavelength > LYA_WAVELENGTH * (1 + z_abs))
        fits.append(fit_damping_wing(absorbed(spectrum, through, rng), model=model))
    print("A DLA and no wing")
    _tally(fits)
    print(f"  wings claimed without naming a DLA: {sum(f.status == 'wing' and not f.dla for f in fits)}")


def combined(rows: Table, count: float) -> None:
    """Groups of ten quasars that share one x_HI."""
    truths = (np.arange(max(round(count), 1)) + 0.5) / max(round(count), 1)
    order = np.resize(np.random.default_rng(1).permutation(len(rows)), (truths.size, 10))
    groups = [
        [t.fit for t in trials(quasars(rows[some], 10), x_hi=x)]
        for some, x in zip(order, truths, strict=True)
    ]
    print(f"Ten quasars combined\n  x_HI: {scores([combine_damping_wings(g).x_hi for g in groups], truths)}")


def ionised(rows: Table, count: float) -> None:
    rows = rows[(rows["z"] > 4) & (rows["z"] < 5.3)]
    fits = [fit_damping_wing(s, model=model) for s, model, _ in quasars(rows, min(count, len(rows)))]
    print(f"z = 4–5.3, as observed: largest median x_HI {max(fit.x_hi.median for fit in fits):.2f}")
    _tally(fits)


def _tally(fits: list[WingFit]) -> None:
    print(
        f"  status: {dict(Counter(str(fit.status) for fit in fits))}; a DLA as good: "
        f"{sum(bool(fit.dla) for fit in fits)}; not converged: {sum(not fit.converged for fit in fits)}",
        flush=True,
    )


def main() -> None:
    options = arguments(__doc__, ["uniform", "proximity", "patchy", "mimics", "combined", "ionised"])
    rows, scale = clean_rows(options.tuning), options.scale
    hosts = rows[rows["z"] < 5.3]  # later, so that they have no wing of their own
    studies = {
        "uniform": lambda: report("Uniform, own forest and S/N", list(trials(quasars(hosts, 260 * scale)))),
        "proximity": lambda: report(
            "Uniform, thick proximity zone, S/N ≤ 10",
            list(trials(quasars(hosts, 130 * scale), proximity=True)),
        ),
        "patchy": lambda: report("Patchy", list(trials(quasars(hosts, 130 * scale), igm="patchy"))),
        "mimics": lambda: mimics(hosts, 40 * scale),
        "combined": lambda: combined(hosts, 13 * scale),
        "ionised": lambda: ionised(rows, len(rows) * scale),
    }
    for study in options.studies:
        studies[study]()


if __name__ == "__main__":
    main()

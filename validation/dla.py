"""DLAs laid over real quasars that the model never saw: `python -m validation.dla [STUDY...] [--scale S]`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from astropy.table import Table

from lyacast.estimate import Estimate
from lyacast.inference.absorbers.dla.fit import fit_dla
from lyacast.inference.absorbers.dla.result import DampedAbsorber, DlaFit
from lyacast.physics.constants import C_KMS, FWHM_PER_SIGMA, LYA_WAVELENGTH
from lyacast.physics.voigt import voigt_depth
from lyacast.spectrum import Spectrum
from validation.injection import (
    Host,
    Recovery,
    absorbed,
    arguments,
    clean_rows,
    degraded,
    mock_quasars,
    quasars,
    rest,
    scores,
    thick_forest,
)


class Trial(NamedTuple):
    fit: DlaFit
    log_nhi: float
    velocity: float
    cover: str
    extra: float  # the covering fraction, or the emission's flux

    @property
    def match(self) -> DampedAbsorber | None:
        """The detection at the injected absorber, and not at one of the quasar's own."""
        nearest = min(self.fit.absorbers, key=lambda a: abs(a.velocity.median - self.velocity))
        found = self.fit.status != "none" and abs(nearest.velocity.median - self.velocity) < 2000
        return nearest if found else None


def trials(
    hosts: Iterable[Host],
    *,
    known: bool = True,
    cover: str = "full",
    snr: float | None = None,
    error_scale: float = 1.0,
    velocities: tuple[float, float] = (-1500, 1500),
) -> Iterator[Trial]:
    """Fits to a DLA on each host. The spectrum claims `error_scale` times its true errors."""
    for spectrum, model, rng in hosts:
        log_nhi, velocity = rng.uniform(20.3, 21.7), rng.uniform(*velocities)
        z_abs = (1 + spectrum.z) * np.exp(velocity / C_KMS) - 1
        through = np.exp(-voigt_depth(spectrum.wavelength, z_abs, log_nhi, rng.uniform(15, 50)))
        power_law, added, extra = _power_law(spectrum), 0.0, np.nan
        if cover == "partial":
            extra = rng.uniform(0.3, 0.9)
            whole = fit_dla(spectrum, model=model).fitted
            line_share = 1 - power_law / np.interp(rest(spectrum), whole.wavelength_rest, whole.intrinsic[1])
            through += (1 - extra) * (1 - through) * np.clip(line_share, 0, 1)
        elif cover == "emission":
            centre = LYA_WAVELENGTH * (1 + z_abs) * (1 + rng.normal(0, 200) / C_KMS)
            sigma = centre * rng.uniform(400, 1000) / FWHM_PER_SIGMA / C_KMS
            width = np.exp(rng.uniform(np.log(1), np.log(10))) * (1 + spectrum.z)
            extra = width * np.interp(centre, spectrum.wavelength, power_law)
            added = extra * np.exp(-0.5 * ((spectrum.wavelength - centre) / sigma) ** 2) / (2.5066 * sigma)
        spectrum = absorbed(spectrum, through, rng, added)
        spectrum = spectrum if snr is None else degraded(spectrum, snr, rng)
        spectrum = spectrum.replace(ivar=spectrum.ivar / error_scale**2)
        yield Trial(fit_dla(spectrum, z_abs if known else None, model=model), log_nhi, velocity, cover, extra)


def recovery(results: list[Trial]) -> Recovery:
    """Of log N, for absorbers whose redshift was given."""
    return Recovery.of([trial.fit.log_nhi for trial in results], [trial.log_nhi for trial in results])


def blends(hosts: Iterable[Host], *, known: bool) -> Iterator[DlaFit]:
    """Fits to a saturated blend near the quasar: a black trough with no damping wings."""
    for spectrum, model, rng in hosts:
        z_abs = (1 + spectrum.z) * np.exp(rng.uniform(-2500, 0) / C_KMS) - 1
        through = np.exp(-voigt_depth(spectrum.wavelength, z_abs, 15.5, rng.uniform(100, 250)))
        yield fit_dla(absorbed(spectrum, through, rng), z_abs if known else None, model=model)


def _power_law(spectrum: Spectrum) -> np.ndarray:
    """Through the windows at 1285 and 1450 Å, which is not how the fit finds it."""
    good = spectrum.ivar > 0
    blue, red = (np.median(spectrum.flux[good & (np.abs(rest(spectrum) - at) < 8)]) for at in (1285, 1450))
    return blue * (rest(spectrum) / 1285) ** (np.log(red / blue) / np.log(1450 / 1285))


def report(title: str, results: list[Trial]) -> None:
    """Columns are scored where an absorber was detected; the rest have limits, which must hold."""
    fits = [trial.fit for trial in results]
    missed = [trial for trial in results if trial.match is None]
    results = [trial for trial in results if trial.match]
    nearest = [trial.match for trial in results]
    print(f"{title}\n  log N: {scores([a.log_nhi for a in nearest], [t.log_nhi for t in results])}")
    print(f"  off by over 0.3 dex: {sum(abs(t.match.log_nhi.median - t.log_nhi) > 0.3 for t in results)}")
    if nearest[0].z_source != "given":
        print(f"  km/s: {scores([a.velocity for a in nearest], [t.velocity for t in results], 0)}")
    if pairs := [
        (t.fit.covering_fraction, t.extra)
        for t in results
        if t.fit.covering_fraction and t.cover == "partial"
    ]:
        print(f"  covering fraction: {scores(*zip(*pairs, strict=True))}")
    if ratios := [
        t.fit.emission.flux.samples / t.extra for t in results if t.fit.emission and t.cover == "emission"
    ]:
        print(f"  log flux: {scores([Estimate(np.log10(ratio)) for ratio in ratios], [0.0] * len(ratios))}")
    if missed:
        near = [
            trial.log_nhi < trial.fit.log_nhi_limit
            for trial in missed
            if trial.velocity > -3000 and trial.fit.log_nhi_limit
        ]
        print(f"  missed {len(missed)}; {sum(near)} of the {len(near)} that a limit applies to lie below it")
    print(f"  cover: {dict(Counter(str(fit.cover) for fit in fits))}", end="; ")
    print(f"not converged: {sum(not fit.converged for fit in fits)}", flush=True)


def false_alarms(rows: Table, count: float) -> None:
    fits = [fit_dla(spectrum, model=model) for spectrum, model, _ in quasars(rows, min(count, len(rows)))]
    print(f"Nothing injected: {dict(Counter(str(fit.status) for fit in fits))}")
    for fit in fits:
        if fit.status != "none":
            print(f"  {fit.fitted.spectrum.name}: {fit.cover}, {fit.absorbers[0]}, {fit.flags}")
    limits = [fit.log_nhi_limit for fit in fits if fit.status == "none"]
    print(f"  median upper limit {np.median(limits):.2f}", flush=True)


def main() -> None:
    studies = ["known", "unknown", "intervening", "emission", "partial", "snr", "false", "blends"]
    options = arguments(__doc__, studies)
    rows, scale = clean_rows(options.tuning), options.scale
    blue, far = rows[rows["rest_min"] < 1150], {"known": False, "velocities": (-10_000, -3000)}
    plans = {
        "known": [("z_abs known", rows, 280, {})],
        "unknown": [("z_abs unknown", rows, 100, {"known": False})],
        "intervening": [
            ("Intervening, z < 4.5", blue[blue["z"] < 4.5], 60, far),
            ("Intervening, z = 4.5–5.5", thick_forest(rows), 30, far),
        ],
        "emission": [
            ("Emission, z_abs known", rows, 60, {"cover": "emission"}),
            ("Emission, z_abs unknown", rows, 90, {"cover": "emission", "known": False}),
        ],
        "partial": [
            ("Partial cover, z_abs known", rows, 60, {"cover": "partial"}),
            ("Partial cover, z_abs unknown", rows, 30, {"cover": "partial", "known": False}),
        ],
        "snr": [(f"S/N {snr}", rows[rows["snr"] >= snr], 50, {"snr": snr}) for snr in (3, 10, 30, 100)],
    }
    for study in options.studies:
        if study == "false":
            false_alarms(rows, len(rows) * scale)
        if study == "blends":
            for known in True, False:
                fits = blends(mock_quasars(round(100 * scale), z=3, snr=4), known=known)
                print(f"Blends, z_abs known {known}: {dict(Counter(str(fit.status) for fit in fits))}")
        for title, chosen, count, settings in plans.get(study, []):
            report(title, list(trials(quasars(chosen, count * scale), **settings)))


if __name__ == "__main__":
    main()

"""How often the checks of a spectrum stop a real one wrongly, and how often they catch a mistake put into it.

Run as `python -m validation.spectrum_checks`.
"""

from collections.abc import Iterator

import numpy as np
from astropy.table import Table
from scipy.ndimage import median_filter, uniform_filter1d

from lyacast.errors import InputError
from lyacast.io.spectra.flux_scale import check_unknown_slope
from lyacast.io.spectra.read import read_spectrum
from lyacast.noise import doubt_noise
from lyacast.physics.constants import C_ANGSTROM
from lyacast.pixels import from_ivar
from lyacast.quasar.predict import predict_quasars
from lyacast.spectrum import Spectrum
from lyacast.units import NOISE_POWERS
from validation.quasar_accuracy import prism
from validation.reference import folder


def spectra_of(name: str) -> list[Spectrum]:
    place = folder().parent / name
    return [read_spectrum(place / row["file"], z=row["z"]) for row in Table.read(place / "catalog.csv")]


def noise_trials(spectra: list[Spectrum], smoothing: int = 1) -> Iterator[tuple[float, bool, bool]]:
    """Each spectrum in a random unit, with each kind of noise called by each name.

    Yields the factor by which the name puts σ out, whether that is stopped, and whether the advice is right.
    """
    rng = np.random.default_rng(1)
    for spectrum in spectra:
        good = spectrum.ivar > 0
        scale = 10 ** rng.uniform(-2, 1.5) * np.median(spectrum.ivar[good]) ** 0.5
        flux, ivar = uniform_filter1d(spectrum.flux[good], smoothing) * scale, spectrum.ivar[good] / scale**2
        for kind in NOISE_POWERS:
            noise = from_ivar(kind, ivar)
            for name, power in NOISE_POWERS.items():
                doubt = doubt_noise(spectrum.wavelength, flux, noise, name)
                factor = np.exp(abs(np.log(np.median(noise ** (1 / power) * ivar**0.5))))
                yield (0.0 if name == kind else factor), bool(doubt), not doubt or doubt.kind in (kind, None)


def in_microjansky(spectrum: Spectrum) -> Spectrum:
    """From the reference data's 1e-17 erg/s/cm²/Å."""
    factor = 1e12 * spectrum.wavelength**2 / C_ANGSTROM
    return spectrum.replace(flux=spectrum.flux * factor, ivar=spectrum.ivar / factor**2)


def normalised(spectrum: Spectrum) -> Spectrum:
    """Divided by a running median over 1500 km/s."""
    pixels = 0.005 / np.median(np.diff(np.log(spectrum.wavelength)))
    continuum = median_filter(spectrum.flux, 2 * int(pixels / 2) + 3)
    continuum[continuum <= 0] = np.nan
    return spectrum.replace(flux=spectrum.flux / continuum, ivar=spectrum.ivar * continuum**2)


def stops(spectrum: Spectrum) -> bool:
    try:
        check_unknown_slope(spectrum, spectrum.z or 0.0)
    except InputError:
        return True
    return False


def show(label: str, outcomes: object) -> None:
    hits = np.array(outcomes, dtype=bool)
    print(f"{label}: {hits.sum()} of {hits.size} ({hits.mean():.1%})")


def main() -> None:
    quasars, galaxies = (
        spectra_of("quasars") + spectra_of("quasars/more"),
        spectra_of("distant_galaxies/vandels"),
    )
    factor, stopped, right = np.array(list(noise_trials(quasars + galaxies))).T
    show("Right noise stopped", stopped[factor == 0])
    smoothed = np.array(list(noise_trials(quasars + galaxies, 5)))
    show("Right noise stopped, after smoothing over 5 pixels", smoothed[smoothed[:, 0] == 0, 1])
    blurred = np.array(list(noise_trials([prism(each, np.random.default_rng(0)) for each in quasars])))
    show("Right noise stopped, after blurring to R = 100", blurred[blurred[:, 0] == 0, 1])
    for low, high in (1, 2), (2, 5), (5, np.inf):
        show(f"Misnamed noise stopped, σ out by {low} to {high}", stopped[(factor >= low) & (factor < high)])
    show("Advice that names a wrong kind", 1 - right[(factor > 0) & (stopped > 0)])

    distant = [spectrum.replace(flags=()) for spectrum in quasars if (spectrum.z or 0) > 1.9]
    show("Unlabelled f_λ stopped", [stops(each) for each in distant])
    show("Unlabelled µJy stopped", [stops(in_microjansky(each)) for each in distant])
    for label, spectra in (
        ("Quasars", quasars),
        ("Normalised", map(normalised, quasars)),
        ("Galaxies", galaxies),
    ):
        show(f"{label} refused", [line.status != "ok" for line in predict_quasars(spectra)])


if __name__ == "__main__":
    main()

"""The likelihood of a survey's Lyα against the neutral fraction and the relation's zero point."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter1d

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.likelihood import STEP, Observed, likelihoods
from lyacast.galaxy.relation import Relation
from lyacast.inference.galaxies.igm import TRANSMISSION_STEPS, single
from lyacast.inference.galaxies.sample import NON_DETECTION_SNR, Expected, compare, unclear_rows
from lyacast.physics.cosmology import luminosity_per_flux

_BLOCK = 128
_SURE_SIGMA = 3.0
# No galaxy counts for less than this share of its best likelihood, so that one AGN cannot decide the result.
_OUTLIER_FLOOR = 1e-4


@dataclass(frozen=True)
class LyaSelection:
    """The least observed rest EW (Å) and flux (erg/s/cm²) that put a galaxy in the sample; 0 for no cut."""

    min_ew: float = 0.0
    min_flux: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.min_ew < 1e4:
            raise InputError(f"The least EW must be a positive number of Å, such as 25; got {self.min_ew}.")
        if not 0 <= self.min_flux < 1e-10:
            raise InputError(f"The least flux must be in erg/s/cm², such as 5e-18; got {self.min_flux}.")

    def __bool__(self) -> bool:
        return bool(self.min_ew or self.min_flux)


@dataclass(frozen=True, eq=False)
class Survey:
    """Galaxies, and how to read their Lyα.

    Attributes:
        extra_scatter: dex added to the relation's own.
        censored: whether everything under 3σ counts as a 3σ limit.
    """

    galaxies: Galaxies
    relation: Relation
    selection: LyaSelection
    extra_scatter: float = 0.0
    censored: bool = False

    def rows(self, chosen: Bools) -> Survey:
        return replace(self, galaxies=self.galaxies.take(np.flatnonzero(chosen)))

    def compared(self) -> tuple[Observed, Expected]:
        observed, expected = compare(self.galaxies, self.relation, prefer_ew=bool(self.selection.min_ew))
        if self.censored:
            level = _SURE_SIGMA * observed.error
            faint = observed.value < level
            observed = Observed(
                np.where(faint, level, observed.value), observed.error, observed.is_limit | faint
            )
        return observed, expected

    def with_sure_limits(self) -> Survey:
        """Raise 1σ and 2σ limits to 3σ, since a line just above them would not have been reported.

        Measurements under 3σ then become limits too, so that one threshold holds for all.
        """
        observed, _ = self.compared()
        shallow = observed.is_limit & (observed.value < 0.99 * _SURE_SIGMA * observed.error)
        return replace(self, censored=bool(shallow.any()))

    def unstated_limits(self) -> Bools:
        """The rows whose Lyα is a limit of unknown significance."""
        observed, expected = self.compared()
        noise = np.where(expected.use_ew, self.galaxies.error("ew_lya"), self.galaxies.error("lum_lya"))
        return observed.is_limit & (noise == 0)

    def detected(self) -> Bools:
        observed, _ = self.compared()
        return ~observed.is_limit & (observed.value >= NON_DETECTION_SNR * observed.error)

    def _per_unit(self, expected: Expected) -> tuple[Floats, Floats]:
        """The EW and the flux that one unit of each row's observed value stands for."""
        continuum = 10 ** (expected.luminosity.quantile(0.5) - expected.ew.quantile(0.5))
        flux = np.where(expected.use_ew, continuum, 1) / luminosity_per_flux(self.galaxies.value("z"))
        return np.where(expected.use_ew, 1, 1 / continuum), flux

    def _threshold(self, expected: Expected) -> Floats:
        ew, flux = self._per_unit(expected)
        return np.maximum(self.selection.min_ew / ew, self.selection.min_flux / flux)

    def usable(self) -> Bools:
        """Rows with a redshift, a Lyα value and a prediction, that pass the selection."""
        observed, expected = self.compared()
        if (unclear := unclear_rows(self.galaxies, observed)).any():
            raise InputError(
                f"{unclear.sum():,} rows (the first is row {unclear.argmax() + 1}) have a Lyα of zero or "
                "less and no error. Give their errors, or write them as positive upper limits, such as <25. "
                "If the sign marks limits, say `ColumnOptions(limits={'lya': 'negative'})`.",
                Refusal.AMBIGUOUS,
            )
        placed = self.galaxies.value("z") >= 0
        if not self.selection and (lost := np.isfinite(observed.value) & ~placed & ~self.detected()).any():
            raise InputError(
                f"{lost.sum():,} non-detections have no redshift, and leaving them out would make x_HI too "
                "low. Give them photometric ones, as with `columns={'z': 'zspec,zphot'}`.",
                Refusal.NO_REDSHIFT,
            )
        usable = np.isfinite(observed.value + expected.quantile(0.5)) & placed
        if self.selection:
            usable &= ~observed.is_limit & (observed.value >= self._threshold(expected))
        return usable

    def emitters_only(self) -> bool:
        """Whether it lacks both non-detections and a stated cut. A few emitters may have large errors."""
        observed, _ = self.compared()
        seen = np.all(~observed.is_limit & (observed.value > 0))
        return bool(not self.selection and seen and self.detected().mean() >= 0.95)

    def with_evident_selection(self) -> Survey:
        """Cut at its faintest members a sample that runs down towards its noise yet detects everything.

        Such a sample was picked for its Lyα. The cut is valid for a complete one too, only less sharp.
        """
        observed, expected = self.compared()
        snr = observed.value / observed.error
        if not self.emitters_only() or snr.min() >= min(8, np.median(snr) / 1.5):
            return self
        faintest = (0.999 * float(np.min(observed.value * unit)) for unit in self._per_unit(expected))
        return replace(self, selection=LyaSelection(*faintest))

    def log_likelihood(self, offsets: range, shares: Callable[[Galaxies], Floats]) -> Floats:
        """Shape (variants, x_hi, offsets), for zero points in steps of STEP; see `BubbleModel.shares`."""
        shifts = range(offsets[0] + TRANSMISSION_STEPS[0], offsets[-1] + TRANSMISSION_STEPS[-1] + 1)
        total = np.zeros(1)
        for block in self._blocks():
            observed, expected = block.compared()
            transmissions = shares(block.galaxies)
            each = block._dimmed(observed, expected, shifts)
            likelihood = _through(transmissions, each / (each.max(axis=1, keepdims=True) + 1e-300))
            if self.selection:
                threshold = block._threshold(expected)
                # Passing a cut is a limit with its sign turned. A bright line's error overstates the noise.
                passing = Observed(threshold, -np.minimum(observed.error, threshold / 3), ~observed.is_limit)
                likelihood /= _through(transmissions, block._dimmed(passing, expected, shifts)) + 1e-9
            total = total + np.log(likelihood + _OUTLIER_FLOOR).sum(axis=0, dtype=float)
        return total

    def _blocks(self) -> Iterator[Survey]:
        """A few galaxies at a time, in order of redshift so that each table of the IGM is made once."""
        order = np.argsort(self.galaxies.value("z"), kind="stable")
        for start in range(0, len(order), _BLOCK):
            yield replace(self, galaxies=self.galaxies.take(order[start : start + _BLOCK]))

    def _dimmed(self, observed: Observed, expected: Expected, shifts: range) -> Floats:
        if not self.extra_scatter:
            return likelihoods(observed, expected, shifts)
        margin = int(5 * self.extra_scatter / STEP) + 1
        wider = likelihoods(observed, expected, range(shifts.start - margin, shifts.stop + margin))
        return gaussian_filter1d(wider, self.extra_scatter / STEP, radius=margin)[:, margin:-margin]


def _through(transmissions: Floats, by_shift: Floats) -> Floats:
    """Average over the transmissions, for each zero point: (galaxies, variants, x_hi, offsets)."""
    windows = np.lib.stride_tricks.sliding_window_view(single(by_shift), len(TRANSMISSION_STEPS), axis=1)
    flat = transmissions.reshape(len(by_shift), -1, len(TRANSMISSION_STEPS))
    return (flat @ np.ascontiguousarray(windows.transpose(0, 2, 1))).reshape(*transmissions.shape[:-1], -1)


def ionised(galaxies: Galaxies) -> Floats:
    """`shares` for galaxies that no neutral gas dims."""
    return np.tile(np.array(TRANSMISSION_STEPS) == 0, (galaxies.size, 1, 1, 1)).astype(float)

"""Which rows of a catalogue make one population: one snapshot or redshift range, each galaxy once."""

from collections import Counter

import numpy as np

from lyacast.arrays import Bools, Floats
from lyacast.errors import InputError, Refusal
from lyacast.physics.cosmology import MAX_REDSHIFT

SNAPSHOT_TOLERANCE = 0.05
MAX_SNAPSHOTS = 256
MIN_ROWS_PER_SNAPSHOT = 10
IDS_TO_CHECK = 100_000


class RedshiftChoice:
    """Picks rows by redshift as chunks pass, and refuses to add up snapshots or to slice a light cone."""

    def __init__(self, z: float | None, z_range: tuple[float, float] | None) -> None:
        if z is not None and not 0 < z <= MAX_REDSHIFT:
            raise InputError(f"The redshift must be above 0 and at most {MAX_REDSHIFT:g}; got {z}.")
        if z_range is not None and not 0 <= z_range[0] < z_range[1] <= MAX_REDSHIFT:
            raise InputError(f"A redshift range must rise, within 0 to {MAX_REDSHIFT:g}; got {z_range}.")
        self.z, self.z_range = z, z_range
        self.limits = z_range or (None if z is None else (z - SNAPSHOT_TOLERANCE, z + SNAPSHOT_TOLERANCE))
        self.rows_at: Counter[float] = Counter()
        self.low, self.high = np.inf, -np.inf
        self.kept = self.dropped = 0

    def choose(self, redshifts: Floats, first_row: int) -> Bools:
        """The rows of a chunk that belong."""
        if (blank := np.isnan(redshifts)).any():
            raise InputError(
                f"Row {first_row + blank.argmax() + 1:,} has no redshift between 0 and {MAX_REDSHIFT:g}. "
                "Correct it, remove the row, or give all rows one redshift with `columns={'z': 'none'}` "
                "and `z=`.",
                Refusal.NO_REDSHIFT,
            )
        self.low, self.high = redshifts.min(initial=self.low), redshifts.max(initial=self.high)
        if len(self.rows_at) <= MAX_SNAPSHOTS:
            values, counts = (each[: MAX_SNAPSHOTS + 1].tolist() for each in np.unique_counts(redshifts))
            self.rows_at.update(dict(zip(values, counts, strict=True)))
        if self.limits is None:
            return np.ones(len(redshifts), dtype=bool)
        chosen = (redshifts >= self.limits[0]) & (redshifts <= self.limits[1])
        self.kept += int(chosen.sum())
        self.dropped += int((~chosen).sum())
        if len(self.rows_at) > MAX_SNAPSHOTS:
            self._check_whole()
        return chosen

    def finish(self) -> None:
        """Call after the last chunk."""
        if self.dropped and not self.kept:
            wanted = f"z = {self.z:g}" if self.z_range is None else "z = {:g} to {:g}".format(*self.z_range)
            raise InputError(f"No row is at {wanted}. The table has {self._described()}.")
        self._check_whole()
        if self._snapshots() > 1 and self.z_range is None:
            near = [z for z in self.rows_at if self.z is None or abs(z - self.z) <= SNAPSHOT_TOLERANCE]
            if len(near) > 1:
                raise InputError(
                    f"The table holds several snapshots ({self._described()}), and their sum would count "
                    "the volume many times. Choose one with `z=`, or give `z_range=` for a light cone.",
                    Refusal.AMBIGUOUS,
                )

    def _check_whole(self) -> None:
        if self.dropped and self.z_range is None and not self._snapshots():
            raise InputError(
                f"The table has {self._described()}, so `z={self.z:g}` would keep only a slice of its "
                "volume. Give the lowest and highest redshift that fill the volume with `z_range=`.",
                Refusal.AMBIGUOUS,
            )

    def _snapshots(self) -> int:
        """How many there are, or 0 if the redshifts are each galaxy's own."""
        count = len(self.rows_at)
        return count if count <= min(MAX_SNAPSHOTS, self.rows_at.total() / MIN_ROWS_PER_SNAPSHOT) else 0

    def _described(self) -> str:
        if len(self.rows_at) <= 12:
            return "z = " + ", ".join(f"{z:g}" for z in sorted(self.rows_at))
        return f"z from {self.low:.4g} to {self.high:.4g}"


class RepeatCheck:
    """Refuses a catalogue that lists its galaxies several times, judging by the first ids."""

    def __init__(self, column: str) -> None:
        self.column = column
        self.ids: list[object] = []

    def add(self, ids: np.ndarray) -> None:
        first = ids[: IDS_TO_CHECK - len(self.ids)]
        self.ids += [each for each in np.asarray(first)[~np.ma.getmaskarray(first)].tolist() if each != ""]

    def repeats(self) -> float:
        distinct = len(set(self.ids))
        # A column with one value names the simulation or the snapshot.
        return len(self.ids) / distinct if distinct > 1 else np.inf

    def finish(self) -> None:
        if 2 <= (repeats := self.repeats()) < np.inf:
            raise InputError(
                f"Each {self.column} appears about {repeats:.0f} times. If those rows are one galaxy "
                f"seen from several directions, give `sightlines={repeats:.0f}`; if they are different "
                "galaxies, `sightlines=1`.",
                Refusal.AMBIGUOUS,
            )

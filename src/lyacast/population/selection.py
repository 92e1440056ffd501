"""Which rows of a catalogue make one population: one snapshot or redshift range, each galaxy once."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from astropy.table import Table

from lyacast.arrays import Bools, Floats, Ints
from lyacast.errors import InputError, Refusal
from lyacast.galaxy.catalog.repeats import KeyCounts, id_keys, later_rows, repeats_error, row_keys
from lyacast.galaxy.galaxies import Galaxies
from lyacast.physics.cosmology import MAX_REDSHIFT

SNAPSHOT_TOLERANCE = 0.05
MAX_SNAPSHOTS = 256
MIN_ROWS_PER_SNAPSHOT = 10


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

    def choose(self, redshifts: Floats, rows: Ints) -> Bools:
        """Which of these rows of the table belong."""
        if (blank := np.isnan(redshifts)).any():
            raise InputError(
                f"Row {rows[blank.argmax()] + 1:,} has no redshift above 0 and below {MAX_REDSHIFT:g}. "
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
    """Refuses a catalogue that lists galaxies several times or, with `keep_first`, leaves the repeats out.

    Args:
        ids: the columns that tell galaxies apart. Without any, rows are told apart by all their values.
        advice: what to add to a refusal, with {} for the number of times that each galaxy is listed.
    """

    def __init__(self, ids: Sequence[str], *, keep_first: bool, advice: str) -> None:
        if keep_first and not ids:
            raise InputError(
                "Without ids, different galaxies with the same rounded values would be taken for repeats. "
                "Remove the repeats from the table, or name its ids with `columns={'id': 'COLUMN'}`."
            )
        self._ids, self._keep_first, self._advice = ids, keep_first, advice
        self._counts, self._earlier = KeyCounts(), np.empty(0, np.uint64)

    def first_rows(self, table: Table, galaxies: Galaxies, others: Sequence[str]) -> Bools:
        """The rows of a chunk that count. `others` are its further columns, such as positions or weights."""
        if self._ids:
            keys, known = id_keys([table[name] for name in self._ids], loosely=False)
        else:
            plain = [table[name] for name in others if isinstance(table[name], np.ndarray)]
            axes = [axis for each in plain if each.dtype.kind in "fiu" for axis in np.atleast_2d(each.T)]
            # Three positions tell rows apart by themselves.
            keys = row_keys(
                axes[:3] if len(axes) >= 3 else [np.zeros(galaxies.size), *galaxies.values.values(), *axes]
            )
            known = np.ones(galaxies.size, bool)
        if not self._keep_first:
            self._counts.add(keys if known.all() else keys[known])
            return np.ones(len(keys), bool)
        is_new = ~later_rows(keys) & ~np.isin(keys, self._earlier)
        self._earlier = np.append(self._earlier, keys[is_new])
        return is_new | ~known

    def finish(self) -> None:
        """Call after the last chunk."""
        counts = self._counts.counts()
        # One id for every row names the simulation or the snapshot.
        if len(counts) < 2 or counts.max() == 1:
            return
        usual = int(np.median(counts))
        if usual > 1 and self._ids:
            raise repeats_error(
                f"Each {' and '.join(self._ids)} appears about {usual} times.{self._advice.format(usual)}"
            )
        if self._ids:
            raise repeats_error(f"Some rows repeat an earlier row's {' and '.join(self._ids)}.")
        # Rounded values agree by chance, but not equally often.
        if usual > 1 and len(counts) >= MIN_ROWS_PER_SNAPSHOT and np.mean(counts % usual == 0) > 0.9:
            raise InputError(
                f"Each row appears {usual} times.{self._advice.format(usual)} Remove any repeats from the "
                "table. If they are different galaxies, say `ColumnOptions(duplicates='keep')`.",
                Refusal.AMBIGUOUS,
            )

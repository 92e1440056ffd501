"""Choosing spectra to train or test on, and splitting them by quasar, without holding them in memory."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.read import Unreadable, as_spectrum, read_objects
from lyacast.io.spectra.sources import expand_sources
from lyacast.physics.constants import C_KMS
from lyacast.quasar.model import QuasarModel, SpectrumLike
from lyacast.quasar.training.catalog import SampleCatalog
from lyacast.quasar.training.identity import Identity, quasar_numbers, trained_on
from lyacast.spectrum import Spectrum

MIN_SNR = 5.0
HELD_OUT = 0.15

Sources = SpectrumLike | Iterable[SpectrumLike]
StageProgress = Callable[[str, float], None]  # a stage's name, and its fraction done

_SDSS_PIXEL_KMS = 69.0
_MIN_SPLIT = 8  # quasars


def silent(stage: str, fraction: float) -> None:
    """Progress that nobody watches."""


@dataclass(frozen=True)
class Skipped:
    """Spectra that were left out: reason → how many, and each unreadable input's message."""

    counts: Counter[str] = field(default_factory=Counter)
    unreadable: tuple[str, ...] = ()

    def __add__(self, other: Skipped) -> Skipped:
        return Skipped(self.counts + other.counts, self.unreadable + other.unreadable)

    def __str__(self) -> str:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in self.counts.most_common())
        return f"Left out {self.counts.total():,}: {reasons}." if reasons else "None was left out."


class SampleMember(NamedTuple):
    """The `place`-th object of `source`."""

    source: Path | Spectrum
    place: int
    identity: Identity


@dataclass(frozen=True)
class QuasarSample:
    """Spectra that are read afresh on each pass."""

    members: Sequence[SampleMember]
    options: SpectrumOptions
    skipped: Skipped = Skipped()

    def __len__(self) -> int:
        return len(self.members)

    @property
    def identities(self) -> list[Identity]:
        return [member.identity for member in self.members]

    def stream(self, stage: str = "", progress: StageProgress = silent) -> Iterator[Spectrum]:
        done = 0
        for source, members in groupby(self.members, lambda member: member.source):
            objects = _objects(source, self.options)
            for member in members:
                spectrum = objects[member.place] if member.place < len(objects) else None
                if not isinstance(spectrum, Spectrum) or spectrum.name != member.identity.name:
                    raise InputError(f"{source} changed while it was in use. Run it again.", Refusal.SYSTEM)
                yield spectrum
                done += 1
                progress(stage, done / len(self))

    def only(self, rows: Sequence[int], reason: str) -> QuasarSample:
        """These members, with the rest counted as skipped for `reason`."""
        skipped = self.skipped + Skipped(Counter({reason: len(self) - len(rows)}))
        return QuasarSample([self.members[row] for row in rows], self.options, skipped)

    def unseen_by(self, model: QuasarModel) -> QuasarSample:
        """Less the quasars that the model's file lists as trained on."""
        seen = trained_on(model.file.metadata) if hasattr(model, "file") else []
        quasars = quasar_numbers([*self.identities, *seen])
        unseen = ~np.isin(quasars[: len(self)], quasars[len(self) :])
        return self.only(np.flatnonzero(unseen).tolist(), "that the model trained on")

    def split(self, held_out: float, seed: int) -> Splits:
        """Draw a share `held_out` of the quasars for validation, and as many for the test."""
        if not 0 < held_out <= 0.4:
            raise InputError(f"The held-out share {held_out:g} must be above 0 and at most 0.4.")
        # Numbered in order of name, so that the order of the files does not change the split.
        order = np.argsort([identity.name for identity in self.identities], kind="stable")
        quasars = quasar_numbers([self.members[row].identity for row in order])[np.argsort(order)]
        count = int(quasars.max()) + 1
        if (size := round(held_out * count)) < _MIN_SPLIT:
            raise InputError(
                f"A share of {held_out:g} of the {count} usable quasars leaves under {_MIN_SPLIT} to test "
                f"on. Give more spectra, each quasar named differently, or raise `held_out=`. {self.skipped}"
            )
        rank = np.random.default_rng(seed).permutation(count)[quasars]
        training, validation, test = (
            QuasarSample([self.members[row] for row in np.flatnonzero(chosen).tolist()], self.options)
            for chosen in (rank >= 2 * size, (rank >= size) & (rank < 2 * size), rank < size)
        )
        return Splits(replace(training, skipped=self.skipped), validation, test)


class Splits(NamedTuple):
    training: QuasarSample
    validation: QuasarSample
    test: QuasarSample


def select_sample(
    sources: Sources,
    options: SpectrumOptions | None = None,
    *,
    min_snr: float = MIN_SNR,
    keep_flagged: bool = False,
    progress: StageProgress = silent,
) -> QuasarSample:
    """Read each spectrum once, and note where the usable ones are.

    Args:
        sources: a file, folder, glob or @list, several of them, or spectra in memory.
        options: how to read the files; its `catalog` also gives flags and tells repeats of one quasar.
        min_snr: the least median S/N over rest 1290–1450 Å in an SDSS pixel of 69 km/s.
        keep_flagged: also take what the catalogue flags, such as BAL quasars, or does not list.
    """
    options = options or SpectrumOptions()
    given = list(sources) if isinstance(sources, Iterable) and not isinstance(sources, str) else [sources]
    words = [source for source in given if isinstance(source, str | os.PathLike)]
    in_memory = [as_spectrum(source) for source in given if not isinstance(source, str | os.PathLike)]
    if in_memory and options != SpectrumOptions():
        raise InputError(
            "Options of reading apply to files, not to spectra in memory. Give the files' paths."
        )
    everything: list[Path | Spectrum] = [*(expand_sources(map(str, words)) if words else ()), *in_memory]
    catalog = SampleCatalog(options.catalog) if options.catalog else None

    members, unreadable = [], []
    counts: Counter[str] = Counter()
    for done, source in enumerate(everything):
        progress("Reading", done / len(everything))
        for place, spectrum in enumerate(_objects(source, options)):
            if isinstance(spectrum, Unreadable):
                counts["unreadable"] += 1
                unreadable.append(spectrum.reason)
            elif reason := _objection(spectrum, None if keep_flagged else catalog, min_snr):
                counts[reason] += 1
            else:
                label, position, row = "", spectrum.position, spectrum.catalog_row
                if catalog and row is not None:
                    label, position = catalog.label(row), position or catalog.position(row)
                members.append(SampleMember(source, place, Identity(spectrum.name, label, position)))
    skipped = Skipped(counts, tuple(unreadable))
    if not members:
        raise InputError(" ".join([f"No spectrum is usable. {skipped}", *unreadable[:1]]))
    return QuasarSample(members, options, skipped)


def _objects(source: Path | Spectrum, options: SpectrumOptions) -> Sequence[Spectrum | Unreadable]:
    return [source] if isinstance(source, Spectrum) else read_objects(source, options)


def _objection(spectrum: Spectrum, catalog: SampleCatalog | None, min_snr: float) -> str | None:
    if catalog:
        if spectrum.catalog_row is None:
            return "not in the catalogue"
        if column := catalog.flagged_by(spectrum.catalog_row):
            return f"flagged in the catalogue's column {column}"
    if spectrum.z is None:
        return "without a redshift (give `SpectrumOptions(catalog=)`)"
    rest = spectrum.wavelength / (1 + spectrum.z)
    good = (rest > 1290) & (rest < 1450) & (spectrum.ivar > 0)
    if good.sum() < 2:
        return "without flux at rest 1290–1450 Å"
    pixel_kms = C_KMS * np.median(np.diff(np.log(rest[good])))
    snr = np.median(spectrum.flux[good] * np.sqrt(spectrum.ivar[good])) * np.sqrt(_SDSS_PIXEL_KMS / pixel_kms)
    return None if snr >= min_snr else f"with S/N below {min_snr:g}"

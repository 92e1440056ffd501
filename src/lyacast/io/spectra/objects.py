"""From a file's records to finished spectra: joining, redshifts, frames and corrections."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from lyacast.errors import InputError, listing
from lyacast.io.spectra.convert import convert
from lyacast.io.spectra.corrections import deredden, mask_ranges
from lyacast.io.spectra.formats import read_records
from lyacast.io.spectra.join import join_spectra
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.io.spectra.record import Record, Segment, file_stem
from lyacast.io.spectra.redshifts import Entry, RedshiftCatalog, load_catalog
from lyacast.limits import MAX_PIXELS, check_size
from lyacast.spectrum import Spectrum

_SAME_REDSHIFT = 0.05


@dataclass(frozen=True)
class Unreadable:
    """A file or object that could not be read, and why."""

    name: str
    reason: str


@dataclass(frozen=True)
class Reading:
    """One object, with what was understood on the way to it."""

    result: Spectrum | Unreadable
    notes: dict[str, str]


def read_file(path: Path, options: SpectrumOptions) -> list[Reading]:
    """Every object of a file. A fault of the file raises InputError; that of one object is its result."""
    catalog = load_catalog(options.catalog, options.z_column) if options.catalog else None
    kind, everything = _records(path, options)
    records = _selected(path, everything, options.select)
    if len(records) > 1 and options.z is not None and not options.join:
        raise InputError(
            f"{path} holds {len(records)} objects ({listing([r.name for r in records])}), which one redshift "
            "cannot fit. Choose one with --select NAME, give --catalog, or --join them as one."
        )
    others = [_only(Path(other), options) for other in options.join if other != path.absolute()]
    if others:
        records = [_only(path, options)]
        _check_one_object([*records, *others], options)
    groups = [[*records, *others]] if options.join else [[record] for record in records]
    own_file = path if len(everything) == 1 or options.join else None

    readings, source = [], " + ".join(map(str, options.join or [path]))
    for group in groups:
        name = group[0].name or file_stem(path)
        notes = {"format": kind, **group[0].parts}
        try:
            entry = _entry(catalog, group, own_file)
            if options.only_listed and (entry is None or entry.z is None):
                continue
            with _blaming(source if own_file else f"{source}, object {name}"):
                result: Spectrum | Unreadable = _assemble(group, name, entry, options, notes)
        except InputError as error:
            result = Unreadable(name, str(error))
        readings.append(Reading(result, notes))
    return readings


@contextmanager
def _blaming(source: Path | str) -> Iterator[None]:
    """Turn whatever a bad file causes into one message that names it."""
    try:
        yield
    except InputError as error:
        cause = str(error).rstrip(".")
        raise InputError(f"{cause}." if str(source) in cause else f"{source}: {cause}.") from error
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or source}: {error.strerror or error}.") from error
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise InputError(
            f"{source} is corrupt, or is not laid out as its format should be ({error})."
        ) from error


def _records(path: Path, options: SpectrumOptions) -> tuple[str, list[Record]]:
    with _blaming(path):
        kind, records = read_records(path, options)
        if not records:
            raise InputError(f"This {kind} file holds no spectrum.")
    return kind, records


def _selected(path: Path, records: list[Record], names: tuple[str, ...]) -> list[Record]:
    if not names:
        return records
    if chosen := [r for r in records if not {r.name or file_stem(path), *r.aliases}.isdisjoint(names)]:
        return chosen
    present = listing([record.name or file_stem(path) for record in records])
    raise InputError(f"{path} has no object {' or '.join(names)}, only: {present}.")


def _only(path: Path, options: SpectrumOptions) -> Record:
    records = _records(path, options)[1]
    if len(records) > 1:
        records = _selected(path, records, options.select)
    if len(records) > 1:
        names = listing([record.name for record in records])
        raise InputError(
            f"{path} holds several objects ({names}). Choose the one to join with --select NAME."
        )
    return records[0]


def _check_one_object(records: list[Record], options: SpectrumOptions) -> None:
    redshifts = [record.z for record in records if record.z is not None]
    if options.z is None and redshifts and max(redshifts) - min(redshifts) > _SAME_REDSHIFT:
        raise InputError(
            f"The files to join give redshifts from {min(redshifts):.3f} to {max(redshifts):.3f}. "
            "If they really are one object, give its redshift with --z."
        )


def _entry(catalog: RedshiftCatalog | None, group: list[Record], own_file: Path | None) -> Entry | None:
    if catalog is None:
        return None
    names = [group[0].name, *([file_stem(own_file), own_file.name] if own_file else []), *group[0].aliases]
    return catalog.find(filter(None, names), own_file)


def _assemble(
    group: list[Record], name: str, entry: Entry | None, options: SpectrumOptions, notes: dict[str, str]
) -> Spectrum:
    own = next((record for record in group if record.z is not None), group[0])
    z, z_err, flags, notes["redshift"] = own.z, None, own.z_flags, own.z_origin
    if options.z is not None:
        z, flags, notes["redshift"] = options.z, (), "given"
    elif entry is not None and entry.z is not None:
        z, z_err, flags, notes["redshift"] = entry.z, entry.z_err, (), str(options.catalog)
    elif options.catalog and z is not None:
        flags += ("redshift_not_from_catalog",)

    pieces = [_pixels(record, z, options, notes) for record in reversed(group)][::-1]
    spectrum = join_spectra(pieces, scale_match=options.scale_match) if len(pieces) > 1 else pieces[0]
    if options.ebv:
        spectrum = deredden(spectrum, options.ebv)
    if options.mask or options.mask_rest:
        stretch = 1 + _needed(z, "--mask-rest") if options.mask_rest else 1.0
        spectrum = mask_ranges(
            spectrum, [*options.mask, *((a * stretch, b * stretch) for a, b in options.mask_rest)]
        )
    return spectrum.replace(
        name=(entry and entry.name) or name,
        z=z,
        z_err=z_err if options.z_err is None else options.z_err,
        resolution=options.resolution or min((r.resolution for r in group if r.resolution), default=None),
        flags=spectrum.flags + flags,
        position=group[0].position,
        catalog_row=None if entry is None else entry.row,
    )


def _pixels(record: Record, z: float | None, options: SpectrumOptions, notes: dict[str, str]) -> Spectrum:
    """One record's segments, converted, joined and in the observed frame."""
    if record.rest_frame:
        options = replace(options, rest_frame=True)
    segments = record.load()
    check_size(sum(segment.flux.size for segment in segments), MAX_PIXELS, "pixels in a spectrum")
    if len(segments) > 1:
        # An order that was never extracted has no wavelengths at all.
        segments = [segment for segment in segments if (segment.wavelength > 0).sum() > 1] or segments[:1]
        notes["pieces"] = f"{len(segments)} joined"
    pieces = [convert(piece, options, notes) if isinstance(piece, Segment) else piece for piece in segments]
    spectrum = pieces[0]
    if len(pieces) > 1:
        spectrum = join_spectra(pieces, scale_match=options.scale_match, calibrated_together=True)
    if options.rest_frame:
        notes["frame"] = "rest, multiplied by 1 + z"
        return spectrum.replace(wavelength=spectrum.wavelength * (1 + _needed(z, "A rest-frame spectrum")))
    return spectrum


def _needed(z: float | None, what: str) -> float:
    if z is None:
        raise InputError(f"{what} needs the redshift. Give it with --z or --catalog (z= in Python).")
    return z

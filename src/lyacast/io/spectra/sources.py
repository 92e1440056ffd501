"""The names of spectrum files, and the files that the words of a command line mean."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lyacast.errors import InputError, Refusal
from lyacast.io.encoding import open_text
from lyacast.io.spectra.spellings import FLUX_ENDINGS, NOISE_ENDINGS
from lyacast.io.tables.read import split_part

_EXTENSIONS = re.compile(
    r"(\.(fits?|fts|txt|dat|asc|ascii|[ect]+sv|spe?c|parquet|h5|hdf5|xml|vot))?(\.(gz|fz))?$", re.I
)
# What lies beside spectra in a survey's folders, or a fetched one, without being a spectrum.
_NOT_SPECTRA = re.compile(
    r"\.|catalog\.|(?i:readme)|QSO_cat_|(redrock|zbest|rrdetails|rrmodel|emline|qso_qn|qso_mgii|zmtl|hpixexp"
    r"|tile-qa|exposure-qa|exposures|tiles|zall|zpix|ztile|fibermap|fiberassign|fastspec|fastphot)-|tilepix\."
)
# DESI names the products of one healpixel or petal KIND-TAIL, such as coadd-main-dark-9144.fits.
_DESI_PRODUCT = re.compile(r"[a-z_]+-([a-z]\w*-[a-z]+|\d-\d+)-\w+")
# FIREHOSE and XIDL write NAME_F.fits beside NAME_E.fits, and NAME_nF.fits for a normalised one.
_LETTERED = re.compile(r"(.*[_.-][a-z]?)([FfEe])(\.fits(?:\.[gf]z)?)")
_NOISE_IMAGE = re.compile(rf"(.+)([_.-])({'|'.join(NOISE_ENDINGS)})(\.fits(?:\.[gf]z)?)")
_FLUX_IMAGE = re.compile(rf"(.+?)(?:[_.-](?:{'|'.join(filter(None, FLUX_ENDINGS))}))?(\.fits(?:\.[gf]z)?)")


def file_stem(path: str | Path) -> str:
    """A file's name without folders and known extensions; the dots of J0011+1446.8 stay."""
    return _EXTENSIONS.sub("", str(path).replace("\\", "/").rpartition("/")[2])


def sdss_name(plate: int, mjd: int, fiber: int) -> str:
    return f"{plate:04d}-{mjd:05d}-{fiber:04d}"


def parse_sdss_name(name: str) -> tuple[int, int, int] | None:
    """The plate, MJD and fibre in a name such as "266-51630-53" or "spec-0266-51630-0053.fits"."""
    found = re.fullmatch(r"(?:spec-)?(\d{3,5})-(\d{5})-(\d{1,4})", file_stem(name.strip()))
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def expand_sources(words: Iterable[str | Path], besides: str | Path | None = None) -> list[Path]:
    """Files from names, folders (searched to any depth), patterns and @lists, in order and each once.

    A name that does not exist is kept, to fail on its own; it raises InputError only if nothing exists.
    `besides` is the absolute path of a catalogue, which may lie among the spectra.
    """
    paths = list(dict.fromkeys(path for word in words for path in _expand(str(word))))
    if besides and len(paths) > 1:
        name = Path(besides).name
        paths = [path for path in paths if path.name != name or path.absolute() != besides]
    if not paths:
        raise InputError("No spectrum was given. Name a file, a folder, a pattern or an @list.")
    if not any(split_part(path)[0].exists() for path in paths):
        raise InputError(
            f"{paths[0]} does not exist. Check the name and the working folder.", Refusal.UNREADABLE
        )
    return paths


def error_image(path: Path) -> Path | None:
    """NAME_E.fits for NAME_F.fits, NAME_var.fits for NAME.fits and the like, if it exists."""
    names = _other_letter(path, "Ff")
    if named := _FLUX_IMAGE.fullmatch(path.name):
        names += [f"{named[1]}{gap}{ending}{named[2]}" for ending in NOISE_ENDINGS for gap in "_.-"]
    return next(filter(Path.exists, map(path.with_name, names)), None)


def flux_image(path: Path) -> Path | None:
    """The reverse."""
    names = _other_letter(path, "Ee")
    if named := _NOISE_IMAGE.fullmatch(path.name):
        names += [f"{named[1]}{end and named[2] + end}{named[4]}" for end in FLUX_ENDINGS]
    return next(filter(Path.exists, map(path.with_name, names)), None)


def noise_ending_role(path: Path) -> str:
    """The kind of noise that a file's name shows; otherwise a 1σ error."""
    return NOISE_ENDINGS[named[3]] if (named := _NOISE_IMAGE.fullmatch(path.name)) else "error"


def _other_letter(path: Path, own: str) -> list[str]:
    named = _LETTERED.fullmatch(path.name)
    if not named or named[2] not in own:
        return []
    if any(path.with_name(named[1] + letter + named[3]).exists() for letter in "dD"):
        return []  # The letters only count the files.
    return [named[1] + named[2].translate(str.maketrans("FfEe", "EeFf")) + named[3]]


def redshift_file(path: Path) -> Path | None:
    """The redrock (formerly zbest) file beside a DESI coadd."""
    tail = file_stem(path).removeprefix("coadd").removeprefix("spectra")
    names = (f"{kind}{tail}.fits{packing}" for kind in ("redrock", "zbest") for packing in ("", ".gz"))
    return next(filter(Path.exists, map(path.with_name, names)), None)


def files_read(paths: Iterable[Path]) -> list[Path]:
    """The spectra's files, then those that readers find beside them. No output may replace one."""
    files = [split_part(path)[0] for path in paths]
    beside = [redshift_file(file) for file in files if file.name.startswith(("coadd", "spectra"))]
    # From each folder's listing, since a survey's million files have no such partners to look for one by one.
    given = set(files)
    for folder in filter(Path.is_dir, dict.fromkeys(file.parent for file in files)):
        beside += [file for file in sorted(folder.glob("*.fits*")) if flux_image(file) in given]
    return [*files, *filter(None, beside)]


def _expand(word: str) -> Iterable[Path]:
    path = Path(word).expanduser()
    if path.is_dir():
        if found := list(_spectra_under(path)):
            return found
        raise InputError(f"The folder {path} holds no spectrum files.", Refusal.UNREADABLE)
    if split_part(path)[0].exists():
        return [path]
    if word.startswith("@"):
        return _listed(Path(word[1:]))
    if set(word) & set("*?["):
        if matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
            found = [file for match in matches for file in _expand(match)]
            return _spectra_among(found) or found
        raise InputError(f"No file matches {word}.", Refusal.UNREADABLE)
    return [path]


def _spectra_under(folder: Path) -> Iterator[Path]:
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from _spectra_among([Path(root, name) for name in sorted(names) if file_stem(name) != name])


def _spectra_among(files: list[Path]) -> list[Path]:
    """The files that are not a survey's other products. Whatever is named after a DESI coadd is one."""
    stems = {(file.parent, file_stem(file)) for file in files}

    def is_companion(file: Path) -> bool:
        kind, _, tail = file_stem(file).partition("-")
        is_product = kind == "spectra" or (kind != "coadd" and _DESI_PRODUCT.fullmatch(file_stem(file)))
        return bool(is_product) and (file.parent, f"coadd-{tail}") in stems

    return [
        file
        for file in files
        if not _NOT_SPECTRA.match(file.name) and not is_companion(file) and not flux_image(file)
    ]


def _listed(listing: Path) -> list[Path]:
    """A file a line. A relative name is looked for beside the list, then in the working folder."""
    try:
        with open_text(listing) as file:
            lines = [line.strip() for line in file]
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"Cannot read the list {listing} as text: {cause}.", Refusal.UNREADABLE) from error
    names = [Path(line).expanduser() for line in lines if line and not line.startswith("#")]
    return [listing.parent / name if (listing.parent / name).exists() else name for name in names]

"""The names of spectrum files, and the files that the words of a command line mean."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from lyacast.errors import InputError, Refusal
from lyacast.io.encoding import open_text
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
# The endings of a flux image's name and its error's. FIREHOSE and XIDL write NAME_F.fits beside NAME_E.fits,
# and NAME_nF.fits for a normalised one.
_PAIRS = (("F", "E"), ("f", "e"), *(("flux", end) for end in ("err", "error", "sig", "sigma")))
_PAIRED = re.compile(
    rf"(.*[_.-][a-z]?)({'|'.join({end for pair in _PAIRS for end in pair})})(\.fits(?:\.[gf]z)?)"
)


def file_stem(path: str | Path) -> str:
    """A file's name without folders and known extensions; the dots of J0011+1446.8 stay."""
    return _EXTENSIONS.sub("", str(path).replace("\\", "/").rpartition("/")[2])


def sdss_name(plate: int, mjd: int, fiber: int) -> str:
    return f"{plate:04d}-{mjd:05d}-{fiber:04d}"


def parse_sdss_name(name: str) -> tuple[int, int, int] | None:
    """The plate, MJD and fibre in a name such as "266-51630-53" or "spec-0266-51630-0053.fits"."""
    found = re.fullmatch(r"(?:spec-)?(\d{3,5})-(\d{5})-(\d{1,4})", file_stem(name.strip()))
    return (int(found[1]), int(found[2]), int(found[3])) if found else None


def expand_sources(words: Iterable[str | Path]) -> list[Path]:
    """Files from names, folders (searched to any depth), patterns and @lists, in order and each once.

    A name that does not exist is kept, to fail on its own; it raises InputError only if nothing exists.
    """
    paths = list(dict.fromkeys(path for word in words for path in _expand(str(word))))
    if not paths:
        raise InputError("No spectrum was given. Name a file, a folder, a pattern or an @list.")
    if not any(split_part(path)[0].exists() for path in paths):
        raise InputError(
            f"{paths[0]} does not exist. Check the name and the working folder.", Refusal.UNREADABLE
        )
    return paths


def error_image(path: Path) -> Path | None:
    """NAME_E.fits for NAME_F.fits, and the like, if it exists."""
    return _partner(path, _PAIRS)


def flux_image(path: Path) -> Path | None:
    """The reverse."""
    return _partner(path, [(error, flux) for flux, error in _PAIRS])


def _partner(path: Path, pairs: Iterable[tuple[str, str]]) -> Path | None:
    if not (named := _PAIRED.fullmatch(path.name)):
        return None
    partners = (path.with_name(named[1] + other + named[3]) for own, other in pairs if own == named[2])
    return next(filter(Path.exists, partners), None)


def redshift_file(path: Path) -> Path | None:
    """The redrock (formerly zbest) file beside a DESI coadd."""
    tail = file_stem(path).removeprefix("coadd").removeprefix("spectra")
    names = (f"{kind}{tail}.fits{packing}" for kind in ("redrock", "zbest") for packing in ("", ".gz"))
    return next(filter(Path.exists, map(path.with_name, names)), None)


def files_read(paths: Iterable[Path]) -> list[Path]:
    """The spectra's files, then those that readers find beside them. No output may replace one."""
    files = [split_part(path)[0] for path in paths]
    beside = [
        redshift_file(file) if file.name.startswith(("coadd", "spectra")) else error_image(file)
        for file in files
    ]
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

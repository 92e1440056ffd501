"""Gzipped inputs and outputs."""

import gzip
import zlib
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

from lyacast.errors import InputError
from lyacast.limits import MAX_DECOMPRESSED_BYTES

# Tables of numbers shrink at most about twenty-fold. Past the first 64 MiB, far more than that is refused.
_MAX_EXPANSION, _FREE_BYTES = 200, 2**26


def unzipped(path: Path) -> Path:
    """The file, or if it is gzipped a scratch copy of its content, which lasts until a few more are made."""
    with path.open("rb", buffering=0) as file:
        if file.read(2) != b"\x1f\x8b":
            return path
    status = path.stat()
    try:
        folder = _unzip(path.resolve(), status.st_mtime_ns, status.st_size)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError("it is truncated: the gzipped data are cut short or corrupt") from error
    return Path(folder.name, path.resolve().name.removesuffix(".gz"))


@lru_cache(maxsize=4)
def _unzip(path: Path, *version: int) -> TemporaryDirectory[str]:
    folder = TemporaryDirectory(prefix="lyacast-")
    copy = Path(folder.name, path.name.removesuffix(".gz"))
    with path.open("rb") as packed, gzip.open(packed) as content, copy.open("wb") as out:
        while block := content.read(2**22):
            out.write(block)
            if out.tell() > min(MAX_DECOMPRESSED_BYTES, _FREE_BYTES + _MAX_EXPANSION * packed.tell()):
                folder.cleanup()
                raise InputError(
                    f"it unpacks to over {_MAX_EXPANSION} times its size or the limit of "
                    f"{MAX_DECOMPRESSED_BYTES // 2**30} GiB; if that is as meant, gunzip it first"
                )
    return folder


def open_output(path: Path) -> IO[bytes]:
    """A file to write, which is gzipped if its name says so."""
    if path.suffix.lower() == ".gz":
        return cast(IO[bytes], gzip.GzipFile(path, "wb", compresslevel=3, mtime=0))
    return path.open("wb")

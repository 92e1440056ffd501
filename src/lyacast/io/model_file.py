"""Fitted models on disk: plain arrays and JSON metadata in one .npz file. Loading executes nothing."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.io.atomic import atomic_path, check_output
from lyacast.limits import MAX_MODEL_BYTES, check_size
from lyacast.version import __version__

FORMAT_VERSION = 2  # 2: a quasar factor model holds its settings, which a reader of format 1 would ignore.
PACKAGED_DATA = Path(__file__).parent.parent / "data"


@dataclass(frozen=True)
class ModelFile:
    """The content of a model file. `kind` says which class reads it."""

    kind: str
    arrays: Mapping[str, np.ndarray]
    metadata: Mapping[str, Any]

    @property
    def checksum(self) -> str:
        """SHA-256 of the content, the same before saving and after loading."""
        digest = hashlib.sha256(json.dumps([self.kind, self.metadata], sort_keys=True).encode())
        for name, array in sorted(self.arrays.items()):
            digest.update(f"{name}{array.shape}{array.dtype.str}".encode() + array.tobytes())
        return digest.hexdigest()

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        check_output(path, overwrite=overwrite)
        header = {
            "format_version": FORMAT_VERSION,
            "lyacast": __version__,
            "kind": self.kind,
            "checksum": self.checksum,
            "metadata": self.metadata,
        }
        members: dict[str, Any] = {"header": np.array(json.dumps(header)), **self.arrays}
        with atomic_path(path) as scratch, scratch.open("wb") as stream:
            np.savez_compressed(stream, **members)


def read_model_file(path: str | Path) -> ModelFile:
    """Load a model file, refusing one that is damaged or from a later release."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size(size, MAX_MODEL_BYTES, f"decompressed bytes in {path}")
        with np.load(path, allow_pickle=False) as members:
            arrays = {name: np.asarray(members[name]) for name in members.files}
        header = json.loads(str(arrays.pop("header")))
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{path} has model format {header['format_version']}, and this lyacast reads up to "
                f"{FORMAT_VERSION}. Upgrade lyacast.",
                Refusal.UNREADABLE,
            )
        content = ModelFile(header["kind"], arrays, header["metadata"])
        if content.checksum != header["checksum"]:
            raise ValueError("checksum mismatch")
    except InputError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot read the model file {path}: {error.strerror or error}.", Refusal.UNREADABLE
        ) from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is damaged or is not a lyacast model file. Copy or fit it again.", Refusal.UNREADABLE
        ) from error
    return content

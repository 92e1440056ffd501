"""Writing a file whole or not at all, and never over something that should stay."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from lyacast.errors import InputError, Refusal


def check_output(path: str | Path, *, overwrite: bool, inputs: Iterable[str | Path] = ()) -> None:
    """Refuse an output that is an input, or that exists without `overwrite`. Call it before the work."""
    path = Path(path)
    if not path.exists():
        return
    if path.is_dir():
        raise InputError(f"The output {path} is a folder. Name a file.", Refusal.OUTPUT_TAKEN)
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"The output {path} is also an input. Choose another name.", Refusal.OUTPUT_TAKEN)
    if not overwrite:
        message = f"{path} exists. Choose another name, or replace it with `overwrite=True`."
        raise InputError(message, Refusal.OUTPUT_TAKEN)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path with the same extension, which becomes `path` if the block succeeds."""
    path = Path(path)
    scratch = path.with_name(f".{os.getpid()}.partial.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.", Refusal.SYSTEM) from error
    finally:
        if scratch.exists():
            scratch.unlink()

"""The folder of figures that a job draws, one for each object."""

import re
from pathlib import Path

import numpy as np

from lyacast.errors import InputError, Refusal
from lyacast.io.atomic import atomic_path

_OURS = re.compile(r"(\.\d+\.partial\.)?\d{6,}_[\w.+-]*\.png")


class FigureFolder:
    """Names each figure after its row and its object, so that no name can collide or leave the folder."""

    def __init__(self, folder: str | Path, *, overwrite: bool) -> None:
        self._folder = Path(folder)
        if self._folder.exists() and not self._folder.is_dir():
            raise InputError(f"{folder} is a file, so it cannot hold the figures. Choose another output.")
        self._earlier = [path for path in self._folder.glob("*.png") if _OURS.fullmatch(path.name)]
        if self._earlier and not overwrite:
            message = f"{folder} holds figures. Choose another name, or replace them with `overwrite=True`."
            raise InputError(message, Refusal.OUTPUT_TAKEN)
        self._rows = 0

    def save(self, names: np.ndarray, images: np.ndarray) -> np.ndarray:
        """Write the next rows' PNG images, skipping empty ones, and give their file names."""
        while self._earlier:
            self._earlier.pop().unlink(missing_ok=True)
        files = []
        for name, image in zip(names, images, strict=True):
            self._rows += 1
            label = re.sub(r"[^A-Za-z0-9.+-]+", "_", name).strip("._")[:80]
            files.append(f"{self._rows:06d}_{label}.png" if image else "")
            if image:
                with atomic_path(self._folder / files[-1]) as scratch:
                    scratch.write_bytes(image)
        return np.array(files, dtype=str)

"""The network of Fathivavsari 2020 with its author's weights, which lyacast finds or downloads."""

import hashlib
import os
from pathlib import Path

from lyacast.errors import InputError, Refusal
from lyacast.io.model_file import PACKAGED_DATA, read_model_file
from lyacast.quasar.network.calibration import NetworkBand
from lyacast.quasar.network.model import Layers, NetworkModel

NAME = "fathivavsari2020"
URL = "https://github.com/hfathie/qso/raw/master/NN_Model.h5"
SHA256 = "7af832b8fbc09ee995573ba3f318be778ca60e0f4d58181e45b5881a6e4e5386"
BAND_FILE = PACKAGED_DATA / "fathivavsari2020_band.npz"

_TIMEOUT_SECONDS = 20


def load_fathivavsari(path: str | Path | None = None) -> NetworkModel:
    """The author's network, with a band measured by lyacast.

    Without `path`, the weights are those named by LYACAST_FATHIVAVSARI2020, else those in the folder
    LYACAST_REFERENCE_DATA, else a copy downloaded once into the cache.
    """
    band = NetworkBand.from_arrays(read_model_file(BAND_FILE).arrays)
    return NetworkModel(read_weights(path), band, {"weights_sha256": SHA256}, NAME)


def read_weights(path: str | Path | None = None) -> Layers:
    """The layers in the author's Keras file. Any other file is refused: the band would not be its own."""
    import h5py

    path = Path(path or _find_weights())
    try:
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(
            f"Cannot read the weights {path}: {error.strerror}. Get them from {URL}.", Refusal.UNREADABLE
        ) from error
    if digest != SHA256:
        raise InputError(
            f"{path} is not the weights file of {NAME}: its checksum differs. Get it from {URL}.",
            Refusal.UNREADABLE,
        )
    with h5py.File(path) as keras:
        groups = [keras[f"model_weights/dense_{i}/dense_{i}"] for i in range(1, 5)]
        return [(group["kernel:0"][()], group["bias:0"][()]) for group in groups]


def _find_weights() -> str | Path:
    if named := os.environ.get("LYACAST_FATHIVAVSARI2020"):
        return named
    reference = os.environ.get("LYACAST_REFERENCE_DATA")
    if reference and (path := Path(reference, "networks", f"{NAME}.h5")).exists():
        return path
    return _download()


def _download() -> Path:
    import pooch

    cached = Path(os.environ.get("LYACAST_CACHE") or pooch.os_cache("lyacast"), f"{NAME}.h5")
    # pooch announces a download on standard error, and keeps the file only if its checksum is right.
    try:
        downloader = pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
        return Path(
            pooch.retrieve(URL, f"sha256:{SHA256}", cached.name, cached.parent, downloader=downloader)
        )
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Could not download the weights of {NAME} ({cause}). Get {URL} on any machine, then give "
            f"`model='NN_Model.h5'`, set LYACAST_FATHIVAVSARI2020 to its path, or save it as {cached}.",
            Refusal.SYSTEM,
        ) from error

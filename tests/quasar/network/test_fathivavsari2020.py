import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import h5py
import numpy as np
import pytest

from lyacast import InputError, predict_quasar, read_spectrum
from lyacast.quasar.network import fathivavsari2020 as fathivavsari
from lyacast.quasar.network.fathivavsari2020 import load_fathivavsari


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    """Every download in this file goes to this loopback server, and into an empty cache."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(200 if self.server.body else 404)
            self.end_headers()
            self.wfile.write(self.server.body)

        def log_message(self, *words):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.body = 0, b""
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(fathivavsari, "URL", f"http://127.0.0.1:{server.server_port}/NN_Model.h5")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("LYACAST_CACHE", str(tmp_path / "cache"))
        monkeypatch.delenv("LYACAST_FATHIVAVSARI2020", raising=False)
        yield server
        server.shutdown()


@pytest.fixture
def weights(monkeypatch, tmp_path):
    """A small file in Keras's layout that stands in for the author's."""
    path = tmp_path / "networks" / "fathivavsari2020.h5"
    path.parent.mkdir()
    with h5py.File(path, "w") as file:
        for i, shape in enumerate([(450, 2), (2, 2), (2, 2), (2, 240)], 1):
            file[f"model_weights/dense_{i}/dense_{i}/kernel:0"] = np.full(shape, i, "f4")
            file[f"model_weights/dense_{i}/dense_{i}/bias:0"] = np.zeros(shape[1], "f4")
    monkeypatch.setattr(fathivavsari, "SHA256", hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.delenv("LYACAST_REFERENCE_DATA", raising=False)
    return path


def test_it_is_downloaded_once(server, weights):
    server.body = weights.read_bytes()
    for _ in range(2):
        assert [kernel.max() for kernel, _ in load_fathivavsari().layers] == [1, 2, 3, 4]
    assert server.requests == 1


def test_a_damaged_copy_in_the_cache_is_replaced(server, weights, tmp_path):
    server.body = weights.read_bytes()
    load_fathivavsari()
    (tmp_path / "cache" / weights.name).write_bytes(server.body[:100])
    load_fathivavsari()
    assert (tmp_path / "cache" / weights.name).read_bytes() == server.body


@pytest.mark.parametrize(("body", "cause"), [(b"<html>Sign in</html>", "checksum"), (b"", "HTTPError")])
def test_a_bad_download_is_not_kept(server, weights, tmp_path, body, cause):
    server.body = body
    with pytest.raises(InputError, match=cause):
        load_fathivavsari()
    assert not list((tmp_path / "cache").iterdir())


def test_offline_it_says_how_to_supply_the_file(weights, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(fathivavsari, "URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/NN_Model.h5")
        with pytest.raises(InputError, match=r"`model='NN_Model\.h5'`.*LYACAST_FATHIVAVSARI2020"):
            load_fathivavsari()


@pytest.mark.parametrize("way", ["path", "variable", "reference data"])
def test_a_local_copy_needs_no_download(server, weights, monkeypatch, way):
    if way == "variable":
        monkeypatch.setenv("LYACAST_FATHIVAVSARI2020", str(weights))
    if way == "reference data":
        monkeypatch.setenv("LYACAST_REFERENCE_DATA", str(weights.parent.parent))
    assert load_fathivavsari(weights if way == "path" else None).name == "fathivavsari2020"
    assert server.requests == 0


def test_another_or_a_missing_file_is_refused(weights):
    weights.write_bytes(weights.read_bytes() + b"\0")
    with pytest.raises(InputError, match="checksum"):
        load_fathivavsari(weights)
    with pytest.raises(InputError, match="Cannot read"):
        load_fathivavsari(weights.with_name("absent.h5"))


def test_it_agrees_with_an_independent_run_of_the_weights(reference):
    from astropy.table import Table

    model = load_fathivavsari(reference / "networks/fathivavsari2020.h5")
    peer = Table.read(reference / "quasars/peers/fathivavsari2020.csv")
    rows = Table.read(reference / "quasars/catalog.csv")
    ratios = []
    for row in rows[rows["scored"] == 1][::5]:
        line = predict_quasar(read_spectrum(reference / "quasars" / row["file"], z=row["z"]), model)
        theirs = peer[peer["id"] == row["id"]]
        ratios.append(np.interp(theirs["wavelength_rest"], line.wavelength_rest, line.flux) / theirs["flux"])
    assert np.median(np.abs(np.array(ratios) - 1)) < 0.025

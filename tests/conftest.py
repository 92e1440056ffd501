import os
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from lyacast.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of real spectra and tables, which are not ours to ship."""
    folder = os.environ.get("LYACAST_REFERENCE_DATA")
    if not folder:
        pytest.skip("needs real data: set LYACAST_REFERENCE_DATA")
    return Path(folder).resolve()


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Call the command in an empty folder; the result has exit_code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)


@pytest.fixture(autouse=True)
def no_download(monkeypatch):
    """Without the reference data, the published network's weights are missing instead of downloaded."""
    if not os.environ.get("LYACAST_REFERENCE_DATA"):
        monkeypatch.setenv("LYACAST_FATHIVAVSARI2020", "missing.h5")

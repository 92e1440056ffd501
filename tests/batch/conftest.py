import fitsio
import numpy as np
import pytest
from pyarrow import parquet, table

from lyacast.quasar.simulate import simulate_quasar


@pytest.fixture(scope="session")
def spectra(tmp_path_factory):
    """A folder of twelve simulated quasars, of which q00 and q07 are damaged."""
    folder = tmp_path_factory.mktemp("spectra")
    for n in range(12):
        quasar = simulate_quasar(z=2.2 + n / 10, snr=5 + n, seed=n)
        columns = {"wavelength": quasar.wavelength, "flux": quasar.flux, "ivar": quasar.ivar}
        fitsio.write(folder / f"q{n:02d}.fits", columns, header={"Z": quasar.z})
    (folder / "q00.fits").write_bytes(b"")
    (folder / "q07.fits").write_bytes((folder / "q07.fits").read_bytes()[:9000])
    return folder


@pytest.fixture(scope="session")
def galaxies(tmp_path_factory):
    """A Parquet folder of 600 galaxies in three files. Rows 200 to 299 have no measurements."""
    folder, rng = tmp_path_factory.mktemp("galaxies"), np.random.default_rng(0)
    rows = np.arange(600)
    blank = np.where(rows // 100 == 2, np.nan, 1)
    whole = table(
        {
            "id": 39627677287583730 + rows,
            "note": ["x" * (row // 50 + 1) for row in rows],
            "z": np.full(600, 3.0),
            "m_uv": rng.uniform(-24, -15, 600) * blank,
            "beta": np.where(rng.random(600) < 0.3, np.nan, rng.normal(-1.8, 0.4, 600)) * blank,
        }
    )
    for part in range(3):
        parquet.write_table(whole.slice(200 * part, 200), folder / f"part-{part}.parquet")
    return folder

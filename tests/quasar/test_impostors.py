import numpy as np
import pytest
from astropy.table import Table

import lyacast


def dimmed(spectrum, factor):
    return spectrum.replace(flux=spectrum.flux * factor, ivar=spectrum.ivar / factor**2)


@pytest.mark.parametrize("model", ["default", "fathivavsari2020"])
def test_a_normalised_quasar_is_told_so_and_one_scaled_to_one_is_predicted(model, reference):
    quasar = lyacast.simulate_quasar(seed=1)
    continuum = lyacast.simulate_quasar(seed=1, snr=1e4, forest=False).flux
    normalised = dimmed(quasar, 1 / continuum).replace(calibrated=False)
    with pytest.raises(lyacast.InputError, match="continuum-normalised"):
        lyacast.predict_quasar(normalised, model)
    scale = 1 / lyacast.predict_quasar(quasar, model).flux[-1]
    line = lyacast.predict_quasar(dimmed(quasar, scale).replace(calibrated=False), model)
    assert line.flux[-1] == pytest.approx(1, rel=1e-3)


def test_a_faint_source_needs_clear_and_resolved_broad_lines():
    faint = dimmed(lyacast.simulate_quasar(seed=1), 1e-3)
    assert lyacast.predict_quasar(faint).flags == ()
    with pytest.raises(lyacast.InputError, match=r"likelier a galaxy.*too coarse"):
        lyacast.predict_quasar(faint.replace(resolution=100))
    assert lyacast.predict_quasar(dimmed(faint, 1e3).replace(resolution=100)).status == "ok"


@pytest.mark.parametrize("model", ["default", "fathivavsari2020"])
def test_real_galaxies_are_refused(reference, model):
    folder = reference / "distant_galaxies"
    jades = [lyacast.read_spectrum(path, z=8.279) for path in sorted((folder / "jades").iterdir())]
    rows = Table.read(folder / "vandels/catalog.csv")[::5]
    vandels = [lyacast.read_spectrum(folder / "vandels" / row["file"], z=row["z"]) for row in rows]
    refused = np.array([line.status != "ok" for line in lyacast.predict_quasars(jades + vandels, model)])
    assert len(jades) == 3 and refused[:3].all() and refused.mean() > 0.95


def test_real_faint_quasars_are_predicted(reference):
    spectra = lyacast.read_spectra(reference / "formats/desi_coadd.fits")
    lines = lyacast.predict_quasars(
        [each.replace(z=z) for each, z in zip(spectra, (1.9374, 2.1579), strict=True)]
    )
    assert [line.status for line in lines] == ["ok", "ok"]

from pathlib import Path

import numpy as np
import pytest
from astropy.table import Table

from lyacast.physics.igm import damping_wing_depth
from lyacast.physics.voigt import voigt_depth
from lyacast.quasar.simulate import simulate_quasar


def write(name, z, depth, seed=1):
    clear = simulate_quasar(z=2.5, snr=1e4, seed=seed)
    wavelength = clear.wavelength / 3.5 * (1 + z)
    flux = 1e16 * clear.flux * np.exp(-depth(wavelength)) + np.random.default_rng(seed).normal(
        0, 0.05, wavelength.size
    )
    Table({"wavelength": wavelength, "flux": flux, "error": np.full(flux.size, 0.05)}).write(name)


def test_dla_prints_one_fit(run):
    write("a.csv", 2.5, lambda wavelength: voigt_depth(wavelength, 2.44, 21))
    result = run("quasar", "dla", "a.csv", "--z", 2.5, "--z-abs", 2.44)
    assert result.exit_code == 0
    assert "DLA, full cover" in result.stdout


def test_dla_takes_each_redshift_from_a_table_and_keeps_going(run):
    for name, z_abs in (("a", 2.44), ("b", 2.43), ("unlisted", 2.44)):
        write(f"{name}.csv", 2.5, lambda wavelength, z_abs=z_abs: voigt_depth(wavelength, z_abs, 21))
    Path("known.csv").write_text("id,z_abs\nb,2.43\na,2.44\n")
    files = ("a.csv", "b.csv", "unlisted.csv")
    result = run(
        "quasar", "dla", *files, "--z", 2.5, "--absorbers", "known.csv", "-o", "out.ecsv", "--workers", 1
    )
    table = Table.read("out.ecsv")
    assert result.exit_code == 1
    assert list(table["z_abs"][:2]) == pytest.approx([2.44, 2.43])
    assert list(table["log_nhi"][:2]) == pytest.approx([21, 21], abs=0.15)
    assert "no id unlisted" in table["status"][2]


def test_wing_combines_from_its_table(run):
    for seed in (1, 2):
        write(f"{seed}.csv", 7.5, lambda wavelength: damping_wing_depth(wavelength, 7.48, 6, 0.8), seed)
    result = run("quasar", "wing", "1.csv", "2.csv", "--z", 7.5, "--combine", "-o", "out.csv", "--workers", 1)
    assert result.exit_code == 0
    assert result.stdout.startswith("2 combined")


@pytest.mark.parametrize(
    "words",
    [
        ("dla", "--z-abs", "nan"),
        ("dla", "--z-abs", 2.5, "--absorbers", "a.csv"),
        ("dla", "--absorbers", "a.csv"),
        ("wing", "--igm", "clumpy"),
        ("wing", "--igm", "a.csv"),
    ],
)
def test_bad_options_exit_2(run, words):
    write("a.csv", 2.5, np.zeros_like)
    result = run("quasar", *words, "a.csv", "--z", 2.5)
    assert result.exit_code == 2
    assert result.stderr.startswith("Error:")

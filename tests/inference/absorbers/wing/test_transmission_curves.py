import astropy.units as u
import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from lyacast import InputError
from lyacast.inference.absorbers.wing.transmission_curves import read_transmission_curves

VELOCITY = np.array([-500.0, 0, 1000, 4000])
CURVES = np.array([[0, 0.2, 0.6, 0.9], [0, 0.8, 0.9, 1], [0, 0.1, 0.5, 0.81]])
X_HI = np.array([0.9, 0.1, 0.9])


def points(**changes):
    columns = {
        "x_hi": np.repeat(X_HI, 4),
        "sightline": np.repeat(["a", "a", "b"], 4),
        "velocity": np.tile(VELOCITY, 3),
        "transmission": CURVES.ravel(),
    }
    return Table({name: values for name, values in (columns | changes).items() if values is not None})


def test_every_layout_gives_the_same_curves(tmp_path):
    points()[np.random.default_rng(0).permutation(12)].write(tmp_path / "curves.csv")
    rest = 1215.67 * np.exp(np.tile(VELOCITY, 3) / 299_792.458)
    for source in (
        tmp_path / "curves.csv",
        points(velocity=np.tile(VELOCITY, 3) * 1000 * u.m / u.s),
        points(velocity=None, wavelength_rest=rest),
        {"x_hi": X_HI, "velocity": np.tile(VELOCITY[::-1], (3, 1)), "transmission": CURVES[:, ::-1]},
    ):
        curves = read_transmission_curves(source)
        assert curves.velocity == pytest.approx(VELOCITY, abs=1e-6)
        assert np.array_equal(curves.transmission, CURVES[[1, 2, 0]])


def test_picks_by_nearest_fraction_and_extends_the_wing():
    curves = read_transmission_curves(points())
    assert curves.pick(np.array([0.4, 0.6, 0.6]), np.array([1, 0, 1])).tolist() == [0, 1, 2]
    assert curves.at(np.array([8000.0]))[1] == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x_hi": None}, "has no x_hi"),
        ({"sightline": None}, "one grid"),
        ({"x_hi": np.repeat(X_HI, 4) * 100}, "from 0 to 1"),
        ({"transmission": CURVES.ravel() * 5}, "optical depths"),
        ({"transmission": np.append(CURVES.ravel()[1:], np.nan)}, "blanks"),
        ({"transmission": MaskedColumn(CURVES.ravel(), mask=np.arange(12) == 5)}, "blanks"),
        ({"sightline": MaskedColumn(np.repeat([1.0, 1, 2], 4), mask=np.arange(12) > 7)}, "blanks"),
        ({"transmission": ["high"] * 12}, "Cannot use"),
        ({"transmission": CURVES[:, ::-1].ravel()}, "darken to the red"),
        ({"velocity": np.tile(VELOCITY, 3) / 1000}, "must cover"),
    ],
)
def test_bad_tables(changes, message):
    with pytest.raises(InputError, match=message):
        read_transmission_curves(points(**changes))

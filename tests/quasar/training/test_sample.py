import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lyacast import InputError, Spectrum
from lyacast.io.spectra.options import SpectrumOptions
from lyacast.quasar.training.identity import Identity, quasar_numbers
from lyacast.quasar.training.sample import QuasarSample, SampleMember, select_sample


def flat(snr=10.0, pixel_kms=69.0, **attributes):
    wavelength = 4400 * np.exp(np.arange(0, 0.2, pixel_kms / 299_792))
    ones = np.ones(wavelength.size)
    return Spectrum(wavelength, ones, error=ones / snr, **{"z": 2.5, **attributes})


def from_catalog(folder, header, rows, **options):
    """Select from a file for each row of a catalogue with these extra columns, and one that it lacks."""
    for i in range(len(rows) + 1):
        spectrum = flat(pixel_kms=1000, snr=100)
        columns = np.column_stack([spectrum.wavelength, spectrum.flux, spectrum.ivar])
        np.savetxt(folder / f"q{i}.csv", columns, delimiter=",", header="wavelength,flux,ivar", comments="")
    lines = [f"file,z,{header}", *(f"q{i}.csv,2.5,{row}" for i, row in enumerate(rows))]
    (folder / "catalog.csv").write_text("\n".join(lines))
    return select_sample(folder, SpectrumOptions(catalog=folder / "catalog.csv", only_listed=True), **options)


@pytest.mark.parametrize(
    ("column", "clean", "flagged"),
    [
        ("flag", ["", "ok", "0"], ["bal", "1"]),
        ("BAL_PROB", ["0", "0.5", "-1", ""], ["0.9"]),
        ("BI_CIV", ["0.0"], ["120.5"]),
        ("bal", ["False"], ["True"]),
        ("ZWARN", ["0"], ["4"]),
    ],
)
def test_flagged_rows_are_skipped_and_counted(tmp_path, column, clean, flagged):
    sample = from_catalog(tmp_path, column, clean + flagged)
    assert [member.identity.name for member in sample.members] == [f"q{i}" for i in range(len(clean))]
    assert f"{len(flagged)} flagged in the catalogue's column {column.lower()}" in str(sample.skipped)
    assert len(from_catalog(tmp_path, column, clean + flagged, keep_flagged=True)) == len(clean + flagged)


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("THING_ID", ["7", "-1", "7", "-1"]),
        ("targetid", ["39627677287583730", "39627677287583731", "39627677287583730", ""]),
        ("RA,DEC", ["359.9999,10", "0,0", "0.0001,10", "0,0"]),
    ],
)
def test_the_catalogue_tells_repeats(tmp_path, header, rows):
    assert quasar_numbers(from_catalog(tmp_path, header, rows).identities).tolist() == [0, 1, 0, 2]


def test_the_snr_cut_does_not_depend_on_the_pixel_size():
    spectra = [flat(3, 69 / 4, name="fine"), flat(8, 69 * 4, name="coarse"), flat(z=None), flat(z=6.0)]
    sample = select_sample(spectra, min_snr=5)
    assert [member.identity.name for member in sample.members] == ["fine"]
    assert len(sample.skipped.counts) == 3


@given(seed=st.integers(0, 2**40), held_out=st.floats(0.1, 0.4))
def test_repeats_share_a_split_whatever_the_order(seed, held_out):
    rng = np.random.default_rng(seed)
    quasars = np.concatenate([np.arange(100), rng.integers(100, size=80)])
    members = [
        SampleMember(None, int(q), Identity(f"s{i}", position=(q + 1 + 1e-4 * rng.random(), 5.0)))
        for i, q in enumerate(quasars)
    ]
    splits = QuasarSample(members, SpectrumOptions()).split(held_out, seed)
    held = [{member.place for member in part.members} for part in splits]
    assert sum(map(len, splits)) == 180
    assert sum(map(len, held)) == 100
    assert len(held[1]) == len(held[2]) == round(100 * held_out)
    reversed_test = QuasarSample(members[::-1], SpectrumOptions()).split(held_out, seed).test
    assert set(reversed_test.members) == set(splits.test.members)


def test_too_few_quasars_are_refused():
    with pytest.raises(InputError, match="the 1 usable quasars"):
        select_sample([flat(name="same")] * 100).split(0.15, 0)


def test_a_file_that_vanishes_stops_the_run(tmp_path):
    sample = from_catalog(tmp_path, "flag", ["0", "0"])
    (tmp_path / "q1.csv").unlink()
    with pytest.raises(InputError, match="changed while"):
        list(sample.stream())

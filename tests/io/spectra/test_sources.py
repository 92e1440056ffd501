import pytest

from lyacast.errors import InputError
from lyacast.io.spectra.sources import expand_sources


def test_sources(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "d/e").mkdir(parents=True)
    coadds = ["e/coadd-1.fits", "e/redrock-1.fits", "e/spectra-1.fits.gz"]
    for name in ["b.fits", "a[1].txt", ".c.fits", "plot.png", *coadds]:
        (tmp_path / "d" / name).touch()
    (tmp_path / "d/list").write_text("\ufeff# mine\r\nb.fits\r\n\r\ngone.fits\r\n", encoding="utf-8")

    def names(*words):
        return [path.as_posix() for path in expand_sources(words)]

    assert names("d", "d/b.fits") == ["d/a[1].txt", "d/b.fits", "d/e/coadd-1.fits"]
    assert names("d/*.fits", "d/a[1].txt") == ["d/b.fits", "d/a[1].txt"]
    assert names("@d/list") == ["d/b.fits", "gone.fits"]
    for word in ("gone.fits", "*.spec", "@gone"):
        with pytest.raises(InputError, match=word.lstrip("*@.")):
            expand_sources([word])


@pytest.mark.parametrize(("given", "beside"), [("a_F.fits", "a_E.fits"), ("coadd-1.fits", "redrock-1.fits")])
def test_a_file_that_is_found_beside_an_input_is_never_replaced(run, tmp_path, given, beside):
    for name in given, beside:
        (tmp_path / name).write_text("kept")
    result = run("quasar", "predict", given, "-o", beside, "--overwrite")
    assert (result.exit_code, "also an input" in result.stderr) == (2, True)


@pytest.mark.parametrize("word", [".", "**/*.*"])
def test_only_the_spectra_of_a_desi_download_are_taken(tmp_path, monkeypatch, word):
    monkeypatch.chdir(tmp_path)
    kinds = ("coadd", "spectra", "redrock", "rrmodel", "emline", "qso_qn", "zmtl", "unforeseen")
    names = [f"{kind}-{tail}.fits" for kind in kinds for tail in ("main-dark-9144", "0-80605-thru20210205")]
    others = ["hpixexp-main-dark-9144.csv", "tile-qa-80605-thru20210205.fits", "zpix-main-dark.fits"]
    spectra = ["coadd-1.fits", "mine-1.fits", "spectra-sv3-dark-2.fits.gz"]
    for name in [*names, *others, *spectra]:
        (tmp_path / name).touch()
    assert {path.name for path in expand_sources([word])} == {*names[:2], *spectra}

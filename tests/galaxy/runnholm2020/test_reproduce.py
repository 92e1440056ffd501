import pytest

from lyacast import InputError
from lyacast.galaxy.runnholm2020.reproduce import reproduce_paper


@pytest.fixture(scope="module")
def paper():
    return reproduce_paper()


def test_every_disagreement_is_explained(paper):
    checks = paper.checks
    assert all(check.agrees != bool(check.note) for check in checks)
    assert all(paper.summary().count(note) == 1 for note in {check.note for check in checks} - {""})
    sections = " ".join(check.section for check in checks)
    assert all(f"Table {number}" in sections for number in (4, 5, 6, 7))
    assert all(f"Figure {number}" in sections for number in range(1, 7))


def test_standardisation_has_no_effect(paper):
    assert [check.agrees for check in paper.checks if "4.3.2" in check.section] == [True] * 5


@pytest.mark.parametrize(
    "claim",
    [
        "falls from 0.109 to 0.012",
        "is 0.930 and the RMS 0.186",
        "Without those four we get 0.31 dex",
        "outliers (0.46)",
        "fitted (0.52)",
        "begins SFR, E(B−V), stellar mass, UV size, covering fraction",
        "| R² with the Green Peas | 0.18 | 0.184 | agrees |",
    ],
)
def test_the_explanations_hold(paper, claim):
    assert claim in paper.summary()


def test_there_are_six_figures(paper):
    with pytest.raises(InputError, match="1 to 6"):
        paper.plot(number=7)

import numpy as np
import pytest

import lyacast
from lyacast import ColumnOptions, InputError
from lyacast.galaxy.runnholm2020.tables import GreenPeasCatalog

either_way = pytest.mark.parametrize("peas", ["green-peas", lyacast.green_peas()], ids=["name", "catalogue"])


@pytest.fixture(scope="module")
def printed():
    return lyacast.green_peas().table


@pytest.fixture(scope="module")
def stated(printed):
    """Table 8 as a user would read it who knew its conventions."""
    return lyacast.read_galaxies(printed, ColumnOptions(units={"f_cov": "residual"}, dust_corrected=True))


def medians(source, relation="default", columns=None):
    if not isinstance(source, str | GreenPeasCatalog):
        columns = {"z": 0} | (columns or {})
    return lyacast.predict_galaxies(source, relation=relation, columns=columns)["pred_log_lum_lya"].tolist()


@either_way
def test_the_default_relation_gets_the_green_peas_conventions(peas, stated, printed):
    score = lyacast.score_relation("default", peas)
    assert score.rms == pytest.approx(0.40, abs=0.01)
    assert "as printed" not in score.summary()
    assert medians(peas) == medians(stated) != medians(printed)


@either_way
def test_further_column_options_keep_the_conventions(peas, stated):
    fewer = {"w90": "none"}
    assert medians(peas, columns=fewer) == medians(stated, columns=fewer) != medians(stated)


@either_way
def test_a_relation_of_your_own_gets_the_conventions(peas, stated, printed):
    ours, right, wrong = (
        lyacast.validate_relation(variables="lum_fuv,f_cov", test=test, repeats=1).test.rms
        for test in (peas, stated, printed)
    )
    assert ours == right != wrong
    fitted, expected = (lyacast.fit_relation(each, variables="f_cov", draws=1) for each in (peas, stated))
    assert fitted.relation.coefficients == expected.relation.coefficients < 0


@either_way
def test_corrected_lines_do_not_pass_for_observed_ones(peas):
    with pytest.raises(InputError, match="flagged no_ebv_to_redden_lum_halpha"):
        lyacast.validate_relation(variables="lum_halpha", test=peas, repeats=1)
    with pytest.raises(InputError, match="25 no_ebv_to_redden_lum_halpha"):
        lyacast.fit_relation(peas, variables="lum_halpha")
    assert np.isnan(lyacast.derive_quantities(peas).galaxies.value("ebv")).all()


@either_way
def test_the_papers_relations_take_the_green_peas_as_printed_and_say_so(peas, printed):
    published = "runnholm2020-observable"
    assert medians(peas, published) == medians(printed, published)
    for score in (
        lyacast.score_relation(published, peas),
        lyacast.validate_relation(test=peas, repeats=1).test,
    ):
        assert score.rms == pytest.approx(0.80, abs=0.02)
        assert "as printed" in score.summary()

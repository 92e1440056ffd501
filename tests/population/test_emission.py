import numpy as np
from scipy.special import ndtri

from lyacast.galaxy.galaxies import Galaxies
from lyacast.galaxy.predict import load_relation
from lyacast.population.emission import BLOCK_DRAWS, Emission, blocks

M_UV = np.linspace(-22, -16, 100)


def drawn(relation, first_row, start=0, stop=100):
    galaxies = Galaxies(stop - start, {"m_uv": M_UV[start:stop]}, first_row=first_row + start)
    emission = Emission(relation, 6.0, None, 0)
    return [emission.draw(part, 1) for _, part, _ in blocks(galaxies, stratified=False)]


def test_late_rows_get_the_relations_own_answer(fixed_width):
    (draws,) = drawn(fixed_width(), first_row=10**7)
    median = fixed_width().predict(Galaxies(100, {"m_uv": M_UV}), "luminosity").centre
    assert np.array_equal(draws.log_lum(), median + 0.3 * ndtri(draws.probability))


def test_draws_do_not_depend_on_where_chunks_and_blocks_end():
    relation, first_row = load_relation("default"), BLOCK_DRAWS - 50
    whole = drawn(relation, first_row)
    cut = [draws for ends in ((0, 31), (31, 77), (77, 100)) for draws in drawn(relation, first_row, *ends)]
    assert (len(whole), len(cut)) == (2, 4)
    np.testing.assert_allclose(
        *(np.hstack([draws.log_lum() for draws in parts]) for parts in (whole, cut)), rtol=1e-14
    )

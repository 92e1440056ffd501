"""Numbers as people and journals write them in cells."""

import numpy as np
import pytest

from lyacast.io.cells import parse_cells

NUMBERS = {
    (
        "",
        5.7,
        None,
    ): r"5.7 5.7a 5.7d 5.7* 5.7** 5.7† 5.7: 5.7? 5.7ᵃ 5.7¹ 5.7(a) 5.7^a 5.7^{a,b} ~5.7 ≈5.7 ５．７ "
    r"$5.7^{\dagger}$ 5.7$^{2}$ 5.7\tablenotemark{c} $\sim$5.7 \phn5.7 \textbf{5.7} 0.57D1 0.57d+01 57E-1",
    ("", -2.1, 0.15): r"-2.1±0.15 −2.1+/-0.15 $-2.1\pm0.15$ $-$2.1$\,\pm\,$0.15 --2.1\pm.15 -2.1+0.1-0.2 "
    r"$-2.1^{+0.1}_{-0.2}$ -2.1_{-0.2}^{+0.1} -2.1+0.1/-0.2 -2.1a±0.15 -2.1±0.15* -2.1\substack{+0.1\\-0.2}",
    (
        "",
        1.2e42,
        None,
    ): r"1.2e42 1.2x10^42 1.2×10⁴² $1.2\times10^{42}$ 1.2*10**42 1.2$\cdot$10$^{42}$\tnote{a}",
    ("", 1.2e-17, 3e-18): r"(1.2±0.3)e-17 $(1.2\pm0.3)\times10^{-17}$ 1.2^{+0.2}_{-0.4}\times10^{-17}",
    ("", 1e9, None): r"10^9 $10^{9}$ 10⁹",
    ("<", 5, None): r"<5 <=5 ≤5 $<$5 $<5$ $\leq5$ \lesssim5 <5a $<5^{b}$ \textless5",
    (">", 5, None): r">5 $\gtrsim5$",
    ("", None, None): r"-- \nodata $\cdots$ \ldots $-$ ... #DIV/0! \nodata\tablenotemark{a}",
    (
        "?",
        None,
        None,
    ): r"5k 5M 5m 12h 5kpc 5.7-5.9 5.7/5.9 5.7(3) (5.7) (5.7 5% 1,234 a 10^1.2.3 5.7^{+0.1} 5^12",
}


@pytest.mark.parametrize("meaning", NUMBERS)
def test_every_spelling_gives_the_same_number(meaning):
    mark, value, error = meaning
    for cell in NUMBERS[meaning].split():
        cells = parse_cells(np.array([cell]))
        assert "".join(cells.marks) == mark, cell
        assert cells.values[0] == pytest.approx(value or np.nan, nan_ok=True, abs=0, rel=1e-12), cell
        assert (
            cells.errors is None
            if error is None
            else cells.errors[0] == pytest.approx(error, abs=0, rel=1e-12)
        ), cell


def test_brackets_are_passed_over_only_where_they_cannot_be_a_minus_sign():
    cells = np.array(["(5.9)", "(-2.1)"])
    np.testing.assert_equal(parse_cells(cells).values, [np.nan, -2.1])
    assert parse_cells(cells[:1], positive=True).values == [5.9]

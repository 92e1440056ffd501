import pytest

from lyacast.cli.messages import with_options


@pytest.mark.parametrize(
    ("python", "typed"),
    [
        ("Give `volume=` or `z_err=0.01`.", "Give --volume or --z-err 0.01."),
        ("`overwrite=True`, `anchor=False`, `air=False`", "--overwrite, --no-anchor, --vacuum"),
        ("`ColumnOptions(units={'o32': 'log'})`", "--unit o32=log"),
        ("`ColumnOptions(dust_corrected=False)`", "--not-dust-corrected"),
        ("`columns={'sfr': 'SFR (Msun/yr)'}`", "--column 'sfr=SFR (Msun/yr)'"),
        ("`parts={'flux': 0, 'error': 'SIG'}`", "--parts flux=0,error=SIG"),
        ("`z_range=(5, 6.5)` and `positions=['X', 'Y', 'Z']`", "--z-range 5 6.5 and --positions X,Y,Z"),
        ("`Workers(count=)`", "--workers"),
        (
            "`x=y z`, `lyacast galaxy fit`",
            "`x=y z`, `lyacast galaxy fit`",
        ),
    ],
)
def test_keywords_become_options(python, typed):
    assert with_options(python) == typed

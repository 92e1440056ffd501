import pytest
from astropy.table import MaskedColumn, Table

from lyacast.errors import InputError
from lyacast.quasar.sdss_archive.selection import select_sdss

CATALOG = """PLATE,MJD,FIBERID,Z,SN_MEDIAN_ALL,BAL_PROB,BI_CIV
7102,56666,129,2.4,20,0,0
7102,56666,130,2.4,3,0,0
7102,56666,131,1.1,20,-1,-1
7102,56666,132,2.4,20,0.9,0
7102,56666,133,2.4,20,0,500
7102,56666,134,2.4,,0,0
,,,2.4,20,0,0
"""


def test_cuts(tmp_path):
    path = tmp_path / "dr16q.csv"
    path.write_text(CATALOG)
    selection = select_sdss(path, min_snr=15, z_min=2, no_bal=True)
    assert (selection.names, list(selection.counts.values())) == (("7102-56666-0129",), [7, 6, 4, 3, 1])
    few, more = (set(select_sdss(path, limit=limit, seed=1).names) for limit in (2, 4))
    assert len(few) == 2 and few < more
    with pytest.raises(InputError, match="No spectrum"):
        select_sdss(path, z_min=5)
    path.write_text("id,z,flag\n7102-56666-0129,2.4,bal\n7102-56666-0130,2.4,\nJ1342,7.5,\n")
    assert select_sdss(path, no_bal=True).names == ("7102-56666-0130",)
    with pytest.raises(InputError, match="`min_snr=` needs a column"):
        select_sdss(path, min_snr=15)


def test_null_cells_of_a_fits_catalogue_are_blank(tmp_path):
    table = Table({"PLATE": [7102] * 3, "MJD": [56666] * 3, "FIBERID": [1, 2, 3]})
    table["BAL_FLAG"] = MaskedColumn([0, 0, 1], mask=[False, True, False])
    table["SNR"] = MaskedColumn([20, 20, 20], mask=[True, False, False])
    table.write(path := tmp_path / "catalog.fits")
    assert select_sdss(path, no_bal=True).names == ("7102-56666-0001", "7102-56666-0002")
    assert select_sdss(path, min_snr=15).names == ("7102-56666-0002", "7102-56666-0003")

import numpy as np
import pytest
from astropy.table import MaskedColumn, Table

from lyacast import InputError
from lyacast.inference.absorbers.dla.known import read_known_absorbers


@pytest.mark.parametrize("extension", ["csv", "ecsv", "fits"])
@pytest.mark.parametrize(
    "z_abs", [[2.4, np.nan, 2.5], MaskedColumn([2.4, 9, 2.5], mask=[0, 1, 0])], ids=["nan", "masked"]
)
def test_a_blank_redshift_lists_a_quasar_to_be_searched(z_abs, extension, tmp_path):
    path = tmp_path / f"known.{extension}"
    Table({"id": ["a", "b", "a"], "z_abs": z_abs}).write(path)
    assert read_known_absorbers(str(path)) == {"a": [2.4, 2.5], "b": []}


def test_a_blank_id_is_refused(tmp_path):
    (tmp_path / "known.csv").write_text("id,z_abs\na,2.4\n,2.5\n")
    with pytest.raises(InputError, match="no id"):
        read_known_absorbers(str(tmp_path / "known.csv"))

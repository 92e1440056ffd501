import re
import shlex

import click
import numpy as np
import pytest

from lyacast import InputError
from lyacast.cli.galaxy.options import table_options
from lyacast.cli.messages import with_options


@click.command()
@table_options
def _parse(columns):
    return columns


@pytest.fixture
def pasted():
    """Call `action(options)`, which must stop, and give the options that its message proposes first."""

    def proposal(action, *given, choice=0):
        with pytest.raises(InputError) as refusal:
            action(_parse(list(given), standalone_mode=False))
        found = re.findall(r"--[a-z-]+(?: (?:'[^']*'|[^\s;]*[^\s;.,]))?", with_options(str(refusal.value)))
        return _parse([*given, *shlex.split(found[choice])], standalone_mode=False)

    return proposal


@pytest.fixture(scope="session")
def survey():
    """60 galaxies at z = 7 with 3 Å of noise: their other columns, their EWs, and which are above 3σ."""
    random = np.random.default_rng(1)
    columns = {"id": [f"g{row}" for row in range(60)], "z": random.uniform(7, 7.5, 60).round(2)}
    columns |= {"Muv": random.uniform(-21.5, -19, 60).round(2), "beta": random.normal(-2.2, 0.2, 60).round(2)}
    ew = (10 ** random.normal(0.8, 0.7, 60).clip(max=2.3) + random.normal(0, 3, 60)).round(1)
    return columns, ew, ew > 9

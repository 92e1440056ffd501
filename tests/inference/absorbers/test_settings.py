"""The method page and the code agree."""

import re
from dataclasses import fields
from pathlib import Path

import numpy as np

import lyacast
from lyacast.inference.absorbers.settings import SETTINGS

PAGE = (Path(__file__).parents[3] / "docs" / "absorber-method.md").read_text()
SOURCES = [path.read_text() for path in Path(lyacast.__file__).parent.rglob("*.py")]
EQUATIONS = [int(number) for number in re.findall(r"\\tag\{(\d+)\}", PAGE)]


def test_the_page_lists_every_setting_as_it_is():
    def row(setting):
        value = ", ".join(f"{number:g}" for number in np.atleast_1d(setting.default)).replace("-", "−")
        return f"| `{setting.name}` | {value} | {setting.metadata['origin']} | {setting.metadata['note']} |"

    listed = re.findall(r"^\| `.*", PAGE.partition("\n## Settings\n")[2], re.M)
    assert listed == [row(setting) for setting in fields(SETTINGS)]


def test_every_setting_is_used():
    used = {name for text in SOURCES for name in re.findall(r"\bSETTINGS\.(\w+)", text)}
    assert {setting.name for setting in fields(SETTINGS)} - used == set()


def test_equations_are_numbered_in_order_and_the_code_cites_each_and_no_other():
    assert list(range(1, len(EQUATIONS) + 1)) == EQUATIONS
    citations = [found for text in SOURCES for found in re.findall(r"absorber method, eqs?\. ([^)]*)", text)]
    assert {int(number) for number in re.findall(r"\d+", " ".join(citations))} == set(EQUATIONS)
    notes = " ".join(setting.metadata["note"] for setting in fields(SETTINGS))
    assert {int(number) for number in re.findall(r"eq\. (\d+)", PAGE + notes)} <= set(EQUATIONS)

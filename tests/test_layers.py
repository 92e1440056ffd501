"""Imports point one way."""

import re
from pathlib import Path

import lyacast

LAYERS = ["cli", "plots", "batch", "inference", "population", "quasar", "galaxy", "physics", "io"]
PACKAGE = Path(lyacast.__file__).parent


def depth(name):
    return LAYERS.index(name) if name in LAYERS else len(LAYERS)


def test_no_module_imports_from_a_layer_above_it():
    upward = [
        (str(path.relative_to(PACKAGE)), imported)
        for path in PACKAGE.rglob("*.py")
        for imported in re.findall(r"^\s*from lyacast\.(?!physics.constants)(\w+)", path.read_text(), re.M)
        if depth(imported) < depth(path.relative_to(PACKAGE).parts[0]) and path.name != "__main__.py"
    ]
    assert upward == []


def test_only_plots_import_matplotlib():
    importers = [
        path
        for path in PACKAGE.rglob("*.py")
        if re.search(r"^(from|import) matplotlib", path.read_text(), re.M)
    ]
    assert {path.relative_to(PACKAGE).parts[0] for path in importers} == {"plots"}

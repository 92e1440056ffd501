"""The shape of the source: imports point one way, and only the command speaks of its options."""

import ast
import graphlib
import re
from pathlib import Path

import click
import pytest

import lyacast
from lyacast.cli.main import main
from lyacast.cli.messages import with_options

LAYERS = ["cli", "plots", "batch", "inference", "population", "quasar", "galaxy", "io", "physics"]
PACKAGE = Path(lyacast.__file__).parent
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts): ast.parse(path.read_text())
    for path in sorted(PACKAGE.rglob("*.py"))
    if not path.name.startswith("__")
}
LIBRARY = [module for module in MODULES if not module.startswith("cli.")]


def nodes(module, kind):
    return [node for node in ast.walk(MODULES[module]) if isinstance(node, kind)]


def imports(module):
    """Our own modules that this one imports, inside functions and for type checking too."""
    named = [
        name.removeprefix("lyacast.")
        for node in nodes(module, ast.ImportFrom)
        for name in (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
        if node.module.startswith("lyacast")
    ]
    return set(named) & set(MODULES)


def messages(module):
    """Every string but the docstrings, with 0 for each value that is filled in."""
    parts = [part for joined in nodes(module, ast.JoinedStr) for part in joined.values]
    skipped = {*parts, *(statement.value for statement in nodes(module, ast.Expr))}
    plain = [node.value for node in nodes(module, ast.Constant) if node not in skipped]
    return [text for text in plain if isinstance(text, str)] + [
        "".join(part.value if isinstance(part, ast.Constant) else "0" for part in joined.values)
        for joined in nodes(module, ast.JoinedStr)
    ]


def options(command):
    if not isinstance(command, click.Group):
        return {word for option in command.params for word in (*option.opts, *option.secondary_opts)}
    context = click.Context(command)
    return set().union(*(options(command.resolve_command(context, [name])[1]) for name in command.commands))


def test_no_module_imports_from_a_layer_above_it():
    def depth(module):
        layer = module.split(".")[0]
        return LAYERS.index(layer) if layer in LAYERS else len(LAYERS) - 1

    assert [(a, b) for a in MODULES for b in imports(a) if depth(b) < depth(a)] == []


def test_imports_have_no_cycle():
    order = graphlib.TopologicalSorter({module: imports(module) for module in MODULES}).static_order()
    assert len(list(order)) == len(MODULES)


def test_only_plots_import_matplotlib():
    pattern = re.compile(r"^(from|import) matplotlib", re.M)
    importers = [path for path in PACKAGE.rglob("*.py") if pattern.search(path.read_text())]
    assert {path.relative_to(PACKAGE).parts[0] for path in importers} == {"plots"}


def test_no_two_classes_share_a_name():
    names = [node.name for module in MODULES for node in nodes(module, ast.ClassDef)]
    assert {name for name in names if names.count(name) > 1} == set()


@pytest.mark.parametrize("package", sorted({module.rpartition(".")[0] for module in LIBRARY}))
def test_the_library_names_keywords_that_the_command_can_turn_into_options(package):
    texts = [text for module in LIBRARY if module.rpartition(".")[0] == package for text in messages(module)]
    option = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
    assert [text for text in texts if option.search(text)] == []
    typed = [with_options(text) for text in texts]
    assert [text for text in typed if re.search(r"`(\w+\()?\w+=", text)] == []
    assert {word for text in typed for word in option.findall(text)} - options(main) == set()

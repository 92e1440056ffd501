"""Every public function and result says what it takes, gives and raises, with an example that runs."""

import dataclasses
import doctest
import importlib
import inspect
import pkgutil
import re
import typing
from enum import Enum

import pytest

import lyacast
from lyacast.result import Result

for found in pkgutil.walk_packages(lyacast.__path__, "lyacast."):
    importlib.import_module(found.name)


def descendants(kind):
    return [each for child in kind.__subclasses__() for each in (child, *descendants(child))]


NAMED = [each for name in lyacast.__all__ if callable(each := getattr(lyacast, name))]
RESULTS = [kind for kind in descendants(Result) if not inspect.isabstract(kind)]
FUNCTIONS = [each for each in NAMED if not inspect.isclass(each)]
CLASSES = [each for each in NAMED if inspect.isclass(each) and not issubclass(each, Enum)] + RESULTS
METHODS = list(
    dict.fromkeys(
        method
        for kind in CLASSES
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("lyacast")
    )
)


def label(thing):
    return f"{thing.__module__.removeprefix('lyacast.')}.{thing.__qualname__}"


def undescribed(names, text):
    described = {name for line in re.findall(r"^ +([\w, ]+):", text, re.M) for name in line.split(", ")}
    return [name for name in names if name not in described and name != "self" and name[0] != "_"]


@pytest.mark.parametrize("function", FUNCTIONS + METHODS, ids=label)
def test_parameters_are_spelled_out_and_described(function):
    parameters, text = inspect.signature(function).parameters, inspect.getdoc(function)
    assert text
    assert not [each for each in parameters.values() if each.kind is each.VAR_KEYWORD]
    assert undescribed(parameters, text) == []


@pytest.mark.parametrize("function", FUNCTIONS, ids=label)
def test_what_comes_back_is_described(function):
    signature = inspect.signature(function)
    assert "Returns:" in function.__doc__ or signature.return_annotation in (None, "None")
    assert "Raises:" in function.__doc__ or not signature.parameters


@pytest.mark.parametrize("kind", CLASSES, ids=label)
def test_fields_are_described(kind):
    names = (
        kind.__dataclass_fields__ if dataclasses.is_dataclass(kind) else inspect.signature(kind).parameters
    )
    assert undescribed(names, "\n".join(inspect.getdoc(base) or "" for base in kind.__mro__)) == []


@pytest.mark.parametrize("thing", FUNCTIONS + CLASSES, ids=label)
def test_the_example_runs(thing, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(thing.__doc__, {}, label(thing), None, None)
    outcome = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(example)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("kind", RESULTS, ids=label)
def test_a_result_names_a_function_that_draws_it(kind):
    draw = pkgutil.resolve_name(f"lyacast.plots.{kind._drawn_by}")
    assert issubclass(kind, next(iter(typing.get_type_hints(draw).values())))

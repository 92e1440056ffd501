"""Fields for a model's frozen settings class, each of which says where its value came from."""

from dataclasses import field
from typing import TypeVar

Value = TypeVar("Value")


def measured(value: Value, source: str) -> Value:
    """A value that data gave. `source` says what it is, in which unit, and on which data it was measured."""
    return field(default=value, metadata={"origin": "measured", "note": source})


def tuned(value: Value, aim: str) -> Value:
    """A value chosen by trial. `aim` says what it is, in which unit, and what it was chosen to achieve."""
    return field(default=value, metadata={"origin": "tuned", "note": aim})


def assumed(value: Value, reason: str) -> Value:
    """A value that no test chose. `reason` says what it is, in which unit, and why it is reasonable."""
    return field(default=value, metadata={"origin": "assumed", "note": reason})

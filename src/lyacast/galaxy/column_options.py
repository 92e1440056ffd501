"""What a user says about a table's columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True, kw_only=True)
class ColumnOptions:
    columns: Mapping[str, str] = field(default_factory=dict)

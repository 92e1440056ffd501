"""The record that goes with every output, so that it can be made again."""

from collections.abc import Mapping
from typing import Any

from lyacast.version import __version__


def provenance(
    *, model: str | None = None, checksum: str | None = None, seed: int | None = None, **settings: Any
) -> dict[str, Any]:
    """Metadata for a table or file. `settings` must be values that JSON can hold."""
    return {"lyacast": __version__, "model": model, "checksum": checksum, "seed": seed, "settings": settings}


def with_provenance(header: Mapping[str, Any], record: Mapping[str, Any]) -> dict[str, Any]:
    """An input's header, then the record. An entry of the same name is kept as `<name>_input`."""
    kept = {f"{key}_input" if key in record else key: value for key, value in header.items()}
    return {**kept, **record}

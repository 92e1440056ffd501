"""The record that goes with every output, so that it can be made again."""

from typing import Any

from lyacast.version import __version__


def provenance(
    *, model: str | None = None, checksum: str | None = None, seed: int | None = None, **settings: Any
) -> dict[str, Any]:
    """Metadata for a table or file. `settings` must be values that JSON can hold."""
    return {"lyacast": __version__, "model": model, "checksum": checksum, "seed": seed, "settings": settings}

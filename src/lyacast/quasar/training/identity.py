"""Telling which spectra are of one quasar, so that no test sees a quasar that a model trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from lyacast.arrays import Ints

Position = tuple[float, float]  # RA and Dec in degrees

_SAME_PLACE = np.radians(1.5 / 3600)


class Identity(NamedTuple):
    """A spectrum's name, and its quasar's catalogue id and position where they are known."""

    name: str = ""
    label: str = ""
    position: Position | None = None


def training_record(identities: Sequence[Identity]) -> dict[str, list[Any]]:
    """For a model file's metadata."""
    return {
        "trained_on": [each.name for each in identities],
        "trained_labels": [each.label for each in identities if each.label],
        "trained_positions": [list(each.position) for each in identities if each.position],
    }


def trained_on(metadata: Mapping[str, Any]) -> list[Identity]:
    """Whatever a model file has of a `training_record`."""
    return [
        *(Identity(name=name) for name in metadata.get("trained_on", ())),
        *(Identity(label=label) for label in metadata.get("trained_labels", ())),
        *(Identity(position=position) for position in metadata.get("trained_positions", ())),
    ]


def quasar_numbers(identities: Sequence[Identity]) -> Ints:
    """Count up from 0, with one number for spectra that share a name, a label or a place on the sky."""
    first: dict[str, int] = {}
    links = [(row, row) for row in range(len(identities))]
    for row, each in enumerate(identities):
        links += [(row, first.setdefault(key, row)) for key in (each.name, each.label) if key]
    if placed := [row for row, each in enumerate(identities) if each.position]:
        ra, dec = np.radians(np.array([identities[row].position for row in placed])).T
        directions = np.column_stack([np.cos(dec) * np.cos(ra), np.cos(dec) * np.sin(ra), np.sin(dec)])
        links += [(placed[a], placed[b]) for a, b in KDTree(directions).query_pairs(_SAME_PLACE)]
    return connected_components(coo_array((np.ones(len(links)), tuple(np.array(links).T))), directed=False)[1]

"""Rebuild the default galaxy relation from the reference data: `python -m validation.build_relation`."""

from typing import Any

import numpy as np
from astropy.table import Table

from lyacast.galaxy.pooled.relation import PooledRelation
from lyacast.galaxy.predict import DEFAULT_RELATION_FILE
from validation import galaxy_reference_distant as distant
from validation.galaxy_reference import as_galaxies, local_samples
from validation.pooled_distant import with_anchor, with_distant_distribution, with_velocities
from validation.pooled_training import train_local


def train_on(table: Table, **settings: Any) -> PooledRelation:
    """The local relation from these rows of `local_samples`, each galaxy once."""
    table = table[~table["repeat"]]
    return train_local(as_galaxies(table), table["sample"], np.array(table["sample"] == "LARS"), **settings)


def anchored_on(relation: PooledRelation, *surveys: Table) -> PooledRelation:
    return with_anchor(relation, [as_galaxies(survey) for survey in surveys])


def build() -> PooledRelation:
    relation = with_distant_distribution(train_on(local_samples()), as_galaxies(distant.distant_properties()))
    relation = anchored_on(relation, *distant.anchors().values())
    return with_velocities(
        relation, nearer=as_galaxies(distant.erb()), distant=as_galaxies(distant.distant_velocities())
    )


if __name__ == "__main__":
    content = build().to_file()
    content.save(DEFAULT_RELATION_FILE, overwrite=True)
    print(f"Wrote {DEFAULT_RELATION_FILE}, checksum {content.checksum}")

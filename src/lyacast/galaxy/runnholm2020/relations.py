"""The two relations of Runnholm et al. 2020, with the intercept that its equation 2 omits."""

from dataclasses import replace
from functools import cache

import numpy as np

from lyacast.errors import InputError
from lyacast.galaxy.linear.relation import LinearRelation
from lyacast.galaxy.linear.sample import gather_sample
from lyacast.galaxy.runnholm2020.tables import SAMPLE_FILES

# Tables 6 and 4, in the order of VARIABLE_SETS.
PRINTED_COEFFICIENTS = {
    "observable": (
        -5.56, 4.122, -0.098, 2.538, -0.906, -0.333, 1.71, 0.24, -1.221, 0.503, 0.063, -0.093, -0.359,
    ),
    "physical": (0.443, -0.19, -1.328, 0.159, 0.13, 0.843, 0.673, -1.541, -0.77),
}  # fmt: skip
PUBLISHED_RELATIONS = {f"runnholm2020-{variables}": variables for variables in PRINTED_COEFFICIENTS}


@cache
def published_relation(name: str) -> LinearRelation:
    """The printed coefficients, with the least-squares intercept and the scatter of our refit to LARS."""
    if name not in PUBLISHED_RELATIONS:
        raise InputError(
            f"There is no published relation {name!r}. Choose {' or '.join(PUBLISHED_RELATIONS)}."
        )
    sample = gather_sample(SAMPLE_FILES["lars"], variables=PUBLISHED_RELATIONS[name])
    coefficients = np.array(PRINTED_COEFFICIENTS[PUBLISHED_RELATIONS[name]])
    intercept = float(np.mean(sample.data[:, -1] - sample.data[:, :-1] @ coefficients))
    return replace(LinearRelation.fit(sample), name=name, coefficients=coefficients, intercept=intercept)

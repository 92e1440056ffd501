"""Results on the reference data stay as they were recorded."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from validation.recorded_outputs import FOLDER, TOPICS


@pytest.mark.parametrize("topic", TOPICS)
def test_results_are_as_recorded(topic, reference):
    recorded, outputs = json.loads((FOLDER / f"{topic}.json").read_text()), TOPICS[topic]()
    assert list(outputs) == list(recorded)
    for name, values in outputs.items():
        then, now = np.array(recorded[name]), np.asarray(values)
        if then.dtype.kind != "f":
            assert now.tolist() == then.tolist(), name
        elif topic == "absorbers":
            # Another processor's rounding sends a Markov chain down another path.
            assert_allclose(now, then, rtol=0, atol=0.1 * np.ptp(then), err_msg=name)
        elif "pred_log" in name:
            assert_allclose(now, then, rtol=0, atol=1e-4, err_msg=name)
        else:
            assert_allclose(now, then, rtol=2e-4, atol=0.5 if "peak_velocity" in name else 0, err_msg=name)

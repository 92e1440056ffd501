import numpy as np


def test_running_out_of_memory_is_one_message(run, monkeypatch):
    monkeypatch.setattr("lyacast.cli.demo.simulate_quasar", lambda **options: np.empty(2**58))
    result = run("demo")
    assert result.exit_code == 2
    assert result.stderr.startswith("Error: Out of memory") and result.stderr.count("\n") == 1

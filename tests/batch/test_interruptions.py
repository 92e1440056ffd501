"""The real commands, stopped by real signals."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

# The command, except that it hangs on saving its fourth chunk, so that the signal lands in mid-run.
STALLING = """
import signal, time
from lyacast.batch.resume import Journal
from lyacast.cli.main import main
signal.signal(signal.SIGINT, signal.default_int_handler)
save = Journal._save
def stall(self, place, outcome):
    if place == 3:
        print("stalled", flush=True)
        time.sleep(600)
    save(self, place, outcome)
Journal._save = stall
main()
"""


def interrupt(words, number, meanwhile=lambda: None):
    """Signal a stalled run, as a terminal or `kill` would, and wait for every one of its processes."""
    with subprocess.Popen(
        [sys.executable, "-c", STALLING, *map(str, words), "--workers", "2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            assert process.stdout.readline() == "stalled\n", process.stderr.read()
            meanwhile()
            (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
            # Workers hold these pipes too, so an orphan would make this time out.
            _, stderr = process.communicate(timeout=60)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode, stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_quasar_predict_resumes(run, spectra, number):
    words = ["quasar", "predict", spectra, "--chunk-size", 2, "-o", "out.csv"]
    status, stderr = interrupt(words, number)
    if number == signal.SIGINT:
        assert status == 130 and "same command" in stderr and "Traceback" not in stderr
    assert not Path("out.csv").exists()

    for other in (["--red-min", 1280], ["--no-curves"], ["--mask", "5000-5100"], ["--overwrite", "--z", 3]):
        refused = run(*words, *other)
        assert refused.exit_code == 2 and "unfinished run" in refused.stderr

    resumed = run(*words, "--workers", 1)
    assert resumed.exit_code == 1 and "2 failed, 6 kept from an interrupted run" in resumed.stderr
    assert sorted(os.listdir()) == ["out.csv", "out.csv.meta.json"]  # noqa: PTH208
    run("quasar", "predict", spectra, "-o", "whole.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_galaxy_predict_resumes(run, galaxies):
    words = ["galaxy", "predict", galaxies, "--chunk-rows", 70, "-o", "out.fits"]
    interrupt(words, signal.SIGKILL)
    assert "differs from this one in: target" in run(*words, "--target", "ew").stderr
    assert "differs from this one in: columns" in run(*words, "--column", "beta=none").stderr
    assert "100 failed, 210 kept" in run(*words, "--workers", 1).stderr
    assert os.listdir() == ["out.fits"]  # noqa: PTH208
    run("galaxy", "predict", galaxies, "-o", "whole.fits")
    assert Path("out.fits").read_bytes() == Path("whole.fits").read_bytes()


def test_a_luminosity_function_resumes(run, galaxies):
    words = ["galaxy", "lf", galaxies, "--volume", 1e5, "--z", 3, "--chunk-rows", 70]
    interrupt([*words, "-o", "out.csv"], signal.SIGKILL)
    assert "differs from this one in: seed" in run(*words, "-o", "out.csv", "--seed", 1).stderr
    run(*words, "-o", "out.csv", "--workers", 1)
    run(*words, "-o", "whole.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_transmissions_resume(run):
    rows = "".join(f"g{n},{6 + n / 100},{-19 - n / 50},{10 + n},4\n" for n in range(60))
    Path("in.csv").write_text("id,z,m_uv,ew_lya,ew_lya_err\n" + rows)
    words = ["galaxy", "transmission", "in.csv", "--chunk-rows", 7, "-o", "out.csv"]
    interrupt(words, signal.SIGKILL)
    assert "21 kept from an interrupted run" in run(*words, "--workers", 1).stderr
    run("galaxy", "transmission", "in.csv", "-o", "whole.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_second_live_run_is_refused_and_leaves_the_first_ones_work(run, galaxies):
    words = ["galaxy", "predict", galaxies, "--chunk-rows", 70, "-o", "out.csv"]

    def second_runs():
        for other in [], ["--target", "ew", "--overwrite"]:
            refused = run(*words, *other)
            assert (refused.exit_code, "Another run is writing out.csv" in refused.stderr) == (2, True)

    interrupt(words, signal.SIGKILL, second_runs)
    assert "210 kept" in run(*words, "--workers", 1).stderr
    assert sorted(os.listdir()) == ["out.csv", "out.csv.meta.json"]  # noqa: PTH208

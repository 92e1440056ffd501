import sys

import pytest

from lyacast.batch import progress as progress_module
from lyacast.batch.progress import Progress


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(progress_module, "time", Clock())
    return progress_module.time


def test_a_log_gets_rate_and_time_left_without_counting_replayed_work(clock, capsys):
    with Progress(10, "spectra") as progress:
        progress.advance(5000, 5, replayed=True)
        assert capsys.readouterr().err == ""
        for clock.now in 20, 40:
            progress.advance(500, 0.5)
    printed = capsys.readouterr()
    assert (printed.out, printed.err.strip()) == ("", "60% 6,000 spectra, 25.0 a second 0:02:40")


def test_a_terminal_gets_a_bar(clock, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with Progress(None, "galaxies") as progress:
        for clock.now in 2, 4:
            progress.advance(3)
    printed = capsys.readouterr()
    assert "6 galaxies, 1.5 a second" in printed.err and "━" in printed.err and not printed.out

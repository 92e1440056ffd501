from pathlib import Path


def test_demo_says_what_is_simulated_and_its_next_step_works(run):
    result = run("demo", "-o", "out")
    assert result.exit_code == 0
    assert "simulated" in result.stdout and "dex" in result.stdout
    assert len(list(Path("out").glob("*.png"))) == 2
    assert run(*result.stdout.split("try: lyacast")[1].split()).exit_code == 0
    again = run("demo", "-o", "out")
    assert again.exit_code == 2 and "--overwrite" in again.stderr

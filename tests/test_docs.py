"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import lyacast

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(bash|python)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_in_order_in_an_empty_folder(page, tmp_path, request):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    if any("DATA" in code for _, code in examples(page)):
        environment["DATA"] = str(request.getfixturevalue("reference"))
    # One Python process a page, so that later blocks see the names of earlier ones.
    script = "\n".join(
        code
        if language == "python"
        else f"__import__('subprocess').run(['bash', '-ec', {code!r}], check=True)"
        for language, code in examples(page)
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr[-3000:]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", lyacast.__all__)
def test_public_names_load_and_are_in_the_api_page(name):
    assert getattr(lyacast, name)
    assert f"`{name}" in (ROOT / "docs" / "api.md").read_text()

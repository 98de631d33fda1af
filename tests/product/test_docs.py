"""The manual's code and the examples run, and its links lead somewhere."""

import re
import runpy
import sys

import pytest
from conftest import EXAMPLES

from docs.tools.tutorials import TUTORIALS
from ris_eval import evaluate

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCKS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S))
}


@pytest.mark.parametrize("name", BLOCKS)
def test_code_runs_and_prints_what_it_says(name, monkeypatch):
    """A line that ends in `# about 0.3` must print that number, to within a factor of 1.5."""
    monkeypatch.chdir(ROOT)
    lines, printed = BLOCKS[name].splitlines(), {}

    def note(*values):
        printed[sys._getframe(1).f_lineno] = " ".join(map(str, values))

    exec(BLOCKS[name], {"__name__": "__main__", "print": note})
    for number, line in enumerate(lines, 1):
        if "print(" in line:
            assert printed[number] and not re.search(r"\bnan\b", printed[number])
        if claim := re.search(r"print\(.*# about ([\d.e-]+)", line):
            assert 1 / 1.5 < float(printed[number].split()[0]) / float(claim[1]) < 1.5


@pytest.mark.parametrize("page", [*PAGES, *TUTORIALS.values()], ids=lambda page: page.name)
def test_links_lead_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_example_agent_beats_random_choice():
    ours, random = (
        evaluate(agent, episodes=1000, split="validation").rmse_m
        for agent in (f"{EXAMPLES}/own_agent.py:AimAtBelief", "random")
    )
    assert ours < random


def test_the_example_network_learns(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["own_network.py", "120"])
    runpy.run_path(str(EXAMPLES / "own_network.py"))
    assert float(capsys.readouterr().out.split()[-2]) < 14  # a blind guess gives 22 m

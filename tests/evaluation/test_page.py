"""The leaderboard's web page, in a browser."""

import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from conftest import EXAMPLES

from ris_eval import TASKS, evaluate, load_result
from ris_eval.pages import HTML, write_pages
from ris_eval.pages.reproduce import Commands
from ris_eval.ranking import boards_of
from ris_eval.result import Failure

COMMITTED = EXAMPLES.parent / "evaluation" / "results"
SCRIPT = "</script><script>document.title='x'</script>"


@pytest.fixture(scope="module")
def browser():
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if (program := next(filter(None, programs), None)) is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a folder's page offline. It must load no other file, and its scripts must not fail."""
    page, events = browser.new_page(offline=True), []
    for event in ("request", "pageerror", "dialog"):
        page.on(event, lambda happening: events.append(happening))

    def open_page(folder, address="", width=1280):
        page.set_viewport_size({"width": width, "height": 500})
        page.goto(f"{(folder / HTML).as_uri()}#{address}")
        return page

    yield open_page
    assert page.title() == "ris-gym leaderboard" and len(events) == 1
    page.close()


@pytest.mark.parametrize("width", [1280, 390])
def test_it_fits_and_names_and_headings_stay_in_view(visit, width):
    for address in ("", "agent-vqc", "compare", *TASKS, "siso"):
        page = visit(COMMITTED, address, width)
        page.locator(f"#{address or 'home'}").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") == width, address
        assert page.locator("main > section:visible").count() == 1
    if width < 700:
        page.locator("#siso").get_by_label("All columns").check()
    last_row = page.locator("#siso tbody tr").last
    last_row.locator("td").last.evaluate("cell => cell.scrollIntoView(false)")
    for cell in (page.locator("#siso thead th").last, last_row.locator("th")):
        box = cell.bounding_box()
        assert 0 <= box["x"] < width and 0 <= box["y"] < 500


def test_links_lead_from_the_overview_to_agents_tasks_and_comparisons(visit):
    page = visit(COMMITTED)
    targets = page.eval_on_selector_all("a", "links => links.map(a => a.hash.slice(1))")
    ids = page.eval_on_selector_all("[id]", "nodes => nodes.map(node => node.id)")
    assert {each.split("/")[0] for each in targets} <= set(ids) and len(ids) == len(set(ids))
    page.locator(".overview").get_by_role("link", name="vqc").first.click()
    page.locator("#agent-vqc").get_by_role("link", name="siso-tight").click()
    task = page.locator("#siso-tight")
    task.get_by_label("First agent").select_option(label="random")
    task.get_by_label("Second agent").select_option(label="vqc")
    assert "vqc is better than random." in task.locator(".answer").inner_text()

    dots = task.locator("figure").nth(1).locator("circle title").all_text_contents()
    plotted = {name: float(value[:-2]) for name, value in (dot.split(": ") for dot in dots)}
    rmse_m = load_result(COMMITTED / "siso-tight--vqc.json").rmse_m
    assert plotted["vqc"] == pytest.approx(rmse_m, rel=1e-3) and "genie" not in plotted
    assert task.locator("polyline").count() == len(plotted) + 1
    assert "NaN" not in page.locator("main").inner_html()

    task.get_by_role("link", name="On every task").click()
    page.locator("#compare").get_by_role("link", name="miso-2ris").wait_for()
    assert page.url.endswith("#compare/random/vqc")


def test_sorting_keeps_bounds_last_and_names_stay_text(visit, tmp_path):
    result = evaluate("random", "siso", 100)
    scales = {SCRIPT: 1, "=1+1": 6, "b": 2}  # 13.6 sorts before 2.3 as text
    outcomes = [replace(result, agent=a, errors_m=s * result.errors_m) for a, s in scales.items()]
    outcomes.append(replace(result, agent="genie", track="bound", errors_m=result.errors_m / 9))
    outcomes.append(Failure(agent="lost", task="siso", failure="<img src=x onerror=alert(1)>"))
    write_pages(boards_of(outcomes), tmp_path)
    page = visit(tmp_path, "siso")
    for expected in ([SCRIPT, "b", "=1+1", "genie"], ["=1+1", "b", SCRIPT, "genie"]):
        page.get_by_role("button", name="RMSE").click()
        assert page.locator(".board th[scope=row] a").all_inner_texts() == expected
    assert f"{SCRIPT} is better than b." in page.locator(".answer").inner_text()
    assert "<img src=x" in page.locator(".failures").inner_text()


def test_the_steps_to_add_an_agent_work(visit, command):
    code, *steps = visit(COMMITTED).locator(".steps pre").all_inner_texts()
    Path("mine.py").write_text(code)
    for step in steps:
        status, out, _ = command(*shlex.split(step)[1:], "--episodes=20")
        assert status == 0 and "mine.py:Mine" in out
    assert "mine.py:Mine" in Path("FOLDER", HTML).read_text()


@pytest.mark.parametrize(
    "options",
    [
        {"task": "siso-tight", "seed": 3, "split": "validation"},
        {"pilots": 2, "codebook": "dft", "codebook_size": 9},
    ],
)
def test_the_command_of_a_row_gives_the_row(command, tmp_path, options):
    result = evaluate("random", episodes=20, **options)
    again = json.loads(command(*shlex.split(Commands(tmp_path).of(result))[1:], "--json")[1])
    assert again["task"] == result.task and again["rmse_m"] == pytest.approx(result.rmse_m, 1e-4)

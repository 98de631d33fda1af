"""Rankings, and the pages that show them."""

import shutil
from dataclasses import replace

import pytest
from conftest import EXAMPLES

import ris_gym
from ris_agents import AGENTS
from ris_eval import TASKS, evaluate, load_result
from ris_eval.pages import HTML, MARKDOWN, write_pages
from ris_eval.ranking import boards_of
from ris_eval.records import result_files
from ris_eval.result import Failure

COMMITTED = EXAMPLES.parent / "evaluation" / "results"
SCRIPT = "<script>document.title='x'</script>"


@pytest.fixture(scope="module")
def result():
    return evaluate("random", "siso", 300, references=True)


def test_ties_are_shown_and_ranks_stay_within_tracks(result):
    errors = result.errors_m
    outcomes = [
        result,
        replace(result, agent="twin", errors_m=errors[::-1]),
        replace(result, agent="worse", errors_m=2 * errors),
        replace(result, agent="apart", errors_m=3 * errors, track="own codebook"),
    ]
    (board,) = boards_of(outcomes)
    assert {s.result.agent: (s.rank, s.tied_with) for s in board.standings()} == {
        "random": (1, ["twin"]),
        "twin": (1, ["random"]),
        "worse": (3, []),
        "apart": (1, []),
    }
    with pytest.raises(ris_gym.InputError, match="same scenario"):
        result.compare(replace(result, seed=1))


def test_playing_few_episodes_does_not_raise_a_rank(result):
    second = replace(result, agent="second", errors_m=1.2 * result.errors_m)
    brief = replace(result, agent="brief", errors_m=result.errors_m[:3] * [0.1, 3, 1])
    (board,) = boards_of([brief, second, result])
    assert {s.result.agent: (s.rank, s.tied_with) for s in board.standings()} == {
        "random": (1, ["brief"]),
        "second": (2, ["brief"]),
        "brief": (2, ["random", "second"]),
    }


def test_the_page_sorts_and_keeps_names_as_text_in_a_browser(tmp_path, result):
    programs = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    if (browser := next(filter(None, programs), None)) is None:
        pytest.skip("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    scales = {SCRIPT: 1, "=1+1": 5, "b": 2}  # 11.3 sorts before 2.3 as text
    outcomes = [replace(result, agent=a, errors_m=s * result.errors_m) for a, s in scales.items()]
    outcomes.append(Failure(agent="lost", task="siso", failure="<img src=x onerror=alert(1)>"))
    write_pages(boards_of(outcomes), tmp_path)
    with sync_playwright() as playwright:
        page, events = playwright.chromium.launch(executable_path=browser).new_page(), []
        for event in ("request", "pageerror", "dialog"):
            page.on(event, lambda happening: events.append(happening))
        page.goto((tmp_path / HTML).as_uri())
        for expected in ([SCRIPT, "b", "=1+1", "lost"], ["=1+1", "b", SCRIPT, "lost"]):
            page.get_by_role("button", name="RMSE").click()
            assert page.locator("td:nth-child(3)").all_inner_texts() == expected
        assert page.title() == "ris-gym leaderboard" and len(events) == 1


def test_the_committed_pages_follow_from_the_committed_results(tmp_path):
    results = [load_result(file) for file in result_files(COMMITTED)]
    assert {each.task for each in results} == set(TASKS)
    assert {each.agent for each in results} == {*AGENTS, "genie"}
    write_pages(boards_of(results), tmp_path)
    for page in (MARKDOWN, HTML):
        assert (tmp_path / page).read_bytes() == (COMMITTED / page).read_bytes()

"""Ranks, ties and comparisons."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import EXAMPLES

import ris_gym
from ris_agents import AGENTS
from ris_eval import TASKS, evaluate, load_result
from ris_eval.columns import QUANTITIES, verdict
from ris_eval.pages import HTML, MARKDOWN
from ris_eval.ranking import boards_of, compare
from ris_eval.records import result_files

COMMITTED = EXAMPLES.parent / "evaluation" / "results"


@pytest.fixture(scope="module")
def result():
    return evaluate("random", "siso", 300)


def places(*results):
    (board,) = boards_of(results)
    return {x.result.agent: (str(x.place or ""), str(x.overall or "")) for x in board.standings()}


def test_ties_share_a_rank_within_a_track_and_over_all(result):
    errors = result.errors_m
    assert places(
        result,
        replace(result, agent="twin", errors_m=errors[::-1]),
        replace(result, agent="worse", errors_m=2 * errors),
        replace(result, agent="apart", errors_m=3 * errors, track="own codebook"),
        replace(result, agent="genie", errors_m=0.1 * errors, track="bound"),
    ) == {
        "random": ("1=", "1="),
        "twin": ("1=", "1="),
        "worse": ("3", "3"),
        "apart": ("1", "4"),
        "genie": ("", ""),
    }
    with pytest.raises(ris_gym.InputError, match="same scenario"):
        result.compare(replace(result, seed=1))


def test_a_noisy_agent_does_not_join_two_that_differ(result):
    noisy = result.errors_m.copy()
    noisy[0] = 18
    outcomes = [result, replace(result, agent="noisy", errors_m=noisy)]
    outcomes.append(replace(result, agent="worse", errors_m=1.15 * result.errors_m))
    (board,) = boards_of(outcomes)
    assert [str(each.place) for each in board.standings()] == ["1=", "1=", "3"]
    assert board.standings()[2].note == "Not clearly apart from noisy."
    assert verdict(board) == f"Best: random (RMSE {result.rmse_m:.3f} m), tied with noisy."


def test_a_short_run_is_not_ranked(result):
    brief = replace(result, agent="brief", errors_m=0.1 * result.errors_m[:3])
    assert places(brief, result) == {"random": ("1", "1"), "brief": ("", "")}


def test_a_long_run_is_judged_on_the_episodes_of_the_others():
    usual = load_result(COMMITTED / "siso--random.json")
    errors = np.append(1.1 * usual.errors_m, np.zeros(usual.episodes))
    longer = replace(usual, agent="long", errors_m=errors, offsets_m=None)
    assert longer.rmse_m < usual.rmse_m
    assert places(longer, usual) == {"random": ("1", "1"), "long": ("2", "2")}


def test_in_a_room_a_few_lost_users_do_not_decide_the_rank():
    room = replace(load_result(COMMITTED / "room--ml.json"), offsets_m=None)
    sharp = replace(room, agent="sharp", errors_m=np.where(np.arange(1000) < 20, 5.0, 1e-5))
    blunt = replace(room, agent="blunt", errors_m=np.full(1000, 0.3))
    assert blunt.rmse_m < sharp.rmse_m
    assert places(blunt, sharp) == {"sharp": ("1", "1"), "blunt": ("2", "2")}


def test_a_lead_is_in_the_unit_of_the_ranking_figure(result):
    worse = replace(result, errors_m=2 * result.errors_m)
    lead, wins, losses, episodes = compare(result, worse)
    assert lead.value == pytest.approx(result.rmse_m) and 0 < lead.low < lead.value < lead.high
    assert (wins, losses, episodes) == (1, 0, 300)


def test_many_episodes_at_a_few_positions_are_a_small_sample(result):
    pinned = evaluate("random", "siso", 300, positions=[(-9, 9), (-20, 30), (-30, 60)])
    errors = [np.ones(300), np.tile([0.9, 1.5, 2.0], 100)]
    few, many = ([replace(each, errors_m=x) for x in errors] for each in (pinned, result))
    assert compare(*few).is_tie and not compare(*many).is_tie
    assert QUANTITIES["reward"].of(few[1]).low < QUANTITIES["reward"].of(many[1]).low


def test_the_committed_pages_follow_from_the_committed_results(command, tmp_path):
    for file in result_files(COMMITTED):
        (tmp_path / file.name).symlink_to(file)
    assert command("pages", tmp_path)[0] == 0
    for page in (MARKDOWN, HTML):
        is_current = (tmp_path / page).read_bytes() == (COMMITTED / page).read_bytes()
        assert is_current, "Run `ris-gym pages evaluation/results`."
    names = [file.stem.split("--") for file in result_files(COMMITTED)]
    assert {task for task, _ in names} == set(TASKS)
    assert {agent for _, agent in names} == {*AGENTS, "genie"}
    page = (tmp_path / MARKDOWN).read_text()
    assert page.index("## siso-halfwave:") < page.index("## siso:")  # the saturated one
    assert command("pages", "nowhere")[0] == 2 and not (tmp_path / "nowhere").exists()

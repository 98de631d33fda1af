"""The `ris-gym` command."""

import json
from pathlib import Path

import pytest

from ris_eval import evaluate

AGENTS = """
import numpy as np
import ris_gym

class Mine(ris_gym.Agent):
    def act(self, step):
        print("thinking")
        return np.ones((len(step.observation), 1), dtype=int)

class Broken(ris_gym.Agent):
    def act(self, step):
        raise KeyError("<script>|[/bold]")
"""


def test_list_names_everything(command):
    status, out, _ = command("list")
    assert status == 0
    assert {"miso-3ris", "siso-tight", "best-fixed", "genie", "posterior", "vqc"} <= set(
        out.split()
    )


def test_json_is_the_result_and_nothing_else(command):
    Path("mine.py").write_text(AGENTS)
    changes = ("--set", "pilots=3", "--set", "rician_factor=inf", "--set", "area.x=[-30,-10]")
    status, out, _ = command("evaluate", "mine.py:Mine", "--episodes", 20, "--json", *changes)
    record = json.loads(out, parse_constant=pytest.fail)
    expected = evaluate("mine.py:Mine", episodes=20, scenario=record["scenario"])
    assert (status, expected.scenario.pilots, expected.scenario.area.x) == (0, 3, (-30, -10))
    assert record["errors_m"] == expected.errors_m.tolist()
    assert (record["rmse_m"], record["median_m"]) == (expected.rmse_m, expected.median_m)


def test_the_leaderboard_ranks_saves_and_survives_a_broken_agent(command):
    Path("mine.py").write_text(AGENTS)
    agents = [f"--agent={name}" for name in ("mine.py:Mine", "mine.py:Broken", "genie", "random")]
    arguments = ("leaderboard", "--task", "siso", "--episodes", 200, *agents)
    status, out, err = command(*arguments, "--out", "board")
    assert status == 0 and "100%" in err and "thinking" not in out
    assert out.index(" random") < out.index("mine.py:Mine") < out.index("genie")
    assert "KeyError" in out and "mine.py, line 12" in out
    page = Path("board/LEADERBOARD.md").read_text()
    assert "| shared codebook | 1 | random |" in page and "<script>" not in page
    saved = [json.loads(path.read_text()) for path in Path("board").glob("*.json")]
    assert sorted(record["agent"] for record in saved) == ["genie", "mine.py:Mine", "random"]

    status, _, err = command(*arguments, "--out", "board")
    assert status == 2 and "already holds results" in err
    assert Path("board/LEADERBOARD.md").read_text() == page
    assert command(*arguments)[0] == command(*arguments)[0] == 0
    assert len(list(Path("leaderboards").iterdir())) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate randm", "Did you mean 'random'"),
        ("evaluate random --task nope", "Unknown task"),
        ("evaluate random --set pilots", "NAME=VALUE"),
        ("evaluate random --set pilots=many", "integer"),
        ("evaluate random --set task=siso", "Unknown scenario field"),
        ("evaluate random --episodes 0", "episodes"),
        ("evaluate mine.py", "mine.py:MyAgent"),
        ("evaluate mine.py:Min", "Did you mean 'Mine'"),
        ("evaluate mine.py:Broken", "mine.py, line 12"),
        ("leaderboard --agent random --agent gene", "Did you mean 'genie'"),
        ("leaderboard --out mine.py", "Cannot create"),
    ],
)
def test_a_mistake_is_one_message_and_status_two(command, arguments, message):
    Path("mine.py").write_text(AGENTS)
    status, out, err = command(*arguments.split())
    assert (status, out) == (2, "")
    assert message in err and "Traceback" not in err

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
        ("leaderboard --task siso --agent gene --out new", "Did you mean 'genie'"),
        ("leaderboard --add", "Expected --out"),
        ("render random --out a.mp4", ".gif"),
        ("render mine.py:Broken --out a.gif", "mine.py, line 12"),
        ("verify mine.py", "not JSON"),
        ("verify .", "holds no results"),
        ("sweep mine.py", "not valid TOML"),
        ("figures --data nowhere", "no such file"),
        ("leaderboard --out mine.py", "Cannot create"),
    ],
)
def test_a_mistake_is_one_message_and_status_two(command, arguments, message):
    Path("mine.py").write_text(AGENTS)
    status, out, err = command(*arguments.split())
    assert status == 2 and (out == "" or "leaderboard" in arguments)
    assert message in err and "Traceback" not in err

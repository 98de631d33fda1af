"""The leaderboard, its files, and `verify`."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import EXAMPLES

import ris_gym
from ris_eval import evaluate, load_result, save_result
from ris_eval.leaderboard import open_folder
from ris_eval.pages import MARKDOWN
from ris_eval.verification import verify

COMMITTED = EXAMPLES.parent / "evaluation" / "results"
SCRIPT = "<script>document.title='x'</script>"
OWN = """
import numpy as np
import ris_gym

class Mine(ris_gym.Agent):
    def act(self, step):
        print("thinking")
        return np.ones((len(step.observation), 1), dtype=int)

class Broken(Mine):
    def act(self, step):
        raise KeyError("<script>|[/bold]")

class Quits(Mine):
    def act(self, step):
        raise SystemExit(0)

class Vague(Mine):
    training_seconds = "5 min"

class Counted(Mine):
    training_episodes = np.int64(1000)

class Unsteady(Mine):
    adaptive = False

    def act(self, step):
        return step.rng.integers(64, 1)

class Dies(Mine):
    def act(self, step):
        __import__("os")._exit(7)

class Wild(Mine):
    def estimator(self, measurements, rng):
        return np.full((len(measurements), 2), 1e300)
"""


@pytest.fixture(scope="module")
def result():
    return evaluate("random", "siso", 300, references=True)


def test_failures_get_rows_and_the_others_survive(command):
    Path("mine.py").write_text(OWN)
    broken = ["mine.py:Broken", "mine.py:Quits", "mine.py:Wild", "gone.py:A", "ml", "=1+1", SCRIPT]
    broken += ["mine.py:Vague", "mine.py:Unsteady", "mine.py:Dies"]
    agents = [
        f"--agent={name}"
        for name in ("mine.py:Mine", "mine.py:Counted", *broken, "genie", "random")
    ]
    arguments = ("leaderboard", "--task", "siso", "--episodes", 200, *agents)
    status, out, err = command(*arguments, "--out", "board")
    assert status == 0 and "100%" in err and "thinking" not in out
    assert out.index(" random") < out.index("mine.py:Mine") < out.index("genie")
    assert "process ended with status 7" in out
    assert "KeyError" in out and "mine.py, line 12" in out
    page = Path("board", MARKDOWN).read_text()
    assert "| shared codebook | 1 | random |" in page and "<script>" not in page
    assert page.count("| failed |") == len(broken)

    status, _, err = command(*arguments, "--out", "board")
    assert status == 2 and "already holds results" in err
    assert Path("board", MARKDOWN).read_text() == page
    for _ in range(2):
        with open_folder(None):
            pass
    assert len(list(Path("leaderboards").iterdir())) == 2


def test_adding_keeps_results_and_retries_failures(command):
    arguments = ("leaderboard", "--task=siso", "--episodes=50", "--agent=random", "--out=board")
    command(*arguments, "--agent=mine.py:Mine")
    kept = Path("board/siso--random.json").read_bytes()
    Path("mine.py").write_text(OWN)
    assert command(*arguments, "--agent=mine.py:Mine", "--add")[0] == 0
    assert Path("board/siso--random.json").read_bytes() == kept
    assert "of 50 episodes" in command(*arguments, "--episodes=40", "--add")[2]
    assert "of 50 episodes" in command(*arguments, "--episodes=60", "--add")[2]
    assert Path("board/outdated/siso--random.json").read_bytes() == kept
    assert load_result("board/siso--random.json").episodes == 60
    assert command("verify", "board", "--agent=mine.py:Mine")[1].count("agrees") == 2
    assert command(*arguments, "--seed=1", "--add")[0] == 0
    page = Path("board", MARKDOWN).read_text()
    assert "failed" not in page and page.count("## siso") == 2


def test_the_references_are_the_genie_the_tasks_estimator_and_the_bound(result):
    assert result.bound_rmse_m == pytest.approx(evaluate("genie", "siso", 300).rmse_m)
    other = evaluate("random", "siso", 300, estimator="knn", references=True)
    assert other.rescored_rmse_m == pytest.approx(result.rmse_m) != other.rmse_m
    room = evaluate("ml", "room", 300, references=True)
    assert room.rmse_m == pytest.approx(room.bound_rmse_m, rel=0.15)


@pytest.mark.parametrize(
    "options",
    [
        {"task": "siso-tight", "seed": 5, "split": "validation", "rician_factor": np.inf},
        {"codebook": "dft", "codebook_size": 9, "estimator": "knn", "positions": [(-9, 9)]},
        {"assumed_scenario": ris_gym.load_scenario("siso", rician_factor=3)},
        {"agent": "lstm", "pilots": 4, "transfer": True},
        {"agent": "random-search", "task": "solver"},
    ],
)
def test_a_saved_result_holds_all_that_a_rerun_needs(tmp_path, options):
    save_result(evaluate(**{"agent": "random", "episodes": 6, **options}), tmp_path / "a")
    saved = load_result(tmp_path / "a")
    assert verify(saved).agrees and verify(saved, episodes=2).agrees
    assert not verify(replace(saved, seed=9)).agrees


def test_verify_catches_edits(command, result):
    record = json.loads(command("evaluate", "random", "--episodes=50", "--json")[1])

    def verdict(**changes):
        Path("a.json").write_text(json.dumps(record | changes))
        status, out, err = command("verify", "a.json")
        return status, out + err

    assert verdict()[0] == 0
    for status, changes, text in [
        (2, {"rmse_m": 1.0}, "says rmse_m is 1.0"),
        (2, {"format_version": 9}, "version 9"),
        (2, {"errors_m": ["a"]}, "errors_m"),
        (1, {"training_episodes": 1}, "training_episodes"),
        (1, {"bound_rmse_m": 5}, "bound_rmse_m"),
        (1, {"control_bits": 1}, "control_bits"),
        (1, {"scenario": record["scenario"] | {"power_dbm": 60}}, "not a run of version 0"),
    ]:
        assert verdict(**changes)[0] == status and text in verdict(**changes)[1]
    save_result(replace(result, errors_m=0.99 * result.errors_m), "b.json")
    assert command("verify", "b.json")[0] == 1


def test_a_result_file_cannot_make_verify_run_code(command):
    Path("mine.py").write_text(OWN + "open('ran', 'w').close()")
    save_result(evaluate("mine.py:Mine", episodes=5), "a.json")
    Path("ran").unlink()
    status, _, err = command("verify", "a.json")
    assert status == 2 and "--agent" in err and not Path("ran").exists()
    assert command("verify", "a.json", "--agent", "mine.py:Mine")[0] == 0


@pytest.mark.parametrize(
    "name", ["siso--random", "miso-2ris--lstm", "siso--genie", "room-noisy--ml"]
)
def test_committed_results_still_hold(name):
    verdict = verify(load_result(COMMITTED / f"{name}.json"), episodes=200)
    assert verdict.agrees, verdict.explanation

"""Sweeps: one job, two, Dask, and a kill."""

import csv
import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import psutil
import pytest
from conftest import CONTINUOUS

from ris_eval import evaluate, sweep
from ris_gym import InputError

GRID = """
episodes = 200

[[grid]]
task = "siso-tight"
agent = ["random", "slow.py:Slow"]
power_dbm = [15, 25.5]
seed = [0, 1, 2]

[[grid]]
task = "siso-tight"
agent = "vqc"
max_codewords = [8, 64]

[training.vqc]
episodes = 3000
settings = { state_size = 32, batch_size = 128 }
"""
SLOW = """
import os, pathlib, time
from ris_agents.random_choice import RandomChoice

class Slow(RandomChoice):
    def setup(self, problem):
        folder = pathlib.Path(__file__).parent
        (folder / f"{os.getppid()}-{os.getpid()}.busy").touch()
        while (folder / "hold").exists():
            time.sleep(0.02)
"""


def rows(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def figures(path):
    """Every cell but the times."""
    cells = [(key, x) for row in rows(path) for key, x in row.items() if "seconds" not in key]
    return [float(x) if key.endswith("_m") else x for key, x in cells]


def to_rounding(path):
    """A figure is kept to five digits, and its last may differ."""
    return [x if isinstance(x, str) else pytest.approx(x, rel=2e-4) for x in figures(path)]


def write(folder):
    (folder / "slow.py").write_text(SLOW)
    (folder / "s.toml").write_text(GRID)
    return folder / "s.toml"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


def any_busy(folder):
    """Whether a process that has played the agent `Slow` is still running."""
    for file in folder.glob("*.busy"):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(int(file.stem.partition("-")[2])).status() != psutil.STATUS_ZOMBIE:
                return True
    return False


@pytest.fixture(scope="module")
def one_job(tmp_path_factory):
    return sweep(write(tmp_path_factory.mktemp("sweep"))).csv


def test_rows_are_evaluations_and_training_happens_only_where_needed(one_job):
    table = rows(one_job)
    assert len(table) == 14 and not any(row["failure"] for row in table)
    expected = evaluate("random", "siso-tight", 200, seed=1, power_dbm=25.5)
    assert [table[4][key] for key in ("power_dbm", "seed", "max_codewords")] == ["25.5", "1", "64"]
    assert float(table[4]["rmse_m"]) == pytest.approx(expected.rmse_m, rel=1e-4)
    trained, shipped = table[-2:]
    assert (trained["control_bits"], shipped["control_bits"]) == ("9", "18")
    assert int(trained["training_episodes"]) <= 3000 < int(shipped["training_episodes"])


def test_a_killed_sweep_leaves_no_worker_and_two_jobs_resume_it_to_the_same_figures(
    tmp_path, one_job
):
    file, hold = write(tmp_path), tmp_path / "hold"
    hold.touch()
    process = subprocess.Popen([sys.executable, "-m", "ris_eval", "sweep", file, "--jobs=2"])
    try:
        wait_for(lambda: len(list(tmp_path.glob("*.busy"))) == 2)
        wait_for(lambda: len(list(tmp_path.glob("s.work/*.json"))) == 6)
        with pytest.raises(InputError, match="Another run is writing"):
            sweep(file)
    finally:
        process.kill()
    process.wait()
    wait_for(lambda: not any_busy(tmp_path))
    hold.unlink()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("s.work/*.json")}
    assert len(done) == 6 and not (tmp_path / "s.csv").exists()
    assert figures(sweep(file, jobs=2).csv) == to_rounding(one_job)
    assert done == {path: path.stat().st_mtime_ns for path in done}


def test_dask_gives_the_same_figures_though_a_worker_is_killed(tmp_path, one_job):
    from distributed import Client

    def start(*words):
        processes.append(subprocess.Popen([sys.executable, "-m", *map(str, words)], cwd=tmp_path))

    file, hold, contact, processes = write(tmp_path), tmp_path / "hold", tmp_path / "at.json", []
    hold.touch()
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    try:
        start("dask", "scheduler", *local, "--port=0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().rstrip().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        for _ in range(2):
            start("dask", "worker", address, *local, "--nthreads=1", "--no-nanny")
        with Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        start("ris_eval", "sweep", file, "--scheduler", address)
        busy = wait_for(lambda: list(tmp_path.glob("*.busy")))[0]
        next(each for each in processes if each.pid == int(busy.stem.partition("-")[0])).kill()
        hold.unlink()
        assert processes[-1].wait(180) == 0

        # When the scheduler dies, the sweep says so, and the point that was running stops.
        for each in tmp_path.glob("*.busy"):
            each.unlink()
        hold.touch()
        (tmp_path / "t.toml").write_text("[grid]\nagent = 'slow.py:Slow'")
        with ThreadPoolExecutor() as threads, pytest.MonkeyPatch.context() as patch:
            patch.setattr("ris_eval.sweeps.backends._CONNECT_SECONDS", 2)
            lost = threads.submit(sweep, tmp_path / "t.toml", scheduler=address)
            wait_for(lambda: any_busy(tmp_path) or lost.done())
            processes[0].kill()
            with pytest.raises(InputError, match="Lost the Dask scheduler"):
                lost.result(120)
        wait_for(lambda: not any_busy(tmp_path))
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert figures(tmp_path / "s.csv") == to_rounding(one_job)


def test_a_dask_worker_with_several_threads_is_refused_though_it_joins_late(tmp_path, capsys):
    from distributed import LocalCluster

    (tmp_path / "s.toml").write_text("[grid]\nagent = 'random'")
    options = {"processes": False, "threads_per_worker": 4, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", **options) as cluster,
        ThreadPoolExecutor() as threads,
    ):
        running = threads.submit(sweep, tmp_path / "s.toml", scheduler=cluster.scheduler_address)
        wait_for(lambda: cluster.scheduler.tasks or running.done())
        cluster.scale(1)
        with pytest.raises(InputError, match="one thread each"):
            running.result(120)


def test_a_sweep_takes_what_evaluate_takes_and_a_crash_costs_one_row(tmp_path):
    (tmp_path / "told.toml").write_text('extends = "siso"\nrician_factor = 3')
    (tmp_path / "dies.py").write_text(
        SLOW + "        if problem.scenario.pilots == 2:\n            os.kill(os.getpid(), 9)"
    )
    (tmp_path / "s.toml").write_text("""episodes = 20
        [[grid]]
        agent = "dies.py:Slow"
        pilots = [2, 3]
        power_dbm = 35
        references = false
        [[grid]]
        agent = "random"
        assumed_scenario = ["none", "told.toml"]
        split = "validation"
        positions = [[-20, 30], [-10, 50]]
        [[grid]]
        agent = "lstm"
        pilots = 4
        transfer = true""")
    table, (_, _, _, _, moved) = sweep(tmp_path / "s.toml")
    killed, survivor, plain, misled, _ = rows(table)
    assert "signal 9" in killed["failure"] and not survivor["failure"]
    assert moved.transferred_from == "siso" and survivor["bound_rmse_m"] == ""
    options = {"episodes": 20, "split": "validation", "positions": [[-20, 30], [-10, 50]]}
    expected = evaluate("random", assumed_scenario=tmp_path / "told.toml", **options).rmse_m
    assert float(misled["rmse_m"]) == pytest.approx(expected, rel=1e-3) != float(plain["rmse_m"])
    bound_m = evaluate("genie", **options).rmse_m
    assert float(plain["bound_rmse_m"]) == pytest.approx(bound_m, rel=1e-3)

    env = gym.make_vec(CONTINUOUS, 2000, estimator=None)
    env.reset(seed=0, options={"position": env.scenario.area.centre})
    env.action_space.seed(0)
    env.step(env.action_space.sample())
    snr_db = 10 * np.log10(np.mean(np.abs(env.measurements.pilots) ** 2) - 1)
    assert float(plain["snr_db"]) == pytest.approx(snr_db, abs=0.5)
    assert float(survivor["snr_db"]) == pytest.approx(snr_db + 10, abs=0.5)


def test_a_training_seed_or_another_codebook_is_never_served_by_the_shipped_agent(tmp_path):
    head = (
        "episodes = 20\n[training.a2c]\nepisodes = 8\nsettings = {n_envs=8, validation_episodes=8}"
    )
    for axis, shipped in (("", True), ("training_seed = 0", False), ("codebook_size = 9", False)):
        (tmp_path / "s.toml").write_text(f"{head}\n[grid]\nagent = 'a2c'\n{axis}")
        (result,) = sweep(tmp_path / "s.toml").outcomes
        assert (result.training_episodes > 8) == shipped and result.track == "shared codebook"


def test_a_changed_agent_runs_again_and_an_edited_table_is_kept(command):
    Path("=1+1.py").write_text(SLOW + "    from config import estimator\n")
    Path("config.py").write_text("estimator = None")
    Path("s.toml").write_text('lattice = [2, 3]\n[grid]\nagent = ["=1+1.py:Slow", "ml"]')
    assert command("sweep", "s.toml")[:2] == (0, "s.csv: 2 points, 1 failed\n")
    own, failed = rows("s.csv")
    assert own["agent"] == "'=1+1.py:Slow" and "needs a room" in failed["failure"]
    corners = [(row["x_m"], row["y_m"]) for row in rows("s-errors.csv")][::5]
    assert corners == [("-35.0", "5.0"), ("-5.0", "75.0")]
    Path("config.py").write_text("estimator = 'knn'")
    status, _, err = command("sweep", "s.toml")
    assert status == 0 and "config.py changed" in err and rows("s.csv")[0]["estimator"] == "knn"
    assert len(list(Path("s.work/outdated").iterdir())) == 1
    Path("s.csv").write_text("my notes")
    status, _, err = command("sweep", "s.toml")
    assert status == 2 and "no copy" in err and Path("s.csv").read_text() == "my notes"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episodes = 5", "'grid' is missing"),
        ("[grid]\npilots = 2", "'agent' is missing"),
        ("[grid]\nagent = 'randm'", "Did you mean 'random'"),
        ("[grid]\nagent = 'random'\npilot = [1]", "Did you mean 'pilots'"),
        ("[grid]\nagent = 'random'\npilots = [3, 0]", "pilots=0"),
        ("[grid]\nagent = []", "no values"),
        ("[grid]\nagent = 'a.py:A'", "no such file"),
        ("[grid]\nagent = 'vqc'\n[training.vqcc]", "Did you mean 'vqc'"),
        (f"[grid]\nagent = 'random'\nseed = {[*range(999)]}\npilots = {[*range(999)]}", "limit"),
    ],
)
def test_mistakes_are_found_before_anything_runs(command, text, message):
    Path("s.toml").write_text(text)
    status, _, err = command("sweep", "s.toml")
    assert status == 2 and "s.toml" in err and message in err
    assert list(Path().iterdir()) == [Path("s.toml")]

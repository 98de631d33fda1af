"""The `Controller`: the same probes and estimates as `evaluate`, with no simulator."""

import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
from conftest import EXAMPLES

import ris_eval
import ris_gym
from benchmarks.surveys import arc, as_csv
from ris_agents import Controller
from ris_eval.runner import Evaluation
from ris_eval.tasks import load_task
from ris_gym.envs.playing import steps

SMALL = {"pilots": 3, "subcarriers": 8, "area": {"x": (-2, 2), "y": (6, 8), "z": 1.5}}


class Believing(ris_gym.Agent):
    """A user's agent that depends on its observation and its random numbers."""

    observation = "belief"

    def act(self, step):
        spread = (1000 * abs(step.observation[:, -3:-2])).astype(int)
        return (spread + step.rng.integers(5, 1)) % self.problem.action_space.nvec


def replay(agent, scenario, controller, episode, seed=0):
    """Feed `controller` the pilots of one of `evaluate`'s episodes, and compare as they go."""
    player = Evaluation(agent, load_task(None, scenario), seed, "test").player
    env, fixes = player.env(1), []
    for info in islice(steps(player.acting, env, seed, episode), 1, None):
        if "pilot" not in info:
            assert controller.beam().ris.shape == env.measurements.ris.shape[2:]
            continue
        probe, heard = controller.probe(), env.measurements
        np.testing.assert_allclose(probe.ris, heard.ris[0, -1], atol=1e-4)
        np.testing.assert_allclose(probe.bs, heard.bs[0, -1], atol=1e-4)
        controller.hear(info["pilot"][0])
        if "estimate" in info:
            fixes.append(fix := controller.fix())
            np.testing.assert_allclose(fix.position, info["estimate"][0], atol=1e-4)
            assert (
                fix.flag or np.linalg.norm(fix.position - info["position"]) < 5 * fix.uncertainty_m
            )
    return fixes


@pytest.mark.parametrize(
    ("agent", "name", "fields"),
    [
        ("random", "miso-2ris", {"phase_bits": 2}),
        ("bayes", "siso", {"measurement": "power"}),
        ("vqc", "siso", {}),
        ("dnn-learned", "siso", {}),
        ("ppo", "siso", {}),
        ("sac", "siso", {}),
        (Believing, "siso", {}),
        ("hierarchical", "room", {"pilots": 8, "area": {"x": (0, 1), "y": (4, 5)}}),
        ("knn", EXAMPLES / "site" / "channels.npz", {"whole_survey": False}),
        ("spotlight", "street", SMALL),
        ("spotlight", "street", SMALL | {"frames": 3}),
        ("spotlight", "street", SMALL | {"frames": 2, "objective": "rate"}),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)[-24:]),
)
def test_it_plays_and_estimates_as_evaluate_does(agent, name, fields):
    scenario = ris_gym.load_scenario(name, **fields)
    controller = Controller(agent, scenario, seed=3, paper_model=True)
    for episode in range(2):
        controller.reset()
        replay(agent, scenario, controller, episode, seed=3)


def test_a_refused_call_loses_nothing():
    options = {"paper_model": True, "measurement": "power", "pilots": 2, "phase_bits": 2}
    clumsy, careful = (
        Controller("random", "siso", **options),
        Controller("random", "siso", **options),
    )

    def refused(message, call, *arguments, **keywords):
        with pytest.raises(ris_gym.InputError, match=message):
            call(*arguments, **keywords)

    for power in (400, 90):
        refused(r"probe\(\) before", clumsy.hear, power)
        refused("all 2 pilots", clumsy.fix)
        probe = clumsy.probe()
        np.testing.assert_allclose(probe.ris, 1j**probe.levels, atol=1e-12)
        np.testing.assert_allclose(probe.ris, clumsy.codebook.ris[probe.indices], atol=1e-12)
        np.testing.assert_array_equal(careful.probe().indices, probe.indices)
        probe.ris[:] = 0
        refused(r"hear\(\) before", clumsy.probe)
        for bad, message in (
            (np.nan, "NaN"),
            ([1, 2], "one number"),
            (-1, "at least 0"),
            ("7", "numbers"),
        ):
            refused(message, clumsy.hear, bad)
        refused("either", clumsy.hear)
        refused("power_dbm", clumsy.hear, power_dbm=np.nan)
        clumsy.hear(power_dbm=10 * np.log10(power) + clumsy.scenario.noise_dbm)
        careful.hear(power)
    refused("reset", clumsy.probe)
    np.testing.assert_allclose(clumsy.fix().position, careful.fix().position)
    refused("paper_model", Controller, "random", "siso")


def test_noise_alone_is_flagged():
    for frames in (1, 2):
        controller = Controller("spotlight", "street", frames=frames, **SMALL)
        for noise in np.random.default_rng(0).normal(0, 0.5**0.5, (3 * frames, 16)).view(complex):
            controller.probe()
            controller.hear(noise)
        assert controller.fix().flag


def test_locate_reads_the_log_while_it_grows(tmp_path):
    scenario, log = ris_gym.load_scenario("street", bs={"antennas": 2}, **SMALL), tmp_path / "a.csv"
    controller = Controller("spotlight", scenario, log=log)
    (fix,) = replay("spotlight", scenario, controller, 0)
    controller.reset()
    controller.probe()
    controller.hear(np.ones(8))
    found = ris_eval.locate_file(log, scenario, "posterior")
    assert found.fixes == ["0", "1"] and found.flags[1]
    np.testing.assert_allclose(found.estimates[0], fix.position, atol=0.01)
    assert found.uncertainty_m[0] == pytest.approx(fix.uncertainty_m, rel=0.05)
    with pytest.raises(ris_gym.InputError, match="already exists"):
        Controller("spotlight", scenario, log=log)
    with pytest.raises(ris_gym.InputError, match="logged with"):
        ris_eval.locate_file(log, "street")


def test_a_measured_table_is_driven_and_located_by_its_labels(tmp_path):
    (table := tmp_path / "arc.csv").write_text(as_csv(**arc()))
    later, rows = arc(seed=1), ["ris,power_dbm"]
    powers_dbm = np.nan_to_num(later["power_dbm"][20, :, 0], nan=-np.inf)
    controller = Controller("bayes", table, pilots=10, log=tmp_path / "log.csv")
    for _ in range(10):
        label = controller.probe().label
        controller.hear(power_dbm=(power := powers_dbm[int(label.removeprefix("beam"))]))
        rows += [f"{label},{power}"] * bool(power > -np.inf)
    assert np.linalg.norm(controller.fix().position - later["positions"][20]) < 0.6
    (tmp_path / "own.csv").write_text("\n".join(rows))
    for name in ("log.csv", "own.csv"):
        found = ris_eval.locate_file(tmp_path / name, table)
        assert np.linalg.norm(found.estimates[0] - later["positions"][20]) < 0.6
    (tmp_path / "own.csv").write_text("\n".join([*rows, "beam90,-70"]))
    with pytest.raises(ris_gym.InputError, match="beam90"):
        ris_eval.locate_file(tmp_path / "own.csv", table)


def test_the_example_finds_the_mock_radios_user():
    script = EXAMPLES / "radio" / "drive.py"
    lines = subprocess.check_output([sys.executable, "-X", "utf8", script]).decode().splitlines()
    errors_m = [np.linalg.norm(np.array(line.split()[:3], float) - (3, 9, 1.5)) for line in lines]
    assert len(errors_m) == 3 and np.median(errors_m) < 0.6

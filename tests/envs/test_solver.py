"""`NLoSSolver-v0`, its agents and its task."""

import copy
import subprocess
import sys
import threading
import warnings
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from room_cases import OPTIMISERS, errors_m, plain_cost
from scipy.optimize import minimize
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import ris_eval
import ris_gym
from ris_agents.scheduled import Scheduled
from ris_agents.solvers import CallbackAgent
from ris_eval.leaderboard import default_agents
from ris_gym import InputError, UnsupportedTask
from ris_gym.search import Pso

SOLVER = "ris_gym/NLoSSolver-v0"
SHORT = replace(ris_eval.TASKS["solver"], evaluations=2400)
EXAMPLE = Path(__file__).parents[2] / "examples" / "solver_cross_entropy.py"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (SOLVER, {}),
        (SOLVER, {"scenario": "miso-2ris", "candidates": 1, "evaluations": 5}),
        ("ris_gym/ActiveSensing-v0", {"scenario": "room"}),
        ("ris_gym/ActiveSensingContinuous-v0", {"scenario": "room-multipath"}),
    ],
)
def test_both_env_checkers_pass_without_a_warning(name, options):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(name, **options).unwrapped)
        check_sb3_env(gym.make(name, **options).unwrapped)


def test_an_episode_from_start_to_end():
    env = gym.make(SOLVER, candidates=3, evaluations=11)
    env.reset(seed=0, options={"position": (2, 3.25)})
    measurements = env.unwrapped.measurements
    actions = [[-1, -1, 9, 9, 0, 0], [0.5, -0.5, 0, 1, 1, 0], [0, 0, 0, 0, 0, 0]]
    steps = [env.step(np.array(action, np.float32)) for action in actions]
    observations, rewards, ended, _, infos = zip(*steps, strict=True)

    expected = [plain_cost(measurements, 0, point) for point in [(-4, 1), (4, 10), (0, 5.5)]]
    np.testing.assert_allclose(infos[0]["costs"], expected, rtol=1e-9)
    assert ended == (False, False, True)
    assert [set(info) for info in infos[:2]] == [{"costs"}] * 2
    assert (infos[2]["estimate"].tolist(), infos[2]["error_m"]) == ([2, 3.25], 0)
    levels = np.log([np.sum(np.abs(measurements.pilots) ** 2), min(expected), infos[1]["costs"][0]])
    np.testing.assert_allclose(rewards, [*-np.diff(levels), 0])
    assert observations[2][3:].tolist() == [0.5, -0.5, observations[1][0], 1]
    assert (np.argsort(observations[0][:3]) == np.argsort(expected)).all()
    with pytest.raises(ResetNeeded):
        env.step(np.zeros(6))


def test_its_episodes_are_the_sensing_envs_whatever_the_batch():
    sensing = gym.make_vec("ris_gym/ActiveSensing-v0", 6, scenario="room", estimator=None)
    sensing.reset(seed=3)
    for t in range(32):
        positions = sensing.step(np.full((6, 1), t))[-1].get("position")
    options, action = {"candidates": 2, "evaluations": 2}, np.array([0.1, 0.2, -0.3, 0.4])
    single, batched = gym.make(SOLVER, **options), gym.make_vec(SOLVER, 3, **options)
    batched.reset(seed=3)
    for _ in range(3):  # the first round, the reset step, the second round
        observations, rewards, _, _, infos = batched.step(np.tile(action, (3, 1)))
    np.testing.assert_allclose(batched.measurements.pilots, sensing.measurements.pilots[3:])
    np.testing.assert_array_equal(infos["position"], positions[3:])
    single.reset(seed=3, options={"episode": 4})
    observation, reward, _, _, info = copy.deepcopy(single).step(action)
    np.testing.assert_allclose(observation, observations[1])
    np.testing.assert_allclose([reward, *info["costs"]], [rewards[1], *infos["costs"][1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"candidates": 0}, "candidates"),
        ({"candidates": 10**9}, "candidates"),
        ({"evaluations": 399}, "evaluations .* at least 400"),
        ({"candidate": 4}, "Did you mean 'candidates'"),
        ({"pilots": 3}, "Too few pilots"),
        ({"codebook_size": 2}, "Too few pilots"),
        ({"measurement": "power"}, "complex pilots"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gym.make(SOLVER, **options)


@pytest.mark.parametrize("action", [np.zeros(3), np.full(4, np.nan), np.zeros(4, complex), "up"])
def test_wrong_actions_are_refused(action):
    env = gym.make(SOLVER, candidates=2).unwrapped
    env.reset(seed=0)
    with pytest.raises(InputError, match="action"):
        env.step(action)


def test_stepping_loads_neither_torch_nor_matplotlib():
    code = (
        f"import sys, gymnasium, ris_gym; env = gymnasium.make({SOLVER!r}); env.reset();"
        "env.step(env.action_space.sample()); assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("agent", [*OPTIMISERS, "random-search", "differential-evolution"])
def test_agents_play_the_same_whatever_the_batch(agent):
    one, all_at_once = (ris_eval.evaluate(agent, SHORT, 3, batch_size=n) for n in (1, 3))
    np.testing.assert_allclose(one.estimates, all_at_once.estimates, atol=1e-9)
    assert one.track == "solver"


def test_the_hybrid_ends_within_the_budget_and_beats_random_search():
    hybrid, uniform = (
        ris_eval.evaluate(name, "solver", 16) for name in ("ga-pso", "random-search")
    )
    assert hybrid.median_m < 1e-5
    assert 1e-3 < uniform.median_m < 0.5


def test_a_swarm_larger_than_a_step_is_spread_over_several():
    result = ris_eval.evaluate(Scheduled(Pso(particles=500)), "solver", 16, split="validation")
    assert (result.errors_m < 1e-3).sum() >= 3


def test_agents_see_costs_and_no_measurements():
    class Spy(ris_gym.Agent):
        def act(self, step):
            seen.append((step.t, step.measurements, np.shape(step.costs)))
            return np.zeros((len(step.observation), 800))

    seen = []
    ris_eval.evaluate(Spy, SHORT, 2)
    assert seen == [(0, None, ()), *((t, None, (2, 400)) for t in range(1, 6))]


def test_an_optimiser_that_calls_the_cost_itself():
    class Simplex(CallbackAgent):
        def minimise(self, cost, rng):
            start = np.array([2.003, 3.002])
            options = {"initial_simplex": start + 1e-3 * np.eye(3, 2), "maxfev": 45}
            minimize(cost, start, method="Nelder-Mead", options=options)

    class Broken(CallbackAgent):
        def minimise(self, cost, rng):
            cost(np.zeros((5, 2)))
            raise ZeroDivisionError

    assert (
        errors_m(ris_eval.evaluate(Simplex, "solver", positions=[(2, 3)]).estimates, (2, 3)) < 1e-4
    )
    with pytest.raises(ZeroDivisionError):
        ris_eval.evaluate(Broken, "solver", 3)
    example, uniform = (
        ris_eval.evaluate(agent, "solver", 16, split="validation")
        for agent in (f"{EXAMPLE}:CrossEntropy", "random-search")
    )
    assert example.median_m < 1e-5 and uniform.median_m > 1e-3
    assert not [thread for thread in threading.enumerate() if "_work" in thread.name]


@pytest.mark.parametrize(
    ("agent", "task"),
    [
        ("ml", "solver"),
        ("random", "solver"),
        ("genie", "solver"),
        (Scheduled("ml"), "solver"),
        ("random-search", "room"),
        ("differential-evolution", "siso"),
        ("genie", "room"),
        ("ml", "siso"),
    ],
)
def test_agents_that_do_not_apply_say_so(agent, task):
    with pytest.raises(UnsupportedTask):
        ris_eval.evaluate(agent, task, 1)


def test_the_optimisers_are_on_the_rooms_default_board_only():
    assert set(OPTIMISERS) <= set(default_agents(ris_eval.TASKS["room"], False))
    assert not set(OPTIMISERS) & set(default_agents(ris_eval.TASKS["siso"], True))


@pytest.mark.parametrize("agent", ["random-search", "differential-evolution", "pso"])
def test_solvers_search_the_height_too(agent):
    fields = {"surfaces": [{"position": (0, 0, 6), "axis_deg": 180}], "power_dbm": 45}
    site = ris_gym.load_scenario("street", **fields)
    result = ris_eval.evaluate(agent, replace(SHORT, scenario=site, evaluations=1200), 3)
    assert np.ptp(result.estimates[:, 2]) > 0 and result.median_m < site.area.guess_rmse_m / 2

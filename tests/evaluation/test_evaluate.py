"""`evaluate`, the agent protocol and the first agents."""

import gc
import tracemalloc

import gymnasium as gym
import numpy as np
import pytest
from conftest import DISCRETE

import ris_gym
from ris_eval import evaluate
from ris_gym.codebooks.loading import load_codebook
from ris_gym.core.errors import UnsupportedTask
from ris_gym.physics.stream import EpisodeStream


class Counting(ris_gym.Agent):
    def act(self, step):
        return 9 * step.t * np.ones((len(step.observation), 1), dtype=int)


def test_evaluate_plays_the_episodes_of_the_test_split():
    result = evaluate(Counting(), episodes=7, seed=3, batch_size=3)
    env = gym.make(DISCRETE, split="test")
    for episode in range(7):
        env.reset(seed=None if episode else 3)
        info = [env.step([9 * t]) for t in range(6)][-1][-1]
        np.testing.assert_array_equal(result.positions[episode], info["position"])
        assert result.errors_m[episode] == pytest.approx(info["error_m"])
    assert result.rmse_m == pytest.approx(np.sqrt(np.mean(result.errors_m**2)))


def test_a_random_agent_does_not_depend_on_the_batch():
    whole, pieces = (evaluate("random", "miso-2ris", 40, batch_size=size) for size in (40, 7))
    np.testing.assert_allclose(whole.estimates, pieces.estimates)
    assert whole.control_bits == 6 * (2 * 7 + 4)


@pytest.mark.parametrize(
    ("agent", "task", "low", "high"),
    [
        ("random", "siso", 2.15, 2.45),
        ("best-fixed", "siso", 1.3, 1.75),
        ("genie", "siso", 0.79, 0.85),
        ("genie", "siso-halfwave", 0.49, 0.55),
        ("genie", "miso-3ris", 0.37, 0.41),
    ],
)
def test_known_figures(agent, task, low, high):
    assert low < evaluate(agent, task, 4000, split="validation").rmse_m < high


def test_the_genie_is_exact_without_fading():
    assert evaluate("genie", episodes=50, rician_factor=np.inf).rmse_m < 1e-5


def test_pinned_users_repeat_in_order():
    places = [(-30, 10), (-10, 70)]
    for agent in ("random", "genie"):
        result = evaluate(agent, positions=places, episodes=5, batch_size=3)
        np.testing.assert_array_equal(result.positions, (places * 3)[:5])
    assert evaluate("random", positions=places).episodes == 2


def test_a_changed_task_cannot_pass_for_the_standard_one():
    result = evaluate("random", "siso-tight", 2, power_dbm=5)
    assert (result.task, result.scenario.pilots) == ("siso-tight (power_dbm=5)", 3)
    changed = ris_gym.load_scenario("siso", pilots=2)
    assert evaluate("random", scenario=changed, episodes=2).task == "siso (pilots=2)"


def test_an_agent_brings_its_own_codebook_estimator_and_observation():
    class Own(ris_gym.Agent):
        observation = "pilot"

        def setup(self, problem):
            self.codebook = ris_gym.load_codebook("random", problem.scenario, 100)
            self.estimator = lambda measurements, rng: np.tile([-20, 40], (len(measurements), 1))

        def act(self, step):
            assert step.observation.shape == (4, 3) and step.measurements.pilots.shape == (
                4,
                step.t,
            )
            assert self.problem.action_space.nvec.tolist() == [100]
            return np.full((4, 1), 99)

    result = evaluate(Own(), episodes=4)
    assert (result.track, result.control_bits) == ("own codebook", 42)
    assert (result.estimates == [-20, 40]).all()
    with pytest.raises(ris_gym.UnsupportedTask, match="at most 64"):
        evaluate(Own(), "siso-tight", 4)


def test_a_continuous_agent():
    class Phases(ris_gym.Agent):
        continuous = True

        def act(self, step):
            return 2 * step.rng.random(*self.problem.action_space.shape) - 1

    result = evaluate(Phases, episodes=2000, split="validation")
    assert (result.track, result.control_bits) == ("codebook-free", 6 * 64 * 8)
    assert 4.1 < result.rmse_m < 5.1


def test_nothing_that_an_agent_is_given_leads_to_the_truth():
    class Curious(Counting):
        def act(self, step):
            self.step = step
            return super().act(step)

    truth = evaluate(agent := Curious(), episodes=3).positions
    waiting, seen = [agent], {}
    while waiting:
        item = waiting.pop()
        if id(item) in seen or isinstance(item, type):
            continue
        seen[id(item)] = item
        assert not isinstance(item, EpisodeStream | gym.vector.VectorEnv)
        if isinstance(item, np.ndarray):
            assert not np.isin(truth, item).any()
            waiting.append(item.base)
        waiting += gc.get_referents(item)
    assert any(item is agent.step.measurements.pilots for item in seen.values())
    with pytest.raises(ValueError, match="read-only"):
        agent.step.measurements.pilots[0] = 0


def test_memory_grows_only_by_the_results():
    def peak(episodes):
        tracemalloc.start()
        evaluate("random", episodes=episodes, estimator=lambda m, rng: np.zeros((len(m), 2)))
        return tracemalloc.get_traced_memory()[1], tracemalloc.stop()

    assert peak(43_000)[0] - peak(3_000)[0] < 40_000 * 100


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"agent": "geni"}, "Did you mean 'genie'"),
        ({"agent": object()}, "ris_gym.Agent"),
        ({"agent": "absent.py:Mine"}, "no such file"),
        ({"agent": "absent_package:Mine"}, "Cannot import"),
        ({"task": "sis"}, "Did you mean 'siso'"),
        ({"episodes": 0}, "episodes"),
        ({"seed": -1}, "seed"),
        ({"pilot": 3}, "Did you mean 'pilots'"),
        ({"positions": [(0, 0)]}, "x in"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ris_gym.InputError, match=message):
        evaluate(**{"agent": "random", **arguments})


def test_the_shared_codebook_is_shaped_only_for_an_agent_that_plays_it(monkeypatch):
    shaped = []
    monkeypatch.setattr(
        "ris_eval.tasks.load_codebook", lambda *given: shaped.append(given) or load_codebook(*given)
    )
    evaluate("spotlight", "siso", 2)
    for agent, task in [("ml", "siso"), ("ekf", "siso"), ("a2c", "siso-halfwave")]:
        with pytest.raises(UnsupportedTask):
            evaluate(agent, task, 2)
    assert not shaped
    evaluate("random", "siso", 2)
    assert len(shaped) == 1


def test_references_reuse_the_estimates_of_the_tasks_own_estimator(monkeypatch):
    other = evaluate("random", "siso", 40, estimator="knn", references=True)
    monkeypatch.delattr("ris_eval.references.locate")
    own = evaluate("random", "siso", 40, references=True)
    assert own.rescored_rmse_m == pytest.approx(other.rescored_rmse_m, rel=1e-12)
    assert own.rescored_rmse_m == pytest.approx(own.rmse_m, rel=1e-12)
    assert other.rmse_m != pytest.approx(own.rmse_m)

"""`verify` passes what rounding can do to a result, and fails what it cannot."""

from dataclasses import replace

import numpy as np
import pytest
from conftest import EXAMPLES

import ris_gym
from ris_eval import evaluate, load_result
from ris_eval.verification import verify

COMMITTED = EXAMPLES.parent / "evaluation" / "results"


class Chaotic(ris_gym.Agent):
    """In most episodes, the last bits of the first pilot and the processor decide its probes."""

    def __init__(self, processor):
        self.processor = processor

    def act(self, step):
        actions = step.rng.integers(64, 1)
        if step.t == 0:
            self.is_steady = step.rng.random(1) < 0.1
            return actions
        digits = (np.abs(step.measurements.pilots[:, :1]) * 1e7).astype(int)
        return np.where(self.is_steady, actions, (actions + digits + self.processor) % 64)


class Builder(ris_gym.Agent):
    """Plays a fixed plan. The processor, and if `sensitive` the power, decide its last codeword."""

    def __init__(self, processor, sensitive=True):
        self.processor, self.sensitive = processor, sensitive

    def setup(self, problem):
        digits = round(problem.scenario.power_dbm * 1e7) * self.sensitive
        table = problem.codebook.ris[::11].copy()
        phases = np.random.default_rng([digits, self.processor]).normal(0, 0.1, table.shape[1])
        table[-1] *= np.exp(1j * phases)
        self.codebook = ris_gym.Codebook(table)

    def act(self, step):
        return np.full((len(step.observation), 1), step.t)


def forgeries(result):
    """Each claims an RMSE that is 10% better."""
    errors, target = result.errors_m, 0.9 * result.rmse_m
    caps = np.sort(errors)[::-1]
    cap = next(x for x in caps if np.sqrt(np.mean(np.minimum(errors, x) ** 2)) <= target)
    return [replace(result, errors_m=forged) for forged in (0.9 * errors, np.minimum(errors, cap))]


def test_an_agent_that_amplifies_rounding_agrees_and_its_forgery_does_not():
    saved = evaluate(Chaotic(0), episodes=1000)
    assert evaluate(Chaotic(1), episodes=50).rmse_m != evaluate(Chaotic(0), episodes=50).rmse_m
    for episodes in (1, 30, None):
        assert verify(saved, Chaotic(1), episodes).agrees
        assert not verify(forgeries(saved)[0], Chaotic(1), episodes).agrees


def test_a_codebook_that_amplifies_rounding_may_change_steady_episodes():
    saved = evaluate(Builder(0), episodes=300)
    assert verify(saved, Builder(1)).agrees
    assert not verify(forgeries(saved)[0], Builder(1)).agrees
    assert not any(verify(each, Builder(0)).agrees for each in forgeries(saved))
    assert not verify(evaluate(Builder(0, False), episodes=300), Builder(1, False)).agrees


@pytest.mark.parametrize("episodes", [5, 60, 1000])
def test_no_way_of_forging_a_steady_agents_result_passes(episodes):
    result = evaluate("random", episodes=episodes)
    shuffled = replace(result, errors_m=np.roll(result.errors_m, 1))
    assert not any(verify(each).agrees for each in (*forgeries(result), shuffled))


def test_a_committed_result_with_near_ties_agrees_and_its_forgery_does_not():
    saved = load_result(COMMITTED / "miso-1ris--bayes.json")
    assert verify(saved, episodes=100).agrees
    assert not verify(forgeries(saved)[0], episodes=50).agrees

"""What the law of the pilots lends to a network: its bound as a loss, and the last probes."""

import numpy as np
import pytest
import torch
from conftest import EXAMPLES, law_moments, random_probes

import ris_gym
from ris_agents import load_agent
from ris_agents.learned.checkpoint import load_checkpoint, save_checkpoint
from ris_agents.learned.sharpness import squared_bounds
from ris_agents.planners.bayes import expected_mix_ups
from ris_agents.training.agent import SHIPPED
from ris_eval import TASKS, evaluate, train
from ris_gym.differentiable import Simulator
from ris_gym.inference.belief import belief_of


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("siso-halfwave", {"power_dbm": 45, "pilots": 24}),
        ("miso-2ris", {"pilots": 24}),
        ("miso-1ris", {"pilots": 24, "random_phase": True}),
        ("room-multipath", {}),
        (f"{EXAMPLES}/own_model.py:SITE", {"pilots": 24}),
    ],
)
def test_the_bound_on_torch_is_the_position_error_bound(name, fields):
    """They differ a little: it adds a prior, and leaves out what the fading's strength says."""
    scenario = ris_gym.load_scenario(name, **fields)
    (ris, bs), users = random_probes(scenario), scenario.area.spread(9)
    expected = ris_gym.position_error_bound(scenario, ris, users, bs)
    probes = (torch.tensor(part).expand(9, *part.shape) for part in (ris, bs))
    np.testing.assert_allclose(squared_bounds(scenario, *probes, users).sqrt(), expected, rtol=0.08)


def test_less_noise_is_more_power_to_the_bound():
    weak, strong = (ris_gym.load_scenario("siso", power_dbm=power) for power in (15, 35))
    probes, users = [torch.tensor(x)[None] for x in random_probes(weak)], weak.area.spread(1)
    torch.testing.assert_close(
        squared_bounds(weak, *probes, users, noise=0.01), squared_bounds(strong, *probes, users)
    )


def test_repeated_probes_at_any_power_have_a_bound():
    scenario = ris_gym.load_scenario("siso", power_dbm=100)
    ris, bs = (torch.tensor(x[:1]).cfloat().expand(1, *x.shape) for x in random_probes(scenario))
    assert 0 < squared_bounds(scenario, ris, bs, scenario.area.spread(1)) < 500


def test_before_any_pilot_the_head_still_gives_a_position():
    agent, scenario = load_agent("vqc"), TASKS["siso-halfwave"].scenario
    agent.setup(TASKS["siso-halfwave"].problem())
    estimates = agent.head(ris_gym.Measurements.before_any_pilot(scenario, 1))
    assert estimates.shape == (1, 2) and np.isfinite(estimates).all()


def test_the_bound_sharpens_the_probes(tmp_path):
    scenario, bounds = TASKS["siso"].scenario, []
    batch = Simulator(scenario, "validation").draw(200)
    for weight in (0, 10):
        settings = {"state_size": 32, "batch_size": 32, "bound_weight": weight}
        train("lstm", "siso", out=(out := tmp_path / str(weight)), episodes=2000, settings=settings)
        probes = load_checkpoint(out)[0].rollout(batch, False).probes()
        bounds.append(squared_bounds(scenario, *probes, batch.positions.double().numpy()).mean())
    assert bounds[1] < 0.9 * bounds[0]


def with_and_without_a_shortlist(folder, task, count, **fields):
    """The pilots of the shipped `vqc` in the same episodes: its own, and with the belief's say."""
    policy, made = load_checkpoint(SHIPPED / f"vqc--{task}.safetensors")
    played, options = [], {"split": "validation", "batch_size": count, "transfer": True} | fields

    def listening(heard, rng):
        played.append(heard)
        return ris_gym.estimate(heard)

    for shortlist in (1, 64):
        policy.recipe = policy.recipe.model_copy(update={"shortlist": shortlist})
        save_checkpoint(path := folder / str(shortlist), policy, made)
        evaluate(path, task, count, estimator=listening, **options)
    return played


@pytest.mark.parametrize(
    ("task", "count", "fields"),
    [
        ("siso-halfwave", 1000, {}),
        ("miso-2ris", 24, {"power_dbm": -20}),
        ("siso-power", 200, {"power_dbm": 20}),
    ],
)
def test_a_shortlist_changes_the_last_two_probes_of_lost_users(tmp_path, task, count, fields):
    own, helped = with_and_without_a_shortlist(tmp_path, task, count, **fields)
    np.testing.assert_array_equal(own.ris[:, :-2], helped.ris[:, :-2])
    np.testing.assert_array_equal(own.bs[:, :-1], helped.bs[:, :-1])
    changed = (own.ris != helped.ris).any(axis=(1, 2, 3))
    assert changed.any() and (fields or changed.mean() < 0.05)
    before, after = (
        belief_of(each.scenario).update(each[changed]).variances() for each in (own, helped)
    )
    assert after.mean() < before.mean()


def test_mix_ups_follow_from_how_far_apart_two_peaks_sound():
    fields = {"rician_factor": np.inf, "direct_link": False, "power_dbm": 5}
    scenario = ris_gym.load_scenario("siso-halfwave", **fields)
    peaks, (ris, bs) = np.array([[-30.0, 20], [-10, 50]]), random_probes(scenario)
    heard = ris_gym.Measurements.before_any_pilot(scenario, 1)
    costs = expected_mix_ups(heard, np.repeat(peaks, 8, axis=0)[None])([ris[None, :, 0]])
    first, second = law_moments(scenario, ris, bs, peaks)[0]
    alike = np.exp(-(abs(first - second) ** 2) / 2)
    assert np.ptp(alike) > 0.1
    np.testing.assert_allclose(costs[0], 1300 * alike / (1 + alike), rtol=1e-3)


def test_the_head_replays_the_probes_that_the_belief_chose():
    agent, played = load_agent("vqc"), []

    def listening(heard, rng):
        played.append(heard)
        return agent.head(heard)

    result = evaluate(agent, "siso-halfwave", 500, estimator=listening, batch_size=500)
    with torch.inference_mode():
        last = torch.tensor(played[0].pilots[:, -1]).cfloat()
        live = agent.policy.network.locate(agent.policy.hear(agent._state, agent.choice, last))
    assert agent.policy.recipe.shortlist > 1
    np.testing.assert_allclose(result.estimates, live, atol=0.01)

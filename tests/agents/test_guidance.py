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
    """The shipped `vqc`'s pilots without the belief's say and with it, and its head's medians."""
    policy, made = load_checkpoint(SHIPPED / f"vqc--{task}.safetensors")
    options = {"split": "validation", "batch_size": count, "transfer": True} | fields
    played, medians_m = [], []

    def listening(heard, rng):
        played.append(heard)
        return agent.head(heard)

    for shortlist in (1, 16):
        policy.recipe = policy.recipe.model_copy(update={"shortlist": shortlist})
        save_checkpoint(path := folder / str(shortlist), policy, made)
        agent = load_agent(path)
        medians_m.append(evaluate(agent, task, count, estimator=listening, **options).median_m)
    return played, medians_m


@pytest.mark.parametrize("task", ["siso-halfwave", "miso-2ris"])
def test_for_a_found_user_a_shortlist_changes_the_last_probe_to_one_nearby(tmp_path, task):
    (own, helped), medians_m = with_and_without_a_shortlist(tmp_path, task, 100)
    assert max(medians_m) < 1.2
    is_as_before = (own.ris[:, :-1] == helped.ris[:, :-1]).all(axis=(1, 2, 3))
    assert is_as_before.mean() > 0.9
    np.testing.assert_array_equal(own.bs[is_as_before], helped.bs[is_as_before])
    likeness = np.vecdot(own.ris[:, -1], helped.ris[:, -1]).real / own.ris.shape[-1]
    assert np.mean(likeness < 0.9999) > 0.5 and np.median(likeness) > 0.7


@pytest.mark.parametrize(
    ("task", "count", "power_dbm"),
    [("siso-halfwave", 60, 5), ("miso-2ris", 16, -20), ("siso-power", 100, 20)],
)
def test_for_lost_users_it_changes_two_probes_and_narrows_the_belief(
    tmp_path, task, count, power_dbm
):
    own, helped = with_and_without_a_shortlist(tmp_path, task, count, power_dbm=power_dbm)[0]
    np.testing.assert_array_equal(own.ris[:, :-2], helped.ris[:, :-2])
    np.testing.assert_array_equal(own.bs[:, :-1], helped.bs[:, :-1])
    lost = (own.ris[:, -2] != helped.ris[:, -2]).any(axis=(1, 2))
    before, after = (belief_of(x.scenario).update(x[lost]).variances() for x in (own, helped))
    assert after.mean() < before.mean()


def test_the_head_replays_the_probes_that_the_belief_chose():
    agent, played = load_agent("vqc"), []

    def listening(heard, rng):
        played.append(heard)
        return agent.head(heard)

    result = evaluate(agent, "siso-halfwave", 300, estimator=listening, batch_size=300)
    with torch.inference_mode():
        last = torch.tensor(played[0].pilots[:, -1]).cfloat()
        live = agent.policy.network.locate(agent.policy.hear(agent._state, agent.choice, last))
    assert agent.policy.recipe.shortlist > 1
    np.testing.assert_allclose(result.estimates, live, atol=0.01)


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

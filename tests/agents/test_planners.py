"""The agents that plan from the posterior, and the Fisher information behind them."""

import numpy as np
import plain
import pytest
import torch
from conftest import play, random_probes, rms

import ris_gym
from ris_agents import BCRLB, Bayes, load_agent
from ris_agents.planners.information import Information
from ris_eval import evaluate, load_task
from ris_gym.core.arrays import map_arrays
from ris_gym.physics.family import pilot_law

PLANNERS = ("hierarchical", "bayes", "bcrlb-free", "bcrlb-gd")
USER = np.array([-18.0, 33.0])


def complex_normal(generator, *shape):
    return generator.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


def case(name, count):
    """Probes, `count` draws of their four pilots at USER, the first three, and the last probe."""
    scenario = ris_gym.load_scenario(name, pilots=4)
    ris, bs = random_probes(scenario)
    bs = bs / bs[:, :1]
    (mean,), (covariance,) = plain.moments(scenario, ris, bs, USER[None])
    pilots = (
        mean + complex_normal(np.random.default_rng(0), count, 4) @ np.linalg.cholesky(covariance).T
    )
    past = [np.broadcast_to(each[:3], (count, *each[:3].shape)) for each in (ris, bs)]
    slots = [each[None, None] for each in ([bs[3]] * (scenario.antennas > 1) + list(ris[3]))]
    return (scenario, ris, bs), pilots, ris_gym.Measurements(scenario, *past, pilots[:, :3]), slots


def conditional(probes, pilots, position):
    """The fourth pilot's mean and variance, by the textbook formula on the plain model."""
    (mean,), (covariance,) = plain.moments(*probes, position[None])
    gain = covariance[3, :3] @ np.linalg.inv(covariance[:3, :3])
    variance = (covariance[3, 3] - gain @ covariance[:3, 3]).real
    return mean[3] + (pilots[:, :3] - mean[:3]) @ gain, variance


def fisher(heard, slots):
    near = np.tile(USER + np.array([[0, 0], [1, 0], [0, 1], [1, 1]]), (len(heard), 1, 1))
    rows = Information.at(pilot_law(heard.scenario), heard, near).slopes(slots)[:, 0, ..., 0]
    return rows @ rows.mT


@pytest.mark.parametrize("name", ["siso", "siso-halfwave", "miso-2ris"])
def test_the_forecast_and_its_information_agree_with_finite_differences(name, monkeypatch):
    probes, pilots, heard, slots = case(name, 5)
    law, (mean, variance) = pilot_law(probes[0]), conditional(probes, pilots, USER)
    monkeypatch.setattr(law.model, "precision", np.complex128)
    expected, scatter = law.forecast(heard, np.tile(USER, (5, 1, 1)), slopes=False)(slots)
    np.testing.assert_allclose(expected.ravel(), mean, rtol=1e-8)
    np.testing.assert_allclose(1 + scatter.ravel(), variance, rtol=1e-8)

    sides = [[conditional(probes, pilots, USER + s * h) for s in (1, -1)] for h in 1e-4 * np.eye(2)]
    slope, bend = (np.array([a[i] - b[i] for a, b in sides]).T / 2e-4 for i in (0, 1))
    expected = 2 * (slope[:, :, None].conj() * slope[:, None]).real / variance
    expected += np.outer(bend, bend) / variance**2
    np.testing.assert_allclose(fisher(heard, slots), expected, atol=2e-3 * abs(expected).max())


@pytest.mark.parametrize("name", ["siso", "miso-2ris"])
def test_the_information_is_the_variance_of_the_score_by_monte_carlo(name):
    probes, pilots, heard, slots = case(name, 12_000)

    def log_density(position):
        mean, variance = conditional(probes, pilots, position)
        return -np.log(variance) - abs(pilots[:, 3] - mean) ** 2 / variance

    score = [(log_density(USER + h) - log_density(USER - h)) / 2e-4 for h in 1e-4 * np.eye(2)]
    expected = np.cov(score)
    got = fisher(heard, slots).mean(axis=0)
    np.testing.assert_allclose(got, expected, atol=0.05 * expected.max())


def test_the_bound_is_the_same_on_numpy_and_torch():
    _, _, heard, slots = case("miso-2ris", 2)
    law, slots = pilot_law(heard.scenario), [each.astype(np.complex64) for each in slots]
    information = Information.at(law, heard, np.random.default_rng(0).normal(USER, 1, (2, 9, 2)))
    on_torch = map_arrays(torch.from_numpy, information).bound([*map(torch.from_numpy, slots)])
    np.testing.assert_allclose(on_torch, information.bound(slots), rtol=1e-3)


def test_samples_have_the_posteriors_moments():
    belief = ris_gym.posterior(play(20, pilots=2)[0])
    samples = belief.sample(4000, np.random.default_rng(0).random((20, 3)))
    spread = np.sqrt(np.linalg.trace(belief.covariance))
    assert (np.hypot(*(samples.mean(axis=1) - belief.mean).T) < 0.05 * spread).all()
    np.testing.assert_allclose(np.sqrt(samples.var(axis=1).sum(axis=1)), spread, rtol=0.1)


@pytest.mark.parametrize("task", ["siso-tight", "siso-incoherent", "siso-power"])
@pytest.mark.parametrize("agent", PLANNERS[:3])
def test_planning_beats_random_choice(agent, task):
    ours, random = (evaluate(name, task, 200, split="validation") for name in (agent, "random"))
    assert ours.mean_m < random.mean_m


def test_the_quantised_bcrlb_keeps_to_the_limit_and_loses_little():
    agent = load_agent("bcrlb-gd")
    ours, free = (evaluate(a, "siso-tight", 400, split="validation") for a in (agent, "bcrlb-free"))
    assert len(agent.codebook.ris) == 64 and ours.track == "own codebook"
    assert ours.mean_m < 1.15 * free.mean_m


@pytest.mark.parametrize("agent", PLANNERS)
def test_several_antennas_and_surfaces(agent):
    ours, random = (evaluate(name, "miso-2ris", 48, pilots=3) for name in (agent, "random"))
    assert ours.mean_m < random.mean_m


@pytest.mark.parametrize(
    "fields",
    [
        {"power_dbm": 80},
        {"power_dbm": -60},
        {"rician_factor": 0},
        {"rician_factor": np.inf},
        {"direct_link": False, "phase_bits": 1, "failed_fraction": 0.3},
        {"pilots": 1},
        {"pilots": 14},
    ],
)
@pytest.mark.parametrize("agent", PLANNERS[:3])
def test_extreme_scenarios_do_no_worse_than_a_blind_guess(agent, fields):
    result = evaluate(agent, "siso", 24, split="validation", **fields)
    blind_m = rms(result.positions - result.scenario.area.centre)
    is_deaf = fields.get("power_dbm") == -60
    assert result.rmse_m == pytest.approx(blind_m, 0.01) if is_deaf else result.rmse_m < blind_m


@pytest.mark.parametrize("agent", PLANNERS[:3])
def test_episodes_do_not_depend_on_the_batch(agent):
    whole, parts = (evaluate(agent, "siso", 12, batch_size=size) for size in (12, 5))
    np.testing.assert_allclose(whole.estimates, parts.estimates, atol=0.02)


def test_bayes_makes_the_most_of_a_users_codebook():
    book = ris_gym.Codebook(random_probes(load_task("siso", pilots=300).scenario)[0][:, 0])
    ours, random = (evaluate(agent, "siso", 100, codebook=book) for agent in (Bayes(), "random"))
    assert ours.mean_m < 0.7 * random.mean_m


def test_the_papers_grid_plans_about_as_well():
    fixed, usual = (evaluate(BCRLB(grid=grid), "siso-tight", 12) for grid in ((300, 700), None))
    assert fixed.mean_m == pytest.approx(usual.mean_m, rel=0.5)
    with pytest.raises(ris_gym.InputError, match="cells along x"):
        BCRLB(grid=300)

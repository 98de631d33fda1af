"""What every family must do, whatever its hardware. To check a new one, add it to `CASES`."""

from functools import cache
from itertools import product

import gymnasium as gym
import numpy as np
import pytest
import torch
from conftest import CONTINUOUS, DISCRETE, EXAMPLES, law_moments, random_probes
from gymnasium.utils.env_checker import check_env
from scipy.special import softmax
from stable_baselines3.common.env_checker import check_env as check_sb3_env

import ris_eval
import ris_gym
from ris_agents import best_fixed
from ris_gym.channels import Belief, EpisodeStream, GaussianLaw, belief_of, pilot_law
from ris_gym.differentiable import Simulator
from ris_gym.physics.hardware import round_phases
from ris_gym.rendering.maps import posterior_map, radio_map, raster

OWN = f"{EXAMPLES}/own_model.py:SITE"
FAULTY = {"phase_bits": 2, "failed_fraction": 0.1, "element_amplitude": (1, 0.8, 0.5, 0.8)}
POWER = {"measurement": "power"}
ROOM = {"area": {"x": (0, 0.6), "y": (3, 3.5)}, "pilots": 8, "power_dbm": -52}


def surface(position, axis_deg, columns, rows, **fields):
    return {"position": position, "axis_deg": axis_deg, "columns": columns, "rows": rows} | fields


NEAR, FAR = surface((0, 0, 3), 180, 8, 6), surface((1, 9, 3), 0, 4, 5, tilt_deg=10)
STREET = {
    "area": {"x": (-2, 2), "y": (3, 6), "z": (1, 2)},
    "surfaces": [NEAR],
    "subcarriers": 8,
    "subcarrier_spacing_hz": 20e6,
    "pilots": 6,
    "power_dbm": 35,
}
FLAT = STREET | {"area": {"polygon": [(-2, 3), (2, 3), (2, 4), (0, 4), (0, 6), (-2, 6)], "z": 1}}
CANYON = {"bs": {"position": (-8, 5, 4), "antennas": 3}, "surfaces": [NEAR, FAR]}
HALL = {"surfaces": [surface((0, 0, 2), 180, 6, 2)], "power_dbm": 12}
CASES = {
    "far-field": ("siso", {}),
    "far-field-power": ("siso", POWER | {"power_dbm": 35}),
    "far-field-antennas": ("miso-2ris", FAULTY | {"random_phase": True, "pilots": 4}),
    "room": ("room-multipath", ROOM),
    "room-power": ("room", ROOM | POWER | {"power_dbm": -49, "pilots": 12, "phase_bits": 1}),
    "recorded": (EXAMPLES / "site" / "channels.npz", {}),
    "geometric": ("street", STREET),
    "geometric-antennas": ("canyon", FLAT | CANYON | FAULTY | {"power_dbm": 28}),
    "geometric-power": (
        "desk",
        POWER | {"surfaces": [NEAR], "area": FLAT["area"], "power_dbm": 22},
    ),
    "geometric-scatter": ("street-multipath", FLAT | {"rician_factor": 20}),
    "own": (OWN, HALL),
    "own-antennas": (OWN, HALL | FAULTY | {"bs": {"antennas": 2}, "pilots": 10}),
}
SIMULATED = [name for name in CASES if name != "recorded"]
every_case = pytest.mark.parametrize("name", CASES)
every_simulated_case = pytest.mark.parametrize("name", SIMULATED)


@cache
def site(name):
    source, fields = CASES[name]
    return ris_gym.load_scenario(source, **fields)


@cache
def episodes(name, count, user=None):
    """Validation episodes under one schedule of random probes, and their positions."""
    scenario, (ris, bs) = site(name), random_probes(site(name))
    ris, bs = round_phases(scenario, ris), bs / bs[:, :1]
    stream = EpisodeStream(scenario, "validation", 0)
    positions, channel = stream.draw(0, count, user and np.tile(user, (count, 1)))
    pilots = [stream.model.measure(channel, t, ris[t].ravel(), bs[t]) for t in range(len(ris))]
    probes = (np.broadcast_to(each, (count, *each.shape)) for each in (ris, bs))
    return ris_gym.Measurements(scenario, *probes, np.stack(pilots, axis=1)), positions


def first_pilots(heard, count):
    parts = (each[:, :count] for each in (heard.ris, heard.bs, heard.pilots))
    return ris_gym.Measurements(heard.scenario, *parts)


def one_user(name):
    return tuple(site(name).area.spread(2)[1])


@every_case
def test_an_episode_is_the_same_in_any_batch(name):
    stream = EpisodeStream(site(name), "test", 1)
    batch, alone = stream.draw(2**33, 2 * stream.chunk + 3), stream.draw(2**33 + 5, 1)
    for many, one in zip((batch[0], *batch[1]), (alone[0], *alone[1]), strict=True):
        np.testing.assert_allclose(many[5], one[0], atol=1e-6 * abs(one).max())
    np.testing.assert_array_equal(stream.positions(2**33, 9), batch.positions[:9])
    assert site(name).area.contains(batch.positions).all()


@every_case
def test_single_batched_and_differentiable_pilots_agree(name):
    scenario, options = site(name), {"scenario": site(name), "estimator": None}
    single, batched = gym.make(CONTINUOUS, **options), gym.make_vec(CONTINUOUS, 3, **options)
    single.reset(seed=4, options={"episode": 2})
    batched.reset(seed=4)
    batched.action_space.seed(0)
    for _ in range(scenario.pilots):
        actions = batched.action_space.sample()
        observations, observation = batched.step(actions)[0], single.step(actions[2])[0]
    heard, batch = batched.measurements, Simulator(scenario, seed=4).draw(3)
    tolerance = 1e-4 * abs(heard.pilots).max()
    np.testing.assert_allclose(observation, observations[2], atol=1e-3)
    np.testing.assert_allclose(single.unwrapped.measurements.pilots, heard.pilots[2:], 0, tolerance)
    ris, bs = (torch.tensor(each[:, -1], requires_grad=True) for each in (heard.ris, heard.bs))
    pilot = batch.pilot(scenario.pilots - 1, ris, bs)
    np.testing.assert_allclose(pilot.detach(), heard.pilots[:, -1], atol=tolerance)
    pilot.abs().sum().backward()
    assert ris.grad.isfinite().all() and ris.grad.abs().sum() > 0


@every_case
@pytest.mark.filterwarnings("error")
def test_both_env_checkers_pass(name):
    check_env(
        gym.make(DISCRETE, scenario=site(name), codebook="dft", observation="belief").unwrapped
    )
    check_sb3_env(gym.make(CONTINUOUS, scenario=site(name), estimator=None).unwrapped)


@every_simulated_case
def test_simulated_pilots_fit_the_law(name):
    heard, positions = episodes(name, 2000, one_user(name))
    law, samples = pilot_law(site(name)), heard.pilots[0].size
    misfit = law.likelihood(heard)(positions[:, None]).misfit.mean()
    least = 0.3 if name == "geometric-scatter" else 0.75  # it allows for the worst scatterers
    assert least < misfit / law.receiver.freedom(samples) < 1.1
    if isinstance(law, GaussianLaw):  # the powers' moments follow from those of the signal
        mean, covariance = law_moments(site(name), heard.ris[0], heard.bs[0], positions[0])
        powers = abs(law.receiver.amplitudes(heard.pilots)) ** 2
        np.testing.assert_allclose(
            powers.mean(0), abs(mean) ** 2 + covariance.diagonal().real, 0.08
        )


@every_simulated_case
def test_the_belief_agrees_with_brute_force(name):
    """After three pilots, most posteriors are broad enough for a fixed set of points."""
    heard, points = first_pilots(episodes(name, 60)[0][:4], 3), site(name).area.spread(12_000)
    law = pilot_law(site(name))
    weights = softmax(law.likelihood(heard)(np.tile(points, (4, 1, 1))).log_density, axis=1)
    mean = weights @ points
    spread = np.sqrt(weights @ (points**2).sum(axis=1) - (mean**2).sum(axis=1))
    for belief in (belief_of(site(name)), *[Belief(law)] * (name == "far-field")):
        posterior = belief.update(heard).posterior()
        apart = np.linalg.norm(posterior.mean - mean, axis=1) / spread
        wider = np.linalg.trace(posterior.covariance) ** 0.5 / spread
        assert np.median(apart) < 0.25 and np.median(abs(wider - 1)) < 0.15


@every_case
def test_updating_pilot_by_pilot_is_updating_at_once(name):
    heard, stepwise = episodes(name, 60)[0][:3], belief_of(site(name))
    shifts = np.full((3, 1 + site(name).area.dimensions), 0.4)
    for count in range(site(name).pilots + 1):
        samples = stepwise.update(first_pilots(heard, count)).sample(64, shifts)
    at_once = belief_of(site(name)).update(heard)
    assert np.isclose(samples, at_once.sample(64, shifts)).mean() > 0.95
    np.testing.assert_allclose(stepwise.posterior().mean, at_once.posterior().mean, atol=0.01)


@every_simulated_case
def test_the_belief_is_calibrated_and_informed(name):
    heard, positions = episodes(name, 60)
    posterior = ris_gym.posterior(heard)
    levels, errors_m = posterior.credible_level(positions), (posterior.mean - positions) ** 2
    assert np.mean(levels <= 0.9) >= 0.78 and 0.3 < np.mean(levels) < 0.62
    assert np.median(errors_m.sum(axis=1)) ** 0.5 < 0.7 * site(name).area.guess_rmse_m


@pytest.mark.parametrize("name", [name for name in SIMULATED if name != "geometric-scatter"])
def test_the_bound_is_that_of_the_likelihoods_curvature(name):
    """Fisher's matrix is the mean curvature at the truth. A bound leaves point scatterers out."""
    heard, positions = episodes(name, 2000, one_user(name))
    heard, steps = heard[:400], 2e-3 * np.eye(positions.shape[1])
    corners = [a * steps[:, None] + b * steps for a, b in product((1, -1), repeat=2)]
    points = positions[:400, None] + np.reshape(corners, (-1, len(steps)))
    heights = pilot_law(site(name)).likelihood(heard)(points).log_density.mean(axis=0)
    fisher = ([-1, 1, 1, -1] @ heights.reshape(4, -1)).reshape(steps.shape) / (4 * 2e-3**2)
    bound_m = ris_gym.position_error_bound(site(name), heard.ris[0], positions[0], heard.bs[0])
    assert bound_m == pytest.approx(np.trace(np.linalg.inv(fisher)) ** 0.5, rel=0.2)


@every_case
def test_the_maps_show_the_beam_and_the_belief(name):
    scenario, heard = site(name), episodes(name, 60)[0][:1]
    image = posterior_map(heard)[..., None]
    centre = (image * raster(scenario.area)).sum(axis=(0, 1)) / image.sum()
    assert (abs(centre - ris_gym.posterior(heard).mean[0]) < 0.03 * scenario.area.size)[:2].all()
    ris, bs = pilot_law(scenario).model.aim(scenario.area.centre[None])
    aimed, random = radio_map(scenario, np.vstack([ris, heard.ris[0, :1]]), np.vstack([bs, bs]))
    middle = tuple(np.array(aimed.shape) // 2)
    assert aimed[middle] > np.median(random) + 3


@every_case
def test_every_training_free_agent_beats_a_blind_guess(name, monkeypatch):
    """Their searches are cut short. `bcrlb-gd` runs `bcrlb-free` too, for its codebook."""
    monkeypatch.setattr(best_fixed, "search_schedule", best_fixed.search_schedule.__wrapped__)
    monkeypatch.setattr(best_fixed, "WORK", 1)
    monkeypatch.setattr(best_fixed, "MAX_CANDIDATES", 1)
    monkeypatch.setattr("ris_agents.planners.bcrlb._OPENING_STEPS", 2)
    monkeypatch.setattr("ris_agents.planners.bcrlb._CODEBOOK_PROBES", 8)
    task = ris_eval.Task(name, site(name), "", max_codewords=14)
    for agent in ("random", "best-fixed", "hierarchical", "bayes", "spotlight", "bcrlb-gd"):
        result = ris_eval.evaluate(agent, task, 6, split="validation", progress=False)
        blind_m = np.linalg.norm(result.positions - site(name).area.moments()[0], axis=1)
        assert result.mean_m < blind_m.mean(), agent

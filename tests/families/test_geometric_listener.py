"""What observations show of geometric pilots, against the site's true geometry."""

import numpy as np
import pytest
import torch

import ris_gym
from ris_gym.envs.sensing_core import SensingCore
from ris_gym.physics.family import channel_model
from ris_gym.physics.stream import EpisodeStream


@pytest.mark.parametrize("library", [np.asarray, torch.tensor])
def test_the_echo_is_read_from_under_a_direct_path_with_a_random_clock(library):
    street = ris_gym.load_scenario("street")
    model, (users, channel) = channel_model(street), EpisodeStream(street, "train", 0).draw(0, 200)
    beams, listener = model.aim(users)[0][:, 0], model.listener()
    echo = (model.signal(channel, beams, None) - model.signal(channel, -beams, None)) / 2
    for t in range(3):
        number = np.asarray(listener.hear(library(model.measure(channel, t, beams, None))))
    assert np.median(abs(number) / np.linalg.norm(echo, axis=1)) == pytest.approx(0.97, abs=0.05)
    surface, bs = street.surfaces[0].position, street.bs.position
    detour_m = np.linalg.norm(users - surface, axis=1) - np.linalg.norm(users - bs, axis=1)
    assert np.corrcoef(listener.clues()[:, 0], detour_m)[0, 1] > 0.995


@pytest.mark.parametrize("name", ["street", "street-multipath", "canyon", "desk"])
def test_one_episode_is_observed_as_in_a_batch(name):
    one, many = (SensingCore(batch, True, name, estimator=None) for batch in ((), (2,)))
    actions = np.random.default_rng(0).uniform(-1, 1, (3, 2, *one.action_space.shape))
    one.reset(0, None), many.reset(0, None)
    for action in actions:
        alone, together = one.step(action[0])[0], many.step(action)[0]
    assert one.observation_space.contains(alone)
    np.testing.assert_allclose(alone, together[0], atol=1e-3)


def test_the_bearings_point_where_the_loud_pilot_was_aimed():
    desk = ris_gym.load_scenario("desk")
    model, target = channel_model(desk), desk.area.centre + np.array([0.3, 0, 0])
    listener = model.listener()
    for pilot, place in ((20 + 0j, target), (0.5 + 0j, desk.area.low)):
        listener.hear(np.complex64(pilot))
        bearings = listener.bearings(model.aim(place)[0].ravel(), None)
    along, up = bearings[:2] + 1j * bearings[2:]
    assert abs(np.angle(along)) == pytest.approx(np.pi * 0.3 / np.hypot(0.3, 1.25), abs=0.06)
    assert np.angle(up) == pytest.approx(0, abs=0.02) and abs(along) > 0.9

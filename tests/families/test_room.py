"""The room's scenario, physics, codebooks and bound."""

import hashlib
import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from room_cases import OTHER_ROOM, episodes, plain_tiles

import ris_gym
from ris_gym import InputError, UnsupportedTask
from ris_gym.differentiable import Simulator
from ris_gym.families.room.signals import tile_channels
from ris_gym.physics.family import channel_model
from ris_gym.physics.stream import EpisodeStream

ROOM = ris_gym.load_scenario("room")
SCHEDULE = ris_gym.load_codebook(None, ROOM).ris[:32]
REFERENCE = [
    (
        (0.0, 3.0),
        {
            0: -133.4279391 - 349.7977415j,
            25: -7059.882365 - 3372.507198j,
            49: -133.4279391 - 349.7977415j,
            50: 170.0606427 - 721.8126381j,
            99: -9.864342346 + 42.59781159j,
        },
        [-3682.051475 - 7559.830723j, -23586.88473 + 5820.022264j, 13945.01632 - 8089.274769j],
        4.756e-07,
    ),
    (
        (-3.7, 9.2),
        {
            0: -399.466204 + 127.0328558j,
            25: -488.0427557 + 329.6354093j,
            49: 15.88582694 + 275.592422j,
            50: -46.5216181 + 195.4251687j,
            99: 349.3289882 - 372.2323932j,
        },
        [-8442.190717 + 12109.31638j, -3161.477957 + 10546.1264j, 4090.395944 - 1906.782168j],
        3.0071e-06,
    ),
    (
        (3.25, 1.4),
        {
            0: 152.3304289 + 988.7690779j,
            25: 747.5865066 - 790.1151203j,
            49: 616.6577048 + 20.85958794j,
            50: 860.8421906 - 1914.574433j,
            99: -878.6448721 + 274.5674659j,
        },
        [-2525.435013 - 13764.97991j, -9965.760339 + 12042.80908j, 3642.486906 + 5043.08866j],
        1.9969e-07,
    ),
]
"""Position, some tiles' channels, the first pilots and the bound, from other implementations."""
PROFILE_SHA256 = "13fe4d9cc6094a7be25c736a76e611e70ddbd19fd43891885ead1f6b4d6cdae1"


@pytest.mark.parametrize(("position", "tiles", "pilots", "bound_m"), REFERENCE)
def test_reference_values(position, tiles, pilots, bound_m):
    channels = channel_model(ROOM).line_of_sight(np.array(position))[1][0]
    np.testing.assert_allclose(channels[list(tiles)], list(tiles.values()), rtol=1e-8)
    np.testing.assert_allclose(SCHEDULE[:3] @ channels, pilots, rtol=1e-8)
    assert ris_gym.position_error_bound(ROOM, SCHEDULE, position) == pytest.approx(bound_m, 1e-4)

    env = gym.make("ris_gym/ActiveSensing-v0", scenario="room", estimator=None)
    env.reset(seed=0, options={"position": position})
    turns = np.array([env.step(np.array([t]))[-1]["pilot"] for t in range(3)]) / pilots
    np.testing.assert_allclose(turns, turns[0] / abs(turns[0]), atol=1e-3)


def test_the_default_codebook_is_binary_and_starts_with_the_profile():
    codewords = ris_gym.load_codebook(None, ROOM).ris
    assert codewords.shape == (256, 100)
    assert set(codewords.ravel()) == {1, -1}
    signs = "".join(np.where(codewords[:32].real > 0, "+", "-").ravel())
    assert hashlib.sha256(signs.encode()).hexdigest() == PROFILE_SHA256
    for size in (5, 300):
        other = ris_gym.load_codebook("random", ROOM, size).ris
        np.testing.assert_array_equal(other[:256], codewords[:size])


@given(st.sampled_from([1, 2, 5]), st.floats(0, 1), st.floats(0, 1))
def test_numpy_and_numba_agree_with_a_sum_over_cells(columns, x, y):
    scenario = ris_gym.load_scenario("room", **OTHER_ROOM | {"tile_columns": columns})
    model, user = channel_model(scenario), scenario.area.at(np.array([x, y]))
    real, imag = tile_channels(model, user[None])[0]
    for channels in (model.line_of_sight(user)[1][0], real + 1j * imag):
        np.testing.assert_allclose(channels, plain_tiles(scenario, user), atol=1e-7)


def test_the_torch_simulator_has_the_same_pilots():
    measurements, _ = episodes(4, "room-multipath")
    batch = Simulator("room-multipath", "validation").draw(4)
    pilot = batch.pilot(1, torch.tensor(SCHEDULE[1:2])).numpy()
    np.testing.assert_allclose(pilot, measurements.pilots[:, 1], rtol=1e-5)


def test_multipath_and_the_common_phase_have_the_stated_laws():
    scenario, user = ris_gym.load_scenario("room-multipath"), np.array([1.0, 6.0])
    channel = EpisodeStream(scenario, "train", 0).draw(0, 2000, np.tile(user, (2000, 1))).channel
    ratios = channel.cascade[:, 0] / plain_tiles(scenario, user)
    steady = ratios.mean(axis=1)
    assert np.abs(steady).mean() == pytest.approx(np.sqrt(10 / 11), rel=0.005)
    assert ratios.var(axis=1, ddof=1).mean() == pytest.approx(1 / 11, rel=0.02)
    assert max(abs(steady.mean()), abs((steady**2).mean())) < 0.07
    assert not channel.direct.any()


def test_the_multipath_bound_is_the_variance_of_the_score():
    scenario = ris_gym.load_scenario("room-multipath", pilots=8, power_dbm=-40)
    user, probes, step = np.array([1.0, 6.0]), SCHEDULE[:8], 1e-6

    def moments(x, y, offset):
        tiles = plain_tiles(scenario, (x, y))
        scatter = probes * np.abs(tiles) ** 2 @ probes.conj().T / 11
        return np.sqrt(10 / 11) * np.exp(1j * offset) * probes @ tiles, np.eye(8) + scatter

    def log_density(*unknowns):
        mean, covariance = moments(*unknowns)
        white = np.linalg.solve(np.linalg.cholesky(covariance), (pilots - mean).T)
        return -(np.abs(white) ** 2).sum(axis=0) - np.linalg.slogdet(covariance)[1]

    mean, covariance = moments(*user, 0)
    noise = np.random.default_rng(0).normal(size=(20_000, 8, 2)) @ [1, 1j] / np.sqrt(2)
    pilots, truth = mean + noise @ np.linalg.cholesky(covariance).T, np.array([*user, 0])
    scores = [log_density(*truth + d) - log_density(*truth - d) for d in step * np.eye(3)]
    expected = np.sqrt(np.trace(np.linalg.inv(np.cov(np.array(scores) / (2 * step)))[:2, :2]))
    assert ris_gym.position_error_bound(scenario, probes, user) == pytest.approx(expected, 0.03)


def test_aimed_beams_add_every_tile_in_phase():
    beam = ris_gym.load_codebook("beams", ROOM, 1).ris[0]
    tiles = plain_tiles(ROOM, ROOM.area.centre)
    assert beam @ tiles == pytest.approx(np.abs(tiles).sum())


def test_a_room_survives_json():
    other = ris_gym.load_scenario("room", **OTHER_ROOM)
    assert ris_gym.load_scenario(json.loads(other.model_dump_json())) == other
    assert (other.elements, other.error_scale_m) == (73, 0.01)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"direct_link": True}, "direct_link must be false"),
        ({"random_phase": False}, "random_phase must be true"),
        ({"frequency_hz": 3.5}, "frequency_hz"),
        ({"walls": []}, "walls"),
        ({"area": {"y": (0, 10)}}, "area comes within .* walls.0"),
        ({"bs_position": (5, 5)}, "bs_position comes within .* walls.1"),
        ({"walls": [OTHER_ROOM["walls"][0] | {"tiles": 10**9}]}, "walls.0.tiles"),
    ],
)
def test_senseless_rooms_are_refused(fields, message):
    with pytest.raises(InputError, match=message):
        ris_gym.load_scenario("room", **fields)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measurement": "power", "estimator": "pso"}, "complex pilots"),
        ({"rician_factor": 0}, "line of sight"),
        ({"failed_fraction": 1, "estimator": "ga"}, "line of sight"),
        ({"scenario": "siso", "estimator": "ml"}, "needs a room"),
    ],
)
def test_what_cannot_work_says_so(options, message):
    with pytest.raises(UnsupportedTask, match=message):
        gym.make("ris_gym/ActiveSensing-v0", **{"scenario": "room"} | options)

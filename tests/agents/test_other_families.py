"""Networks beyond the far field: on geometric sites, in the room and on recordings."""

import numpy as np
import pytest
import torch

import ris_gym
from ris_agents.learned.belief_trainer import BeliefTrainer
from ris_agents.learned.checkpoint import load_checkpoint
from ris_agents.learned.illumination import illumination
from ris_agents.learned.recipe import make_recipe
from ris_agents.learned.steering import Steering
from ris_eval import evaluate, train
from ris_gym.differentiable import Simulator
from ris_gym.physics.family import channel_model

UNEVEN = {
    "bs": {"position": (-12, 10, 7), "axis_deg": 60, "antennas": 2},
    "surfaces": [
        {"position": (0, 0, 5), "axis_deg": 170, "columns": 4, "rows": 3, "tilt_deg": 15},
        {"position": (3, 17, 4), "axis_deg": 10, "columns": 2, "rows": 2},
    ],
    "subcarriers": 8,
    "pilots": 3,
    "power_dbm": 60,
}
SMALL_ROOM = {"area": {"x": (0, 0.6), "y": (3, 3.6), "z": 1}, "pilots": 3}


@pytest.mark.parametrize(
    "fields", [{}, {"direct_link": False}, {"subcarriers": 1}, {"measurement": "power"}]
)
def test_on_an_uneven_site_the_agent_does_what_the_policy_did_in_training(tmp_path, fields):
    site = ris_gym.load_scenario("street", **UNEVEN | fields)
    settings = {"codewords": 8, "bs_codewords": 4, "state_size": 16, "batch_size": 16}
    train("vqc", scenario=site, out=tmp_path / "a", episodes=16, settings=settings)
    policy = load_checkpoint(tmp_path / "a")[0]
    rollout = policy.rollout(Simulator(site, "test").draw(5), quantise=True)
    result = evaluate(tmp_path / "a", scenario=site, episodes=5, estimator="head")
    assert result.estimates.shape == (5, 3)
    np.testing.assert_allclose(result.estimates, rollout.estimates.detach(), atol=1e-2)


def test_steering_by_an_offset_points_where_the_family_aims():
    street = ris_gym.load_scenario("street")
    steering, offset = Steering(street, "aim"), np.array([0.15, -0.1, 0.5])
    steering.aim(street)
    phases = steering(torch.tensor([[*2 * offset, 0, 0, 0, 0]], dtype=torch.float32))[0].numpy()
    aimed = channel_model(street).aim(street.area.centre + offset * street.area.size / 2)[0][0]
    assert abs(np.vdot(aimed, np.exp(1j * phases))) > 0.97 * 256
    assert abs(np.vdot(aimed, np.exp(1j * steering.centre.numpy()))) < 0.3 * 256


def test_one_focused_beam_lights_its_user_with_the_whole_array_gain():
    street = ris_gym.load_scenario("street")
    user = torch.tensor(street.area.centre[None])
    beam = torch.tensor(channel_model(street).aim(user.numpy())[0])[None]
    assert illumination(street, beam, user) == pytest.approx(np.log(1 + 256), abs=0.03)


def test_in_a_room_vqc_reads_the_belief_and_beats_random_probes(tmp_path):
    room = ris_gym.load_scenario("room-tight", **SMALL_ROOM)
    settings = {"codewords": 256, "batch_size": 2}
    train("vqc", scenario=room, out=tmp_path / "a", episodes=2, settings=settings)
    ours, random = (
        evaluate(agent, scenario=room, episodes=48, split="validation")
        for agent in (tmp_path / "a", "random")
    )
    assert ours.control_bits == 3 * 8 and ours.median_m < 0.6 * random.median_m


def test_a_belief_network_learns():
    room = ris_gym.load_scenario("room-tight", **SMALL_ROOM)
    recipe = make_recipe("lstm", "default", {"batch_size": 4, "learning_rate": 0.01}, room)
    novice, trainer = (BeliefTrainer(room, recipe, torch.device("cpu")) for _ in range(2))
    for step in range(6):
        trainer.step(4, step, step / 6)
    # On new episodes, so short a run gains less than another processor's rounding changes.
    before, after = (
        np.mean([each._loss(lesson, seed).item() for lesson in trainer._lessons for seed in (0, 1)])
        for each in (novice, trainer)
    )
    assert after < before - 0.001

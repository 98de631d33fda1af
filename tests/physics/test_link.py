"""The data beam's rate, and its genie."""

import numpy as np
import pytest
import torch
from conftest import EXAMPLES, random_probes
from scipy.optimize import minimize

import ris_gym
from ris_eval import evaluate
from ris_gym.differentiable import Simulator
from ris_gym.physics.link import genie_link, link_of
from ris_gym.physics.stream import EpisodeStream

SMALL = [
    {"position": (0, 0, 6), "axis_deg": 180, "columns": 3, "rows": 2},
    {"position": (4, 18, 6), "axis_deg": 0, "columns": 2, "rows": 2},
]


def drawn(source, count, **fields):
    stream = EpisodeStream(ris_gym.load_scenario(source, **fields), "validation", 0)
    return stream.model, stream.draw(0, count).channel


def test_with_one_antenna_and_one_tone_the_genie_adds_all_the_amplitudes():
    model, channel = drawn("siso", 20)
    gain = (abs(channel.direct[:, 0]) + abs(channel.cascade).sum(axis=(1, 2))) ** 2
    np.testing.assert_allclose(genie_link(model, channel), [np.log2(1 + gain), gain], rtol=1e-4)


def test_with_one_path_the_genie_has_the_whole_array_gain():
    model, channel = drawn("street-link", 20)
    gains = 256**2 * abs(channel.tones[:, 0, 0]) ** 2
    np.testing.assert_allclose(genie_link(model, channel).gain, gains, rtol=1e-4)


@pytest.mark.parametrize("fields", [{"bs": {"antennas": 3}}, {"scatterers": 2}])
def test_a_general_optimiser_hardly_improves_on_the_genie(fields):
    model, channel = drawn("canyon", 1, surfaces=SMALL, subcarriers=4, power_dbm=60, **fields)
    ris, bs = model.best_beam(channel)

    def loss(phases):
        turned = np.exp(1j * phases)[None]
        return -np.log(
            link_of(model, channel, turned[:, :12], None if bs is None else turned[:, 12:]).gain[0]
        )

    start = np.random.default_rng(0).uniform(0, 6, 12 + 3 * (bs is not None))
    found = minimize(loss, start, options={"eps": 1e-2, "maxiter": 40})
    assert link_of(model, channel, ris, bs).gain[0] == pytest.approx(np.exp(-found.fun), rel=0.05)


def test_the_rate_is_the_mean_over_the_tones_and_has_a_gradient():
    fields = {"surfaces": SMALL, "subcarriers": 4, "power_dbm": 70}
    batch, (model, channel) = (
        Simulator("canyon", "validation", **fields).draw(3),
        drawn("canyon", 3, **fields),
    )
    ris = random_probes(model.scenario)[0][0]
    noiseless = model.measure(channel, 0, ris.ravel(), None) - channel.noise[:, 0]
    phases = torch.tensor(np.angle(ris), requires_grad=True)
    link = batch.link(torch.exp(1j * phases))
    np.testing.assert_allclose(link.rate.detach(), np.log2(1 + abs(noiseless) ** 2).mean(1), 1e-3)
    link.rate.sum().backward()
    assert (batch.link(torch.exp(1j * (phases + 0.01 * phases.grad))).rate - link.rate).sum() > 0
    np.testing.assert_allclose(batch.genie_link.rate, genie_link(model, channel).rate, rtol=1e-4)


def test_sohrabis_channel_has_their_perfect_channel_gain():
    site = f"{EXAMPLES}/sohrabi/model.py:SITE"
    assert evaluate("genie", scenario=site, episodes=20_000).gain_db == pytest.approx(
        35.74, abs=0.2
    )
    with pytest.raises(ris_gym.UnsupportedTask, match="does not choose the data beam"):
        evaluate("random", scenario=site, episodes=1)


def test_on_a_measured_table_the_genie_takes_the_strongest_configuration(tmp_path):
    places = np.linspace(0, 1, 60)
    snr_db = 30 - 80 * abs(places[:, None] - np.linspace(0, 1, 8))
    powers_dbm = -100 + 10 * np.log10(1 + 10 ** (snr_db / 10))
    np.savez(tmp_path / "t.npz", positions=np.c_[places, places**2], power_dbm=powers_dbm)
    site = ris_gym.load_scenario(tmp_path / "t.npz", objective="rate", noise_dbm=-100, pilots=3)
    result = evaluate("bayes", scenario=site, episodes=30)
    best_db = snr_db.max(axis=1)[np.rint(result.positions[:, 0] * 59).astype(int)]
    np.testing.assert_allclose(result.genie_rates, np.log2(1 + 10 ** (best_db / 10)), rtol=1e-4)
    assert 0.9 < result.rate_share <= 1

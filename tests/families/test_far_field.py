"""The far-field channel against reference values, a plain implementation and Monte Carlo."""

import numpy as np
import plain
import pytest
import torch
from conftest import FAR_FIELD, law_moments, random_probes

import ris_gym
from ris_gym.physics.family import channel_model
from ris_gym.physics.hardware import round_phases
from ris_gym.physics.stream import EpisodeStream

# From an independent implementation, at 25 dBm: the scenario, the position, the pilot with no
# fading or noise, and the pilot's mean and variance.
REFERENCE = [
    ("siso", (-20.0, 40.0), (35.32418311 - 7.19726061j), (33.57763886 - 6.542964191j), 103.20213),
    ("siso", (-8.5, 11.25), (120.1529665 - 3.223122043j), (114.4652688 - 2.930110948j), 1267.5694),
    (
        "siso",
        (-33.0, 70.5),
        (17.54702923 - 0.6435997407j),
        (16.54240444 - 0.5850906734j),
        18.826831,
    ),
    (
        "siso-halfwave",
        (-20.0, 40.0),
        (26.64895094 - 1.31713304j),
        (25.69106415 - 1.197393672j),
        103.20213,
    ),
    (
        "siso-halfwave",
        (-8.5, 11.25),
        (122.0929063 + 0.3776119292j),
        (116.2288505 + 0.343283572j),
        1267.5694,
    ),
    (
        "siso-halfwave",
        (-33.0, 70.5),
        (12.81386162 - 1.834828151j),
        (12.2395248 - 1.668025592j),
        18.826831,
    ),
    (
        "miso-2ris",
        (-20.0, 40.0),
        (42.84157688 + 125.7820547j),
        (38.11544325 + 119.8362209j),
        933.51781,
    ),
    (
        "miso-2ris",
        (-8.5, 11.25),
        (-110.6634482 + 291.3706847j),
        (-106.0760142 + 279.271133j),
        10225.456,
    ),
    (
        "miso-2ris",
        (-33.0, 70.5),
        (37.15684188 + 75.34808132j),
        (33.45924279 + 70.73309655j),
        226.30865,
    ),
    (
        "miso-3ris",
        (-20.0, 40.0),
        (67.03730871 + 158.5519008j),
        (60.11156309 + 149.6269901j),
        1024.9889,
    ),
    (
        "miso-3ris",
        (-8.5, 11.25),
        (-102.860681 + 302.8033577j),
        (-98.98258953 + 289.6644721j),
        10255.238,
    ),
    (
        "miso-3ris",
        (-33.0, 70.5),
        (6.02780628 + 127.0169218j),
        (5.160119514 + 117.7047697j),
        276.55166,
    ),
]


def reference_probe(scenario):
    n, k = np.arange(scenario.elements), np.arange(scenario.surface_count)[:, None]
    return np.exp(1j * (0.37 * n * n + 1.1 * k)), np.exp(0.9j * np.arange(scenario.antennas))


def simulate(scenario, ris, bs, position, count):
    channel = EpisodeStream(scenario, "train", 3).draw(0, count, np.tile(position, (count, 1)))[1]
    pilots = [
        channel_model(scenario).measure(channel, t, ris[t].ravel(), bs[t]) for t in range(len(ris))
    ]
    return np.stack(pilots, axis=1), channel


@pytest.mark.parametrize(("name", "position", "clean", "mean", "variance"), REFERENCE)
def test_reference_values(name, position, clean, mean, variance):
    scenario = ris_gym.load_scenario(name, power_dbm=25, pilots=1)
    ris, bs = (probe[None] for probe in reference_probe(scenario))
    moments = law_moments(scenario, ris, bs, position)
    assert moments[0].item() == pytest.approx(mean, rel=1e-8)
    assert moments[1].item() == pytest.approx(variance, rel=1e-7)
    still = ris_gym.load_scenario(scenario, rician_factor=np.inf)
    pilots, channel = simulate(still, ris, bs, position, 1)
    assert (pilots - channel.noise).item() == pytest.approx(clean, rel=1e-5)


@pytest.mark.parametrize("name", FAR_FIELD)
def test_moments_match_the_plain_formulas(name):
    scenario = ris_gym.load_scenario(name, rician_factor=3)
    ris, bs = random_probes(scenario)
    points = plain.lattice(10)
    ours = law_moments(scenario, ris, bs, points)
    for got, expected in zip(ours, plain.moments(scenario, ris, bs, points), strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("siso", {}),
        ("siso", {"rician_factor": 0}),
        ("siso", {"rician_factor": np.inf}),
        ("siso", {"failed_fraction": 0.3, "direct_link": False, "power_dbm": 45}),
        ("siso-halfwave", {"power_dbm": 80}),
        ("miso-2ris", {"power_dbm": 45}),
        ("miso-3ris", {"rician_factor": 1, "direct_link": False}),
    ],
)
def test_simulated_pilots_have_the_stated_moments(name, fields):
    scenario = ris_gym.load_scenario(name, **fields)
    ris, bs = random_probes(scenario)
    ris[-1], bs[-1] = ris[0], bs[0]
    position, count = np.array([-28.0, 33.0]), 10_000
    mean, covariance = law_moments(scenario, ris, bs, position)
    pilots, _ = simulate(scenario, ris, bs, position, count)
    white = np.linalg.solve(np.linalg.cholesky(covariance), (pilots - mean).T)
    assert np.abs(white.mean(axis=1)).max() < 4 / np.sqrt(count)
    assert np.abs(white @ white.conj().T / count - np.eye(6)).max() < 4.5 / np.sqrt(count)


def test_an_unknown_phase_turns_all_pilots_alike():
    scenario = ris_gym.load_scenario("siso", power_dbm=150)
    ris, bs = random_probes(scenario)
    turned = ris_gym.load_scenario(scenario, random_phase=True)
    ratio = np.divide(*(simulate(each, ris, bs, (-20, 40), 2000)[0] for each in (turned, scenario)))
    np.testing.assert_allclose(ratio, np.tile(ratio[:, :1] / abs(ratio[:, :1]), 6), atol=1e-3)
    assert abs(ratio[:, 0].mean()) < 0.07


def test_power_is_the_squared_modulus_of_the_noisy_pilot():
    scenario = ris_gym.load_scenario("miso-1ris")
    ris, bs = random_probes(scenario)
    powers, _ = simulate(ris_gym.load_scenario(scenario, measurement="power"), ris, bs, (-9, 9), 9)
    np.testing.assert_allclose(powers, abs(simulate(scenario, ris, bs, (-9, 9), 9)[0]) ** 2)


def test_phases_round_to_the_nearest_level_and_pass_gradients():
    scenario = ris_gym.load_scenario("siso", phase_bits=2)
    phases = np.array([0.1, 0.9, 3.0, -1.4])
    np.testing.assert_allclose(round_phases(scenario, np.exp(1j * phases)), [1, 1j, -1, -1j])
    angles = torch.tensor(phases, requires_grad=True)
    round_phases(scenario, torch.exp(1j * angles)).imag.sum().backward()
    np.testing.assert_allclose(angles.grad, np.cos(phases))


@pytest.mark.parametrize("name", ["siso", "miso-2ris"])
def test_the_same_code_runs_on_torch_with_gradients(name):
    scenario = ris_gym.load_scenario(name)
    model, antennas = channel_model(scenario), scenario.antennas
    drawn = EpisodeStream(scenario, "train", 0).draw(0, 2).channel
    channel = drawn._make(torch.tensor(part).cdouble() for part in drawn)

    def pilot(phases):
        probe = torch.exp(1j * phases)
        return model.measure(channel, 0, probe[antennas:], probe[:antennas])

    phases = torch.linspace(0, 9, antennas + scenario.surface_count * 64, dtype=float)
    probe = np.exp(1j * phases.numpy())
    on_numpy = model.measure(drawn, 0, probe[antennas:], probe[:antennas])
    np.testing.assert_allclose(pilot(phases), on_numpy, rtol=1e-10)
    assert torch.autograd.gradcheck(pilot, phases.requires_grad_(), fast_mode=True, atol=1e-4)

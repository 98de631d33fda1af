"""The posterior against brute force, and against its own promises."""

import numpy as np
import plain
import pytest
from conftest import play, rms

import ris_gym
from ris_gym.families.far_field.belief import genie
from ris_gym.physics.family import channel_model
from ris_gym.physics.stream import EpisodeStream

INF = float("inf")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scenario": "siso-halfwave"},
        {"scenario": "miso-2ris"},
        {"scenario": "miso-3ris", "direct_link": False, "pilots": 3},
        {"pilots": 1},
        {"pilots": 12, "power_dbm": 80},
        {"rician_factor": 0},
        {"random_phase": True},
        {"random_phase": True, "pilots": 11},
    ],
    ids=str,
)
def test_the_mean_matches_a_fine_float64_grid(options):
    measurements, positions = play(120, shared=True, **options)
    probes = (measurements.ris[0], measurements.bs[0], measurements.pilots)
    expected = plain.posterior_mean(measurements.scenario, *probes, plain.lattice(1 / 3))
    # Independent deviations of a tenth of the RMSE would raise it by half a percent.
    assert rms(ris_gym.estimate(measurements) - expected) < 0.1 * rms(expected - positions)
    assert rms(ris_gym.posterior(measurements).mean - expected) < 0.02 * rms(expected - positions)


def test_a_peak_of_a_millimetre_is_found_and_resolved():
    measurements, positions = play(20, shared=True, rician_factor=INF, power_dbm=80)
    for episode, position in enumerate(positions):
        one = measurements[episode : episode + 1]
        bound = ris_gym.position_error_bound(one.scenario, one.ris[0], position).item()
        window = [(centre - 6 * bound, centre + 6 * bound) for centre in position]
        points = plain.lattice(bound / 15, *window)
        expected = plain.posterior_mean(one.scenario, one.ris[0], one.bs[0], one.pilots, points)
        assert rms(ris_gym.estimate(one) - expected) < 0.2 * bound < 0.01


def test_the_ninety_percent_region_covers_ninety_percent():
    measurements, positions = play(4000)
    assert 0.88 <= np.mean(ris_gym.posterior(measurements).credible_level(positions) <= 0.9) <= 0.92


@pytest.mark.parametrize(
    "options",
    [
        {"pilots": 80},
        {"pilots": 80, "power_dbm": 80, "rician_factor": INF},
        {"pilots": 20, "power_dbm": 80, "scenario": "miso-2ris"},
        {"power_dbm": 80, "repeat": True},
        {"power_dbm": 80, "repeat": True, "pilots": 30},
        {"power_dbm": 80, "repeat": True, "rician_factor": INF},
        {"power_dbm": 80, "rician_factor": INF, "scenario": "siso-halfwave"},
        {"power_dbm": 80, "rician_factor": 0},
        {"measurement": "power"},
        {"measurement": "power", "scenario": "miso-2ris"},
        {"failed_fraction": 0.3},
        {"phase_bits": 1},
        {
            "bs": {"antennas": 11, "axis_deg": 30},
            "surfaces": [{"position": (0, 60, 3), "columns": 13, "rows": 3}],
        },
    ],
    ids=str,
)
def test_the_posterior_is_calibrated_in_hard_cases(options):
    measurements, positions = play(300, **options)
    belief = ris_gym.posterior(measurements)
    assert 0.83 <= np.mean(belief.credible_level(positions) <= 0.9) <= 0.96
    offsets = ris_gym.estimate(measurements) - positions
    scaled = np.sum(offsets**2, axis=1) / np.linalg.trace(belief.covariance)
    assert 0.7 < scaled.mean() < 1.5


def test_a_ridge_too_thin_to_follow_keeps_its_mass():
    fields = {"pilots": 1, "measurement": "power", "rician_factor": INF}
    (thick, positions), (thin, _) = (play(30, power_dbm=dbm, **fields) for dbm in (70, 150))
    expected = ris_gym.estimate(thick)
    assert rms(ris_gym.estimate(thin) - expected) < 0.1 * rms(expected - positions)


def test_with_no_pilots_the_posterior_is_the_prior():
    scenario = ris_gym.load_scenario("siso")
    nothing = ris_gym.Measurements(scenario, np.empty((1, 0, 1, 64)), None, np.empty((1, 0)))
    belief = ris_gym.posterior(nothing)
    np.testing.assert_allclose(belief.mean, [[-20, 40]])
    np.testing.assert_allclose(belief.covariance, [np.diag([30**2, 70**2]) / 12], atol=1e-9)


@pytest.mark.parametrize("direct_link", [True, False])
def test_the_genie_matches_brute_force(direct_link):
    scenario = ris_gym.load_scenario("miso-2ris", direct_link=direct_link)
    stream, points = EpisodeStream(scenario, "validation", 0), plain.lattice(0.25)
    model, positions = channel_model(scenario), stream.positions(0, 40)
    links = model.user_links(positions, model.fading(stream.draws(0, 40)))
    pairs, log_likelihood = list(zip(links, plain.links("miso-2ris", points)[0], strict=True)), 0
    for seen, (amplitude, steering) in pairs[not direct_link :]:
        mean, variance = np.sqrt(10 / 11) * amplitude * steering, amplitude[:, 0] ** 2 / 11
        misfit = (abs(seen) ** 2).sum(1)[:, None] - 2 * (seen @ mean.conj().T).real
        misfit = misfit + (abs(mean) ** 2).sum(1)
        log_likelihood -= misfit / variance + seen.shape[1] * np.log(variance)
    expected = plain.weighted_mean(log_likelihood, points)
    assert rms(genie(stream, 0, positions) - expected) < 0.04


def test_bad_measurements_are_refused():
    good, _ = play(2, scenario="miso-1ris")
    cases = [
        ((good.ris, good.bs, good.pilots * np.nan), "finite pilots"),
        ((good.ris * 2, good.bs, good.pilots), "modulus 2"),
        ((good.ris[:, :, 0], good.bs, good.pilots), r"\(2, 6, 1, 64\)"),
        ((good.ris, None, good.pilots), r"bs of shape \(2, 6, 8\)"),
    ]
    for parts, message in cases:
        with pytest.raises(ris_gym.InputError, match=message):
            ris_gym.estimate(ris_gym.Measurements(good.scenario, *parts))

"""The short cuts that long episodes take, against the exact answers."""

import numpy as np
import pytest
from conftest import law_moments, play, random_probes, rms

import ris_gym
from ris_gym.core.arrays import inverse_root
from ris_gym.families.far_field import belief as quadtree
from ris_gym.inference.belief import belief_of
from ris_gym.physics.family import pilot_law
from ris_gym.physics.gaussian_law import GaussianLaw
from ris_gym.physics.stream import EpisodeStream


@pytest.mark.parametrize(
    "options",
    [
        {"scenario": "miso-2ris", "pilots": 40},
        {"scenario": "miso-2ris", "pilots": 40, "power_dbm": -5},
        {"scenario": "miso-3ris", "pilots": 40, "rician_factor": 1, "random_phase": True},
        {"pilots": 40, "surfaces": [{"position": (-40, 40, 0), "columns": 4, "rows": 3}]},
    ],
    ids=str,
)
def test_a_diagonal_basis_agrees_with_a_factor_for_every_cell(monkeypatch, options):
    heard, positions = play(8, **options)
    quick = ris_gym.posterior(heard)
    monkeypatch.setattr(quadtree, "_MOST_FACTORED_PILOTS", 99)
    monkeypatch.setattr(quadtree, "_DIAGONAL_FROM_PILOTS", 99)
    exact = ris_gym.posterior(heard)
    assert rms(quick.mean - exact.mean) < 0.15 * rms(exact.mean - positions)
    np.testing.assert_allclose(*(np.linalg.trace(x.covariance) for x in (quick, exact)), rtol=0.15)
    np.testing.assert_allclose(quick.misfit, exact.misfit, rtol=0.05)


@pytest.mark.parametrize(
    ("options", "calibrated"),
    [
        ({"scenario": "siso-halfwave"}, False),
        ({"scenario": "room-multipath"}, True),
    ],
    ids=str,
)
def test_one_covariance_near_the_peak_agrees_with_one_for_each(monkeypatch, options, calibrated):
    heard, positions = play(6, pilots=24, **options)
    exact = belief_of(heard.scenario, calibrated).update(heard).posterior()
    monkeypatch.setattr(GaussianLaw, "most_exact_pilots", 0)
    quick = belief_of(heard.scenario, calibrated).update(heard).posterior()
    assert 0 < rms(quick.mean - exact.mean) < 0.6 * rms(exact.mean - positions)
    ratios = np.linalg.trace(quick.covariance) / np.linalg.trace(exact.covariance)
    assert 0.7 < np.median(ratios) < 1.6


def test_many_powers_of_similar_beams_leave_the_belief_honest():
    """Each user hears beams that are aimed around one point a few metres away."""
    scenario, count = ris_gym.load_scenario("siso", measurement="power", pilots=128), 30
    stream, generator = EpisodeStream(scenario, "validation", 0), np.random.default_rng(0)
    users, channel = stream.draw(0, count)
    aims = users[:, None] + generator.normal(0, 3, (count, 1, 2))
    ris, bs = stream.model.aim(aims + generator.normal(0, 3, (count, 128, 2)))
    pilots = [stream.model.measure(channel, t, ris[:, t, 0], None) for t in range(128)]
    belief = ris_gym.posterior(ris_gym.Measurements(scenario, ris, bs, np.stack(pilots, axis=1)))
    assert np.mean(belief.credible_level(users) <= 0.9) >= 0.8
    scaled = np.sum((belief.mean - users) ** 2, axis=1) / np.linalg.trace(belief.covariance)
    assert 0.5 < scaled.mean() < 1.5 and scaled.max() < 16


@pytest.mark.parametrize("name", ["siso", "miso-2ris"])
def test_a_shared_forecast_is_the_conditional_gaussian(name):
    heard, positions = play(1, scenario=name, pilots=20)
    scenario, law = heard.scenario, pilot_law(heard.scenario)
    ris, bs = random_probes(scenario)[0][:1], heard.bs[0, :1]
    probes = np.concatenate([heard.ris[0], ris]), np.concatenate([heard.bs[0], bs])
    mean, covariance = law_moments(scenario, *probes, positions[0])
    gain = covariance[-1, :-1] @ np.linalg.inv(covariance[:-1, :-1])
    slots = scenario.probe_layout.slots(list(ris[None].transpose(2, 0, 1, 3)), bs[None])
    expected, scatter = law.forecast(heard, positions[:, None], slopes=False)(slots)
    assert expected.item() == pytest.approx(mean[-1] + gain @ (heard.pilots[0] - mean[:-1]), 1e-4)
    assert 1 + scatter.item() == pytest.approx(
        covariance[-1, -1] - gain @ covariance[:-1, -1], 1e-2
    )


def test_rough_samples_are_at_most_an_eighth_behind():
    heard, _ = play(2, pilots=36)
    shifts, belief = np.full((2, 3), 0.5), belief_of(heard.scenario)

    def first(count):
        parts = (each[:, :count] for each in (heard.ris, heard.bs, heard.pilots))
        return ris_gym.Measurements(heard.scenario, *parts)

    for count, used in [(15, 15), (32, 32), (35, 32), (36, 36)]:
        fresh = belief_of(heard.scenario).update(first(used)).sample_exactly(8, shifts)
        np.testing.assert_array_equal(belief.update(first(count)).sample(8, shifts), fresh)


def test_the_inverse_root_whitens():
    columns = np.random.default_rng(0).normal(size=(2, 75, 80, 2)) @ [1, 1j]
    whiten = inverse_root(covariance := columns @ columns.conj().mT)
    np.testing.assert_allclose(whiten @ covariance @ whiten.conj().mT, [np.eye(75)] * 2, atol=1e-9)
    np.testing.assert_allclose(np.triu(whiten, 1), 0, atol=1e-12)

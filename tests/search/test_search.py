"""The costs and the paper's optimisers."""

from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from conftest import law_moments
from room_cases import OPTIMISERS, episodes, errors_m, plain_cost
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import ris_eval
import ris_gym
from ris_gym import InputError
from ris_gym.inference.cost import cost_type
from ris_gym.search import Ga, GaPso, Gradient, GuidedPso, Pso
from ris_gym.search.protocol import Draws, run
from ris_gym.search.survey import survey

ROOM = ris_gym.load_scenario("room")
SMALL = [
    Pso(particles=30, patience=10),
    Ga(population=30, generations=8),
    GuidedPso(pso=Pso(particles=30, patience=10), survey_episodes=8, threshold=1e9),
    GaPso(ga=Ga(population=30, generations=8)),
    Gradient(starts=10, iterations=8),
]


def draws(count):
    return Draws([np.random.default_rng(seed) for seed in range(count)])


def costs_at(measurements, positions):
    cost = cost_type(measurements.scenario)(measurements)
    return cost(np.arange(len(measurements)), positions)


@cache
def room_errors(name):
    measurements, positions = episodes(64)
    return errors_m(ris_gym.estimate(measurements, name), positions)


@pytest.mark.parametrize("codebook", ["random", "beams"])
def test_the_rooms_cost_is_equation_4(codebook):
    env = gym.make_vec("ris_gym/ActiveSensing-v0", 2, scenario="room", codebook=codebook)
    env.reset(seed=0)
    for t in range(32):
        info = env.step(np.array([[t], [63 - t]]))[-1]
    points = ROOM.area.at(np.random.default_rng(0).random((2, 4, 2)))
    points[:, 0] = info["position"]
    expected = [[plain_cost(env.measurements, i, point) for point in points[i]] for i in range(2)]
    np.testing.assert_allclose(costs_at(env.measurements, points), expected, rtol=1e-7)


def test_the_cost_at_the_user_is_half_a_chi_square():
    measurements, positions = episodes(1000)
    assert costs_at(measurements, positions[:, None]).mean() == pytest.approx(31 / 2, rel=0.03)


@pytest.mark.parametrize(
    ("name", "turned"), [("siso", False), ("siso", True), ("miso-2ris", False)]
)
def test_the_far_fields_cost_is_the_negative_log_likelihood(name, turned):
    measurements, positions = episodes(1, name, random_phase=turned)
    point = positions[0] + 1
    mean, c = law_moments(measurements.scenario, measurements.ris[0], measurements.bs[0], point)
    law = multivariate_normal(cov=np.block([[c.real, -c.imag], [c.imag, c.real]]) / 2)
    turns = np.exp(2j * np.pi * np.arange(500 if turned else 1) / 500)
    gaps = measurements.pilots[0] - turns[:, None] * mean
    expected = np.log(len(turns)) - logsumexp(law.logpdf(np.hstack([gaps.real, gaps.imag])))
    assert costs_at(measurements, point[None, None]).item() == pytest.approx(expected)


def test_the_papers_pattern_holds():
    pso, ga, guided, hybrid, gradient = map(room_errors, OPTIMISERS)
    assert np.mean((pso < 1e-4) | (pso > 0.02)) > 0.9  # exact or lost
    assert 0.2 < np.mean(pso > 0.3) < 0.6
    assert np.mean(guided > 0.3) < np.mean(pso > 0.3)
    assert 1e-4 < np.median(ga) < 0.036
    assert (100 * np.percentile(hybrid, [50, 75, 85, 90]) < [5e-4, 16e-4, 0.4492, 29.1]).all()
    assert np.median(gradient) > 1


@pytest.mark.parametrize("optimiser", SMALL, ids=OPTIMISERS)
def test_every_optimiser_descends_a_bowl_and_stays_in_the_area(optimiser):
    def bowl(episodes, positions):
        ROOM.area.checked(positions)
        return 1e6 * ((positions - (3.9, 1.2)) ** 2).sum(axis=-1)

    best = run(optimiser.within(60, 30).search(ROOM, draws(3)), bowl)
    assert errors_m(best.positions, (3.9, 1.2)).max() < 0.1


@pytest.mark.parametrize("optimiser", SMALL, ids=OPTIMISERS)
def test_results_do_not_depend_on_the_batch(optimiser):
    few, many = (
        ris_eval.evaluate("ml", "room", 40, estimator=optimiser, batch_size=n) for n in (3, 40)
    )
    np.testing.assert_array_equal(few.estimates, many.estimates)


@pytest.mark.parametrize("name", OPTIMISERS)
def test_the_env_reports_the_estimators_answer(name):
    env = gym.make("ris_gym/ActiveSensing-v0", scenario="room", estimator=name, split="test")
    env.reset(seed=4)
    for t in range(32):
        _, _, terminated, _, info = env.step(np.array([t]))
    assert terminated
    np.testing.assert_array_equal(
        info["estimate"], ris_eval.evaluate(name, "room", 1, 4).estimates[0]
    )


@pytest.mark.parametrize(
    "optimiser", ["pso", "ga", GuidedPso(survey_episodes=4), "ga-pso", "gradient"]
)
def test_optimisers_reach_the_far_fields_best_likelihood(optimiser):
    measurements, _ = episodes(3, "siso", pilots=4)
    lattice = np.tile(measurements.scenario.area.lattice(30, 70), (3, 1, 1))
    found = costs_at(measurements, ris_gym.estimate(measurements, optimiser)[:, None])[:, 0]
    assert (found < costs_at(measurements, lattice).min(axis=1) + 0.01).all()


def test_the_ga_keeps_to_its_lattice():
    estimates = ris_gym.estimate(episodes(4)[0], Ga(step_m=0.07, generations=5))
    steps = (estimates - ROOM.area.low) / 0.07
    np.testing.assert_allclose(steps, np.round(steps), atol=1e-9)


def test_guided_pso_doubles_the_swarm_for_lost_episodes_only():
    def flat(episodes, positions):
        asked.append((episodes.tolist(), positions))
        return np.ones(positions.shape[:2]) * np.array([20, 1e9])[episodes, None]

    asked = []
    run(GuidedPso().search(ROOM, draws(2)), flat)
    assert (asked[0][0], asked[0][1].shape) == ([0, 1], (2, 400, 2))
    lost, start = next(ask for ask in asked if ask[1].shape[1] != 400)
    assert (lost, start.shape) == ([1], (1, 800, 2))
    regions = survey(ROOM, Pso(), 96).regions
    inside = (np.abs(start[0, :, None] - regions) <= ROOM.area.size / 24).all(-1).any(-1)
    assert inside[400:].all()
    assert inside[:400].mean() < 0.5


def test_the_survey_finds_where_other_users_get_lost():
    regions, users = survey(ROOM, Pso(), 96).regions, episodes(64)[1]
    inside = (np.abs(users[:, None] - regions) <= ROOM.area.size / 24).all(-1).any(-1)
    lost = room_errors("pso") > 0.3
    assert lost[inside].mean() > lost[~inside].mean()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Pso(particles=0), "particles=0"),
        (lambda: Pso(particle=10), "Did you mean 'particles'"),
        (lambda: Ga(step_m=float("nan")), "step_m"),
        (lambda: Ga(creep_ripples=(2, 1)), "low, high"),
        (lambda: GaPso(ga={"population": 10**9}), "population"),
    ],
)
def test_wrong_settings_are_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()

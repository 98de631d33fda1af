"""Episode streams and the agents' own randomness."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import ris_gym
from ris_gym.core.randomness import EpisodeRandom, Tape
from ris_gym.physics.channel import SPLITS
from ris_gym.physics.stream import EpisodeStream

SISO = ris_gym.load_scenario("siso")


@given(
    st.sampled_from(["siso", "miso-2ris"]), st.integers(0, 2**40), st.integers(1, 300), st.data()
)
def test_an_episode_is_the_same_in_any_batch(name, first, count, data):
    scenario = ris_gym.load_scenario(name, random_phase=True, failed_fraction=0.1)
    stream, row = EpisodeStream(scenario, "test", 1), data.draw(st.integers(0, count - 1))
    batch, alone = stream.draw(first, count), stream.draw(first + row, 1)
    for many, one in zip((batch[0], *batch[1]), (alone[0], *alone[1]), strict=True):
        np.testing.assert_array_equal(many[row], one[0])


def test_streams_share_nothing():
    streams = [EpisodeStream(SISO, *name) for name in itertools.product(SPLITS, (0, 1, 2**64))]
    positions = np.concatenate([stream.positions(0, 500) for stream in streams])
    assert len(np.unique(positions)) == positions.size
    fading = np.array([each.model.fading(each.draws(0, 100)).ravel() for each in streams])
    assert np.abs(np.corrcoef(fading) - np.eye(len(streams))).max() < 0.04


def test_users_are_uniform_over_the_area():
    x, y = EpisodeStream(SISO, "test", 0).positions(0, 20_000).T
    assert stats.kstest(x, "uniform", (-35, 30)).pvalue > 0.001
    assert stats.kstest(y, "uniform", (5, 70)).pvalue > 0.001


def test_complex_normals_are_circular_with_unit_power():
    draws = Tape(1).complex_normal(0, 1000, 100).ravel()
    assert stats.kstest(draws.real, "norm", (0, 0.5**0.5)).pvalue > 0.001
    assert stats.kstest(abs(draws) ** 2, "expon").pvalue > 0.001
    assert abs(np.mean(draws**2)) < 0.015


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.random(2, 3),
        lambda rng: rng.normal(),
        lambda rng: rng.integers(np.array([5, 1000])),
        lambda rng: [generator.random() for generator in rng.generators()],
    ],
)
def test_private_randomness_follows_the_episode(draw):
    whole, part = EpisodeRandom(7, 0, 50), EpisodeRandom(7, 20, 5)
    first, second = draw(whole), draw(whole)
    np.testing.assert_array_equal(first[20:25], draw(part))
    np.testing.assert_array_equal(second[20:25], draw(part))
    assert not np.array_equal(first, second)


def test_private_randomness_is_normal_and_tells_nothing_of_the_user():
    stream = EpisodeStream(SISO, "test", 0)
    rng = stream.randomness("agent", 0, 5000)
    assert np.abs(np.corrcoef(rng.random(2).T, stream.positions(0, 5000).T)[:2, 2:]).max() < 0.05
    assert stats.kstest(rng.normal(), "norm").pvalue > 0.001

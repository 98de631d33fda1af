"""The walk, against its closed forms."""

import numpy as np
import pytest
from conftest import EXAMPLES
from scipy import stats

import ris_gym
from ris_gym.physics.motion import bounced
from ris_gym.physics.stream import EpisodeStream

CORNER = [(-4, 4), (4, 4), (4, 6), (0, 6), (0, 10), (-4, 10)]


def walks(count, source="street", first=0, start=None, **fields):
    """Positions (frames, count, D)."""
    stream = EpisodeStream(ris_gym.load_scenario(source, **fields), "validation", 0)
    starts = stream.positions(first, count) if start is None else np.tile(start, (count, 1))
    return np.array(list(stream.paths(first, starts)))


def test_far_from_the_edge_the_path_has_its_closed_forms():
    fields = {"frames": 13, "frame_s": 0.1, "speed_mps": 2, "turn_s": 0.5}
    path = walks(20_000, "siso", start=(-20, 40), **fields)
    velocities, memory, lags = np.diff(path, axis=0) / 0.1, np.exp(-0.1 / 0.5), np.arange(12)
    np.testing.assert_allclose(velocities.var(axis=1), 2**2 / 2, rtol=0.04)
    correlations = (velocities * velocities[0]).mean(axis=(1, 2)) / 2
    np.testing.assert_allclose(correlations, memory**lags, atol=0.02)
    assert abs(np.corrcoef(velocities[5].T)[0, 1]) < 0.03
    assert stats.kstest(velocities[-1, :, 0] / 2**0.5, "norm").pvalue > 0.001
    squared_m2 = (0.1 * 2) ** 2 * (memory ** abs(lags - lags[:, None])).sum()
    assert ((path[-1] - path[0]) ** 2).sum(axis=1).mean() == pytest.approx(squared_m2, rel=0.03)


@pytest.mark.parametrize("area", [{}, {"polygon": CORNER}])
def test_users_stay_uniform_keep_their_height_and_keep_their_speed(area):
    path = walks(3000, frames=25, speed_mps=3, area=area)
    region = ris_gym.load_scenario("street", area=area).area
    assert region.contains(path).all() and (path[..., 2] == path[0, :, 2]).all()
    for axis in (0, 1):
        assert stats.ks_2samp(path[-1, :, axis], region.spread(8000)[:, axis]).pvalue > 0.001
    speed = np.sqrt((np.diff(path[-2:], axis=0) ** 2).sum(axis=-1).mean()) / 0.2
    assert 2.6 < speed < 3.05  # a step that bounces ends nearer to its start


def test_a_bounce_mirrors_the_position_and_the_velocity():
    street = ris_gym.load_scenario("street").area
    states = np.array([[10.5, 3.75, 1, 2, -1], [0, 5, 1, 2, -1], [-51, 5, 1, -3, 1.0]])
    expected = [[9.5, 4.25, 1, -2, 1], [0, 5, 1, 2, -1], [-9, 5, 1, 3, 1]]
    np.testing.assert_allclose(bounced(street, states), expected)
    slanted = ris_gym.Area(polygon=[(0, 0), (4, 0), (0, 4)], z=1)
    np.testing.assert_allclose(
        bounced(slanted, np.array([[3, 2, 1, 0.0]])), [[2, 1, 0, -1]], atol=1e-9
    )


def test_a_path_depends_on_its_episode_alone():
    many = walks(7, frames=9)
    np.testing.assert_array_equal(walks(1, first=5, frames=9)[:, 0], many[:, 5])
    np.testing.assert_array_equal(walks(7, frames=4, pilots=3, power_dbm=0), many[:4])


def test_scatterers_and_failures_last_and_the_rest_is_drawn_anew():
    scenario = ris_gym.load_scenario("street-multipath", frames=2, speed_mps=0, failed_fraction=0.3)
    first, second = (x.channel for x in EpisodeStream(scenario, "validation", 0).frames(0, 50))
    np.testing.assert_array_equal(first.phasors, second.phasors)
    assert 0.25 < np.mean(first.phasors == 0) < 0.35
    for before, after in ((first.noise, second.noise), (first.tones, second.tones)):
        assert abs(np.mean(np.exp(1j * np.angle(before * after.conj())))) < 0.1


@pytest.mark.parametrize(
    ("source", "fields", "message"),
    [
        (EXAMPLES / "site" / "channels.npz", {}, "cannot move through recorded data"),
        ("desk", {"speed_mps": 10}, "2 m is longer than the area"),
        ("siso", {"warm_up_frames": 4}, "warm_up_frames must be less than frames"),
        (f"{EXAMPLES}/sohrabi/model.py:SITE", {}, "no position"),
    ],
)
def test_a_walk_that_cannot_be_is_refused(source, fields, message):
    with pytest.raises(ris_gym.InputError, match=message):
        ris_gym.load_scenario(source, frames=4, **fields)

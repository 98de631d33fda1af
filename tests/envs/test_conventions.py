"""Gymnasium's conventions hold, or the call is refused. Its own vector environment is the judge."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from conftest import CONTINUOUS, DISCRETE, SOLVER
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

import ris_gym
from ris_gym.core.randomness import EpisodeRandom, derive_key
from ris_gym.differentiable import Simulator

SHORT = {
    DISCRETE: {"pilots": 2},
    CONTINUOUS: {"pilots": 2},
    SOLVER: {"candidates": 3, "evaluations": 6},
}


def assert_alike(ours, theirs):
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_alike(ours[key], theirs[key])
    elif isinstance(theirs, tuple) or theirs.dtype == object:
        assert isinstance(ours, tuple) or ours.dtype == theirs.dtype
        for pair in zip(ours, theirs, strict=True):
            assert_alike(*pair)
    else:
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("name", SHORT)
def test_every_autoreset_mode_does_what_gymnasiums_own_does(name, mode):
    ours = gym.make_vec(name, 1, autoreset_mode=mode, **SHORT[name])
    theirs = gym.make_vec(name, 1, "sync", {"autoreset_mode": mode}, **SHORT[name])
    assert ours.metadata["autoreset_mode"] is mode
    assert_alike(ours.reset(seed=[4]), theirs.reset(seed=[4]))
    ours.action_space.seed(0)
    for _ in range(6):
        action = ours.action_space.sample()
        result = ours.step(action)
        assert_alike(result, theirs.step(action))
        if mode is AutoresetMode.DISABLED and result[2].all():
            with pytest.raises(ResetNeeded):
                ours.step(action)
            assert_alike(*(env.reset(options={"reset_mask": result[2]}) for env in (ours, theirs)))


def test_same_step_keeps_each_slots_last_observation_and_leaves_other_envs_alone():
    same = gym.make_vec(DISCRETE, 3, pilots=1, autoreset_mode="SameStep")
    usual = gym.make_vec(DISCRETE, 3, pilots=1)
    assert usual.metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP
    same.reset(seed=0), usual.reset(seed=0)
    for _ in range(2):
        start, *_, info = same.step([1, 2, 3])
        last, *_, expected = usual.step([1, 2, 3])
        np.testing.assert_array_equal(np.stack(info["final_obs"]), last)
        assert_alike(info["final_info"], expected)
        np.testing.assert_array_equal(start, usual.step([1, 2, 3])[0])
    with pytest.raises(ris_gym.InputError, match="Did you mean 'SameStep'"):
        gym.make_vec(DISCRETE, 3, autoreset_mode="same_step")


@pytest.mark.parametrize(
    "arguments",
    [
        {"options": {"reset_mask": np.array([True, False])}},
        {"options": {"reset_mask": np.array([False, False])}, "seed": 1},
        {"options": {"reset_mask": np.array([True])}},
        {"options": {"reset_mask": np.array([1, 1])}},
        {"seed": [1, 2]},
        {"seed": np.array([1, 2])},
        {"seed": [None, 2]},
        {"seed": [1]},
    ],
)
def test_a_reset_of_single_slots_is_refused_and_the_episodes_go_on(arguments):
    env = RecordEpisodeStatistics(gym.make_vec(DISCRETE, 2, pilots=2))
    env.reset(seed=[None, None])
    env.step([0, 0])
    with pytest.raises(ris_gym.InputError, match=r"reset_mask|one seed"):
        env.reset(**arguments)
    assert env.step([1, 1])[4]["episode"]["l"].tolist() == [2, 2]


def test_some_slots_can_be_pinned_while_the_others_keep_their_episodes():
    def last_info(position):
        env = gym.make_vec(DISCRETE, 3, pilots=1)
        env.reset(seed=0, options={"position": position})
        return env.step([1, 2, 3])[4]

    place = ris_gym.load_scenario("siso").area.centre
    mixed, pinned, free = map(last_info, ([None, place, None], place, [None] * 3))
    for key in ("position", "pilot"):
        np.testing.assert_array_equal(mixed[key], [free[key][0], pinned[key][1], free[key][2]])
    np.testing.assert_array_equal(free["position"], last_info(None)["position"])
    with pytest.raises(ris_gym.InputError, match="each of the 3 slots"):
        last_info([None, place])


def first_step(action, **options):
    env = gym.make(DISCRETE, **options)
    env.reset(seed=0)
    return env.step(action)[0].tolist()


@pytest.mark.parametrize("actions", ["multi-discrete", "discrete"])
@pytest.mark.parametrize("lone", [3, np.uint8(3), np.array(3)])
def test_a_lone_integer_is_an_action(actions, lone):
    assert first_step(lone, actions=actions) == first_step([3]) != first_step([4])


@pytest.mark.filterwarnings("error")
def test_discrete_actions_count_through_the_codewords():
    assert gym.make(DISCRETE, actions="discrete").action_space == gym.spaces.Discrete(64)
    check_env(gym.make(DISCRETE, actions="discrete").unwrapped)
    options = {"scenario": "miso-1ris", "codebook_size": 4}
    numbered = gym.make_vec(DISCRETE, 64, actions="discrete", **options)
    indexed = gym.make_vec(DISCRETE, 64, **options)
    assert numbered.single_action_space == gym.spaces.Discrete(16 * 4)
    numbered.reset(seed=0), indexed.reset(seed=0)
    for wrong in (np.arange(1, 65), np.arange(64.0), np.zeros((64, 2), int)):
        with pytest.raises(ris_gym.InputError, match="0 to 63"):
            numbered.step(wrong)
    pairs = list(itertools.product(range(16), range(4)))
    assert_alike(numbered.step(np.arange(64)), indexed.step(pairs))
    assert first_step(6, actions="discrete", **options) == first_step([1, 2], **options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        (DISCRETE, {"actions": "discrete", "scenario": "miso-3ris"}, "at most 65,536"),
        (DISCRETE, {"actions": "Discrete"}, "Did you mean 'discrete'"),
        (CONTINUOUS, {"actions": "discrete"}, "takes no"),
    ],
)
def test_discrete_actions_are_refused_where_they_cannot_be(name, options, message):
    with pytest.raises(ris_gym.InputError, match=message):
        gym.make(name, **options)


@pytest.mark.parametrize("integer", [np.int64, np.uint64, np.int8])
def test_numpy_integers_do_what_pythons_do(integer):
    def outcomes(whole):
        rng = EpisodeRandom(derive_key("key", whole(1)), whole(100), whole(100))
        yield rng.random(whole(64), whole(3))
        yield rng.normal(whole(64))
        yield rng.integers(whole(64), whole(3))
        yield rng.generators()[-1].random()
        simulator = Simulator(seed=whole(1), pilots=whole(3))
        simulator.episode = whole(125)
        simulator.draw(whole(5))
        yield simulator.draw(whole(2)).positions.numpy()
        sizes = {"pilots": whole(1), "codebook_size": whole(16), "phase_bits": whole(7)}
        env = gym.make_vec(DISCRETE, whole(2), **sizes)
        env.reset(seed=whole(1), options={"episode": whole(127)})
        yield env.step([whole(3), whole(4)])[4]["estimate"]

    for ours, expected in zip(outcomes(integer), outcomes(int), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_a_numpy_string_names_the_same_split():
    assert first_step(0, split=np.str_("validation")) == first_step(0, split="validation")


@pytest.mark.parametrize("name", [DISCRETE, CONTINUOUS])
@pytest.mark.parametrize(("true_bits", "assumed_bits"), [(1, None), (None, 1), (1, 2)])
def test_the_estimator_sees_what_the_assumed_hardware_would_set(name, true_bits, assumed_bits):
    def heard(bits, **options):
        env = gym.make_vec(name, 2, phase_bits=bits, codebook=codebook, **options)
        env.reset(seed=0)
        env.action_space.seed(0)
        env.step(env.action_space.sample())
        return env.measurements

    codebook = "beams" if name == DISCRETE else None
    mistaken = heard(
        true_bits, assumed_scenario=ris_gym.load_scenario("siso", phase_bits=assumed_bits)
    )
    np.testing.assert_array_equal(mistaken.ris, heard(assumed_bits).ris)
    np.testing.assert_array_equal(mistaken.pilots, heard(true_bits).pilots)
    assert not np.allclose(mistaken.ris, heard(true_bits).ris)

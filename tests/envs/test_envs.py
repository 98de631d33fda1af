"""The sensing environments' behaviour."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from conftest import CONTINUOUS, DISCRETE
from gymnasium.error import ResetNeeded
from hypothesis import given
from hypothesis import strategies as st

import ris_gym


def episode(env, actions, **reset):
    env.reset(**reset)
    return [env.step(action) for action in actions]


def some_actions(env, count=6):
    env.action_space.seed(0)
    return [env.action_space.sample() for _ in range(count)]


@pytest.mark.parametrize("size", [1, 3, 70])
@pytest.mark.parametrize(
    ("name", "scenario"), [(DISCRETE, "siso"), (DISCRETE, "miso-2ris"), (CONTINUOUS, "miso-1ris")]
)
def test_single_and_vector_envs_play_the_same_episodes(name, scenario, size):
    single, vector = gym.make(name, scenario=scenario), gym.make_vec(name, size, scenario=scenario)
    actions = some_actions(single)
    single.reset(seed=4)
    start, _ = vector.reset(seed=4)
    for _ in range(2):
        steps = [vector.step(np.tile(action, (size, 1))) for action in actions]
        for slot in range(size):
            for action, (observations, rewards, ends, _, infos) in zip(actions, steps, strict=True):
                observation, reward, end, truncated, info = single.step(action)
                np.testing.assert_array_equal(observation, observations[slot])
                assert (end, truncated) == (ends[slot], False)
                assert reward == pytest.approx(rewards[slot], abs=1e-9)
                assert info["pilot"] == infos["pilot"][slot]
            np.testing.assert_array_equal(info["position"], infos["position"][slot])
            np.testing.assert_array_equal(single.reset()[0], start[slot])
        start, rewards, ends, _, infos = vector.step(vector.action_space.sample())
        assert infos == {} and not rewards.any() and not ends.any()


@given(st.integers(0, 2**32), st.integers(1, 8))
def test_dense_and_terminal_rewards_sum_to_the_score(seed, pilots):
    terminal, dense = (gym.make(DISCRETE, pilots=pilots, reward=r) for r in ("terminal", "dense"))
    actions = some_actions(terminal, pilots)
    sparse, spread = episode(terminal, actions, seed=seed), episode(dense, actions, seed=seed)
    error_m = np.linalg.norm(sparse[-1][4]["estimate"] - sparse[-1][4]["position"])
    score = 1 - np.log(1 + error_m) / np.log(1 + np.sqrt((30**2 + 70**2) / 12))
    assert [step[1] for step in sparse] == pytest.approx([0] * (pilots - 1) + [score])
    assert sum(step[1] for step in spread) == pytest.approx(score)
    assert all(step[1] != 0 and set(step[4]) == {"pilot"} for step in spread[:-1])
    assert spread[-1][4]["error_m"] == pytest.approx(error_m)


def test_reset_options_jump_and_pin():
    env = gym.make(DISCRETE, estimator=None)
    actions = some_actions(env)
    in_order = [episode(env, actions, seed=None if i else 2)[-1][4] for i in range(9)]
    assert (
        episode(env, actions, seed=2, options={"episode": 7})[-1][4]["pilot"]
        == in_order[7]["pilot"]
    )
    assert episode(env, actions, options={"minari": 1})[-1][4]["pilot"] == in_order[8]["pilot"]
    pinned = episode(env, actions, options={"episode": 3, "position": in_order[3]["position"]})
    assert pinned[-1][4]["pilot"] == in_order[3]["pilot"]
    assert episode(env, actions, options={"position": (-6, 7)})[-1][4]["position"].tolist() == [
        -6,
        7,
    ]
    assert episode(env, actions)[-1][4]["pilot"] == in_order[5]["pilot"]


def test_unseeded_envs_differ():
    pilots = {episode(gym.make(DISCRETE, estimator=None), [[0]])[0][4]["pilot"] for _ in range(3)}
    assert len(pilots) == 3


@pytest.mark.parametrize("scenario", ["siso", "miso-2ris"])
def test_phases_give_the_pilot_of_the_codeword_and_wrap(scenario):
    discrete, continuous = (gym.make(name, scenario=scenario) for name in (DISCRETE, CONTINUOUS))
    codebook, action = discrete.unwrapped.codebook, some_actions(discrete)[0]
    rows = (
        codebook.ris[action]
        if codebook.bs is None
        else [codebook.bs[action[0]], *codebook.ris[action[1:]]]
    )
    phases = np.angle(np.concatenate(rows)) / np.pi
    expected = episode(discrete, [action], seed=1)[0][4]["pilot"]
    for turns in (0, 2, -4e6):
        observation, *_, info = episode(continuous, [phases + turns], seed=1)[0]
        assert info["pilot"] == pytest.approx(expected, rel=1e-5)
        assert observation in continuous.observation_space


def test_history_holds_the_pilots_the_actions_and_the_progress():
    env = gym.make(DISCRETE, estimator=None, pilots=3)
    steps = episode(env, [[5], [62]], seed=0)
    pilots, digits, progress = np.split(steps[-1][0], [6, 24])
    heard = np.array([step[4]["pilot"] for step in steps])
    squashed = pilots.view(np.complex64)
    scales = (squashed[:2] / (1 - abs(squashed[:2]))) / heard
    assert scales == pytest.approx([abs(scales[0])] * 2, rel=1e-4)
    assert digits.tolist() == [-1, -1, -1, 1, -1, 1, 1, 1, 1, 1, 1, -1, 0, 0, 0, 0, 0, 0]
    assert (squashed[2], progress.item()) == (0, pytest.approx(2 / 3))
    last = episode(gym.make(DISCRETE, observation="pilot", pilots=3), [[5], [62]], seed=0)[-1][0]
    np.testing.assert_array_equal(last, [*pilots[2:4], *progress])


def test_belief_is_the_posterior():
    env = gym.make(DISCRETE, observation="belief")
    assert env.reset(seed=0)[0][-5:] == pytest.approx([0, 0, 3**-0.5, 3**-0.5, 0])
    observation, *_, info = episode(env, some_actions(env), seed=0)[-1]
    assert observation[-5:-3] * [15, 35] + [-20, 40] == pytest.approx(info["estimate"], abs=1e-4)
    variances = np.diag(ris_gym.posterior(env.unwrapped.measurements).covariance[0])
    assert observation[-3:-1] * [15, 35] == pytest.approx(np.sqrt(variances), rel=0.3)


@given(
    st.sampled_from([DISCRETE, CONTINUOUS]),
    st.sampled_from(["history", "pilot", "belief"]),
    st.fixed_dictionaries(
        {
            "scenario": st.sampled_from(["siso", "miso-2ris"]),
            "power_dbm": st.sampled_from([-200, 0, 80, 250]),
            "rician_factor": st.sampled_from([0, 10, np.inf]),
            "measurement": st.sampled_from(["complex", "power"]),
            "random_phase": st.booleans(),
            "direct_link": st.booleans(),
            "phase_bits": st.sampled_from([None, 1]),
        }
    ),
)
def test_observations_stay_in_their_space(name, observation, fields):
    env = gym.make(name, observation=observation, pilots=3, **fields)
    for seen, reward, *_ in episode(env, some_actions(env, 2)[:1] * 3, seed=0):
        assert seen in env.observation_space and np.isfinite(reward)


def test_a_callable_estimator_and_none():
    def corner(measurements, rng):
        assert measurements.ris.shape == (1, 6, 1, 64) and rng.random().shape == (1,)
        return np.array([[-35, 5]])

    info = episode(gym.make(DISCRETE, estimator=corner), [[0]] * 6, options={"position": (-32, 9)})[
        -1
    ][4]
    assert info["error_m"] == 5
    _, reward, ended, _, info = episode(gym.make(DISCRETE, estimator=None), [[0]] * 6)[-1]
    assert (reward, ended, set(info)) == (0, True, {"pilot", "position"})
    with pytest.raises(ris_gym.InputError, match="finite positions"):
        episode(gym.make(DISCRETE, estimator=lambda *_: [[np.nan, 0]]), [[0]] * 6)


def test_a_copy_goes_on_from_the_middle_of_an_episode():
    env = gym.make(DISCRETE)
    episode(env, [[1], [2]], seed=0)
    twin = copy.deepcopy(env)
    for action in range(4):
        ours, theirs = env.step([action]), twin.step([action])
        np.testing.assert_array_equal(ours[0], theirs[0])
    assert ours[1] == theirs[1] != 0


@pytest.mark.parametrize(
    ("name", "scenario", "action", "message"),
    [
        (DISCRETE, "siso", [64], "0 to 63"),
        (DISCRETE, "siso", [-1], "0 to 63"),
        (DISCRETE, "siso", [1.5], "integers"),
        (DISCRETE, "siso", [np.nan], "integers"),
        (DISCRETE, "siso", [True], "bool"),
        (DISCRETE, "siso", 3.0, "integers"),
        (DISCRETE, "siso", [3, 3], "shape"),
        (DISCRETE, "miso-2ris", 3, "shape"),
        (DISCRETE, "siso", None, "numbers"),
        (DISCRETE, "miso-2ris", [16, 0, 0], "0 to 15, 0 to 127"),
        (DISCRETE, "miso-2ris", [0, 0], "shape"),
        (CONTINUOUS, "siso", [0] * 63 + [np.nan], "NaN"),
        (CONTINUOUS, "siso", [0] * 63 + [np.inf], "finite"),
        (CONTINUOUS, "siso", [1j] * 64, "real"),
        (CONTINUOUS, "miso-1ris", [0] * 64, "72"),
    ],
)
def test_bad_actions_are_refused_and_cost_no_pilot(name, scenario, action, message):
    single = gym.make(name, scenario=scenario, pilots=1, disable_env_checker=True)
    vector = gym.make_vec(name, 2, scenario=scenario, pilots=1)
    for env, wrong in ((single, action), (vector, [action, action])):
        env.reset(seed=0)
        with pytest.raises(ris_gym.InputError, match=message):
            env.step(wrong)
        assert np.all(env.step(env.action_space.sample())[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenario": "sisso"}, "Did you mean 'siso'"),
        ({"codebook": "beam"}, "Did you mean 'beams'"),
        ({"estimator": "posterio"}, "Did you mean 'posterior'"),
        ({"observation": "History"}, "Did you mean 'history'"),
        ({"reward": "sparse"}, "terminal, dense"),
        ({"split": "val"}, "train, validation, test"),
        ({"estimater": None}, "Did you mean 'estimator'"),
        ({"power_db": 3}, "Did you mean 'power_dbm'"),
        ({"reward": "dense", "estimator": None}, "needs an estimator"),
        ({"codebook_size": 0}, "at least 1"),
        ({"codebook": "absent.npz"}, "no such file"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ris_gym.InputError, match=message):
        gym.make(DISCRETE, **options)


@pytest.mark.parametrize(
    "options", [{"position": (0, 0)}, {"position": (-9, 9, -20)}, {"episode": -1}, {"episode": 1.5}]
)
def test_bad_reset_options_are_refused(options):
    with pytest.raises(ris_gym.InputError, match="Expected"):
        gym.make(DISCRETE).reset(options=options)


def test_steps_outside_an_episode_are_refused():
    with pytest.raises(ResetNeeded, match="not started"):
        gym.make(DISCRETE).unwrapped.step([0])
    with pytest.raises(ResetNeeded, match="not started"):
        gym.make_vec(DISCRETE, 1).step([[0]])
    with pytest.raises(ResetNeeded, match="ended after 6"):
        episode(gym.make(DISCRETE), [[0]] * 7)

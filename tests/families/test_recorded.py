"""Recorded channels, and the `knn` estimator."""

import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import scipy.io
from conftest import CONTINUOUS, EXAMPLES, play, rms, save_v73

import ris_gym
from benchmarks.factory import cross_validate
from benchmarks.surveys import played
from ris_eval import evaluate, train
from ris_gym.families.recorded.smoothing import smooth
from ris_gym.physics.channel import SPLITS
from ris_gym.physics.family import channel_model
from ris_gym.physics.stream import EpisodeStream

SAMPLE = EXAMPLES / "site" / "channels.npz"
FACTORY = Path(__file__).parents[3] / "shared" / "data" / "factory" / "factory.mat"


def made_up(count=12, shape=(3,)):
    generator = np.random.default_rng(0)
    cascade = 1e-8 * generator.normal(size=(count, *shape, 2)).view(complex)[..., 0]
    direct = 1e-7 * generator.normal(size=(count, shape[0] if len(shape) > 1 else 1, 2)).view(
        complex
    )
    return {"positions": generator.random((count, 3)), "cascade": cascade, "direct": direct[..., 0]}


def digest(path, **fields):
    return ris_gym.load_scenario(path, **fields).digest


@pytest.mark.parametrize("shape", [(3,), (2, 3), (2, 4, 3)])
def test_pilots_are_those_of_the_recorded_channel(tmp_path, shape):
    np.savez(tmp_path / "site.npz", **(arrays := made_up(shape=shape)))
    env = gym.make(CONTINUOUS, scenario=str(tmp_path / "site.npz"), pilots=1, power_dbm=200)
    env.reset(seed=0)
    info = env.step(action := env.action_space.sample())[4]
    (row,) = np.flatnonzero((arrays["positions"][:, :2] == info["position"]).all(axis=1))
    probe, antennas = np.exp(1j * np.pi * action.astype(float)), arrays["direct"].shape[1]
    bs, ris = (probe[:antennas], probe[antennas:]) if antennas > 1 else (np.ones(1), probe)
    expected = bs @ (arrays["direct"][row] + arrays["cascade"][row].reshape(antennas, -1) @ ris)
    assert info["pilot"] == pytest.approx(1e15 * expected, rel=1e-6)


def test_splits_share_no_place_even_if_it_was_recorded_twice(tmp_path):
    arrays = made_up(40)
    arrays["positions"][20:] = arrays["positions"][:20]
    np.savez(tmp_path / "site.npz", **arrays)
    scenario = ris_gym.load_scenario(tmp_path / "site.npz")
    seen = [{*map(tuple, EpisodeStream(scenario, name, 0).positions(0, 500))} for name in SPLITS]
    assert list(map(len, seen)) == [14, 3, 3] and len(set.union(*seen)) == 20


def test_estimators_and_codebooks_see_only_the_training_part(tmp_path):
    arrays = dict(np.load(SAMPLE), split=np.arange(120) % 3)
    np.savez(tmp_path / "a.npz", **arrays)
    arrays["cascade"][arrays["split"] > 0] *= -7
    np.savez(tmp_path / "b.npz", **arrays)
    options = {"episodes": 50, "split": "train", "codebook": "beams"}
    first, second = (
        evaluate("random", scenario=tmp_path / name, **options) for name in ("a.npz", "b.npz")
    )
    np.testing.assert_array_equal(first.estimates, second.estimates)
    held_out = evaluate("knn", scenario=tmp_path / "a.npz", episodes=200).positions
    assert {*map(tuple, held_out)} <= {*map(tuple, arrays["positions"][2::3])}


def as_csv(arrays, spell, separator=",", parts=False):
    names, columns = ["x", "y", "z"], [*arrays["positions"].T]
    for name, column in [
        ("direct", arrays["direct"][:, 0]),
        *((f"cascade_{n}", c) for n, c in enumerate(arrays["cascade"].T)),
    ]:
        names += [f"{name}_re", f"{name}_im"] if parts else [name]
        columns += [column.real, column.imag] if parts else [column]
    rows = [names, *([spell(value.item()) for value in row] for row in zip(*columns, strict=True))]
    return "\n".join(separator.join(row) for row in rows)


def test_every_way_of_saving_gives_the_same_channels(tmp_path):
    np.savez(tmp_path / "clean.npz", **(arrays := made_up()))
    scipy.io.savemat(tmp_path / "v5.mat", {name.upper(): a.T for name, a in arrays.items()})
    save_v73(tmp_path / "v73.mat", arrays)
    cascade = arrays["cascade"]
    np.savez(
        tmp_path / "parts.npz",
        positions=arrays["positions"],
        direct=arrays["direct"].ravel(),
        cascade_real=cascade.real,
        cascade_imag=cascade.imag,
    )
    texts = {
        "python.csv": as_csv(arrays, repr),
        "matlab.csv": as_csv(arrays, lambda value: repr(value).strip("()").replace("j", "i"), "\t"),
        "german.csv": as_csv(arrays, lambda value: repr(value).replace(".", ","), ";", parts=True),
        "titled.csv": "\ufeffHall 3, north\r\n,,\r\n"
        + as_csv(arrays, repr).upper().replace("\n", "\r\n\r\n"),
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text.encode())
    assert len({digest(path) for path in tmp_path.iterdir()}) == 1


def test_a_square_cascade_needs_the_layout(tmp_path):
    np.savez(tmp_path / "rows.npz", **(arrays := made_up(shape=(12,))))
    np.savez(tmp_path / "columns.npz", **arrays | {"cascade": arrays["cascade"].T})
    with pytest.raises(ris_gym.InputError, match="layout"):
        digest(tmp_path / "rows.npz")
    assert digest(tmp_path / "rows.npz", layout="rows") == digest(
        tmp_path / "columns.npz", layout="columns"
    )
    assert evaluate("knn", scenario=tmp_path / "rows.npz", layout="rows", episodes=2).episodes == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cascade": None}, "variable `cascade`, found: positions, direct"),
        ({"cascade": np.zeros((11, 3))}, "each of 12 positions"),
        ({"cascade": np.full((12, 3), -160.0)}, "decibels"),
        ({"direct": np.zeros((12, 2))}, "`direct` of shape"),
        ({"positions": np.full((12, 2), np.nan)}, r"positions\[0, 0\] is nan"),
        ({"positions": np.zeros((12, 4))}, "n × 2 or n × 3"),
        ({"split": np.arange(12) % 3 + 1}, "0 .train."),
        ({"split": np.full(12, 2)}, "train"),
    ],
)
def test_bad_recordings_are_explained(tmp_path, changes, message):
    np.savez(
        tmp_path / "site.npz", **{k: v for k, v in (made_up() | changes).items() if v is not None}
    )
    with pytest.raises(ris_gym.InputError, match=rf"site\.npz: .*{message}"):
        ris_gym.load_scenario(tmp_path / "site.npz")


def test_a_checkpoint_follows_the_channels_not_their_path(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "old.npz")
    task = ris_gym.load_scenario(tmp_path / "old.npz")
    train("lstm", scenario=task, out=tmp_path / "a", episodes=16)
    (tmp_path / "old.npz").unlink()
    channel_model.cache_clear()
    assert evaluate(tmp_path / "a", scenario=SAMPLE, episodes=20).estimator == "knn"


def test_augmentation_varies_training_channels_only():
    scenario = ris_gym.load_scenario(SAMPLE).for_training()
    for split, distinct in (("train", 300), ("test", 18)):
        cascade = EpisodeStream(scenario, split, 0).draw(0, 300).channel.cascade
        assert len(np.unique(cascade, axis=0)) == distinct


@pytest.mark.parametrize(
    "options",
    [{}, {"scenario": "miso-2ris"}, {"random_phase": True}, {"measurement": "power"}],
    ids=str,
)
def test_knn_comes_near_the_posterior_on_simulated_sites(options):
    measurements, positions = play(200, **options)
    ours, best = (
        rms(ris_gym.estimate(measurements, name) - positions) for name in ("knn", "posterior")
    )
    assert ours < 1.6 * best


@pytest.mark.skipif(not FACTORY.exists(), reason="needs the ray-traced factory data")
def test_knn_on_unseen_positions_of_the_factory():
    assert cross_validate(FACTORY, "knn", pilots=16, episodes=200)[0] < 0.70


@pytest.mark.skipif(not FACTORY.exists(), reason="the factory hall is not shipped")
def test_bayes_on_unseen_positions_of_the_factory():
    rmse_m, coverage = cross_validate(FACTORY, "bayes", pilots=4, episodes=15)
    assert rmse_m < 1.2 and 0.8 < coverage < 0.97


def test_planners_bring_the_posterior_and_beat_knn():
    options = {"scenario": SAMPLE, "power_dbm": 45, "episodes": 60, "split": "validation"}
    bayes, knn = evaluate("bayes", **options), evaluate("knn", **options)
    assert (bayes.estimator, knn.estimator) == ("posterior", "knn") and bayes.rmse_m < knn.rmse_m


@pytest.mark.parametrize("coherent", [True, False])
def test_smoothing_recovers_a_channel_from_records_with_their_own_multipath(coherent):
    generator = np.random.default_rng(0)
    places, steps = 10 * generator.random((400, 2)), generator.normal(size=(2, 16)) / 8
    clean = np.exp(1j * places @ (steps - steps.mean(axis=1, keepdims=True)))
    multipath = 0.2 * generator.normal(size=(400, 32)).view(complex)
    turns = np.exp(2j * np.pi * generator.random((400, 1)) * (not coherent))
    found = smooth(places, (clean + multipath) * turns, coherent)
    assert rms(abs(found.values - clean * turns)) < 0.6 * rms(abs(multipath))
    assert 1 < rms(abs(found.errors)) / rms(abs(multipath)) < 1.2


def with_tones(count=12, shape=(2, 3), tones=4):
    arrays = made_up(count, (*shape, tones))
    direct = made_up(count, (shape[0], tones))["cascade"]
    return arrays | {"direct": direct, "tone_offsets_hz": 1e6 * np.arange(tones)}


def test_tones_share_the_power_and_a_clock_bias_is_one_ramp_of_phase(tmp_path):
    np.savez(tmp_path / "site.npz", **(arrays := with_tones()))
    scipy.io.savemat(tmp_path / "site.mat", arrays)
    assert digest(tmp_path / "site.mat") == digest(tmp_path / "site.npz")
    for clock_bias in (False, True):
        fields = {"pilots": 1, "power_dbm": 200, "clock_bias": clock_bias, "estimator": None}
        env = gym.make(CONTINUOUS, scenario=tmp_path / "site.npz", **fields)
        env.reset(seed=0)
        info = env.step(action := env.action_space.sample())[4]
        (row,) = np.flatnonzero((arrays["positions"] == info["position"]).all(axis=1))
        bs, ris = np.split(np.exp(1j * np.pi * action.astype(float)), [2])
        expected = 1e15 / 2 * bs @ (arrays["direct"][row] + ris @ arrays["cascade"][row])
        steps = (ratio := info["pilot"] / expected)[1:] / ratio[:-1]
        np.testing.assert_allclose([*abs(ratio), *steps / steps[0]], 1, atol=1e-4)
        assert np.allclose(ratio, 1, atol=1e-4) != clock_bias


@pytest.mark.parametrize("agent", ["bayes", "contrast"])
def test_planners_choose_the_loud_probes_of_a_recording_with_tones(tmp_path, agent):
    """Every user has one channel, so only the level of the echo tells them apart."""
    arrays = with_tones(40, (2, 2, 6))
    arrays["cascade"] = (
        arrays["cascade"][:1, ..., :1] * arrays["positions"][:, :1, None, None, None]
    )
    arrays["cascade"] = np.tile(arrays["cascade"], 4)
    np.savez(tmp_path / "site.npz", **arrays)
    options = {"scenario": tmp_path / "site.npz", "direct_link": False, "power_dbm": 45}
    ours, blind = (
        evaluate(x, episodes=24, pilots=2, split="train", **options) for x in (agent, "random")
    )
    assert np.mean(ours.offsets_m[:, 0] ** 2) < np.mean(blind.offsets_m[:, 0] ** 2)


def test_heights_are_estimated_on_request(tmp_path):
    np.savez(tmp_path / "site.npz", **made_up(30))
    for heights, dimensions in ((None, 2), (True, 3)):
        result = evaluate("bayes", scenario=tmp_path / "site.npz", heights=heights, episodes=2)
        assert result.estimates.shape == (2, dimensions)


@pytest.mark.parametrize(
    ("fields", "most_m"),
    [
        ({}, 0.6),
        ({"direct_link": False}, 1.0),
        ({"measurement": "power", "direct_link": False}, 1.0),
    ],
    ids=str,
)
def test_fingerprints_with_tones_locate_users_and_know_how_well(tmp_path, fields, most_m):
    """In free space. Every path's phase is unrelated from one record to the next."""
    positions = np.random.default_rng(0).uniform((-4, 3), (4, 9), (400, 2))
    elements = np.column_stack([0.005 * np.arange(8), np.zeros(8)])
    offsets_hz, bs = 15e6 * np.arange(16), np.array([-9, 6])

    def hop(starts, end):
        length_m = np.linalg.norm(starts - end, axis=-1)[..., None]
        return 1e-3 / length_m * np.exp(-2j * np.pi * (30e9 + offsets_hz) * length_m / 3e8)

    cascade = hop(positions[:, None], elements) * hop(elements, bs)
    arrays = {"positions": positions, "cascade": cascade, "direct": hop(positions, bs)}
    np.savez(tmp_path / "site.npz", **arrays, tone_offsets_hz=offsets_hz)
    scenario = ris_gym.load_scenario(tmp_path / "site.npz", power_dbm=70, pilots=8, **fields)
    errors_m, inside = played("knn", scenario, 100)
    assert np.median(errors_m) < most_m and inside.mean() > 0.75  # a blind guess gives 2.7 m

"""Rendering, and the figures."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from conftest import CONTINUOUS, DISCRETE, EXAMPLES, SOLVER, law_moments, play
from PIL import Image

import ris_gym
from ris_eval.figures.catalog import FIGURES
from ris_eval.figures.sources import PACKAGED, by_agent
from ris_eval.sweeps.plan import read_sweep
from ris_gym.rendering.maps import posterior_map, radio_map, raster


@pytest.mark.parametrize(
    ("name", "options"),
    [
        (DISCRETE, {"pilots": 2}),
        (DISCRETE, {"pilots": 2, "scenario": EXAMPLES / "site" / "channels.npz"}),
        (CONTINUOUS, {"pilots": 2, "scenario": "room"}),
        (SOLVER, {"evaluations": 800}),
    ],
)
def test_each_env_records_a_video(tmp_path, name, options):
    from moviepy import VideoFileClip

    env = gym.make(name, render_mode="rgb_array", **options)
    env = gym.wrappers.RecordVideo(env, str(tmp_path / "v"), lambda _: True, disable_logger=True)
    env.reset(seed=0)
    for _ in range(2):
        env.step(env.action_space.sample())
    frames = list(env.recorded_frames)
    env.close()
    assert len(frames) == 3 and (frames[0] != frames[2]).any() and frames[0].dtype == np.uint8
    with VideoFileClip(str(next(tmp_path.glob("v/*.mp4")))) as video:
        assert tuple(video.size) == frames[0].shape[1::-1]


def test_a_vector_env_draws_the_episodes_of_the_single_env():
    batch, alone = gym.make_vec(DISCRETE, 2, render_mode="rgb_array"), gym.make(DISCRETE).unwrapped
    with pytest.raises(gym.error.ResetNeeded):
        batch.render()
    batch.reset(seed=0)
    alone.reset(seed=0, options={"episode": 1})
    np.testing.assert_array_equal(batch.render()[1], alone.frame(0))
    assert alone.render() is None


def test_the_radio_map_is_the_pilot_without_fading_and_the_posterior_map_has_its_mean():
    heard, _ = play(1, scenario="miso-2ris", pilots=2, direct_link=False, rician_factor=np.inf)
    position, probes = raster(heard.scenario.area)[40, 10], (heard.ris[0], heard.bs[0])
    mean = law_moments(heard.scenario, *probes, position)[0]
    power_db = radio_map(heard.scenario, *probes)[:, 40, 10]
    np.testing.assert_allclose(power_db, 20 * np.log10(abs(mean)), atol=0.01)

    heard, _ = play(1, pilots=2)
    image = posterior_map(heard)[..., None]
    centre = (image * raster(heard.scenario.area)).sum(axis=(0, 1)) / image.sum()
    np.testing.assert_allclose(centre, ris_gym.posterior(heard).mean[0], atol=0.5)


def test_render_writes_a_frame_for_each_step_and_never_overwrites(command):
    arguments = ("render", "bayes", "--task", "siso-tight", "--out", "a.gif")
    assert command(*arguments)[0] == 0
    with Image.open("a.gif") as animation:
        assert animation.n_frames == 4
    assert command(*arguments)[0] == 2


def test_every_figure_is_written_twice_and_never_overwritten(command):
    assert command("figures")[0] == 0
    for name in FIGURES:
        assert Path(f"figures/{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(f"figures/{name}.png") as picture:
            assert np.asarray(picture.convert("L")).std() > 10
    assert command("figures")[0] == 2


@pytest.mark.parametrize("file", sorted(PACKAGED.glob("*.toml")), ids=lambda path: path.stem)
def test_each_committed_sweep_has_a_result_for_every_point(file):
    agents = by_agent(file.with_suffix(".csv"), "rmse_m")
    assert sum(len(each["rmse_m"]) for each in agents.values()) == len(read_sweep(file))

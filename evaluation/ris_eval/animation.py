"""One episode as a GIF."""

import io
from pathlib import Path

from ris_agents import AgentLike
from ris_eval.player import make_player
from ris_eval.tasks import Task
from ris_gym.core.errors import InputError, UnsupportedTask
from ris_gym.core.extras import require
from ris_gym.core.storage import write_atomically
from ris_gym.envs.playing import steps

_FRAME_MS, _MOST_MS, _HOLD_MS = 900, 9000, 2500


def animate(agent: AgentLike, task: Task, out: Path, episode: int = 0, seed: int = 0) -> str:
    """Write a picture for each step of a test episode, or for each frame if the user moves.

    Returns how the episode ended, in words.
    """
    require("plots", "Rendering")
    from PIL import Image

    if out.suffix.lower() != ".gif":
        raise InputError(f"Expected --out to end in .gif, got {out}.")
    if not task.scenario.has_position:
        raise UnsupportedTask(f"The users of {task.name!r} have no position to show.")
    if agent == "genie":
        raise UnsupportedTask("genie is a bound, and plays no probes to show.")
    player, frames = make_player(agent, task, "test", seed), []
    env = player.env(1)
    for info in steps(player.acting, env, seed, episode):
        if task.scenario.frames == 1 or not info or "position" in info:
            picture = Image.fromarray(env.frame(0))
            frames.append(picture.quantize(method=Image.Quantize.MAXCOVERAGE))
    durations = [max(50, min(_FRAME_MS, _MOST_MS // len(frames)))] * (len(frames) - 1) + [_HOLD_MS]
    data = io.BytesIO()
    frames[0].save(data, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    write_atomically(out, data.getvalue())
    if "rate" in info:
        return f"rate {info['rate'][0]:.3g} of the genie's {info['genie_rate'][0]:.3g} bit/s/Hz"
    return f"error {info['error_m'][0]:.3g} m"

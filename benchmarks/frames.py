"""The speed and memory of moving users and of the data step, beside their targets."""

import tracemalloc

import ris_eval
from benchmarks.envs import vector
from benchmarks.timing import Job, cartpole, unit_seconds
from ris_eval.player import make_player
from ris_eval.tasks import load_task
from ris_gym.envs.playing import play


def walking(episodes: int, frames: int) -> Job:
    player = make_player("spotlight", load_task("street-walk", frames=frames), "validation", 0)
    return lambda: play(player.agent, player.env(episodes), 0), episodes


def peak_bytes(job: Job) -> int:
    tracemalloc.start()
    job[0]()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    frames = ris_eval.TASKS["street-walk"].scenario.frames
    jobs = {
        "CartPole": cartpole(),
        "link": vector(1024, 5, scenario="street-link"),
        "walk": walking(16, frames),
        "short": walking(2, frames),
        "long": walking(2, 10 * frames),
    }
    each = unit_seconds(jobs, rounds=3)
    rows = {
        "1,024 envs of street-link, steps over CartPole's": (
            each["CartPole"] / each["link"],
            "≥ 4",
        ),
        "spotlight on street-walk, CartPole steps": (each["walk"] / each["CartPole"], "≤ 15,000"),
        "ten times the frames, time": (each["long"] / each["short"], "≤ 11"),
        "ten times the frames, memory": (peak_bytes(jobs["long"]) / peak_bytes(jobs["short"]), "1"),
    }
    for name, (value, target) in rows.items():
        print(f"{name:52}{value:12,.2f}{target:>12}")


if __name__ == "__main__":
    main()

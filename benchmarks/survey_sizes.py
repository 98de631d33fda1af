"""What ten times the positions or configurations cost on surveys, and the limit of 1,024 pilots.

`python -m benchmarks.survey_sizes [WORD …]` runs the rows whose names hold one of the words. Times
are the processor's. "Set-up" fits the belief to the survey, which is done once in a process.
The row of 1,024 pilots is one episode, with ten times the configurations.
"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

import ris_gym
from benchmarks.envs import BARE, DISCRETE, vector
from benchmarks.features import Run, timed
from benchmarks.surveys import hall
from ris_agents import Controller
from ris_eval import locate_file
from ris_eval.runner import Evaluation
from ris_eval.tasks import load_task
from ris_gym.families.recorded.file import as_bytes
from ris_gym.physics.family import pilot_law
from ris_gym.physics.stream import EpisodeStream
from tests import plain_geometric as plain

MOST_PILOTS = 1024
Survey = tuple[Path, dict[str, Any]]
"""A file, and the options that choose its codebook."""


def table(folder: Path, positions: int = 400, configurations: int = 120) -> Survey:
    np.savez(
        file := folder / f"{positions}x{configurations}.npz", **hall(positions, configurations)
    )
    return file, {}


def recording(folder: Path, positions: int = 500, configurations: int = 126) -> Survey:
    """`street` in free space with 8 × 8 elements, in a file like those of `ris-gym trace`."""
    surface = ris_gym.load_scenario("street").model_dump()["surfaces"][0]
    surfaces = [surface | {"columns": 8, "rows": 8}]
    site = ris_gym.load_scenario("street", surfaces=surfaces, power_dbm=32)
    users = site.area.uniform(np.random.default_rng(0).random((positions, 3)))
    one_by_one, level = np.eye(64)[:, None], 10 ** ((site.power_dbm - site.noise_dbm) / 20)
    paths = (plain.path_signals(site, one_by_one, np.ones((64, 1)), user) for user in users)
    gains = np.array([each.astype(np.complex64) for each in paths]) * (site.tones**0.5 / level)
    np.savez(
        file := folder / f"{positions}-{configurations}.npz",
        positions=users,
        direct=gains[:, 0, 0],
        cascade=gains[:, 1],
        tone_offsets_hz=plain.tone_offsets(site),
        site_json=as_bytes(site.model_dump(mode="json")),
    )
    return file, {"codebook_size": configurations}


def located(site: Any, fixes: int, book: dict[str, Any]) -> Run:
    """`locate_file` on a log of random play."""
    env: Any = gym.make_vec(DISCRETE, fixes, scenario=site, split="validation", **book, **BARE)
    env.reset(seed=0)
    env.action_space.seed(0)
    actions = [env.action_space.sample() for _ in range(site.pilots)]
    for action in actions:
        env.step(action)
    heard, log = env.measurements, Path(site.file).with_name("log.npz")
    if site.fixed_configurations:
        np.savez(log, pilots=heard.pilots, ris=np.hstack(actions))
        return partial(locate_file, log, site, index_base=0, layout="rows")
    np.savez(log, pilots=heard.pilots, ris=heard.ris)
    return partial(locate_file, log, site, layout="rows")


def driven(site: Any, episodes: int, book: dict[str, Any]) -> Run:
    """A `Controller` with `bayes`, from the first probe to the fix."""
    controller, stream = Controller("bayes", site, **book), EpisodeStream(site, "validation", 0)

    def run() -> None:
        for episode in range(episodes):
            channel = stream.draw(episode, 1).channel
            for t in range(site.pilots):
                ris = controller.probe().ris.reshape(1, -1)
                controller.hear(stream.model.measure(channel, t, ris, None)[0])
            controller.fix()
            controller.reset()

    return run


def jobs(site: Any, episodes: int, book: dict[str, Any]) -> Iterator[tuple[str, Run]]:
    """Each interface's job, once it has been set up."""
    yield "steps", vector(16 * episodes, 1, scenario=site, **book, **BARE)[0]
    task = load_task(None, site)
    for agent in ("bayes", "knn", "spotlight")[: 2 if site.fixed_configurations else 3]:
        shared = {} if agent == "spotlight" else book
        yield agent, partial(Evaluation(agent, task, 0, "validation", **shared).run, episodes)
    yield "locate", located(site, episodes, book)
    yield "Controller", driven(site, max(1, episodes // 4), book)


def seconds(survey: Survey, episodes: int, **fields: Any) -> dict[str, float]:
    (file, book), spent = survey, {}
    site, spent["load"] = timed(partial(ris_gym.load_scenario, file, **fields))
    spent["set-up"] = timed(partial(pilot_law, site, True))[1]
    pilot_law(site.for_real_pilots(), False)
    return spent | {name: timed(run)[1] for name, run in jobs(site, episodes, book)}


def report(name: str, values: dict[str, float], digits: int) -> None:
    print(f"{name:36}", *(f"{key} {each:.{digits}f}" for key, each in values.items()), sep="  ")
    sys.stdout.flush()


def main(folder: Path) -> None:
    kinds: dict[str, tuple[Callable[..., Survey], int, int]] = {
        "table": (table, 400, 120),
        "recording": (recording, 500, 126),
    }
    for kind, (make, positions, configurations) in kinds.items():
        larger = {
            f"{kind}: positions ×": (10 * positions, configurations),
            f"{kind}: configurations ×": (positions, 10 * configurations),
            f"{kind}: 1,024 pilots, s": (positions, 10 * configurations),
        }
        wanted = [name for name in larger if any(word in name for word in sys.argv[1:] or [""])]
        if not wanted:
            continue
        seconds(make(folder, 40, 30), 1)  # loads the compiled code
        usual = seconds(make(folder, positions, configurations), 16)
        report(f"{kind}: {positions} × {configurations}, s", usual, 3)
        for name in wanted:
            survey = make(folder, *larger[name])
            if "pilots" in name:
                report(name, seconds(survey, 1, pilots=MOST_PILOTS), 1)
            else:
                large = seconds(survey, 16)
                report(name, {job: large[job] / usual[job] for job in usual}, 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))

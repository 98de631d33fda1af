"""How well the tracker follows a user: `python -m benchmarks.tracking [SPLIT]`.

It prints the coverage of the 90% region, how soon a user who jumps is found again, and the gain
over frames that are taken alone. The agent is fed by hand here, as a live radio would feed it.
"""

import sys
from collections.abc import Iterable, Iterator

import numpy as np

import ris_eval
import ris_gym
from ris_agents.planners.spotlight import Spotlight
from ris_gym.codebooks.actions import PhaseActions
from ris_gym.physics.history import History
from ris_gym.physics.stream import EpisodeStream

EPISODES = 200
JUMP_M, JUMP_FRAME, FRAMES_TO_RECOVER, FOUND_M = 5.0, 12, 10, 1.0


def tracked(
    stream: EpisodeStream, path: Iterable[np.ndarray], count: int
) -> Iterator[tuple[np.ndarray, ris_gym.Posterior]]:
    """For each frame of `path`, the users' positions and the posterior under `spotlight`."""
    scenario, agent, last_frame = stream.scenario, Spotlight(), None
    agent.setup(ris_eval.TASKS[scenario.name].problem())
    tracker, rng = ris_gym.Tracker(scenario), stream.randomness("agent", 0, count)
    actions, unseen = PhaseActions(scenario, (count,)), np.zeros((count, 0))
    for frame, positions in enumerate(path):
        channel = stream.draw(0, count, positions, frame).channel
        history = History(scenario, count, frame)
        for t in range(scenario.pilots):
            step = ris_gym.Step(t, unseen, history.measurements(), rng, last_frame=last_frame)
            ris, bs, _ = actions.decode(agent.act(step))
            history.steps.append((ris, bs, stream.model.measure(channel, t, ris, bs)))
        last_frame = history.measurements()
        yield positions, tracker.update(last_frame).posterior()


def coverage(stream: EpisodeStream, count: int) -> None:
    path, scored = stream.paths(0, stream.positions(0, count)), stream.scenario.scored_frames
    inside, errors_m = [], []
    for frame, (positions, posterior) in enumerate(tracked(stream, path, count)):
        if frame in scored:
            inside.append(posterior.credible_level(positions) <= 0.9)
            errors_m.append(np.linalg.norm(posterior.mean - positions, axis=-1))
    print(
        f"median {np.median(errors_m):.3f} m, 90th percentile {np.percentile(errors_m, 90):.3f} m"
    )
    print(f"the 90% region covers {np.mean(inside):.1%} of the scored frames")


def jumping(stream: EpisodeStream, count: int) -> Iterator[np.ndarray]:
    """Walks in which each user is moved `JUMP_M` at `JUMP_FRAME`, to a random place in the area."""
    states, generator = stream.positions(0, count), np.random.default_rng(0)
    yield states
    for frame in range(1, JUMP_FRAME + FRAMES_TO_RECOVER):
        states = stream.walked(0, frame, states)
        if frame == JUMP_FRAME:
            angles = generator.uniform(0, 2 * np.pi, (count, 256))
            places = np.repeat(states[:, None, :-2], 256, axis=1)
            places[..., :2] += JUMP_M * np.dstack([np.cos(angles), np.sin(angles)])
            first_inside = stream.scenario.area.contains(places).argmax(axis=1)
            states[:, :-2] = places[np.arange(count), first_inside]
        yield states[:, :-2]


def recovery(stream: EpisodeStream, count: int) -> None:
    shares = [
        np.mean(np.linalg.norm(posterior.mean - positions, axis=-1) < FOUND_M)
        for positions, posterior in tracked(stream, jumping(stream, count), count)
    ]
    print(f"within {FOUND_M:g} m in each of the {FRAMES_TO_RECOVER} frames after a jump:", end=" ")
    print(*(f"{share:.0%}" for share in shares[JUMP_FRAME:]))


def against_frames_alone(split: str, count: int) -> None:
    walk = {"split": split, "frames": 32, "pilots": 2}
    for agent in ("random", "spotlight"):
        filtered, alone = (
            ris_eval.evaluate(agent, "siso-halfwave", count, estimator=name, **walk).rmse_m
            for name in ("posterior", "frames-alone")
        )
        print(f"siso-halfwave, {agent}: RMSE {filtered:.2f} m, and {alone:.2f} m from frames alone")


if __name__ == "__main__":
    split = sys.argv[1] if sys.argv[1:] else "test"
    street = EpisodeStream(ris_gym.load_scenario("street-walk"), split, 0)
    coverage(street, EPISODES)
    recovery(street, EPISODES)
    against_frames_alone(split, EPISODES // 2)

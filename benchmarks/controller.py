"""The time of a `Controller` on `street`: `python -m benchmarks.controller [AGENT...]`."""

import sys
import time

import gymnasium as gym
import numpy as np

from benchmarks.timing import stepping
from ris_agents import Controller
from ris_gym.physics.stream import EpisodeStream

EPISODES = 20


def main():
    cartpole, steps = stepping(gym.make("CartPole-v1"), 2000)
    for agent in sys.argv[1:] or ["spotlight"]:
        controller, rounds = Controller(agent, "street"), []
        stream = EpisodeStream(controller.scenario, "validation", 0)
        for episode in range(1 + EPISODES):
            channel, heard = stream.draw(episode, 1).channel, 0.0
            started = time.process_time()
            for t in range(controller.scenario.pilots):
                ris, before = controller.probe().ris.ravel(), time.process_time()
                pilot = stream.model.measure(channel, t, ris, None)[0]
                heard += time.process_time() - before
                controller.hear(pilot)
            probed = time.process_time()
            controller.fix()
            fixed = time.process_time()
            cartpole()
            step = (time.process_time() - fixed) / steps
            rounds.append(((probed - started - heard) / (t + 1), fixed - probed, step))
            controller.reset()
        probe, fix, step = np.median(rounds[1:], axis=0)
        print(
            f"{agent}: a probe and its pilot take {1e3 * probe:.2f} ms, which is "
            f"{probe / step:.0f} CartPole steps, and a fix {1e3 * fix:.0f} ms"
        )


if __name__ == "__main__":
    main()

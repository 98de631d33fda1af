"""Steps a second of 1,024 environments with the posterior, on all cores, as a ratio to CartPole."""

from benchmarks.envs import vector
from benchmarks.timing import cartpole, unit_seconds
from ris_gym.core.threads import thread_count

CASES = {
    "siso": ({}, 1.2),
    "siso-halfwave": ({"scenario": "siso-halfwave"}, 0.35),
    "siso, belief observation": ({"observation": "belief"}, 0.35),
}


def main() -> None:
    jobs = {name: vector(1024, 2, **options) for name, (options, _) in CASES.items()}
    each = unit_seconds(jobs | {"CartPole": cartpole()}, rounds=5)
    print(f"{f'With the posterior, threads: {thread_count()}':34}{'× CartPole':>12}{'target':>8}")
    for name, (_, target) in CASES.items():
        print(f"{name:34}{each['CartPole'] / each[name]:12.2f}{target:8}")


if __name__ == "__main__":
    main()

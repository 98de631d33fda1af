"""What ten times the input costs, in time and in peak traced memory. The target is at most 12."""

import tempfile
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io

import ris_gym
from benchmarks.envs import BARE, surface, vector
from benchmarks.timing import median_seconds
from ris_agents import BCRLB
from ris_eval import evaluate, load_result, locate_file, save_result
from ris_gym.codebooks.builtin import CODEBOOKS

Run = Callable[[], object]


def peak_bytes(run: Run) -> int:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def cases(folder: Path) -> dict[str, Callable[[int], Run]]:
    """For each, what to run at scale 1 or 10."""
    siso, generator = ris_gym.load_scenario("siso"), np.random.default_rng(0)

    def phasors(*shape: int) -> np.ndarray:
        return np.exp(2j * np.pi * generator.random(shape))

    def codebook_file(suffix: str, scale: int) -> Run:
        path = folder / f"codebook{scale}{suffix}"
        ris_gym.Codebook(phasors(10_000 * scale, 64)).save(path)
        return partial(ris_gym.load_codebook, path, siso)

    def recording(scale: int) -> Run:
        path, count = folder / f"channels{scale}.mat", 2000 * scale
        scipy.io.savemat(
            path, {"positions": generator.random((count, 2)), "cascade": 1e-6 * phasors(count, 64)}
        )
        return lambda: (path.touch(), ris_gym.load_scenario(path))

    def pilot_table(scale: int) -> Run:
        path = folder / f"pilots{scale}.csv"
        rows = (f"{i // 6},{i % 64},{y.real},{y.imag}" for i, y in enumerate(phasors(300 * scale)))
        path.write_text("\n".join(["fix,ris,pilot_re,pilot_im", *rows]))
        return partial(locate_file, path, siso)

    def result_file(scale: int) -> Run:
        save_result(evaluate("random", episodes=5000 * scale), path := folder / f"{scale}.json")
        return partial(load_result, path)

    def sized(scale: int) -> dict[str, object]:
        return surface(10, 10) if scale == 1 else surface(32, 32)

    return {
        "evaluate: 2,000 episodes": lambda s: partial(evaluate, "random", None, 2000 * s),
        "vector env: 400 envs": lambda s: vector(400 * s, 2, **BARE)[0],
        "vector env: 100 elements": lambda s: vector(256, 2, **sized(s), **BARE)[0],
        "vector env: 6 pilots": lambda s: vector(256, 2, pilots=6 * s, **BARE)[0],
        "posterior: 100 elements": lambda s: vector(128, 1, **sized(s))[0],
        "posterior: 6 pilots": lambda s: vector(128, 1, pilots=6 * s)[0],
        "beams: 10,000 codewords": lambda s: partial(CODEBOOKS["beams"][0], siso, 10_000 * s),
        "bayes: 1,000 codewords": lambda s: partial(
            evaluate, "bayes", None, 8, codebook_size=1000 * s
        ),
        "bayes: 100 elements": lambda s: partial(evaluate, "bayes", None, 32, **sized(s)),
        "bcrlb-free: 100 elements": lambda s: partial(evaluate, BCRLB(), None, 16, **sized(s)),
        "codebook .npz: 10,000 codewords": partial(codebook_file, ".npz"),
        "codebook .mat: 10,000 codewords": partial(codebook_file, ".mat"),
        "recording .mat: 2,000 positions": recording,
        "locate .csv: 50 fixes": pilot_table,
        "result .json: 5,000 episodes": result_file,
    }


def main() -> None:
    print(f"{'Ten times this':36}{'ms':>9}{'time ×':>9}{'memory ×':>10}")
    with tempfile.TemporaryDirectory() as folder:
        for name, make in cases(Path(folder)).items():
            runs = {"small": make(1), "large": make(10)}
            small, large = median_seconds(runs, rounds=2).values()
            memory = peak_bytes(runs["large"]) / peak_bytes(runs["small"])
            print(f"{name:36}{small * 1e3:9.1f}{large / small:9.1f}{memory:10.1f}", flush=True)


if __name__ == "__main__":
    main()

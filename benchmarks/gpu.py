"""Training and the differentiable simulator on a CUDA GPU, beside the same machine's CPU.

The limit of a step is the time that the GPU itself spends on its kernels.
"""

import torch
from torch.profiler import ProfilerActivity, profile

from benchmarks.timing import median_seconds
from ris_agents.learned.recipe import make_recipe
from ris_agents.learned.trainer import PolicyTrainer
from ris_eval import TASKS
from ris_gym.differentiable import Simulator

CASES = [("lstm", "siso", 512), ("lstm", "siso", 8192), ("vqc", "siso", 8192)]
CASES += [("vqc", "miso-2ris", 512), ("vqc", "street", 128)]
STEPS = {"cpu": 1, "cuda": 10}


def training(agent: str, name: str, count: int, device: str, replaying: bool = True):
    """Something that takes some steps, and waits for them."""
    task = TASKS[name]
    settings = {"codewords": task.max_codewords, "batch_size": count}
    recipe = make_recipe(agent, "default", settings, task.scenario)
    trainer = PolicyTrainer(task.scenario, recipe, torch.device(device))
    trainer.complete = True
    trainer.replayer.is_replaying &= replaying
    return lambda: float([trainer.step(count, 0, 0) for _ in range(STEPS[device])][-1])


def simulating(name: str, count: int, device: str):
    """Something that draws episodes, takes all their pilots and passes the gradients back."""
    simulator = Simulator(name, device=device)
    scenario = simulator.scenario
    shape = (count, scenario.surface_count, scenario.elements)
    ris = torch.ones(shape, dtype=torch.complex64, device=device, requires_grad=True)
    bs = torch.ones(scenario.antennas, dtype=torch.complex64, device=device)

    def run() -> float:
        for _ in range(STEPS[device]):
            batch = simulator.draw(count)
            total = sum(batch.pilot(t, ris, bs).abs().sum() for t in range(scenario.pilots))
            total.backward()
        return total.item()

    return run


def rates(jobs: dict, count: int) -> str:
    """Episodes a second. A job's name starts with its device."""
    spent = {name: median_seconds({name: job}, 3)[name] for name, job in jobs.items()}
    return "".join(f"{count * STEPS[name.split()[0]] / spent[name]:12,.0f}" for name in jobs)


def limit(job, count: int) -> float:
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        job()
    kernels_us = sum(event.self_device_time_total for event in profiler.key_averages())
    return count * STEPS["cuda"] / kernels_us * 1e6


def main() -> None:
    if not torch.cuda.is_available():
        print("There is no CUDA GPU.")
        return
    print(f"{torch.cuda.get_device_name()}, and {torch.get_num_threads()} threads of the CPU")
    print(f"{'Episodes a second':34}{'CPU':>12}{'no replay':>12}{'GPU':>12}{'limit':>12}")
    for agent, name, count in CASES:
        jobs = {
            "cpu": training(agent, name, count, "cpu"),
            "cuda plain": training(agent, name, count, "cuda", replaying=False),
            "cuda": training(agent, name, count, "cuda"),
        }
        label, measured = f"{agent} on {name}, batch {count:,}", rates(jobs, count)
        print(f"{label:34}{measured}{limit(jobs['cuda'], count):12,.0f}", flush=True)
    for name, count in (("siso", 8192), ("street", 1024)):
        cpu, gpu = (rates({each: simulating(name, count, each)}, count) for each in STEPS)
        print(f"{f'Simulator on {name}, batch {count:,}':34}{cpu}{'':12}{gpu}", flush=True)


if __name__ == "__main__":
    main()

"""The speed of a training step, and the share of it that goes on drawing and applying channels.

The limit is the rate at which this processor would do just the step's real matrix products, if they
were as efficient as one large one.
"""

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.timing import median_seconds
from ris_agents.learned.recipe import make_recipe
from ris_agents.learned.trainer import PolicyTrainer
from ris_agents.training.hardware import matrix_precision
from ris_eval import TASKS

CPU, SIDE = torch.device("cpu"), 1024


def measure(agent: str, task_name: str) -> tuple[float, float, float]:
    """Episodes a second, their limit, and the share of the draw, the pilots and their gradients."""
    task = TASKS[task_name]
    recipe = make_recipe(agent, "default", {"codewords": task.max_codewords}, task.scenario)
    trainer = PolicyTrainer(task.scenario, recipe, CPU)
    trainer.complete, count = True, recipe.batch_size
    played = trainer.rollout(trainer.simulator.draw(count)).choices
    probes = [
        {k: part.detach().requires_grad_() for k, part in each.probe.items()} for each in played
    ]

    def channels() -> None:
        batch = trainer.simulator.draw(count)
        pilots = torch.stack([batch.pilot(t, **probe) for t, probe in enumerate(probes)])
        pilots.backward(torch.ones_like(pilots))

    def step() -> None:
        trainer.step(count, 0, 0)

    with FlopCounterMode(display=False) as counter:
        step()
    square = torch.rand(SIDE, SIDE, dtype=matrix_precision(CPU))
    spent = median_seconds(
        {"step": step, "channels": channels, "peak": lambda: square @ square}, 30
    )
    least = counter.get_total_flops() / (2 * SIDE**3) * spent["peak"]
    return count / spent["step"], count / least, spent["channels"] / spent["step"]


def main() -> None:
    title = f"Training, threads: {torch.get_num_threads()}"
    print(f"{title:26}{'episodes/s':>12}{'of the limit':>14}{'channels':>10}{'target':>8}")
    for task in ("siso", "miso-2ris", "miso-3ris"):
        for agent in ("lstm", "vqc"):
            rate, limit, share = measure(agent, task)
            label = f"{agent} on {task}"
            print(f"{label:26}{rate:12,.0f}{rate / limit:14.0%}{share:10.0%}{'≤ 25%':>8}")


if __name__ == "__main__":
    main()

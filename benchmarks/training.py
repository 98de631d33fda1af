"""The speed of a training step, and the share of it that goes on drawing and applying channels."""

import torch

from benchmarks.timing import median_seconds
from ris_agents.learned.recipe import make_recipe
from ris_agents.learned.trainer import PolicyTrainer
from ris_eval import TASKS


def measure(agent: str, task_name: str) -> tuple[float, float]:
    """Episodes a second, and the channel's share: the draw, every pilot, and their gradients."""
    task = TASKS[task_name]
    recipe = make_recipe(agent, "default", {"codewords": task.max_codewords})
    trainer = PolicyTrainer(task.scenario, recipe, torch.device("cpu"))
    trainer.complete, count = True, recipe.batch_size
    played = trainer.rollout(trainer.simulator.draw(count)).choices
    probes = [
        {k: part.detach().requires_grad_() for k, part in each.probe.items()} for each in played
    ]

    def channels() -> None:
        batch = trainer.simulator.draw(count)
        pilots = torch.stack([batch.pilot(t, **probe) for t, probe in enumerate(probes)])
        pilots.backward(torch.ones_like(pilots))

    spent = median_seconds({"step": lambda: trainer.step(count, 0, 0), "channels": channels}, 30)
    return count / spent["step"], spent["channels"] / spent["step"]


def main() -> None:
    title = f"Training, threads: {torch.get_num_threads()}"
    print(f"{title:26}{'episodes/s':>12}{'channels':>10}{'target':>8}")
    for task in ("siso", "miso-2ris", "miso-3ris"):
        for agent in ("lstm", "vqc"):
            rate, share = measure(agent, task)
            print(f"{f'{agent} on {task}':26}{rate:12,.0f}{share:10.0%}{'≤ 25%':>8}")


if __name__ == "__main__":
    main()

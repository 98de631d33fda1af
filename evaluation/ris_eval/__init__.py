"""Tasks, evaluation, the leaderboard and the `ris-gym` command."""

from typing import TYPE_CHECKING

from ris_gym.lazy import lazy_names

if TYPE_CHECKING:
    from ris_eval.locating import locate_file
    from ris_eval.records import load_result, save_result
    from ris_eval.result import Result
    from ris_eval.runner import evaluate
    from ris_eval.sweeps.runner import sweep
    from ris_eval.tasks import TASKS, Task, load_task
    from ris_eval.training import train

__all__ = [
    "TASKS",
    "Result",
    "Task",
    "evaluate",
    "load_result",
    "load_task",
    "locate_file",
    "save_result",
    "sweep",
    "train",
]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "locating": ("locate_file",),
        "training": ("train",),
        "records": ("load_result", "save_result"),
        "result": ("Result",),
        "runner": ("evaluate",),
        "sweeps.runner": ("sweep",),
        "tasks": ("TASKS", "Task", "load_task"),
    },
)

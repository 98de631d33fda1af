"""Tasks, evaluation, the leaderboard and the `ris-gym` command."""

from typing import TYPE_CHECKING

from ris_gym.lazy import lazy_names

if TYPE_CHECKING:
    from ris_eval.locating import locate_file
    from ris_eval.result import Result
    from ris_eval.runner import evaluate
    from ris_eval.tasks import TASKS, Task, load_task
    from ris_eval.training import train

__all__ = ["TASKS", "Result", "Task", "evaluate", "load_task", "locate_file", "train"]

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "locating": ("locate_file",),
        "training": ("train",),
        "result": ("Result",),
        "runner": ("evaluate",),
        "tasks": ("TASKS", "Task", "load_task"),
    },
)

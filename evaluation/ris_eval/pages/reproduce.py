"""The command that gives a row of a leaderboard again."""

import shlex
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from ris_agents.registry import split_name
from ris_eval.ranking import task_of
from ris_eval.records import load_result, result_files
from ris_eval.result import Result
from ris_eval.tasks import TASKS, task_with
from ris_gym.core.errors import InputError


class Commands:
    """The commands for the results that are saved in one folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def of(self, result: Result) -> str:
        """`evaluate` if options can say all that was asked, or else `verify` on the saved file."""
        if task := _task_options(result):
            agent = f"./{result.agent}" if result.agent.startswith("-") else result.agent
            return f"ris-gym evaluate {shlex.quote(agent)} {task} {_run_options(result)}"
        words = ["ris-gym", "verify", self._files.get(_identity(result), "RESULT.json")]
        if split_name(result.agent)[1] or "agent" in result.request.objects:
            words.append(f"--agent={result.agent}")
        return shlex.join(words)

    @cached_property
    def _files(self) -> dict[tuple[object, ...], str]:
        saved = {file.name: load_result(file) for file in result_files(self._folder)}
        return {_identity(x): name for name, x in saved.items() if isinstance(x, Result)}


def _identity(result: Result) -> tuple[object, ...]:
    return (result.task, result.agent, result.estimator, *result.stream)


def _task_options(result: Result) -> str | None:
    """`--task` and `--set`. A result does not know the file that a scenario of one's own was in."""
    task, request = task_of(result), result.request
    limits = ("max_codewords", "max_bs_codewords", "evaluations")
    if (
        task is not TASKS.get(task.name)
        or any(getattr(request, name) != getattr(task, name) for name in limits)
        or any((request.assumed_scenario, request.positions, request.objects))
    ):
        return None
    changed = result.scenario.differences(task.scenario)
    with suppress(InputError):
        again = task_with(task, None, result.scenario.model_dump(include=set(changed)))
        scale_m = result.scenario.error_scale_m
        rescaled = f" --set error_scale_m={scale_m}" * (scale_m != task.scenario.error_scale_m)
        return again.options + rescaled
    return None


def _run_options(result: Result) -> str:
    request = result.request
    values = {
        "--episodes": result.episodes,
        "--seed": result.seed,
        "--split": result.split != "test" and result.split,
        "--estimator": request.estimator,
        "--codebook": request.codebook,
        "--codebook-size": request.codebook_size,
    }
    words = [word for option, value in values.items() if value for word in (option, str(value))]
    return shlex.join(words + ["--transfer"] * request.transfer)

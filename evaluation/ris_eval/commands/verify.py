"""`ris-gym verify`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from ris_gym.core.errors import InputError


def run(
    paths: Annotated[list[Path], Argument(help="Result files, or a leaderboard's folder.")],
    agent: Annotated[
        str | None, Option(help="What to run for an agent that is not built in.")
    ] = None,
    scenario: Annotated[
        str | None, Option(help="FILE.py:NAME, to run for a channel model that is not built in.")
    ] = None,
    episodes: Annotated[
        int | None, Option(min=1, help="Check the first so many, and more only if any differs.")
    ] = None,
) -> None:
    """Run saved results again and compare. The exit status is 1 if any differs."""
    from ris_eval.failures import describe_failure
    from ris_eval.interrupts import unmasked_interrupts
    from ris_eval.records import load_result, result_files
    from ris_eval.result import Failure
    from ris_eval.text import printable
    from ris_eval.verification import verify
    from ris_gym.families.loading import load_scenario

    if scenario is not None:
        load_scenario(scenario)  # this registers its model; each result has its own fields
    files = [file for path in paths for file in (result_files(path) if path.is_dir() else [path])]
    if not files:
        raise InputError(f"{paths[0]} holds no results.")
    differing, unchecked = 0, []
    for file in files:
        try:
            saved = load_result(file)
            with unmasked_interrupts(), redirect_stdout(sys.stderr):
                verdict = saved if isinstance(saved, Failure) else verify(saved, agent, episodes)
        except (Exception, SystemExit) as error:
            unchecked.append(f"{file}: {describe_failure(error).removeprefix(f'{file}: ')}")
            continue
        if isinstance(verdict, Failure):
            print(printable(f"no result: {file}: {verdict.failure}"))
            continue
        differing += not verdict.agrees
        word = "agrees" if verdict.agrees else "DIFFERS"
        print(printable(f"{word}: {file}: {verdict.explanation}"), flush=True)
    if unchecked:
        raise InputError("\n".join(printable(f"Cannot verify {each}") for each in unchecked))
    if differing:
        raise Exit(1)

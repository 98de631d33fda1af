"""`ris-gym sweep`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_gym.core.errors import InputError


def run(
    file: Annotated[Path, Argument(help="The sweep, in TOML.")],
    jobs: Annotated[int, Option(min=1, help="How many local cores to use.")] = 1,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler, as tcp://HOST:PORT.")] = None,
    out: Annotated[Path | None, Option(help="The CSV to write; default beside FILE.")] = None,
) -> None:
    """Evaluate a grid of agents and settings, training where needed. Run it again to resume."""
    from ris_eval.result import Failure
    from ris_eval.sweeps.runner import sweep
    from ris_eval.text import printable

    table, outcomes = sweep(file, jobs, scheduler, out, progress=True)
    failures = [each for each in outcomes if isinstance(each, Failure)]
    if len(failures) == len(outcomes):
        raise InputError(printable(f"No point gave a result. The first: {failures[0].failure}"))
    for each in failures:
        print(printable(f"Failed: {each.agent} on {each.task}: {each.failure}"), file=sys.stderr)
    print(f"{table}: {len(outcomes)} points, {len(failures)} failed")

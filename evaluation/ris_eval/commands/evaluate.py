"""`ris-gym evaluate`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options
from ris_gym.errors import InputError


def run(
    agent: Annotated[str, Argument(help="A name, file.py:Class, module:Class or a checkpoint.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    assumed_scenario: Annotated[
        str | None, Option(help="What the agent and the estimator take the scenario to be.")
    ] = None,
    episodes: options.Episodes = None,
    seed: options.Seed = 0,
    codebook: Annotated[str | None, Option(help="A kind or file, as the shared codebook.")] = None,
    codebook_size: options.CodebookSize = None,
    estimator: Annotated[str | None, Option(help="An estimator, in place of the agent's.")] = None,
    split: Annotated[str, Option(help="Tune on validation, and report on test.")] = "test",
    transfer: Annotated[
        bool, Option("--transfer", help="Admit a checkpoint from another scenario.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the whole result as JSON.")] = False,
) -> None:
    """Run one agent on one task."""
    from ris_eval.failures import describe_failure
    from ris_eval.runner import evaluate
    from ris_eval.tables import HEADER, caption, print_table, ranked_rows

    chosen = options.chosen_task(task, scenario, fields)
    try:
        with redirect_stdout(sys.stderr):  # whatever the agent prints is not part of the result
            result = evaluate(
                agent,
                chosen,
                episodes,
                seed,
                assumed_scenario=assumed_scenario,
                codebook=codebook,
                codebook_size=codebook_size,
                estimator=estimator,
                split=split,
                transfer=transfer,
            )
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{agent} failed with {describe_failure(error)}") from error
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        print_table(caption(result), HEADER, ranked_rows([result]), numeric=True)

"""`ris-gym evaluate`."""

import json
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options


def run(
    agent: Annotated[str, Argument(help="A name, file.py:Class, module:Class or a checkpoint.")],
    task: options.TaskName = None,
    scenario: options.ScenarioName = None,
    fields: options.Fields = None,
    assumed_scenario: options.AssumedScenario = None,
    folds: options.Folds = None,
    episodes: options.Episodes = None,
    seed: options.Seed = 0,
    codebook: options.CodebookName = None,
    codebook_size: options.CodebookSize = None,
    estimator: Annotated[str | None, Option(help="An estimator, in place of the agent's.")] = None,
    split: Annotated[str, Option(help="Tune on validation, and report on test.")] = "test",
    transfer: Annotated[
        bool, Option("--transfer", help="Admit a checkpoint from another scenario.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print the whole result as JSON.")] = False,
) -> None:
    """Run one agent on one task."""
    from ris_eval.failures import agent_errors
    from ris_eval.pages import print_board
    from ris_eval.ranking import Board
    from ris_eval.records import to_record
    from ris_eval.runner import evaluate

    chosen = options.chosen_task(task, scenario, fields, folds)
    with agent_errors(agent):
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
    if as_json:
        print(json.dumps(to_record(result)))
    else:
        print_board(Board(result.task, [result]))

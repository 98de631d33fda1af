"""`ris-gym locate`."""

import csv
import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options
from ris_gym.core.errors import InputError

_ADVICE = {
    "no signal": "Those with no signal may be noise alone.",
    "poor fit": "For a poor fit, check the geometry, the codebook, and that the pilots are divided "
    "by σ.",
    "ambiguous": "Ambiguous ones fit several places, and need more pilots or more power.",
}


def run(
    pilots_file: Annotated[Path, Argument(help="Measured pilots: .npz, .mat or .csv.")],
    scenario: Annotated[str, Option(help="A name, a TOML file, or recorded channels.")],
    fields: options.Fields = None,
    estimator: Annotated[str, Option(help="An estimator from `ris-gym list`.")] = "default",
    codebook: Annotated[str | None, Option(help="The kind or file that a CSV indexes.")] = None,
    codebook_size: options.CodebookSize = None,
    index_base: Annotated[int | None, Option(help="A CSV's first codeword: 0 or 1.")] = None,
    layout: Annotated[
        str | None, Option(help="For arrays that fit either way: rows, or columns if transposed.")
    ] = None,
    calibrated: Annotated[
        bool, Option("--calibrated", help="The radio has the scenario's phase reference and level.")
    ] = False,
    paper_model: Annotated[
        bool, Option("--paper-model", help="Admit the family far-field, for simulated pilots.")
    ] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Find the position, and its uncertainty, of each fix in a file of pilots."""
    from ris_eval.locating import locate_file
    from ris_eval.tables import print_table
    from ris_eval.text import plain_cell

    if as_json and as_csv:
        raise InputError("Expected one of --json and --csv, not both.")
    found = locate_file(
        pilots_file,
        options.chosen_task(None, scenario, fields).scenario,
        estimator,
        calibrated=calibrated,
        paper_model=paper_model,
        codebook=codebook,
        codebook_size=codebook_size,
        index_base=index_base,
        layout=layout,
    )
    columns = (found.fixes, *found.estimates.T, found.uncertainty_m, found.misfit, found.flags)
    axes = ("x_m", "y_m", "z_m")[: found.estimates.shape[1]]
    header = ("fix", *axes, "uncertainty_m", "misfit", "flag")
    rows = list(zip(*columns, strict=True))
    if as_json:
        print(json.dumps(found.to_dict()))
    elif as_csv:
        cells = [(plain_cell(fix), *rest) for fix, *rest in rows]
        csv.writer(sys.stdout, lineterminator="\n").writerows([header, *cells])
    else:
        digits = 6 if found.uncertainty_m.min() < 1e-3 else 3
        shown = [
            (fix, *(f"{metres:.{digits}f}" for metres in lengths), f"{misfit:.3g}", flag)
            for fix, *lengths, misfit, flag in rows
        ]
        print_table(str(pilots_file), header, shown, numeric=header)
    if flagged := sum(map(bool, found.flags)):
        advice = [text for flag, text in _ADVICE.items() if flag in found.flags]
        if found.likely_cause:
            advice = [f"The likely cause is that {found.likely_cause}."]
        warning = f"{flagged} of {len(rows)} fixes are flagged: do not trust their positions."
        print(warning, *advice, file=sys.stderr)

"""`ris-gym figures`."""

from pathlib import Path
from typing import Annotated

from typer import Option


def run(
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("figures"),
    data: Annotated[
        Path | None, Option(help="A folder of sweep results, in place of the package's.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace figures in --out.")] = False,
) -> None:
    """Draw the papers' figures and ours, as PNG and PDF."""
    from ris_gym.core.extras import require

    require("plots", "ris-gym figures")
    from ris_eval.figures.catalog import write_figures

    for path in write_figures(out, data, overwrite):
        print(path)

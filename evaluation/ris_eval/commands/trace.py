"""`ris-gym trace`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ris_eval.commands import options


def run(
    scene: Annotated[str, Argument(help="One of Sionna's scenes, empty, or a Mitsuba XML file.")],
    scenario: Annotated[str, Option(help="A geometric scenario, in the scene's coordinates.")],
    users: Annotated[int, Option(help="How many to draw over the scenario's area.")],
    out: Annotated[Path, Option(help="The .npz file to write.")],
    fields: options.Fields = None,
    seed: Annotated[int, Option(min=0, help="Decides where the users are.")] = 0,
    depth: Annotated[int | None, Option(help="The most bounces in one hop; default 3.")] = None,
    rays: Annotated[int | None, Option(help="From each source; default 20,000.")] = None,
    chunk: Annotated[int | None, Option(help="Users to trace at once; default 100.")] = None,
) -> None:
    """Ray-trace a site with Sionna RT, and save its channels. Run it again to resume."""
    from ris_eval.progress import progress_bar
    from ris_gym.families.tracing.run import trace

    site = options.chosen_task(None, scenario, fields).scenario
    settings = {"depth": depth, "rays": rays, "chunk": chunk}
    given = {name: value for name, value in settings.items() if value is not None}
    with progress_bar(f"{site.name} in {scene}", users, True) as show:
        traced = trace(scene, site, users, out, seed=seed, show=show, **given)
    if traced.is_bs_walled_in:
        print("The BS is inside a building, so all its paths cross a wall.", file=sys.stderr)
    if traced.resumed:
        print(f"Resumed after {traced.resumed:,} users.", file=sys.stderr)
    print(
        f"{out}: {traced.kept:,} of {users:,} users. Left out: {traced.indoors:,} inside "
        f"buildings, and {traced.unreached:,} that no path reaches."
    )

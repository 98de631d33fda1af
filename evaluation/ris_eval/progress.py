"""Progress bars, on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress as rich_progress
from rich.console import Console

from ris_eval.text import printable


@contextmanager
def progress_bar(title: str, total: float, visible: bool | None) -> Iterator[Callable[..., None]]:
    """Yields `show(completed, note="")`. With `visible=None`, only a terminal gets a bar."""
    with rich_progress.Progress(
        rich_progress.TextColumn("{task.description}", markup=False),
        rich_progress.BarColumn(),
        rich_progress.TaskProgressColumn(),
        rich_progress.TimeRemainingColumn(elapsed_when_finished=True),
        rich_progress.TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        disable=not (sys.stderr.isatty() if visible is None else visible),
        redirect_stdout=False,
        refresh_per_second=4,
    ) as bar:
        row = bar.add_task(printable(title), total=total, note="")
        try:
            yield lambda completed, note="": bar.update(row, completed=completed, note=note)
        except BaseException:
            bar.update(row, visible=False)
            raise

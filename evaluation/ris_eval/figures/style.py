"""What all plots share: their size, marks that read in grey, legends, and saving."""

import io
import math
import textwrap
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ris_eval.text import printable
from ris_gym.core.errors import InputError
from ris_gym.core.extras import require
from ris_gym.core.storage import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

COLUMN_IN, PAGE_IN = 3.5, 7.16
"""The width of one column of an IEEE paper, and of both."""
MAX_LINES, MAX_PANELS = 40, 36
"""More than these cannot be told apart."""

# The three lengths have no common factor, so no two lines of a plot have the same marker and dash.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#000000", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "os^Dv*PX<>h"
_DASHES = ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 2)))
BOUND_STYLE: dict[str, Any] = {"color": "0.25", "linestyle": ":", "linewidth": 1.3}

_LETTERS_PER_IN = 18
_LINE_IN = 0.15
_NO_DATES = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "eps": {}, "png": {}}


@contextmanager
def paper_figure(width_in: float, title: str | None = None) -> Iterator["Figure"]:
    """A new figure in the style of a paper. Draw on it inside the `with`."""
    require("plots", "Plotting")
    import matplotlib

    from ris_eval.figures.paper import STYLE, PaperFigure

    if not 2 <= width_in <= 30:
        raise InputError(f"Expected a width from 2 to 30 inches, got {width_in}.")
    with matplotlib.rc_context(STYLE):
        figure = PaperFigure((width_in, min(0.7 * width_in, 3.4)), layout="compressed")
        yield figure
        if title:
            heading = figure.suptitle(literal(title, 0.85 * width_in))
            _grow(figure, heading.get_text())


def _grow(figure: "Figure", text: str) -> None:
    """Make room for these lines, so that they do not take it from the axes."""
    figure.set_figheight(figure.get_figheight() + _LINE_IN * (1 + text.count("\n")))


def literal(text: str, width_in: float = COLUMN_IN) -> str:
    """A user's text for matplotlib, which would read $…$ as mathematics, wrapped to a width."""
    letters = max(8, int(width_in * _LETTERS_PER_IN))
    return textwrap.fill(printable(text), letters, max_lines=4).replace("$", r"\$")


def line_style(index: int) -> dict[str, Any]:
    """Each line differs in marker or dash as well as in colour."""
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "linestyle": _DASHES[index % len(_DASHES)],
        "markerfacecolor": "none" if index % 2 else _COLOURS[index % len(_COLOURS)],
    }


def check_count(count: int, limit: int, things: str) -> None:
    """Refuse a plot that nobody could read."""
    if count > limit:
        raise InputError(
            f"That would be {count:,} {things}, and one plot has at most {limit}. Keep fewer with "
            "--task, --agent or --where (in Python, `where`)."
        )


def add_legend(figure: "Figure", handles: Mapping[str, Any]) -> None:
    """A legend below the axes, where it hides nothing, in as many columns as fit."""
    sample_in, width_in = 0.55, figure.get_figwidth()
    names = [literal(name, 0.85 * width_in - sample_in) for name in handles]
    widest_in = sample_in + max(map(len, names)) / _LETTERS_PER_IN
    columns = max(1, min(len(names), int(width_in / widest_in)))
    # Names are set afterwards, because matplotlib would drop one that starts with an underscore.
    legend = figure.legend(
        handles.values(), ["name"] * len(names), loc="outside lower center", ncols=columns
    )
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set_text(name)
    _grow(figure, "\n".join(names[: math.ceil(len(names) / columns)] if columns > 1 else names))


def plain_log_ticks(axis: "Axis") -> None:
    """Label a short logarithmic axis 1, 2, 5, 10, where matplotlib would write 2 × 10⁰."""
    from matplotlib import ticker

    low, high = axis.get_view_interval()
    if high / low > 300 or low < 1e-3:
        return
    steps = (1, 2, 5) if high / low > 15 else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(
        ticker.LogLocator(subs=steps) if high / low > 3 else ticker.AutoLocator()
    )
    axis.set_major_formatter(ticker.FormatStrFormatter("%g"))
    axis.set_minor_formatter(ticker.NullFormatter())


def map_panels(
    figure: "Figure", count: int, size_m: Any, columns: int | None = None
) -> list["Axes"]:
    """`count` axes for maps of `size_m` (along x, along y), with room for a colour bar."""
    check_count(count, MAX_PANELS, "panels")
    aspect, room_in = float(np.clip(size_m[1] / size_m[0], 0.2, 5)), figure.get_figwidth() - 1.1
    if columns is None:  # about as tall as one column is wide
        fitting = math.sqrt(count * aspect * room_in / COLUMN_IN)
        columns = math.ceil(count / math.ceil(count / min(count, math.ceil(fitting))))
    rows = math.ceil(count / columns)
    figure.set_figheight(0.45 + rows * (min(3, aspect * (room_in / columns - 0.08)) + 0.3))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    for index, axes in enumerate(grid.flat):
        is_lowest, is_first = index + columns >= count, index % columns == 0
        axes.set(aspect="equal", xlabel="x (m)" * is_lowest, ylabel="y (m)" * is_first)
        axes.tick_params(labelbottom=is_lowest)
        axes.locator_params(nbins=4)
        if index >= count:
            axes.remove()
    return list(grid.flat[:count])


def check_destination(path: Path, overwrite: bool) -> None:
    """Refuse a file that `save_figure` would, before the work of drawing."""
    if path.suffix.lower()[1:] not in _NO_DATES:
        raise InputError(f"Expected --out to end in .pdf, .svg, .eps or .png, got {path}.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists. Choose another --out, or pass --overwrite.")


def save_figure(figure: "Figure", path: Path, overwrite: bool = False) -> None:
    """Write the whole file or nothing, in the format that its suffix names."""
    check_destination(path, overwrite)
    picture, kind = io.BytesIO(), path.suffix.lower()[1:]
    figure.savefig(picture, format=kind, metadata=_NO_DATES[kind])
    write_atomically(path, picture.getvalue(), overwrite)

"""A matplotlib figure that is saved as a journal wants it, whoever saves it."""

from typing import Any

import matplotlib
from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    # STIX matches the Times of IEEE's templates, and comes with matplotlib.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "mathtext.fontset": "stix",
    "text.usetex": False,
    "text.parse_math": True,
    "font.size": 8,
    "axes.titlesize": 8,
    "figure.titlesize": 9,
    "figure.labelsize": 8,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.8,
    "grid.color": "0.88",
    "grid.linewidth": 0.5,
    "legend.frameon": False,
    "legend.handlelength": 3,
    "legend.columnspacing": 1.2,
    "legend.labelspacing": 0.3,
    "image.cmap": "viridis",  # its lightness rises evenly, so it reads in grey
    # matplotlib's default is Type 3 fonts, which IEEE's PDF check refuses.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
    "svg.hashsalt": "ris-gym",  # the same figure gives the same file
    "savefig.dpi": 300,
}


class PaperFigure(Figure):
    """Fonts are embedded when a figure is saved, so `STYLE` must hold then too."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with matplotlib.rc_context(STYLE):
            super().savefig(*arguments, **options)

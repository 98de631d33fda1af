"""Every figure by name, and writing them."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from ris_eval.figures import radio_maps, room
from ris_eval.figures.curves import plot_curve
from ris_eval.figures.sources import PACKAGED, Finder, find_table
from ris_eval.figures.style import save_figure
from ris_eval.sheets import number, read_csv
from ris_gym.core.errors import InputError


def _curves(sweep: str, x: str, setting: str) -> Callable[[Finder], Figure]:
    def draw(find: Finder) -> Figure:
        path, name = find(f"{sweep}.csv"), "training_episodes"
        budgets = [number(row, name) for row in read_csv(path).rows if row.get(name)]
        trained = f"; trained on up to {max(budgets):,.0f} episodes" if budgets else ""
        return plot_curve(path, x, title=setting + trained)

    return draw


FIGURES: dict[str, Callable[[Finder], Figure]] = {
    "a05-pilots": _curves("pilots-siso", "pilots", "siso, 25 dBm"),
    "a06-power": _curves("power", "power_dbm", "siso, 6 pilots"),
    "a07-codebook-size": _curves("codebook-size", "max_codewords", "siso, 35 dBm"),
    "a08-quantisation": lambda find: radio_maps.quantisation(),
    "a10-pilots": _curves("pilots-miso", "pilots", "miso-2ris, 25 dBm"),
    "a11-surfaces": _curves("surfaces", "surface_count", "8 antennas, 6 pilots"),
    "a12-radio-maps": lambda find: radio_maps.surfaces(),
    "b-heat-maps": room.heat_maps,
    "b-histograms": room.histograms,
    "b-percentiles": room.percentile_curves,
    "b-table-2": room.table_2,
    "b-table-3": room.table_3,
    "control-bits": _curves("control-bits", "control_bits", "siso"),
}
"""Those with `a` carry the numbers of arXiv:2503.19046, and those with `b` follow 2405.01928."""

_FORMATS = ("png", "pdf")


def write_figures(out: Path, data: Path | None = None, overwrite: bool = False) -> Iterator[Path]:
    """Draw from the sweep results in `data`, or else the package's, and yield each file."""
    paths = {name: [out / f"{name}.{suffix}" for suffix in _FORMATS] for name in FIGURES}
    if not overwrite and any(path.exists() for pair in paths.values() for path in pair):
        raise InputError(f"{out} already holds figures. Choose another --out, or pass --overwrite.")
    if data is not None and not any((data / each.name).exists() for each in PACKAGED.glob("*.csv")):
        raise InputError(f"{data}: no such file in it as any of the package's sweeps writes.")
    figures = {name: draw(partial(find_table, data)) for name, draw in FIGURES.items()}
    for name, figure in figures.items():
        for path in paths[name]:
            save_figure(figure, path, overwrite)
            yield path

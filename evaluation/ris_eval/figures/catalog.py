"""Every figure by name, and writing them."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from ris_eval.figures import radio_maps, room
from ris_eval.figures.curves import curves
from ris_eval.figures.sources import PACKAGED, Sources, find_table
from ris_gym.core.errors import InputError
from ris_gym.core.storage import write_atomically


def _curves(sweep: str, key: str, label: str, title: str) -> Callable[[Sources], Figure]:
    log_x = key in ("max_codewords", "control_bits")
    return lambda find: curves(find(f"{sweep}.csv"), key, label, title, log_x)


FIGURES: dict[str, Callable[[Sources], Figure]] = {
    "a05-pilots": _curves("pilots-siso", "pilots", "pilots", "siso, 25 dBm"),
    "a06-power": _curves("power", "power_dbm", "transmit power (dBm)", "siso, 6 pilots"),
    "a07-codebook-size": _curves("codebook-size", "max_codewords", "codewords", "siso, 35 dBm"),
    "a08-quantisation": lambda find: radio_maps.quantisation(),
    "a10-pilots": _curves("pilots-miso", "pilots", "pilots", "miso-2ris, 25 dBm"),
    "a11-surfaces": _curves("surfaces", "surface_count", "surfaces", "8 antennas, 6 pilots"),
    "a12-radio-maps": lambda find: radio_maps.surfaces(),
    "b-heat-maps": room.heat_maps,
    "b-histograms": room.histograms,
    "b-percentiles": room.percentile_curves,
    "b-table-2": room.table_2,
    "b-table-3": room.table_3,
    "control-bits": _curves("control-bits", "control_bits", "control bits an episode", "siso"),
}
"""Those with `a` carry the numbers of arXiv:2503.19046, and those with `b` follow 2405.01928."""

_FORMATS = {"png": {"Software": None}, "pdf": {"CreationDate": None}}


def write_figures(out: Path, data: Path | None = None, overwrite: bool = False) -> Iterator[Path]:
    """Draw from the sweep results in `data`, or else the package's, and yield each file."""
    paths = {name: [out / f"{name}.{suffix}" for suffix in _FORMATS] for name in FIGURES}
    if not overwrite and any(path.exists() for pair in paths.values() for path in pair):
        raise InputError(f"{out} already holds figures. Choose another --out, or pass --overwrite.")
    if data is not None and not any((data / each.name).exists() for each in PACKAGED.glob("*.csv")):
        raise InputError(f"{data}: no such file in it as any of the package's sweeps writes.")
    figures = {name: draw(partial(find_table, data)) for name, draw in FIGURES.items()}
    for name, figure in figures.items():
        for path, (suffix, metadata) in zip(paths[name], _FORMATS.items(), strict=True):
            picture = io.BytesIO()
            figure.savefig(picture, format=suffix, dpi=120, metadata=metadata)
            write_atomically(path, picture.getvalue(), overwrite)
            yield path

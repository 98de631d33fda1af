"""What can be said of a result, and the cells of a board, wherever they are shown."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ris_eval.ranking import BOUND, CRITERIA, Board, Place, Standing, label, rewards
from ris_eval.result import Result
from ris_eval.statistics import Interval, mean_interval

RANKS = (
    "Every ranked agent on a task plays the same episodes, and each pair is compared episode by "
    "episode. Agents share a rank, marked =, if the 95% interval of their difference holds 0. A "
    "rank covers one training run: training again with another seed may change it."
)
LEGEND = (
    f"{RANKS} # is the rank in the track. Errors are in metres, with 95% intervals. Reward is 1 "
    "for an exact fix, and about 0 for a blind guess. × bound is the RMSE over the bound. Rescored "
    "is the RMSE of the task's estimator on the agent's pilots. Bits (on the control link) and "
    "time are for one episode."
)


def metres(value: float) -> str:
    """Millimetres where they say enough, and otherwise two digits. 0.00995 rounds to 0.010."""
    return f"{value:.3f}" if value >= 0.00995 or value == 0 else f"{value:.1e}"


class Quantity(NamedTuple):
    """A number that a result may have."""

    title: str
    unit: str
    meaning: str
    of: Callable[[Result], Interval | float | None]
    form: Callable[[float], str] = metres
    scale: float = 1
    """The size of `unit` in the unit that files use: 0.001 for milliseconds."""

    @property
    def heading(self) -> str:
        return f"{self.title} ({self.unit})" if self.unit else self.title

    def text(self, value: float) -> str:
        """`value`, which is in the unit of files, as it is shown."""
        if math.isinf(value):
            return "∞" if value > 0 else "−∞"
        return self.form(value / self.scale)


def _error(name: str, title: str, meaning: str) -> Quantity:
    return Quantity(title, "m", meaning, lambda result: result.intervals.get(name))


def _reward(result: Result) -> Interval | None:
    if result.rates is not None:
        return None
    interval = mean_interval(rewards(result), result.groups)
    return interval._replace(high=min(interval.high, 1))


def _over_bound(result: Result) -> float | None:
    return result.rmse_m / result.bound_rmse_m if result.bound_rmse_m else None


QUANTITIES = {
    "reward": Quantity(
        "Reward",
        "",
        "The mean reward. An exact fix earns 1, an error like a blind guess's earns 0, and between "
        "them it falls with the logarithm of the error. So a few lost users do not decide it.",
        _reward,
        "{:.4f}".format,
    ),
    "rate": Quantity(
        "Rate",
        "bit/s/Hz",
        "The mean data rate under the agent's beam.",
        lambda result: result.intervals.get("rate"),
        "{:.3f}".format,
    ),
    "rate_share": Quantity(
        "Of genie",
        "%",
        "The mean rate as a share of the genie's, who knows the channel.",
        lambda result: result.intervals.get("rate_share"),
        "{:.1f}".format,
        scale=0.01,
    ),
    "gain_db": Quantity(
        "Gain",
        "dB",
        "The mean received power under the agent's beam, over the noise.",
        lambda result: result.intervals.get("gain_db"),
        "{:.2f}".format,
    ),
    "rmse_m": _error(
        "rmse_m",
        "RMSE",
        "The root of the mean squared distance from the estimate to the user. Large errors "
        "weigh most.",
    ),
    "mean_m": _error("mean_m", "Mean", "The mean distance from the estimate to the user."),
    "median_m": _error("median_m", "Median", "Half of the errors are smaller than this."),
    "p90_m": _error("p90_m", "90%", "Nine errors in ten are smaller than this."),
    "p99_m": _error("p99_m", "99%", "99 errors in 100 are smaller than this."),
    "over_bound": Quantity(
        "× bound",
        "",
        "The RMSE divided by the bound: the genie's RMSE where there is a genie, and otherwise the "
        "position error bound of the agent's own probes. Near 1, little is left to gain.",
        _over_bound,
        lambda ratio: format(ratio, ".1e" if ratio >= 1000 else ".2f"),
    ),
    "bound_rmse_m": Quantity(
        "Bound", "m", "The bound on the RMSE.", lambda result: result.bound_rmse_m
    ),
    "rescored_rmse_m": Quantity(
        "Rescored",
        "m",
        "The RMSE of the task's own estimator on this agent's pilots. It tells good probes from a "
        "good estimator.",
        lambda result: result.rescored_rmse_m,
    ),
    "control_bits": Quantity(
        "Bits",
        "",
        "The bits that are sent in one episode to tell the surfaces and antennas what to play.",
        lambda result: None if result.track == BOUND else result.control_bits,
        "{:,.0f}".format,
    ),
    "seconds_per_episode": Quantity(
        "Time",
        "ms",
        "The time for one episode: simulation, agent and estimator, without the set-up.",
        lambda result: result.seconds_per_episode,
        "{:.3f}".format,
        scale=1e-3,
    ),
    "training_seconds": Quantity(
        "Training",
        "min",
        "The processor time that training took. It is empty for an agent that needs none.",
        lambda result: result.training_seconds,
        "{:.1f}".format,
        scale=60,
    ),
    "episodes": Quantity(
        "Episodes",
        "",
        "How many users the figures cover. Each episode has a new user.",
        lambda result: result.episodes,
        "{:,.0f}".format,
    ),
}
"""By their names in files and in `--column`."""

WORDS = {
    "task": "Task",
    "track": "Track",
    "rank": "#",
    "agent": "Agent",
    "overall": "Overall",
    "note": "Note",
    "failure": "Failure",
}
"""The headings of the columns that are not quantities."""

SETTINGS = {
    "pilots": "pilots",
    "power_dbm": "transmit power (dBm)",
    "noise_dbm": "noise power (dBm)",
    "snr_db": "SNR (dB)",
    "max_codewords": "codewords",
    "codebook_size": "shared codewords",
    "surface_count": "surfaces",
    "rician_factor": "Rician factor",
}
"""The words for the settings that are swept most often."""


def heading(name: str) -> str:
    """A column's title with its unit. One that is not ours keeps its name."""
    if name in SETTINGS:
        return SETTINGS[name][0].upper() + SETTINGS[name][1:]
    return QUANTITIES[name].heading if name in QUANTITIES else WORDS.get(name, name)


def is_numeric(name: str) -> bool:
    """Whether a board's column is set flush right."""
    return name in (*QUANTITIES, "rank", "overall")


class Cell(NamedTuple):
    """One entry of a table."""

    text: str = ""
    order: float | None = None
    """What a number sorts by."""
    interval: str = ""

    @property
    def with_interval(self) -> str:
        return f"{self.text} {self.interval}" if self.interval else self.text


def number_cell(name: str, value: Interval | float | None) -> Cell:
    """The cell of one of the `QUANTITIES`."""
    text = QUANTITIES[name].text
    if isinstance(value, Interval):
        return Cell(text(value.value), value.value, f"[{text(value.low)}, {text(value.high)}]")
    return Cell() if value is None else Cell(text(value), value)


def shown_quantities(board: Board) -> list[str]:
    """The ranking figure, and then the other quantities that some result has."""
    hidden = ("reward", "bound_rmse_m")  # the one is shown where it ranks, the other as a ratio
    names = dict.fromkeys([board.ranked_by, *(name for name in QUANTITIES if name not in hidden)])
    results = [each.result for each in board.standings()]
    return [name for name in names if any(QUANTITIES[name].of(x) is not None for x in results)]


def cells(standing: Standing) -> dict[str, Cell]:
    """Every cell of one row of a board, by its column's name."""
    result = standing.result
    return {
        "track": Cell(result.track),
        "rank": _place_cell(standing.place),
        "agent": Cell(label(result)),
        "overall": _place_cell(standing.overall),
        **{name: number_cell(name, each.of(result)) for name, each in QUANTITIES.items()},
        "note": Cell(standing.note),
    }


def _place_cell(place: Place | None) -> Cell:
    return Cell(str(place), place.rank) if place else Cell()


def verdict(board: Board) -> str:
    """Who is best on a board, in a sentence. With fewer than two agents there is nothing to say."""
    if sum(each.place is not None for each in board.standings()) < 2:
        return ""
    quantity, names = QUANTITIES[board.ranked_by], [label(each.result) for each in board.best()]
    figure = cells(board.best()[0])[board.ranked_by].text
    tie = f", tied with {', '.join(names[1:])}" if names[1:] else ""
    said = f"{CRITERIA[board.ranked_by].name} {figure} {quantity.unit}".strip()
    return f"Best: {names[0]} ({said}){tie}."

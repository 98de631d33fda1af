"""Running a saved result again, and telling rounding from a forgery.

Another processor rounds differently. That tips near ties between codewords, and agents that descend
or search amplify it until most episodes change. But rounding favours neither run, and it only
changes episodes that are sensitive to it. A result differs if it breaks either rule. If an agent
builds its codebook in a way that is itself sensitive, then so is every episode.

An episode's "error" is here its `Result.outcomes`: the RMS over its frames, or else its rate.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ris_agents.registry import AGENTS, split_name
from ris_eval.folds import CrossValidation
from ris_eval.result import Origin, Result
from ris_eval.runner import Evaluation, set_up
from ris_eval.tasks import TASKS, Task
from ris_gym.core.errors import InputError

TOLERANCE = 2e-3
"""Two errors match if they differ by less than this share, or by a nanometre."""
FALSE_ALARMS = 1e-6
"""The chance that one of the paired tests rejects an honest result."""
MOST_GAIN = 0.05
"""The share of the squared error that episodes may gain which are not sensitive to rounding."""
_ENOUGH, _ENOUGH_IF_MOST_DIFFER = 256, 1024
"""Episodes with which the paired tests see a gain of 10%, for every built-in agent."""
_SUSPECTS, _NUDGES, _NUDGE = 8, 6, 1e-5
"""So many episodes are each played so often, with the user moved by this share of the area."""
_NUDGE_DB, _OTHER_CODEWORD = 1e-4, 0.01
"""A set-up is sensitive if so little more power moves a codeword's entry by so much."""
_REFERENCES = ("rescored_rmse_m", "bound_rmse_m")
_LIMITS = ("max_codewords", "max_bs_codewords", "evaluations")


class Verdict(NamedTuple):
    agrees: bool
    explanation: str


def verify(saved: Result, agent: str | None = None, episodes: int | None = None) -> Verdict:
    """Play the first `episodes` (by default all) again, and more if those leave doubt.

    `agent` stands for one that is not built in.
    """
    agent = _agent_to_run(saved, agent)
    if (standard := TASKS.get(saved.task)) and _is_changed(saved, standard):
        return Verdict(False, f"it is not a run of version {standard.version} of {saved.task!r}")
    evaluation, count = _set_up(saved, agent), min(saved.episodes, episodes or saved.episodes)
    while True:
        whole = count == saved.episodes
        references = whole and any(getattr(saved, name) for name in _REFERENCES)
        again = evaluation.run(count, _pinned(saved), references)
        if name := _misstated(saved, again, references):
            return Verdict(False, f"its {name} is {getattr(again, name)}, not as saved")
        errors = saved.outcomes[:count]
        share = _matching(again.outcomes, errors).mean()
        objection = _one_sided(errors, again.outcomes, "errors" if saved.rates is None else "rates")
        objection = objection or _details_differ(saved, again)
        enough = share == 1 or count >= (_ENOUGH if share > 0.25 else _ENOUGH_IF_MOST_DIFFER)
        if objection:
            break
        if whole or enough:
            objection = _not_rounding(errors, again, evaluation)
            if objection and _codebook_explains(saved, again, agent, evaluation):
                objection = None
            if whole or not objection:
                break
        count = min(saved.episodes, max(_ENOUGH, 4 * count))

    text = f"RMSE {math.sqrt(np.mean(errors**2)):.5g} m saved, {again.rmse_m:.5g} m now; "
    if saved.rates is not None:
        text = f"rate {errors.mean():.5g} bit/s/Hz saved, {again.rate:.5g} now; "
    text += f"{share:.1%} of {count:,} episodes match"
    if objection:
        text += f"; {objection}"
    elif share < 1:
        text += ", and the rest differ as rounding would"
    if saved.fingerprint and saved.fingerprint != again.fingerprint and objection:
        text += "; the agent's or the codebook's files are not those that made it"
    if objection and again.versions != saved.versions:
        text += "; it was made with " + ", ".join(map(" ".join, saved.versions.items()))
    return Verdict(not objection, text)


def replayed_estimates(saved: Result) -> np.ndarray:
    """The estimates that a file left out. An episode that now gives another error gets NaN."""
    if saved.agent not in (*AGENTS, "genie") or saved.request.objects:
        raise InputError(
            "This result was saved without its estimates, and only a built-in agent is run again "
            f"for them. Evaluate {saved.agent} anew."
        )
    again = _set_up(saved, saved.agent).run(saved.episodes, _pinned(saved))
    return np.where(_matching(again.errors_m, saved.errors_m)[..., None], again.estimates, np.nan)


def _agent_to_run(saved: Result, given: str | None) -> str:
    objects = saved.request.objects
    if saved.agent in (*AGENTS, "genie") and "agent" not in objects:
        given = None
    if missing := [name for name in objects if name != "agent" or given is None]:
        hint = " Name it with --agent." * (missing == ["agent"])
        raise InputError(f"Its {' and '.join(missing)} was a Python object, not a name.{hint}")
    if given is None and split_name(saved.agent)[1]:
        raise InputError(
            f"Its agent is the code {saved.agent!r}, which a file cannot make this command run. "
            "If you trust it, name it with --agent."
        )
    return given or saved.agent


def _set_up(saved: Result, agent: str, **changes: Any) -> Evaluation | CrossValidation:
    limits = saved.request.model_dump(include={*_LIMITS})
    options = saved.request.model_dump(exclude={*_LIMITS, "positions", "objects"}) | changes
    task = Task(saved.task, saved.scenario, "saved", **limits)
    return set_up(agent, task, saved.seed, saved.split, **options)


def _pinned(saved: Result) -> np.ndarray | None:
    places = saved.request.positions
    return saved.scenario.area.checked(places) if places else None


def _is_changed(saved: Result, task: Task) -> bool:
    request = saved.request
    return (
        (saved.task_version, saved.scenario) != (task.version, task.scenario)
        or any(getattr(request, name) != getattr(task, name) for name in _LIMITS)
        or any(
            (request.assumed_scenario, request.codebook, request.codebook_size, request.positions)
        )
    )


def _misstated(saved: Result, again: Result, references: bool) -> str | None:
    """The first attribute, other than the errors, that is not as saved."""
    for name in ("track", "control_bits", "estimator", *Origin.model_fields):
        if getattr(saved, name) != getattr(again, name):
            return name
    if references:
        # Other probes move the references too, by about as much as they move the errors.
        changes = (again.outcomes**2 - saved.outcomes**2) / max(np.sum(again.outcomes**2), 1e-300)
        allowed = TOLERANCE + 2 * np.linalg.norm(changes)
        for name in _REFERENCES:
            claimed, found = getattr(saved, name), getattr(again, name) or 0
            if claimed and not math.isclose(claimed, found, rel_tol=allowed):
                return name
    return None


def _details_differ(saved: Result, again: Result) -> str | None:
    """An objection if episodes with the saved outcome differ in what stands beside it."""
    count = again.episodes
    same = np.flatnonzero(np.isclose(again.outcomes, saved.outcomes[:count], TOLERANCE / 20, 0))
    for name in ("errors_m", "gains", "genie_rates"):
        if (claimed := getattr(saved, name)) is not None and claimed.size and len(same):
            share = np.isclose(claimed[same], getattr(again, name)[same], 25 * TOLERANCE).mean()
            if share < 0.98 and (1 - share) * len(same) >= 1:
                return f"its {name} are not those of its episodes"
    return None


def _matching(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.abs(first - second) <= TOLERANCE * np.maximum(first, second) + 1e-9


def _one_sided(saved: np.ndarray, again: np.ndarray, name: str = "errors") -> str | None:
    """An objection if the errors that differ favour one run more than chance would.

    For an honest result, swapping an episode's two errors changes no probability. So each of these
    tests holds for any distribution and any number of episodes.
    """
    differ = ~_matching(saved, again)
    saved, again = saved[differ], again[differ]
    gains = again**2 - saved**2
    # Sign tests: one for each size of change, where a common factor stands out, and one for all.
    sizes = np.floor(np.log2(np.abs(again - saved) / np.maximum(again, saved)))
    for chosen in (*(gains[sizes == size] for size in np.unique(sizes)), gains):
        fewer = min(np.sum(chosen > 0), np.sum(chosen < 0))
        if 2 * special.bdtr(fewer, len(chosen), 0.5) < FALSE_ALARMS:
            return f"the saved {name} are {_word(np.sign(chosen).sum())} too often for rounding"
    # Hoeffding's bound on a sum with random signs sees changes that are large in one direction.
    if gains.sum() ** 2 > 2 * math.log(2 / FALSE_ALARMS) * np.sum(gains**2):
        return f"the saved {name} are {_word(gains.sum())} by too much for rounding"
    return None


def _word(gain: float) -> str:
    return "smaller" if gain > 0 else "larger"


def _not_rounding(
    saved: np.ndarray, again: Result, evaluation: Evaluation | CrossValidation
) -> str | None:
    """An objection if changes that matter are in episodes that a nudge leaves as they are."""
    differ = np.flatnonzero(~_matching(saved, again.outcomes))
    gains, allowed = again.outcomes**2 - saved**2, MOST_GAIN * np.sum(saved**2)
    suspects = differ[np.argsort(-np.abs(gains[differ]))][:_SUSPECTS]
    most_differ = len(differ) > max(1, len(saved) / 2)
    if not most_differ and abs(gains[suspects].sum()) <= allowed:
        return None
    steady = [
        int(each) for each in suspects if not _is_sensitive(each, saved[each], again, evaluation)
    ]
    if abs(gains[steady].sum()) > allowed or (most_differ and len(steady) == len(suspects)):
        return f"rounding does not explain episode {steady[0]}"
    return None


def _codebook_explains(
    saved: Result, again: Result, agent: str, evaluation: Evaluation | CrossValidation
) -> bool:
    """Whether rounding may have given the agent another codebook, which changes any episode.

    That makes some of the saved errors larger and some smaller.
    """
    errors = saved.outcomes[: again.episodes]
    signs = np.sign(again.outcomes - errors)[~_matching(errors, again.outcomes)]
    if saved.track != "own codebook" or len(set(signs)) < 2:
        return False
    usual = evaluation.player.agent.problem  # type: ignore[union-attr]
    assumed = usual.scenario.model_copy(update={"power_dbm": usual.scenario.power_dbm + _NUDGE_DB})
    player = _set_up(saved, agent, assumed_scenario=assumed, transfer=True).player
    first, second = usual.codebook.ris, player.agent.problem.codebook.ris  # type: ignore[union-attr]
    return first.shape != second.shape or np.abs(first - second).max() > _OTHER_CODEWORD


def _is_sensitive(
    episode: int, saved_m: float, again: Result, evaluation: Evaluation | CrossValidation
) -> bool:
    """Whether the episode's error changes in another batch, with the user moved very slightly."""
    area, position = again.scenario.area, again.scenario.area.centre
    position = again.starts[episode] if again.scenario.has_position else position
    usual_m = again.outcomes[episode]
    noticeable_m = np.minimum(0.05 * usual_m, np.abs(saved_m - usual_m) / 4)
    steps = np.random.default_rng(0).normal(0, _NUDGE, (_NUDGES // 2, *position.shape)) * area.size
    player, number = evaluation.player_of(int(episode))
    for count, step in enumerate([*steps, *-steps], start=1):
        user = np.clip(position + step, area.low, area.high)
        if again.scenario.is_recorded:
            user = position
        users = np.repeat(user[None], count, axis=0)
        error = player.play(number, count, users).outcomes[0]
        if np.any(np.abs(error - usual_m) > noticeable_m):
            return True
    return False

"""`Controller`: any agent, pilot by pilot, on a real radio."""

import math
import os
from typing import Any, NamedTuple

import numpy as np

from ris_agents.planners.data_beam import with_data_beam
from ris_agents.registry import AgentLike, code_of, load_agent
from ris_agents.seating import seat
from ris_gym.agent import Problem, Step
from ris_gym.codebooks.actions import actions_for
from ris_gym.codebooks.loading import CodebookLike, load_codebook
from ris_gym.core.arrays import numeric, unit_modulus
from ris_gym.core.errors import InputError, UnsupportedTask, whole_number
from ris_gym.envs.observations import Observer
from ris_gym.envs.radio_log import RadioLog
from ris_gym.estimators import load_estimator, locate
from ris_gym.families.catalog import CODEWORD_LIMITS
from ris_gym.families.loading import ScenarioLike, load_scenario
from ris_gym.inference.diagnosis import TOO_FEW, diagnose, diagnose_track
from ris_gym.inference.point import Estimator, count_probes, fewest_probes
from ris_gym.inference.tracking import Tracker
from ris_gym.physics.family import channel_model, family_of
from ris_gym.physics.hardware import phase_levels, round_phases
from ris_gym.physics.history import History
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.probe import configuration_numbers
from ris_gym.physics.stream import EpisodeStream

UNCHECKED = "unchecked"
"""The flag of a fix whose channel model has no law to judge it by."""
_LOUDEST_DB = 250


class Probe(NamedTuple):
    """What the hardware is to set."""

    ris: np.ndarray
    """Each element's coefficient, of modulus 1 and rounded to `phase_bits`, (K, N)."""
    bs: np.ndarray
    """Each antenna's, (M,)."""
    indices: np.ndarray | None
    """Rows of `Controller.codebook`: the BS's if it has several antennas, then each surface's."""
    levels: np.ndarray | None
    """With `phase_bits`: the integers (K, N) whose phases are 2π · level / 2^`phase_bits`."""
    label: str | None = None
    """On a measured table from a CSV: the configuration's own name."""


class Fix(NamedTuple):
    """Where the user is, as `ris-gym locate` would report it."""

    position: np.ndarray
    """(D,), in metres."""
    uncertainty_m: float
    """The expected RMS error, if the scenario is right."""
    flag: str
    """Empty, or why the position must not be trusted."""


class Controller:
    """Asks an agent for each probe, takes the pilot that a radio heard, and estimates the position.

        for _ in range(controller.scenario.pilots):
            controller.hear(radio(controller.probe()))
        fix = controller.fix()

    If the scenario has several `frames`, repeat that for each, and the user is tracked. A call that
    is refused with an `InputError` changes nothing. The n-th episode plays and estimates as
    episode n of `evaluate` with the same `seed` does, if it hears the same pilots. On a
    survey it knows more: every position, unless `whole_survey=False`.

    `codebook`, `codebook_size`, `estimator` and `transfer` are as in `evaluate`, and `calibrated`
    and `paper_model` as in `locate_file`. `log` is a new CSV file, which `ris-gym locate` reads.
    Any further keyword is a scenario field.
    """

    _pending: tuple[Any, Any, Any] | None
    """The probe that awaits its pilot, as an environment decodes it."""
    _beam: Probe | None

    def __init__(
        self,
        agent: AgentLike,
        scenario: ScenarioLike,
        *,
        codebook: CodebookLike | None = None,
        codebook_size: int | None = None,
        estimator: str | Estimator | None = None,
        seed: int = 0,
        log: str | os.PathLike[str] | None = None,
        transfer: bool = False,
        calibrated: bool = False,
        paper_model: bool = False,
        **fields: Any,
    ) -> None:
        self.scenario = site = load_scenario(scenario, **fields).for_real_pilots()
        if site.unphysical and not paper_model:
            raise InputError(
                f"{site.unphysical}. For pilots that are simulated in that model, add "
                "paper_model=True."
            )
        if agent == "genie":
            raise UnsupportedTask("genie reads the true channel, so it cannot run on a radio.")
        self._stream, self._calibrated = EpisodeStream(site, "test", seed), calibrated
        shared, actor = load_codebook(codebook, site, codebook_size), load_agent(agent)
        space = actions_for(site, shared, ()).space
        limits = CODEWORD_LIMITS.get(site.name, (None, None))
        self._code = code_of(actor)
        with self._code.running():
            taken = seat(actor, Problem(site, shared, space, *limits, transfer), estimator)
            self._agent = with_data_beam(actor)
            self._estimator: Estimator | None = None
            if site.has_position:
                self._estimator = load_estimator(taken.resolved, site)
        if (codebook or codebook_size) and taken.codebook is not shared:
            raise UnsupportedTask("This agent does not play the shared codebook, so it takes none.")
        self.codebook = own = taken.codebook
        """What `Probe.indices` pick from. It is None for an agent that sets phases freely."""
        self._actions = actions_for(site, own, (1,))
        self._observer = Observer(site, actor.observation, self._actions.observed_size, (1,))
        self._log = None if log is None else RadioLog(log, site)
        self._episodes_begun, self._has_begun = 0, False
        self.reset(0)

    def reset(self, episode: int | None = None) -> None:
        """Forget the user, at any time. The next episode begins, unless `episode` names another."""
        if episode is None:
            episode = self.episode + self._has_begun
        self.episode: int = whole_number("the episode", episode, 0, 2**63 - 1)
        """Its number, which with the seed decides the agent's random choices."""
        self._episodes_begun += self._has_begun
        self._has_begun, self._rng = False, self._stream.randomness("agent", episode, 1)
        self._observation = self._observer.start()
        self._tracker: Tracker | None = None
        self._last_frame: Measurements | None = None
        self._begin_frame(0)

    @property
    def measurements(self) -> Measurements:
        """The probes and pilots of the current frame, as a batch of one."""
        return self._history.measurements()

    def probe(self) -> Probe:
        """What to set for the next pilot. After a frame's last pilot, the next frame begins."""
        if self._pending is not None:
            raise InputError("Expected hear() before the next probe(): the last one has no pilot.")
        if len(self._history.steps) == self.scenario.pilots:
            self._next_frame()
        self._pending, probe = self._act()
        self._probe = probe._replace(ris=probe.ris.copy(), bs=probe.bs.copy())
        return probe

    def hear(self, pilot: Any = None, *, power_dbm: Any = None) -> None:
        """Take the last probe's pilot over σ, or its tones (F,). A power may be given in dBm."""
        if self._pending is None:
            raise InputError("Expected probe() before hear(): each pilot needs a probe of its own.")
        heard, (ris, bs, observed) = self._checked(pilot, power_dbm), self._pending
        history = self._history
        if self._log is not None:
            frame = f"/{history.frame}" * (self.scenario.frames > 1)
            self._log.add(f"{self._episodes_begun}{frame}", heard, self._probe.ris, self._probe.bs)
        history.steps.append((ris, bs, heard))
        self._pending = None
        self._observation = self._observer.observe(len(history.steps) - 1, heard, observed, history)

    def fix(self) -> Fix:
        """The user's position, after the last pilot of a frame."""
        self._check_frame_is_heard("fix()")
        if self._estimator is None:
            raise UnsupportedTask(f"The users of {self.scenario.name!r} have no position.")
        estimates, heard, area = self._estimated(), self.measurements, self.scenario.area
        if family_of(self.scenario).law_type is None:
            return Fix(estimates[0].copy(), math.nan, UNCHECKED)
        if self._tracker is not None:
            verdict = diagnose_track(self._tracker, estimates)
        elif count_probes(heard, needed := fewest_probes(self._estimator, self.scenario)) < needed:
            return Fix(area.moments()[0], area.guess_rmse_m, TOO_FEW)
        else:
            verdict = diagnose(heard, self._calibrated, estimates)
        return Fix(estimates[0].copy(), float(verdict.uncertainty_m[0]), str(verdict.flags[0]))

    def beam(self) -> Probe:
        """With the rate objective: what to set for data, after the last pilot of a frame."""
        if not self.scenario.has_data_step:
            raise InputError('beam() needs a scenario with objective="rate".')
        self._check_frame_is_heard("beam()")
        if self._beam is None:
            self._beam = self._act()[1]
            self._observation = self._observer.after_data()
        return self._beam

    def _begin_frame(self, frame: int) -> None:
        self._history = History(self.scenario, 1, frame)
        self._pending = None
        self._estimates: np.ndarray | None = None
        self._beam = None

    def _next_frame(self) -> None:
        scenario, frame = self.scenario, self._history.frame + 1
        if frame == scenario.frames:
            raise InputError(
                "The episode has had all its pilots. Call fix(), and reset() for the next user. "
                "To go on tracking, set the field frames."
            )
        if scenario.has_data_step:
            self.beam()
        self._estimated()  # a tracking estimator needs every frame
        self._last_frame = self.measurements
        self._begin_frame(frame)

    def _act(self) -> tuple[tuple[Any, Any, Any], Probe]:
        """The agent's next action, as an environment decodes it and as the hardware sets it."""
        scenario, t, self._has_begun = self.scenario, len(self._history.steps), True
        step = Step(t, self._observation, self.measurements, self._rng, None, self._last_frame)
        with self._code.running():
            action = self._agent.act(step)
        ris, bs, _ = decoded = self._actions.decode(action)
        ris = unit_modulus(ris.astype(complex)).reshape(scenario.surface_count, -1)
        bs = np.ones(1, complex) if bs is None else unit_modulus(bs[0].astype(complex))
        indices = None if self.codebook is None else np.array(action, int).ravel()
        levels = None if scenario.phase_bits is None else phase_levels(ris, scenario.phase_bits)
        labels = channel_model(scenario).configuration_labels
        label = None if labels is None else labels[configuration_numbers(ris[0])]
        return decoded, Probe(round_phases(scenario, ris), bs, indices, levels, label)

    def _estimated(self) -> np.ndarray:
        """The frame's estimate (1, D). The estimator is run once for each frame."""
        if self._estimates is None and self._estimator is not None:
            scenario, heard = self.scenario, self.measurements
            rng = self._stream.randomness("estimator", self.episode, 1, heard.frame)
            with self._code.running():
                self._estimates = locate(self._estimator, heard, rng)
            if scenario.frames > 1 and family_of(scenario).law_type is not None:
                self._tracker = (self._tracker or Tracker(scenario, self._calibrated)).update(heard)
        return np.empty((1, 0)) if self._estimates is None else self._estimates

    def _check_frame_is_heard(self, call: str) -> None:
        if (heard := len(self._history.steps)) < self.scenario.pilots:
            raise InputError(
                f"Expected all {self.scenario.pilots} pilots before {call}, but {heard} were heard."
            )

    def _checked(self, pilot: Any, power_dbm: Any) -> np.ndarray:
        """The pilot as a batch of one, if this receiver could have reported it."""
        scenario, receiver = self.scenario, self.scenario.receiver
        if (pilot is None) == (power_dbm is None):
            raise InputError("Expected either a pilot or power_dbm.")
        values = numeric("the pilot", power_dbm if pilot is None else pilot)
        if values.shape not in (scenario.pilot_shape, (scenario.tones,)):
            expected = f"{scenario.tones} tones, ({scenario.tones},)"
            expected = expected if scenario.pilot_shape else "one number"
            raise InputError(f"Expected the pilot to be {expected}, got shape {values.shape}.")
        if pilot is None:
            if receiver.is_complex:
                raise InputError('power_dbm needs a scenario with measurement="power".')
            if values.imag.any() or not (values.real < _LOUDEST_DB).all():
                raise InputError(f"Expected real power_dbm below {_LOUDEST_DB}, got {values}.")
            values = 10 ** ((values.real.astype(float) - scenario.noise_dbm) / 10)
        receiver.check(values)
        if abs(receiver.amplitudes(values)).max() > 10 ** (_LOUDEST_DB / 20):
            raise InputError(f"Expected a pilot over σ, got one {_LOUDEST_DB} dB above the noise.")
        values = values.astype(complex) if receiver.is_complex else values.real.astype(float)
        return values.reshape(1, *scenario.pilot_shape)

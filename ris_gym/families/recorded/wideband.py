"""Fingerprints with several tones.

From one record to the next, every path takes another phase, so tones cannot be compared as they
are. Three things do carry over, and each gives a training record a cost:

- the delay profile of what is the same in every pilot, which is mostly the direct link;
- the surfaces' echo: its pattern over the pilots, and its delay against that profile;
- the level of that echo.

A record's likelihood is exp(−cost), at the best clock bias. The costs' weights are those under
which training records, each left out in turn, are located best.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from ris_gym.core.arrays import Array, chunks, power_of
from ris_gym.core.errors import UnsupportedTask
from ris_gym.core.randomness import derive_key
from ris_gym.families.geometric.echoes import delay_profile
from ris_gym.families.recorded.channel import RecordedModel
from ris_gym.families.surveys.belief import SurveyLaw
from ris_gym.physics.hardware import reflection, round_phases
from ris_gym.physics.law import Forecast, narrowed
from ris_gym.physics.measurements import Measurements
from ris_gym.physics.receiver import Fit, Receiver
from ris_gym.physics.scenario import Scenario
from ris_gym.physics.stream import EpisodeStream

_TRIALS = 96
"""How many left-out records the weights are fitted on."""
_PROFILE_RANGE = 1e-4
"""A delay profile is compared down to this share of its peak, where its side lobes begin."""
_CLOCK_WEIGHT = 0.05
"""Of the profile's cost beside the echo's, when the clock bias is chosen."""
_MISMATCH = 0.1
"""For planning: the share of an echo's power that the nearest record fails to predict."""


class _Costs(NamedTuple):
    """One episode's costs, each (records,) unless stated."""

    profile: np.ndarray
    echo: np.ndarray
    level: np.ndarray
    echo_energy: np.ndarray
    """What was heard beyond the noise, (1,)."""

    def total(self, weights: np.ndarray) -> np.ndarray:
        """The stronger an echo, the more of it a near record misses, so its cost is tempered."""
        echo = self.echo / (1 + weights[1] * self.echo_energy)
        return weights[0] * self.profile + echo + weights[2] * self.level


class WidebandLaw(SurveyLaw):
    """See the module. Each link of a record is kept as its strongest mode."""

    misfit_slack = 4.0
    model: RecordedModel

    def __init__(self, model: RecordedModel, receiver: Receiver) -> None:
        super().__init__(model, receiver.unreferenced())
        scenario, rows = self.scenario, model.records.rows["train"]
        self.candidates = model.survey_positions()
        parts = []
        for own in chunks(len(rows), scenario.probe_layout.coefficients * scenario.tones):
            direct, cascade = model.gains(rows[own])
            surfaces = np.split(cascade * (1 - scenario.failed_fraction), scenario.surface_count, 2)
            links = [direct, *(each.reshape(len(each), -1, scenario.tones) for each in surfaces)]
            parts.append([_strongest_mode(link) for link in links])
        self._modes, tones = (
            [np.concatenate([part[link][side] for part in parts]) for link in range(len(links))]
            for side in (0, 1)
        )
        self._tones = np.stack(tones)
        """Each link's gain on each tone, (1 + K, records, F)."""
        self._energies = power_of(self._tones).sum(axis=-1)
        self._profiles = _profile(self._tones)
        self.work = len(rows) * (4 * scenario.pilots * self._modes[1].shape[1] + 2000 * len(tones))
        self._weights, self.kernel_m, self._usual_cost = self._calibrated()

    def fit_candidates(self, heard: Measurements) -> Fit:
        costs = np.array([each.total(self._weights) for each in self._costs(heard)], float)
        samples = math.prod(heard.pilots.shape[1:])
        # The best record is taken to leave a little more than noise would.
        left = costs - costs.min(axis=1, keepdims=True) + samples + 4 * math.sqrt(samples)
        return Fit(-left, costs * (self.receiver.freedom(samples) / self._usual_cost))

    def forecast(self, heard: Measurements, positions: np.ndarray, slopes: bool) -> Forecast:
        if slopes:
            raise UnsupportedTask("Fingerprints with tones have no slopes to descend. Use bayes.")
        return narrowed(self._echoes_at(positions), self.model)

    def beam_power(self, ris: np.ndarray, bs: np.ndarray, positions: np.ndarray) -> np.ndarray:
        energies = self._echoes_at(positions[None]).energies(list(ris.swapaxes(0, 1)), bs)
        return energies[0].sum(axis=1) / self.scenario.tones

    def _echoes_at(self, positions: np.ndarray) -> "_EchoForecast":
        records = self.nearest_candidate(positions)
        links = zip(self._modes[1:], np.sqrt(self._energies[1:]), strict=True)
        modes = [(mode[records] * size[records][..., None]).mT for mode, size in links]
        return _EchoForecast(self.scenario, modes)

    def _costs(self, heard: Measurements) -> list[_Costs]:
        reflected, found, last = reflection(self.scenario, heard.ris), [], None
        for pilots, ris, bs in zip(heard.pilots, reflected, heard.bs, strict=True):
            if len(pilots) == 0:
                nothing = np.zeros(len(self.candidates))
                found.append(_Costs(nothing, nothing, nothing, np.zeros(1)))
                continue
            if last != (last := (ris.tobytes(), bs.tobytes())):  # a fixed schedule repeats them
                weights = _link_weights(list(ris.swapaxes(0, 1).astype("c8")), bs.astype("c8"))
                beams = np.stack([mode @ w.T for w, mode in zip(weights, self._modes, strict=True)])
            costs = self._of_tones if self.receiver.is_complex else self._of_powers
            found.append(costs(pilots, bs, beams))
        return found

    def _of_powers(self, powers: np.ndarray, bs: np.ndarray, beams: np.ndarray) -> _Costs:
        """With no phases, only each pilot's mean power is compared."""
        expected = (power_of(beams) * self._energies[..., None]).sum(axis=0) / powers.shape[1]
        gaps = np.log(powers.real.mean(axis=1) + 1) - np.log(expected + 2)
        offset = gaps.mean(axis=1)
        pattern = ((gaps - offset[:, None]) ** 2).sum(axis=1)
        return _Costs(pattern, 0 * offset, offset**2 * self.receiver.knows_level, np.zeros(1))

    def _of_tones(self, pilots: np.ndarray, bs: np.ndarray, beams: np.ndarray) -> _Costs:
        """`pilots` is (T, F), and `beams` (1 + K, records, T) is each link's gain in each."""
        (count, tones), scenario = pilots.shape, self.scenario
        directions, strengths, _ = np.linalg.svd(bs, full_matrices=False)
        steady = directions[:, (strengths > 1e-6) & scenario.direct_link]
        rank, along = steady.shape[1], beams @ steady.conj().astype(np.complex64)
        profile, offset = np.zeros(self._profiles.shape[1:], np.float32), np.zeros(1)
        if rank:
            heard = _logarithm(_profile(steady.conj().T @ pilots).sum(axis=0), 0)
            expected = np.einsum("ln,lnd->nd", power_of(along).sum(axis=-1), self._profiles)
            expected = _logarithm(expected, rank)
            if not self.receiver.knows_level:
                offset = heard.max() - expected.max(axis=1)
                expected += offset[:, None]
            profile = _squared_distances(heard, expected)

        varying = pilots - steady @ (steady.conj().T @ pilots)
        noise = (count - rank) * tones
        energy = max(power_of(varying).sum() - noise, 0)
        echoes, shapes = beams[1:] - along[1:] @ steady.T.astype(np.complex64), self._tones[1:]
        strength = power_of(echoes).sum(axis=-1) * self._energies[1:]
        matched = (echoes.conj() @ varying.astype(np.complex64)) * shapes.conj()
        explained = power_of(delay_profile(matched, 2 * tones)) / (1 + strength[..., None])
        echo = energy - explained.sum(axis=0) + np.log1p(strength).sum(axis=0)[:, None]
        floor = math.sqrt(noise) + 1
        level = np.log((energy + floor) / (strength.sum(axis=0) * np.exp(offset) + floor)) ** 2
        level *= bool(rank) or self.receiver.knows_level

        both = _CLOCK_WEIGHT * profile + echo / (1 + _MISMATCH * energy)
        at = np.arange(len(both)), both.argmin(axis=1) * scenario.clock_bias
        return _Costs(profile[at], echo[at].clip(-4 * floor), level, np.array([energy]))

    def _calibrated(self) -> tuple[np.ndarray, float, float]:
        """The costs' weights, the kernel's width, and the cost of a typical best match."""
        places = self.candidates
        users = places[np.linspace(0, len(places) - 1, min(_TRIALS, len(places))).astype(int)]
        costs = _Costs(*map(np.array, zip(*self._costs(self._trials(users)), strict=True)))
        squares = cdist(users, places, "sqeuclidean")
        left_out = np.where(squares == 0, np.inf, 0)
        distinct = np.unique(places, axis=0)
        gap_m = KDTree(distinct).query(distinct, 2)[0][:, 1].mean()
        start = np.log([_CLOCK_WEIGHT, _MISMATCH, 1, gap_m])

        def surprise(logs: np.ndarray) -> float:
            """Minus the log density at the users, with a weak pull towards the start."""
            shares = softmax(-costs.total(np.exp(logs)) - left_out, axis=1)
            near = logsumexp(-squares / (2 * np.exp(2 * logs[3])), axis=1, b=shares + 1e-30)
            return (places.shape[1] * logs[3] - near).sum() + 0.1 * np.sum((logs - start) ** 2)

        options = {"maxfev": 120, "initial_simplex": start + np.eye(5, 4, -1), "xatol": 0.05}
        best = np.exp(minimize(surprise, start, method="Nelder-Mead", options=options).x)
        usual = np.quantile((costs.total(best) + left_out).min(axis=1), 0.75)
        return best, float(best[3]), max(float(usual), 0) + 4.0

    def _trials(self, users: np.ndarray) -> Measurements:
        """Pilots of training users, under beams that are aimed ever nearer to them."""
        scenario, generator = self.scenario, np.random.default_rng(0)
        channel = EpisodeStream(scenario, "train", derive_key("survey")).draw(0, len(users), users)[
            1
        ]
        elsewhere = generator.choice(self.candidates, (len(users), scenario.pilots))
        nearness = generator.random((len(users), 1, 1)) * generator.random(
            (*elsewhere.shape[:2], 1)
        )
        ris, bs = self.model.aim(elsewhere + np.sqrt(nearness) * (users[:, None] - elsewhere))
        ris = round_phases(
            scenario, ris * np.exp(2j * np.pi * generator.random((*ris.shape[:-1], 1)))
        )
        probes = zip(ris.reshape(*bs.shape[:2], -1).swapaxes(0, 1), bs.swapaxes(0, 1), strict=True)
        pilots = [self.model.measure(channel, t, *probe) for t, probe in enumerate(probes)]
        return Measurements(scenario, ris, bs, np.stack(pilots, axis=1))


class _EchoForecast(NamedTuple):
    """The amplitude of each surface's echo. Its phase says nothing of the position."""

    scenario: Scenario
    modes: list[Array]
    """Each surface's mode times its amplitude over all the tones, (batch, M·N, S)."""

    def __call__(self, slots: Sequence[Array]) -> tuple[Array, Array]:
        surfaces, bs = self.scenario.probe_layout.arrays(slots)
        energies = self.energies([reflection(self.scenario, each) for each in surfaces], bs)
        return (energies + 1) ** 0.5 + 0j, _MISMATCH * energies.mean((2, 3))[..., None]

    def energies(self, surfaces: Sequence[Array], bs: Array) -> Array:
        """(batch, C, K, S), for C probes, on NumPy or torch."""
        links = zip(_link_weights(surfaces, bs)[1:], self.modes, strict=True)
        xp, parts = array_namespace(bs), [power_of(weights @ mode) for weights, mode in links]
        return xp.stack(xp.broadcast_arrays(*parts), axis=2)


def _link_weights(surfaces: Sequence[Array], bs: Array) -> list[Array]:
    """What multiplies each link's mode: w, and then w ⊗ θ for each surface."""
    products = (bs[..., :, None] * each[..., None, :] for each in surfaces)
    return [bs, *(each.reshape(*each.shape[:-2], -1) for each in products)]


def _strongest_mode(link: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`link` (n, X, F) as near as a unit vector (n, X) times tones (n, F) can give it."""
    mode = link[np.arange(len(link)), :, power_of(link).sum(axis=1).argmax(axis=1)]
    for _ in range(4):  # power iterations
        mode /= np.linalg.norm(mode, axis=1, keepdims=True) + 1e-30
        found = mode.astype(np.complex64), np.vecmat(mode, link).astype(np.complex64)
        mode = np.matvec(link, found[1].conj())
    return found


def _profile(tones: np.ndarray) -> np.ndarray:
    """The power (..., 2 F) at each delay, scaled so that unit noise has the power 1."""
    window = np.hanning(tones.shape[-1] + 2)[1:-1].astype(np.float32)
    return power_of(delay_profile(tones * (window / np.linalg.norm(window)), 2 * len(window)))


def _logarithm(profiles: np.ndarray, noise: float) -> np.ndarray:
    floor = _PROFILE_RANGE * profiles.max(axis=-1, keepdims=True) + noise + 2
    return np.log(profiles + floor, dtype=np.float32)


def _squared_distances(heard: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Between `expected` (n, G), delayed by each of G bins round the circle, and `heard` (G,)."""
    from scipy.fft import irfft, rfft

    overlaps = irfft(rfft(heard) * rfft(expected).conj(), len(heard))
    return heard @ heard + np.vecdot(expected, expected)[:, None] - 2 * overlaps

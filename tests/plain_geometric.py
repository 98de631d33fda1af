"""The geometric model written out plainly, sharing no code with the package.

Only a scenario's fields are read. `noisy_pilots` is what a radio on that site would hear.
"""

import numpy as np

C = 299_792_458.0


def wavelength(scenario):
    return C / scenario.frequency_hz


def tone_offsets(scenario):
    count = scenario.subcarriers
    return (np.arange(count) - (count - 1) / 2) * scenario.subcarrier_spacing_hz


def heading(degrees):
    return np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees)), 0])


def antennas(scenario):
    """Their places, (M, 3)."""
    bs = scenario.bs
    steps = (np.arange(bs.antennas) - (bs.antennas - 1) / 2) * bs.spacing_wavelengths
    return bs.position + wavelength(scenario) * np.outer(steps, heading(bs.axis_deg))


def normal(surface):
    tilt = np.radians(surface.tilt_deg)
    return np.cos(tilt) * heading(surface.axis_deg - 90) - np.sin(tilt) * np.array([0, 0, 1])


def elements(scenario, surface):
    """Their places, (columns · rows, 3)."""
    along = heading(surface.axis_deg)
    upwards = np.cross(normal(surface), along)
    row, column = np.divmod(np.arange(surface.rows * surface.columns), surface.columns)
    steps = np.outer(column - (surface.columns - 1) / 2, along)
    steps += np.outer(row - (surface.rows - 1) / 2, upwards)
    return surface.position + steps * surface.spacing_wavelengths * wavelength(scenario)


def element_gain(scenario, surface, point):
    if scenario.element_pattern == "isotropic":
        return 1.0
    ray = np.subtract(point, surface.position)
    return 4 * np.pi * surface.spacing_wavelengths**2 * max(ray @ normal(surface), 0) / norm(ray)


def norm(vectors):
    return np.linalg.norm(vectors, axis=-1)


def in_space(scenario, position):
    return np.array([*position, scenario.area.z] if len(position) == 2 else position, float)


def paths(scenario, ris, bs, point, disturb=lambda phasors: phasors):
    """Each path's length L, and its A · B on every pilot (T,), from the BS to `point` (3,).

    `ris` is (T, K, N) and `bs` (T, M). `disturb` changes the phasors towards the point.
    """
    lam, origin, places = wavelength(scenario), scenario.bs.position, antennas(scenario)
    level = np.sqrt(10 ** ((scenario.power_dbm - scenario.noise_dbm) / 10) / scenario.subcarriers)
    found = []
    if scenario.direct_link:
        d = norm(point - origin)
        beam = bs @ disturb(np.exp(-2j * np.pi * (norm(point - places) - d) / lam))
        found.append((d, level * lam / (4 * np.pi * d) * beam))
    for k, surface in enumerate(scenario.surfaces):
        q = elements(scenario, surface)
        d1, d2 = norm(np.subtract(origin, surface.position)), norm(point - surface.position)
        inward = np.exp(-2j * np.pi * (norm(places[:, None] - q) - d1) / lam)
        outward = disturb(np.exp(-2j * np.pi * (norm(q - point) - d2) / lam))
        beam = ((bs @ inward) * ris[:, k, : len(q)]) @ outward
        gains = element_gain(scenario, surface, origin) * element_gain(scenario, surface, point)
        found.append((d1 + d2, level * (lam / (4 * np.pi)) ** 2 * gains**0.5 / (d1 * d2) * beam))
    return found


def on_tones(scenario, length, beam, clock_s=0.0):
    """One path's part of the pilots, (T, F)."""
    turns = length / wavelength(scenario) + tone_offsets(scenario) * (length / C + clock_s)
    return np.outer(beam, np.exp(-2j * np.pi * turns))


def path_signals(scenario, ris, bs, position, clock_s=0.0):
    """Each path's noiseless part of the pilots at a gain of 1, (paths, T, F)."""
    found = paths(scenario, ris, bs, in_space(scenario, position))
    return np.array([on_tones(scenario, *path, clock_s) for path in found])


def bound_m(scenario, ris, bs, position, step_m=1e-6):
    """The position error bound of complex pilots, with unknown gains and any clock bias."""
    position, here = np.array(position, float), path_signals(scenario, ris, bs, position)
    slopes = []
    for step in step_m * np.eye(len(position)):
        ahead, behind = (path_signals(scenario, ris, bs, position + s) for s in (step, -step))
        slopes.append((ahead - behind).sum(axis=0) / (2 * step_m))
    unknown = [*here, *(1j * here)]
    if scenario.clock_bias and scenario.subcarriers > 1:
        unknown.append(-2j * np.pi * tone_offsets(scenario) * here.sum(axis=0))
    own, others = (np.reshape(each, (len(each), -1)).view(float).T for each in (slopes, unknown))
    others = others / np.linalg.norm(others, axis=0)
    left = own - others @ np.linalg.lstsq(others, own)[0]
    return np.sqrt(np.trace(np.linalg.inv(2 * left.T @ left)))


def complex_normal(generator, *shape):
    return generator.normal(size=(*shape, 2)) @ [1, 1j] / np.sqrt(2)


def signal(scenario, ris, bs, position, generator):
    """One episode's pilots (T, F) before the noise, with all else that is unknown drawn."""
    user, area, share = (
        in_space(scenario, position),
        scenario.area,
        1 / (1 + scenario.rician_factor),
    )
    if scenario.phase_bits:
        step = 2 * np.pi / 2**scenario.phase_bits
        ris = np.exp(1j * step * np.round(np.angle(ris) / step))
    ris = ris * (generator.random(ris.shape[1:]) >= scenario.failed_fraction)
    clock_s = generator.random() / scenario.subcarrier_spacing_hz * scenario.clock_bias

    def diffuse(phasors):
        return (1 - share) ** 0.5 * phasors + share**0.5 * complex_normal(generator, len(phasors))

    found, total = paths(scenario, ris, bs, user, diffuse), 0
    levels = 10 ** (generator.normal(0, scenario.gain_spread_db, len(found)) / 20)
    for level, path in zip(levels, found, strict=True):
        turn = np.exp(2j * np.pi * generator.random() * scenario.random_phase)
        total = total + level * turn * on_tones(scenario, *path, clock_s)
    low, high = (area.x[0] - 3, area.y[0] - 3, 0), (area.x[1] + 3, area.y[1] + 3, 3)
    for place in generator.uniform(low, high, (scenario.scatterers, 3)):
        d = norm(user - place)
        onward = np.sqrt(scenario.scatterer_rcs_m2 / (4 * np.pi)) / max(d, 1)
        for level, (length, beam) in zip(levels, paths(scenario, ris, bs, place), strict=True):
            gain = level * onward * np.exp(2j * np.pi * generator.random())
            total = total + gain * on_tones(scenario, length + d, beam, clock_s)
    return total


def noisy_pilots(scenario, ris, positions, bs=None, seed=0, level_db=0.0):
    """The pilots over σ of users at `positions` (n, 2 or 3): (n, T, F), or (n, T) with one tone.

    `ris` is (T, K, N) or (n, T, K, N), and `bs` is (T, M) or (n, T, M), or None with one antenna.
    The signal is `level_db` stronger than the scenario says. A power-only receiver gives powers.
    """
    generator, count = np.random.default_rng(seed), len(positions)
    ris = np.broadcast_to(ris, (count, *np.shape(ris)[-3:]))
    bs = np.broadcast_to(1 if bs is None else bs, (*ris.shape[:2], scenario.bs.antennas))
    episodes = zip(ris, bs, positions, strict=True)
    pilots = 10 ** (level_db / 20) * np.array([signal(scenario, *x, generator) for x in episodes])
    pilots = pilots + complex_normal(generator, *pilots.shape)
    pilots = pilots if scenario.subcarriers > 1 else pilots[..., 0]
    return abs(pilots) ** 2 if scenario.measurement == "power" else pilots


def random_probes(scenario, seed=0):
    """One schedule of random phases: ris (T, K, N), and bs (T, M), which is 1 with one antenna."""
    generator, size = (
        np.random.default_rng(seed),
        max(s.rows * s.columns for s in scenario.surfaces),
    )
    ris = np.exp(2j * np.pi * generator.random((scenario.pilots, len(scenario.surfaces), size)))
    bs = np.exp(2j * np.pi * generator.random((scenario.pilots, scenario.bs.antennas)))
    return ris, bs / bs[:, :1]

"""The far-field model written out plainly, sharing no code with the package."""

import numpy as np
from scipy.special import i0e

SITES = {  # surfaces' y, columns, phase step, antennas
    "siso": ([40], 8, 1.0, 1),
    "siso-halfwave": ([40], 16, np.pi, 1),
    "miso-1ris": ([40], 8, 1.0, 8),
    "miso-2ris": ([20, 60], 8, 1.0, 8),
    "miso-3ris": ([20, 40, 60], 8, 1.0, 8),
}


def _ray(start, end):
    distance = np.linalg.norm(end - start, axis=-1, keepdims=True)
    return (end - start) / distance, distance


def links(name, points):
    """(amplitude, steering vector) of the direct link and each reflected one, and each ξ and G."""
    surfaces, columns, step, antennas = SITES[name]
    users, bs = np.column_stack([points, np.full(len(points), -20.0)]), np.zeros(3)
    n, m = np.arange(64), np.arange(antennas)

    def a(u):
        return np.exp(1j * step * (n % columns * u[..., 1:2] + n // columns * u[..., 2:3]))

    def b(u):
        return np.exp(1j * step * m * u[..., :1])

    u, d = _ray(bs, users)
    to_user, hops = [(10 ** (-(32.6 + 36.7 * np.log10(d)) / 20), b(u))], []
    for y in surfaces:
        place = np.array([-40.0, y, 0])
        u, d = _ray(place, users)
        to_user.append((10 ** (-(30 + 22 * np.log10(d)) / 20), a(u)))
        u, d = _ray(place, bs)
        hops.append((10 ** (-(30 + 22 * np.log10(d)) / 20), np.outer(b(-u), a(u).conj())))
    return to_user, hops


def moments(scenario, ris, bs, points):
    """The pilots' mean (points, T) and covariance (points, T, T), for one schedule."""
    ((rho, h_d), *reflected), hops = links(scenario.name, points)
    q = 1 / (1 + scenario.rician_factor)
    a, power, overlap = 1 - q, 10 ** ((scenario.power_dbm + 100) / 10), bs @ bs.conj().T
    rho = rho * scenario.direct_link
    mean = np.sqrt(a) * rho * (h_d @ bs.T)
    covariance = q * rho[..., None] ** 2 * overlap
    for k, ((kappa, h), (xi, g)) in enumerate(zip(reflected, hops, strict=True)):
        theta, lit = ris[:, k], (bs @ g) * ris[:, k]
        mean = mean + a * kappa * xi * (h @ lit.T)
        inner = a * q * lit @ lit.conj().T + q * (theta @ theta.conj().T) * overlap
        covariance = covariance + (kappa * xi)[..., None] ** 2 * inner
    return np.sqrt(power) * mean, np.eye(len(ris)) + power * covariance


def lattice(step_m, x=(-35, -5), y=(5, 75)):
    along = [np.arange(low + step_m / 2, high, step_m) for low, high in (x, y)]
    return np.stack(np.meshgrid(*along, indexing="ij"), axis=-1).reshape(-1, 2)


def weighted_mean(log_weights, points):
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights @ points / weights.sum(-1, keepdims=True)


def posterior_mean(scenario, ris, bs, pilots, points):
    """The posterior means (episodes, 2) on fixed points, for episodes that share a schedule."""
    mean, covariance = moments(scenario, ris, bs, points)
    lower = np.linalg.cholesky(covariance)
    whiten = np.linalg.inv(lower)
    log_det = 2 * np.log(np.diagonal(lower, axis1=1, axis2=2).real).sum(1)
    expected, means = np.matvec(whiten, mean), []
    for pilot in pilots:
        heard = (whiten.reshape(-1, len(pilot)) @ pilot).reshape(expected.shape)
        if scenario.random_phase:
            match = 2 * np.abs(np.vecdot(expected, heard))
            misfit = (abs(heard) ** 2 + abs(expected) ** 2).sum(1) - match - np.log(i0e(match))
        else:
            misfit = np.vecdot(heard - expected, heard - expected).real
        means.append(weighted_mean(-misfit - log_det, points))
    return np.array(means)

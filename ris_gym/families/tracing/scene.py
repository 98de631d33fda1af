"""All that is asked of Sionna RT: the rays between points, and which points are enclosed.

Sionna has no RIS, so each hop is traced apart, between single isotropic antennas.
"""

import hashlib
import os
import sys
from ctypes.util import find_library
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ris_gym.core.errors import InputError, UnsupportedTask, one_of
from ris_gym.core.extras import require
from ris_gym.families.antenna_arrays import SPEED_OF_LIGHT_M_S

OLDEST_LLVM = 16
"""With an older one, Sionna's compiler ends the whole process."""
_NEWEST_LLVM = 22
_CANDIDATES = 1_000_000
_STEPS_AT_ONCE = 20_000_000
"""Rays × bounces × targets in one call, which Sionna keeps eight bytes for."""


class Rays(NamedTuple):
    """The paths from one source to n targets, shortest first. Missing ones have the gain 0."""

    gains: np.ndarray
    """The complex amplitudes, without the phase of the length, (n, P)."""
    lengths_m: np.ndarray
    """(n, P)."""
    directions: np.ndarray
    """In which they leave the source, (n, P, 3)."""

    @classmethod
    def joined(cls, parts: list["Rays"]) -> "Rays":
        """The targets of all the parts, in order."""
        most = max(part.gains.shape[1] for part in parts)

        def padded(array: np.ndarray) -> np.ndarray:
            return np.pad(array, [(0, 0), (0, most - array.shape[1]), (0, 0)][: array.ndim])

        return cls(*(np.concatenate(list(map(padded, each))) for each in zip(*parts, strict=True)))


class TracedScene:
    """A scene at one frequency. `scene` is a built-in name, "empty", or a Mitsuba XML file."""

    def __init__(self, scene: str, frequency_hz: float, depth: int, rays: int) -> None:
        self._rt = rt = _sionna()
        self._depth, self._rays = depth, rays
        file = _scene_file(rt, scene)
        try:
            self._scene = rt.load_scene(file and str(file))
            self._scene.frequency = frequency_hz
        except Exception as error:  # Mitsuba's and Sionna's are of many types.
            reason = " ".join(str(error).split()).rstrip(".")
            raise InputError(
                f"Sionna cannot load {scene} at {frequency_hz / 1e9:g} GHz: {reason}."
            ) from error
        antenna = rt.PlanarArray(num_rows=1, num_cols=1, pattern="iso", polarization="V")
        self._scene.tx_array = self._scene.rx_array = antenna
        self._solver = rt.PathSolver(deterministic=True)
        self.is_empty = not self._scene.objects
        digest = hashlib.sha256(file.read_bytes() if file else b"")
        meshes = [each.mi_mesh.vertex_positions_buffer() for each in self._scene.objects.values()]
        corners = np.concatenate([np.empty(0), *(mesh.numpy() for mesh in meshes)]).reshape(-1, 3)
        digest.update(np.unique(corners, axis=0).tobytes())  # Sionna loads them in any order
        self.digest = digest.hexdigest()
        """Changes when the scene does."""

    def encloses(self, points: np.ndarray) -> np.ndarray:
        """Whether each of `points` (n, 3) has a roof above it and a wall on every side."""
        import mitsuba

        if self.is_empty:
            return np.zeros(len(points), bool)
        around = 0.1 + np.arange(16) * np.pi / 8
        sideways = np.column_stack([np.cos(around), np.sin(around), 0 * around])
        directions = np.vstack([sideways, [0, 0, 1]])
        starts, ways = np.broadcast_arrays(points[:, None], directions)
        starts, ways = (
            each.reshape(-1, 3).T.astype(np.float32, order="C") for each in (starts, ways)
        )
        ray = mitsuba.Ray3f(mitsuba.Point3f(starts), mitsuba.Vector3f(ways))
        return self._scene.mi_scene.ray_test(ray).numpy().reshape(len(points), -1).all(axis=1)

    def rays(self, source: np.ndarray, targets: np.ndarray) -> Rays:
        """The paths from `source` (3,) to `targets` (n, 3), whichever targets go together.

        Sionna tells paths apart by a hash of their bounces and their target's number, and silently
        drops those whose hashes collide. So the targets are traced again in reverse order, and a
        group whose paths then differ is halved.
        """
        if len(targets) == 1:
            return self._solved(source, targets)
        if len(targets) * self._rays * self._depth <= _STEPS_AT_ONCE:
            found, again = (self._solved(source, targets[::step]) for step in (1, -1))
            lengths_m = found.lengths_m, again.lengths_m[::-1]
            if lengths_m[0].shape == lengths_m[1].shape and np.allclose(*lengths_m):
                return found
        return Rays.joined([self.rays(source, half) for half in np.array_split(targets, 2)])

    def _solved(self, source: np.ndarray, targets: np.ndarray) -> Rays:
        rt, scene, count = self._rt, self._scene, len(targets)
        for name in [*scene.transmitters, *scene.receivers]:
            scene.remove(name)
        scene.add(rt.Transmitter("ris-gym-source", position=source.tolist()))
        for number, target in enumerate(targets.tolist()):
            scene.add(rt.Receiver(f"ris-gym-target-{number}", position=target))
        paths = self._solver(
            scene,
            max_depth=self._depth,
            samples_per_src=self._rays,
            max_num_paths_per_src=_CANDIDATES,
        )
        if paths.tau.shape[-1] == 0:
            return Rays(
                np.zeros((count, 1), complex), np.zeros((count, 1)), np.zeros((count, 1, 3))
            )
        real, imaginary, delay_s, zenith, azimuth, valid = (
            each.numpy().reshape(count, -1).astype(float)
            for each in (*paths.a, paths.tau, paths.theta_t, paths.phi_t, paths.valid)
        )
        order = np.lexsort((azimuth, np.where(valid, delay_s, np.inf)))
        at = np.arange(count)[:, None], order
        flat = np.sin(zenith)
        directions = np.stack([flat * np.cos(azimuth), flat * np.sin(azimuth), np.cos(zenith)], -1)
        gains, lengths_m = (real + 1j * imaginary) * valid, delay_s * SPEED_OF_LIGHT_M_S * valid
        return Rays(gains[at], lengths_m[at], directions[at])


def _sionna() -> Any:
    """The module `sionna.rt`, with a compiler that works."""
    require("trace", "ris-gym trace")
    if "DRJIT_LIBLLVM_PATH" not in os.environ and "drjit" not in sys.modules:
        versions = range(_NEWEST_LLVM, OLDEST_LLVM - 1, -1) if sys.platform == "linux" else ()
        if library := next(filter(None, (find_library(f"LLVM-{n}") for n in versions)), None):
            os.environ["DRJIT_LIBLLVM_PATH"] = library
    import drjit

    on_cpu = drjit.has_backend(drjit.JitBackend.LLVM)
    on_gpu = any(map(drjit.has_backend, (drjit.JitBackend.CUDA, drjit.JitBackend.Metal)))
    if not on_gpu and not (on_cpu and drjit.detail.llvm_version()[0] >= OLDEST_LLVM):
        raise UnsupportedTask(
            f"With no GPU, Sionna needs LLVM {OLDEST_LLVM} or newer. On Debian or Ubuntu: apt "
            "install libllvm19. Elsewhere, install LLVM and name its library in DRJIT_LIBLLVM_PATH."
        )
    import sionna.rt

    return sionna.rt


def _scene_file(rt: Any, scene: str) -> Path | None:
    if Path(scene).suffix:
        if not Path(scene).is_file():
            raise InputError(f"{scene}: no such file.")
        return Path(scene)
    named = vars(rt.scene).items()
    files = {name: Path(x) for name, x in named if isinstance(x, str) and x.endswith(".xml")}
    return files.get(one_of("scene", scene, [*sorted(files), "empty"]))

"""Numbers for the claims that the papers make with pictures: `python -m benchmarks.claims`."""

import numpy as np

from ris_eval.figures.radio_maps import episode
from ris_eval.figures.room import LOST_CM
from ris_eval.figures.sources import PACKAGED, by_agent
from ris_gym import load_scenario
from ris_gym.rendering.maps import radio_map, raster

USERS = (5, 10)


def beams(task: str) -> None:
    """VQ-C's beams, pilot by pilot, as medians over a lattice of users."""
    scenario, rows = load_scenario(task), []
    pixels = raster(scenario.area).reshape(-1, 2)
    for user in scenario.area.lattice(*USERS):
        heard, proposals = episode(task, user)
        played, proposed = (
            10 ** (radio_map(scenario, ris, heard.bs[0]).reshape(len(ris), -1) / 10)
            for ris in (heard.ris[0], proposals)
        )
        relative = played / played.max(axis=1, keepdims=True)
        at_user = relative[:, np.linalg.norm(pixels - user, axis=1).argmin()]
        alike = [np.corrcoef(pair)[0, 1] for pair in zip(played, proposed, strict=True)]
        rows.append([np.mean(relative > 0.5, axis=1), 10 * np.log10(at_user), alike])
    names = ("share within 3 dB of the peak", "dB at the user", "correlation with the proposal")
    for name, figures in zip(names, np.median(rows, axis=0), strict=True):
        print(f"{task}, {name}:", *(f"{each:.3f}" for each in figures))


def lost_places() -> None:
    """Whether a search gets lost in the same places. Each point is a run of its own."""
    for agent, own in by_agent(PACKAGED / "room-errors.csv", "x_m", "y_m", "error_m").items():
        order = np.lexsort((own["y_m"], own["x_m"]))
        lost = (100 * own["error_m"][order] > LOST_CM).reshape(len(np.unique(own["x_m"])), -1)
        if lost.any():
            beside = lost[:, 1:][lost[:, :-1]].mean()
            print(f"{agent}: lost at {lost.mean():.1%} of points, {beside:.1%} next to a lost one")


if __name__ == "__main__":
    for task in ("siso", "siso-halfwave", "miso-2ris"):
        beams(task)
    lost_places()

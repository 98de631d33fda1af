"""Locate a user with a radio that runs in another process.

    python examples/radio/drive.py [LOG.csv]

For your own radio, replace `measure`.
"""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np

import ris_agents


def measure(radio, probe):
    """Set the surface, and return the tones that were heard, over σ."""
    print(json.dumps(probe.levels[0].tolist()), file=radio.stdin, flush=True)
    real, imaginary = np.array(json.loads(radio.stdout.readline()))
    return real + 1j * imaginary


log = sys.argv[1] if len(sys.argv) > 1 else None
controller = ris_agents.Controller("spotlight", "street", phase_bits=2, log=log)
command = [sys.executable, Path(__file__).with_name("mock_radio.py")]
with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as radio:
    for _ in range(3):
        for _ in range(controller.scenario.pilots):
            controller.hear(measure(radio, controller.probe()))
        fix = controller.fix()
        print(*fix.position.round(2), f"± {fix.uncertainty_m:.2f} m", fix.flag)
        controller.reset()

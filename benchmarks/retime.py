"""Time the committed results again, on one thread: `python -m benchmarks.retime [FILE ...]`.

Results are often made on a busy machine. Run this on an idle one, and then
`ris-gym pages evaluation/results`. Each agent plays about half a second's worth of its episodes.
Only `seconds_per_episode` changes in each file.
"""

import os
import re
import sys
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before NumPy loads

from ris_eval import TASKS, load_result
from ris_eval.records import result_files
from ris_eval.runner import Evaluation
from ris_gym.core.storage import write_atomically

SECONDS, FEWEST_EPISODES, MOST_EPISODES = 0.5, 32, 2048


def retime(file):
    saved = load_result(file)
    evaluation = Evaluation(saved.agent, TASKS[saved.task], saved.seed, saved.split)
    evaluation.run(1)  # loads the compiled code
    count = int(min(max(SECONDS / saved.seconds_per_episode, FEWEST_EPISODES), MOST_EPISODES))
    again, text = evaluation.run(count), file.read_text()
    seconds = f"{again.seconds_per_episode:.4g}"
    text = re.sub(r'(?m)^("seconds_per_episode": )[^,\n]+', rf"\g<1>{seconds}", text)
    write_atomically(file, text.encode(), overwrite=True)
    print(f"{file.stem}: {again.seconds_per_episode * 1e3:.3g} ms", flush=True)


if __name__ == "__main__":
    for each in map(Path, sys.argv[1:] or result_files(Path("evaluation/results"))):
        retime(each)

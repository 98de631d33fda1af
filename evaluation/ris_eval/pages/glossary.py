"""The words of the pages, for a reader who has met neither the papers nor the manual."""

from ris_agents import AGENTS
from ris_eval.ranking import CRITERIA, Board, task_of

PROBLEM = (
    "A base station must locate a user from a few short test signals, called pilots, that reach "
    "it by way of reconfigurable intelligent surfaces: panels of small elements that can steer "
    "what they reflect. Before each pilot an agent chooses how the surfaces are set, and after "
    "the last one it is scored by the distance from its estimate to the user."
)
SATURATED = "Good agents score so alike, or so near the bound, that little is left to gain."

TERMS = {
    "episode": "One user, placed at random in the task's area, and the pilots spent on them.",
    "probe": "The setting of the surfaces, and of the base station's antennas, for one pilot.",
    "codebook": "A list of settings, called codewords, that the hardware has stored. Choosing "
    "from it takes only an index on the control link, the wire from the agent to the surfaces.",
    "estimator": "What turns the pilots into a position. The posterior is the probability of each "
    "position given the pilots so far, and its mean is the usual estimate.",
    "lost user": "An episode whose estimate lands on a false peak, far from the user.",
    "split and seed": "They name a stream of episodes. Tune on the validation split, and report "
    "on the test split.",
}

TRACKS = {
    "fixed schedule": "The same probes for every user, so nothing is sent to the surfaces.",
    "shared codebook": "Picks each probe from the task's codebook.",
    "own codebook": "Picks each probe from a codebook of its own, within the task's size limit.",
    "codebook-free": "Sets every element freely, which takes the most control bits.",
    "solver": "Chooses no probes. It searches for the position that best fits given pilots.",
    "bound": "Not a competitor. It is told what no agent can know, to show what is possible.",
}

_SCHEDULE = "Plays a fixed list of codewords, then"
_BUILT_IN = {
    "random": "Picks each codeword at random. It is the level to beat.",
    "best-fixed": "Plays the one list of codewords that a search found best for all users.",
    "hierarchical": "Classic beam training: wide beams first, then narrower ones where the user "
    "seems to be.",
    "bayes": "Plays the codeword that it expects to shrink the posterior most. It needs no "
    "training.",
    "spotlight": "Shapes each beam to light the places where the user may still be. It needs no "
    "training and no codebook.",
    "contrast": "Refines the beam of spotlight, so that the places where the user may be would "
    "give pilots that are easy to tell apart.",
    "bcrlb-free": "Tunes each probe by gradient descent on the Bayesian Cramér–Rao bound, a "
    "forecast of the error.",
    "bcrlb-gd": "Like bcrlb-free, but it plays the nearest match from a codebook of its own.",
    "vqc": "VQ-C: a recurrent network proposes each probe from the pilots so far, and the nearest "
    "codeword of a learned codebook is played.",
    "lstm": "The recurrent network of vqc with no codebook: its proposals are played as they are.",
    "dnn-random": "Plays fixed random probes, and a trained network reads the position.",
    "dnn-learned": "Plays fixed probes that were trained with the network that reads the position.",
    "ppo": "Reinforcement learning from the reward alone, by proximal policy optimisation.",
    "a2c": "Reinforcement learning from the reward alone, by advantage actor-critic.",
    "recurrent-ppo": "Like ppo, with a network that has a memory.",
    "sac": "Reinforcement learning by soft actor-critic. It aims its beams with no codebook.",
    "ml": f"{_SCHEDULE} scans the area for the most likely position.",
    "knn": f"{_SCHEDULE} looks up the stored fingerprints that are most like its pilots.",
    "pso": "Searches for the position that fits a fixed list of probes, with a particle swarm.",
    "ga": "Searches as pso does, but with a genetic algorithm.",
    "guided-pso": "Like pso, but after a poor fit it tries again with a larger swarm, which starts "
    "in the regions that are often missed.",
    "ga-pso": "Runs ga, then refines its answer with a small swarm.",
    "gradient": "Searches as pso does, but by steepest descent from random starts.",
    "random-search": "Tries positions at random, and keeps the best fit.",
    "differential-evolution": "Searches for the best fit with SciPy's differential evolution.",
    "genie": "A bound, not a competitor: it is given the user's channel without noise.",
}


def describe_agent(name: str) -> str:
    """What an agent does. A built-in one with no entry above has its line of `ris-gym list`."""
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    return AGENTS[name].summary if name in AGENTS else "An agent that is not built in."


def describe_task(board: Board) -> str:
    """What is asked on a board, and what makes it hard."""
    if not board.results:
        return "No agent gave a result."
    task = task_of(board.results[0])
    if not task.description:
        return "A scenario that is not built in."
    if task.name != board.task:
        return f"A variant of {task.name}, changed as its name says."
    return task.description


def describe_ranking(board: Board) -> str:
    """How a board is ranked, and whether that still says much."""
    if not board.results:
        return ""
    criterion = CRITERIA[board.ranked_by]
    ranking = (
        f"Agents are ranked by their {criterion.name} on {board.episodes:,} episodes, and "
        f"{criterion.direction} is better."
    )
    return f"{ranking} The task is saturated. {SATURATED}" if board.saturated else ranking


def facts(board: Board) -> dict[str, str]:
    """The numbers that set a board's task apart."""
    if not board.results:
        return {}
    result = board.results[0]
    scenario, limit = result.scenario, result.request.max_codewords
    known = {
        "Pilots": f"{scenario.pilots} at {scenario.power_dbm:g} dBm",
        "Frames": f"{scenario.frames}, {scenario.frame_s:g} s apart, at {scenario.speed_mps:g} m/s",
        "Antennas": f"{scenario.antennas}",
        "Surfaces": f"{scenario.surface_count}, with {scenario.elements:,} elements",
        "Area": " × ".join(f"{side:.3g}" for side in scenario.area.size) + " m",
        "A blind guess": f"{scenario.area.guess_rmse_m:.3g} m RMSE",
        "Own codewords": f"at most {limit:,}" if limit else "no limit",
        "Episodes": f"{result.split} split, seed {result.seed}",
    }
    applies = {"Frames": scenario.frames > 1, "Area": scenario.has_position}
    applies["A blind guess"] = not scenario.has_data_step
    return {name: fact for name, fact in known.items() if applies.get(name, True)}

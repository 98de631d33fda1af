"""Every import and attribute that the manual and the examples of release 0.1.0 show still works."""

import subprocess
import sys

NAMES = {
    "ris_gym": "Agent Codebook EpisodeRandom InputError Measurements Posterior Problem Scenario "
    "Step UnsupportedTask estimate load_codebook load_scenario position_error_bound posterior",
    "ris_gym.channels": "EpisodeStream",
    "ris_gym.differentiable": "Simulator",
    "ris_gym.search": "Ga GaPso Gradient GuidedPso Pso",
    "ris_agents": "BCRLB Bayes QuantisedBCRLB SB3Agent load_agent make_sb3_env",
    "ris_agents.scheduled": "Scheduled",
    "ris_agents.solvers": "CallbackAgent SolverAgent",
    "ris_eval": "evaluate load_task locate_file save_result sweep train",
}


def test_each_works_after_a_bare_import_and_by_its_own():
    lines = ["import ris_gym, ris_agents, ris_eval"]
    for module, names in NAMES.items():
        for name in names.split():
            lines += [f"found = {module}.{name}", f"from {module} import {name}"]
            lines += [f"assert found is {name} and callable(found), {name!r}"]
    subprocess.run([sys.executable, "-c", "\n".join(lines)], check=True)

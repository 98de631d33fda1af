"""`ris-gym list`."""


def run() -> None:
    """List the scenarios, tasks, agents, estimators and codebooks."""
    from ris_agents.registry import AGENTS, plugin_names
    from ris_eval.ranking import CRITERIA
    from ris_eval.tables import print_table
    from ris_eval.tasks import TASKS
    from ris_gym.codebooks.builtin import CODEBOOKS
    from ris_gym.estimators import ESTIMATORS
    from ris_gym.families.catalog import SCENARIOS

    scenarios = [
        [name, *map(str, (s.antennas, s.surface_count, s.elements, s.pilots)), f"{s.power_dbm:g}"]
        for name, s in SCENARIOS.items()
    ]
    print_table(
        "Scenarios", ("Name", "Antennas", "Surfaces", "Elements", "Pilots", "dBm"), scenarios
    )
    tasks = [
        [
            name,
            CRITERIA[task.ranked_by].name,
            f"{task.max_codewords or 'any'}",
            task.summary + " (saturated)" * task.saturated,
        ]
        for name, task in sorted(TASKS.items(), key=lambda item: item[1].saturated)
    ]
    print_table("Tasks", ("Name", "Ranked by", "Own codewords", "Setting"), tasks)
    agents = [[name, entry.summary] for name, entry in AGENTS.items()]
    agents += [["genie", "a lower bound: the posterior mean given the user's noiseless links"]]
    agents += [[name, "from a plug-in"] for name in plugin_names()]
    print_table("Agents", ("Name", "What it is"), agents)
    estimators = [[name, entry.summary] for name, entry in ESTIMATORS.items()]
    print_table("Estimators", ("Name", "What it is"), estimators)
    print(f"Codebooks: {', '.join(CODEBOOKS)}")

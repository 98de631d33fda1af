"""From a geometric scenario and a Sionna RT scene to recorded channels. See `run.trace`."""

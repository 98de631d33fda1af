"""The kinds of world. Each folder has a scenario, a channel model and any accelerator."""

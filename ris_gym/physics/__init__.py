"""From a scenario to a pilot: the area, the channel, the hardware, the receiver, and their law."""

"""Tables with a reading for each position and configuration, as measurement campaigns give them."""

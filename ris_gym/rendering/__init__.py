"""Pictures of episodes. Only `painter` and `site` load matplotlib."""

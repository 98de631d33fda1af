"""Channel models that users write: their scenarios, and the Python files that they are in."""

"""What every trainable agent shares: runs, checkpoint files and their provenance."""

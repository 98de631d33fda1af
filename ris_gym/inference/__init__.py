"""From pilots to a position: the belief, the bound, the diagnosis and point estimators."""

"""What recorded channels and measured tables share: a file of positions, its splits, a belief."""

"""Speed benchmarks (`make bench`), and the commands behind the figures in the docs."""

"""`python -m ris_eval` is the `ris-gym` command."""

from ris_eval.cli import main

main()

"""The subcommands of `ris-gym`, one in each module."""

"""Channels that were ray traced or measured, and are looked up in a file."""

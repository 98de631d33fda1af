"""Codebooks, and the actions that pick from them."""

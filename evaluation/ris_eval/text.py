"""Keeping users' text plain in terminals and in Markdown."""

import html
import re


def printable(text: str) -> str:
    """One line, with no control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def plain_markdown(text: str) -> str:
    """Text that renders as itself, in a table cell too."""
    return re.sub(r"([\\`*_\[\]|~$#@])", r"\\\1", html.escape(printable(text), quote=False))

"""Keeping users' text plain in terminals, in Markdown and in CSV."""

import html
import re


def printable(text: str) -> str:
    """One line, with no control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def plain_markdown(text: str) -> str:
    """Text that renders as itself, in a table cell too."""
    return re.sub(r"([\\`*_\[\]|~$#@])", r"\\\1", html.escape(printable(text), quote=False))


def plain_cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = printable(text)
    return (
        f"'{text}" if re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"-?\d+", text) else text
    )

"""Keeping users' text plain in terminals, Markdown, CSV and LaTeX."""

import html
import re
import unicodedata

NUMBER = re.compile(r"-?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?")


def printable(text: str) -> str:
    """One line, with no control characters."""
    return "".join(character if character.isprintable() else " " for character in text)


def plain_markdown(text: str) -> str:
    """Text that renders as itself, in a table cell too. An address in it is not made a link."""
    active = r"([\\`*_\[\]|~$#@]|:(?=//)|(?<=www)\.)"
    return re.sub(active, r"\\\1", html.escape(printable(text), quote=False))


def plain_cell(text: str) -> str:
    """Text that no spreadsheet takes for a formula."""
    text = printable(text)
    return f"'{text}" if re.match(r"\s*[=+\-@]", text) and not NUMBER.fullmatch(text) else text


def cell_text(cell: str) -> str:
    """The text that `plain_cell` was given."""
    return cell[1:] if cell.startswith("'") and plain_cell(cell[1:]) == cell else cell


def _commands(characters: str, names: str, form: str) -> dict[str, str]:
    return {x: form % name for x, name in zip(characters, names.split(), strict=True)}


_LATEX = {
    **{character: "\\" + character for character in "#$%&_{}"},
    # After a row's end these two would be read as options, and the others would form ligatures.
    **{character: "{" + character + "}" for character in "[*"},
    **_commands("\"`'", "34 18 13", r"\texttt{\char%s}"),
    **_commands("\\~^<>|", "backslash asciitilde asciicircum less greater bar", r"\text%s{}"),
    **_commands("–—‘’", "endash emdash quoteleft quoteright", r"\text%s{}"),
    **_commands("“”°µ", "quotedblleft quotedblright degree mu", r"\text%s{}"),
    **_commands("ßøØæÆœŒłŁı", "ss o O ae AE oe OE l L i", r"\%s{}"),
    **_commands("×±∞≤≥≈·→…", "times pm infty le ge approx cdot to ldots", r"$\%s$"),
    **_commands("αβγδεζηθ", "alpha beta gamma delta varepsilon zeta eta theta", r"$\%s$"),
    **_commands("ικλμνξπρ", "iota kappa lambda mu nu xi pi rho", r"$\%s$"),
    **_commands("στυφχψω", "sigma tau upsilon varphi chi psi omega", r"$\%s$"),
    **_commands("ΓΔΘΛΞΠΣΦΨΩ", "Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega", r"$\%s$"),
    **_commands("−²³", "- ^2 ^3", "$%s$"),
}
_ACCENTS = _commands(
    "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327",
    "` ' ^ ~ = u . \" r H v d c",
    "\\%s",
)


def plain_latex(text: str) -> str:
    """Text that pdfLaTeX sets as itself, with no package and in any font encoding.

    A character that its standard fonts lack is written as its code, as in U+4E2D.
    """
    written = "".join(map(_latex_character, unicodedata.normalize("NFC", printable(text))))
    return re.sub(r"([-,])(?=\1)", r"\1{}", written)  # two in a row would merge into one sign


def _latex_character(character: str) -> str:
    if character in _LATEX or character.isascii():
        return _LATEX.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"{{[}}U+{ord(character):04X}]"

"""Run the tutorials as a reader would, and renew their printed output and their pictures.

    python -m docs.tools.tutorials [NAME...]

A tutorial's blocks run in order, in one empty folder. `python` blocks share their variables, `sh`
blocks hold `ris-gym` commands, and a block with a `title` is saved as that file. A `text` block is
what the block before it prints. The tests check that it still does.
"""

import contextlib
import io
import re
import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any

from PIL import Image

from ris_eval.cli import app

DOCS = Path(__file__).resolve().parents[1]
TUTORIALS = {page.stem: page for page in sorted((DOCS / "tutorials").glob("*.md"))}
BLOCK = re.compile(r'^```(?P<kind>\w+)(?: title="(?P<file>.+)")?\n(?P<body>(?s:.*?))^```', re.M)
PICTURE = re.compile(r"\]\(\.\./pictures/([^)]+)\)")
PIXELS_PER_INCH = 150


def run(text: str, folder: Path) -> tuple[str, dict[str, Any]]:
    """The tutorial with the output that it gives now, and its variables."""
    variables: dict[str, Any] = {"__name__": "__main__"}
    printed = ""

    def run_block(block: re.Match[str]) -> str:
        nonlocal printed
        if block["kind"] == "text":
            return f"```text\n{printed}```"
        with contextlib.redirect_stdout(io.StringIO()) as output:
            if block["file"]:
                Path(block["file"]).write_text(block["body"], "utf-8")
            elif block["kind"] == "python":
                exec(block["body"], variables)
            else:
                for line in block["body"].splitlines():
                    program, *arguments = shlex.split(line, comments=True)
                    if program != "ris-gym" or app(arguments, standalone_mode=False):
                        raise RuntimeError(f"This command failed: {line}")
        printed = output.getvalue()
        return block[0]

    with contextlib.chdir(folder):
        return BLOCK.sub(run_block, text), variables


def keep_small(picture: Path) -> None:
    """Copy a PNG file into docs/pictures, at a screen's resolution."""
    with Image.open(picture) as image:
        scale = PIXELS_PER_INCH / image.info["dpi"][0]
        small = image.convert("RGB").resize([round(scale * side) for side in image.size])
    small.save(DOCS / "pictures" / picture.name, optimize=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or TUTORIALS:
        with tempfile.TemporaryDirectory() as scratch:
            renewed, _ = run(TUTORIALS[name].read_text("utf-8"), Path(scratch))
            for file in PICTURE.findall(renewed):
                keep_small(Path(scratch, file))
        TUTORIALS[name].write_text(renewed, "utf-8")

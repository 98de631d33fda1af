"""A MkDocs hook for links that leave docs/, such as `../examples/own_agent.py`.

Those links work in the repository as they are. For the built manual, each file or folder that they
name becomes a page under `repository/`, and the links are pointed there.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

ROOT = Path(__file__).resolve().parents[2]
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")
LANGUAGES = {".py": "python", ".toml": "toml"}
"""These are shown as code. Other files, but for Markdown, are offered as they are."""


def on_files(files: Files, config: MkDocsConfig) -> Files:
    def relinked(text: str, source: Path) -> str:
        """The Markdown of `source`, with its links as the built manual needs them."""

        def link(match: re.Match[str]) -> str:
            target = (source.parent / match[0]).resolve()
            if not (target.exists() and target.is_relative_to(ROOT)):
                return match[0]  # MkDocs reports it
            if files.get_file_from_path(address(target)) is None:
                add(target)
            return posixpath.relpath(address(target), posixpath.dirname(address(source)) or ".")

        return LINK.sub(link, text)

    def add(path: Path) -> None:
        file = File.generated(
            config, address(path), content="", inclusion=InclusionLevel.NOT_IN_NAV
        )
        files.append(file)  # before its own links are followed, since they may lead back to it
        if file.is_documentation_page():
            file.content_string = relinked(markdown_of(path), path)
        else:
            file.content_bytes = path.read_bytes()

    for page in files.documentation_pages():
        page.content_string = relinked(page.content_string, ROOT / "docs" / page.src_uri)
    return files


def address(path: Path) -> str:
    """Where a path of the repository is in the manual."""
    if path.is_relative_to(ROOT / "docs"):
        return path.relative_to(ROOT / "docs").as_posix()
    becomes_page = path.is_dir() or path.suffix in LANGUAGES
    return f"repository/{path.relative_to(ROOT).as_posix()}{'.md' if becomes_page else ''}"


def markdown_of(path: Path) -> str:
    """A Markdown file as it is, a folder as a list of its files, and code as a listing."""
    title = f"# `{path.relative_to(ROOT).as_posix()}`\n\n"
    if path.is_dir():
        names = sorted(each.name for each in path.iterdir() if each.is_file())
        return title + "".join(f"- [{name}]({path.name}/{name})\n" for name in names)
    text = path.read_text("utf-8")
    return text if path.suffix == ".md" else f"{title}````{LANGUAGES[path.suffix]}\n{text}````\n"

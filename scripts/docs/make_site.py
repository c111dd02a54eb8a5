"""Builds the site from README, docs/ and the public headers. `./dev docs` runs this.

Pages keep their paths in the repository, so one link serves both. Each source file or folder that a
page links to becomes a page of HTML. Any warning is an error.
"""

import argparse
import html
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import TextLexer, find_lexer_class_for_filename

from declarations import missing_comments, read_headers
from reference import reference_pages

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# Code comes first, so that what looks like a link inside it is passed over.
LINK = re.compile(
    r"^```(?s:.*?)^```$|`[^`\n]*`|\[(?P<text>(?:`[^`\n]*`|[^][`])*)\]\((?P<path>[^)#:]+)"
    r"(?P<anchor>#[^)]*)?\)",
    re.MULTILINE,
)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def toctree(pages: list[str], option: str) -> str:
    return "\n".join(["", "```{toctree}", option, *pages, "```", ""])


def navigation(readme: str) -> str:
    """The sidebar: a group for each table under README's "Manual"."""
    trees = []
    for group in readme.split("\n## Manual\n")[1].split("\n### ")[1:]:
        caption = group.splitlines()[0]
        pages = re.findall(r"^\| \[(.*?)\]\((.*?\.md)\)", group, re.MULTILINE)
        entries = [f"{title} <{path}>".replace("`", "") for title, path in pages]
        trees.append(toctree(entries, f":hidden:\n:caption: {caption}"))
    return "".join(trees)


class Site:
    """The folder that Sphinx reads: pages of Markdown, and under `extra/` the sources as HTML."""

    def __init__(self, folder: Path, include: Path, pages: dict[str, str]) -> None:
        self.folder = folder
        self.include = include
        self.pages = pages
        self.added: set[str] = set()

    def file_of(self, path: str) -> Path:
        is_header = Path(path).is_relative_to("include")
        return self.include / Path(path).relative_to("include") if is_header else ROOT / path

    def add_page(self, path: str) -> None:
        if path in self.added:
            return
        self.added.add(path)
        # A page that is only linked to, such as the emulator's, is in no group of the sidebar.
        text = self.pages.get(path) or "---\norphan: true\n---\n" + (ROOT / path).read_text()
        text = LINK.sub(lambda link: self.follow(path, link), text)
        write(self.folder / ("index.md" if path == "README.md" else path), text)

    def follow(self, page: str, link: re.Match[str]) -> str:
        """Adds what a link leads to, and gives the link as the site needs it."""
        if link["path"] is None:
            return link[0]
        target = os.path.normpath(Path(page).parent / link["path"])
        if target not in self.pages and not self.file_of(target).exists():
            sys.exit(f"{page} links to {link['path']}, which does not exist.")
        if target.endswith(".md"):
            self.add_page(target)
            return link[0].replace("README.md", "index.md") if target == "README.md" else link[0]
        if target.endswith((".png", ".svg")):
            (self.folder / target).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / target, self.folder / target)
            return link[0]
        address = os.path.relpath(self.add_source(target), Path(page).parent)
        return f'<a href="{address}">{link["text"]}</a>'

    def add_source(self, path: str) -> str:
        """Renders a file, or a folder and all that is in it. Gives its address on the site."""
        file = self.file_of(path)
        address = f"source/{path}/index.html" if file.is_dir() else f"source/{path}.html"
        if path in self.added:
            return address
        self.added.add(path)
        if file.is_dir():
            body = f"<ul>{''.join(self.listing(path))}</ul>"
        else:
            lexer = (find_lexer_class_for_filename(file.name) or TextLexer)()
            body = highlight(file.read_text(), lexer, HtmlFormatter(linenos="inline"))
        to_root = "../" * address.count("/")
        page = (HERE / "source.html").read_text()
        write(self.folder / "extra" / address, page.format(path=path, root=to_root, body=body))
        return address

    def listing(self, folder: str) -> list[str]:
        items = []
        for child in sorted(self.file_of(folder).iterdir()):
            if child.name != "__pycache__":
                address = self.add_source(f"{folder}/{child.name}")
                address = address.removeprefix(f"source/{folder}/")
                items.append(f'<li><a href="{address}">{html.escape(child.name)}</a></li>')
        return items


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the site's folder, which is replaced")
    output = parser.parse_args().output.resolve()
    include = Path(os.environ.get("KILN_DOCS_INCLUDE", ROOT / "include")).resolve()

    headers = read_headers(include)
    missing = [line for header in headers for line in missing_comments(header, header.entries)]
    if missing:
        sys.exit("\n".join([*missing, "Write a /// comment above each: see docs/contributing.md."]))

    reference = reference_pages(headers, include)
    manual = [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]
    pages = {str(path.relative_to(ROOT)): path.read_text() for path in manual} | reference
    pages["README.md"] += navigation(pages["README.md"])
    pages["docs/reference.md"] += "\n## Headers\n" + toctree(
        [f"/{path}" for path in reference], ":maxdepth: 1"
    )

    staging = output.with_name(f"{output.name}-source")
    for folder in (staging, output):
        shutil.rmtree(folder, ignore_errors=True)
    site = Site(staging, include, pages)
    for path in pages:
        site.add_page(path)
    command = [sys.executable, "-m", "sphinx", "--quiet", "--fail-on-warning", "--nitpicky"]
    command += ["--conf-dir", str(HERE), "--doctree-dir", str(staging / ".doctrees")]
    if subprocess.run([*command, staging, output]).returncode != 0:
        sys.exit("Sphinx failed or warned, so the site is not fit to publish.")
    shutil.copytree(staging / "extra", output, dirs_exist_ok=True)
    print(f"The site is {output / 'index.html'}")


if __name__ == "__main__":
    main()

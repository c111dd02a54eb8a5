"""Writes a page of Markdown for each header that declares something for users."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from declarations import Entry, Header

SEPARATOR = "\n\n// ----\n\n"
STYLE = "{BasedOnStyle: Google, ColumnLimit: 100, DerivePointerAlignment: false}"


def shown(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.comment and not entry.is_internal()]


def each_entry(entries: list[Entry]) -> Iterator[Entry]:
    for entry in shown(entries):
        yield entry
        yield from each_entry(entry.members)


def format_signatures(headers: list[Header]) -> None:
    """Lays out all signatures, in one run of clang-format."""
    entries = [entry for header in headers for entry in each_entry(header.entries)]
    text = SEPARATOR.join("\n".join(dict.fromkeys(entry.signatures)) for entry in entries)
    command = ["clang-format-22", f"--style={STYLE}"]
    text = subprocess.run(command, input=text, text=True, capture_output=True, check=True).stdout
    for entry, code in zip(entries, text.split("// ----"), strict=True):
        entry.signatures = [code.strip()] if code.strip() else []


def as_markdown(comment: str, to_root: str) -> str:
    """A comment is Markdown already, but for headers in angle brackets and the manual's pages."""
    comment = re.sub(r"<kiln/[\w/.]+>", r"`\g<0>`", comment)
    comment = re.sub(r"docs/[\w-]+\.md", rf"[\g<0>]({to_root}\g<0>)", comment)
    return re.sub(
        r"`[^`]*`|<", lambda found: found[0].replace("<", r"\<", found[0] == "<"), comment
    )


def title_of(entry: Entry) -> str:
    if all(name.startswith("operator") for name in entry.names) and len(entry.names) > 1:
        return "Operators"
    more = len(entry.names) > 4
    names = entry.names[:3] if more else entry.names
    return re.sub(r"[*<\[]", r"\\\g<0>", ", ".join(names)) + (" and others" if more else "")


def sections(entries: list[Entry], depth: int, to_root: str) -> Iterator[str]:
    """Neighbours with one title, which are overloads, share a heading."""
    last_title = None
    for entry in sorted(shown(entries), key=lambda each: each.line):
        if title_of(entry) != last_title or entry.members:
            # The search matches whole headings, so it finds one name of several by the index.
            names = [name for name in entry.names if name.isidentifier()]
            prefix = f"{entry.scope}::" if depth > 2 and entry.scope[0].isupper() else ""
            if len(names) > 1:
                index = "".join(f"   ! single: {prefix}{name}\n" for name in names)
                yield f"```{{eval-rst}}\n.. index::\n{index}```"
            yield f"{'#' * depth} {title_of(entry)}"
        last_title = title_of(entry)
        yield from (f"```cpp\n{code}\n```" for code in entry.signatures)
        yield as_markdown(entry.comment, to_root)
        yield from sections(entry.members, depth + 1, to_root)


def reference_pages(headers: list[Header], include: Path) -> dict[str, str]:
    """The pages, by their paths. Their links are written as from a file of the repository."""
    format_signatures(headers)
    pages = {}
    for header in headers:
        if not shown(header.entries):
            continue
        name = PurePosixPath(header.path.relative_to(include / "kiln"))
        to_root = "../" * len(name.parts)
        scopes = {entry.scope for entry in shown(header.entries) if not entry.in_detail}
        namespaces = " and ".join(f"`{scope}`" for scope in sorted(scopes) if scope)
        parts = [
            f"# {name}",
            f"[Source]({to_root}include/kiln/{name})" + (namespaces and f" · In {namespaces}"),
            as_markdown(header.introduction(), to_root),
            *sections(header.entries, 2, to_root),
        ]
        pages[f"reference/{name}.md"] = "\n\n".join(parts) + "\n"
    return pages

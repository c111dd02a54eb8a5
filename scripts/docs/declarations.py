"""Reads the public declarations of the headers, with their comments, through libclang.

docs/contributing.md says which declarations need a comment, and which may share one.
"""

import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# Debian's python3-clang-22. It comes last, so that it hides no package of the environment.
sys.path.append("/usr/lib/python3/dist-packages")
from clang import cindex
from clang.cindex import AccessSpecifier, Cursor, CursorKind

# Classes of kiln::detail whose members users call, under the names by which users know them.
MET_BY_USERS = {
    "View": "In, Out, InOut",
    "TensorView": "TensorIn, TensorOut, TensorInOut",
    "IfChain": "What if_ returns",
    "SwitchChain": "What switch_ returns",
    "NarrowFloat": "Members of the narrow floats",
    "TunedLaunch": "Members of TunedKernel",
}
CLASSES = {
    CursorKind.CLASS_DECL,
    CursorKind.STRUCT_DECL,
    CursorKind.CLASS_TEMPLATE,
    CursorKind.CLASS_TEMPLATE_PARTIAL_SPECIALIZATION,
}
NOT_OF_THE_INTERFACE = {
    CursorKind.CXX_ACCESS_SPEC_DECL,
    CursorKind.DESTRUCTOR,
    CursorKind.STATIC_ASSERT,
    CursorKind.TEMPLATE_NON_TYPE_PARAMETER,
    CursorKind.TEMPLATE_TYPE_PARAMETER,
    CursorKind.USING_DECLARATION,
}


@dataclass
class Entry:
    """Declarations that share a comment."""

    comment: str
    line: int
    last_line: int
    scope: str
    names: list[str] = field(default_factory=list)
    signatures: list[str] = field(default_factory=list)
    members: list["Entry"] = field(default_factory=list)
    in_detail: bool = False

    def is_internal(self) -> bool:
        return self.comment.startswith("For Kiln's own") or "clear compile error" in self.comment


class Header:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = path.read_text().splitlines()
        self.entries: list[Entry] = []

    def introduction(self) -> str:
        """The comment that opens the file."""
        text = "\n".join(self.lines)
        found = re.match(r"#pragma once\n\n((?://(?!/).*\n)+)|/\*(?s:(.*?))\*/", text)
        return without_markers((found[1] or found[2]).splitlines()) if found else ""

    def comment_above(self, line: int) -> str:
        found: list[str] = []
        for text in (each.strip() for each in reversed(self.lines[: line - 1])):
            if re.match(r"// (NOLINT|clang-format)|/// @\{", text):
                continue
            if text == "/// @}" or not re.match(r"///|/\*\*|\*( |$)", text):
                break
            found.insert(0, text)
        # A plain comment of C has no second star.
        return without_markers(found) if found and found[0].startswith("/") else ""

    def group_around(self, line: int) -> int | None:
        """The line of the `/// @{` that is open at that line."""
        for number in range(line - 1, 0, -1):
            marker = self.lines[number - 1].strip()
            if marker in ("/// @{", "/// @}"):
                return number if marker == "/// @{" else None
        return None

    def add(self, entries: list[Entry], cursor: Cursor, scope: str) -> Entry:
        """Gives the declaration a new entry, or adds it to the one whose comment it shares."""
        first, name = cursor.extent.start.line, name_of(cursor)
        comment, group = self.comment_above(first), self.group_around(first)
        if group is not None:
            comment, first = self.comment_above(group), group
        last = entries[-1] if entries else None
        is_overload = last and not comment and name in last.names and first <= last.last_line + 1
        if last is None or not (is_overload or first == last.line):
            last = Entry(comment, first, first, scope)
            entries.append(last)
        last.last_line = self.end_of_body(cursor)
        if name not in last.names:
            last.names.append(name)
        last.signatures.append(self.signature_of(cursor))
        return last

    def end_of_body(self, cursor: Cursor) -> int:
        """libclang skips bodies, so a function's last line is found by counting braces."""
        depth = 0
        for number in range(cursor.extent.start.line, len(self.lines) + 1):
            text = self.lines[number - 1].split("//")[0].rstrip()
            depth += text.count("{") - text.count("}")
            ends = text.endswith(("}", ";")) or text.lstrip().startswith("KILN_")
            if ends and depth <= 0 and number >= cursor.extent.end.line:
                return number
        return len(self.lines)

    def signature_of(self, cursor: Cursor) -> str:
        start, end = cursor.extent.start.line, cursor.extent.end.line
        if cursor.kind == CursorKind.MACRO_DEFINITION:
            return re.sub(r"\).*", ")", self.lines[start - 1])
        if cursor.kind == CursorKind.ENUM_DECL:
            lines = [each for each in self.lines[start - 1 : end] if "clang-format" not in each]
            return "\n".join(lines)
        policy = cindex.PrintingPolicy.create(cursor)
        policy.set_property(cindex.PrintingPolicyProperty.TerseOutput, 1)
        policy.set_property(cindex.PrintingPolicyProperty.PolishForDeclaration, 1)
        text: str = cursor.pretty_printed(policy)
        text = re.sub(r"(, )?[\w:]+ (where|caller) = [\w:]+::current\(\)", "", text)
        text = re.sub(r"\binline |\bdetail::|\s*\{\s*\}$(?<!= \{\})", "", text)
        if cursor.kind in CLASSES:
            text = re.sub(r" : (?!public \w+(<T>)?$).*", "", text, flags=re.DOTALL)
        if cursor.kind == CursorKind.CONSTRUCTOR or "(" in text:
            text = re.sub(rf"\b{re.escape(name_of(cursor))}<[^()]*>\(", f"{name_of(cursor)}(", text)
        return text + ";"


def without_markers(lines: list[str]) -> str:
    return "\n".join(re.sub(r"^\s*(///?|/\*\*|\* ?) ?| ?\*/$", "", each) for each in lines).strip()


def name_of(cursor: Cursor) -> str:
    name: str = re.sub(r"<deduction guide for (\w+)>", r"\1", cursor.spelling)
    return name if name.startswith("operator") else name.split("<")[0]


def is_of_the_interface(cursor: Cursor) -> bool:
    if not cursor.kind.is_declaration() or cursor.kind in NOT_OF_THE_INTERFACE:
        return False
    if cursor.kind in CLASSES:
        return bool(cursor.is_definition())
    return not cursor.is_default_method() and not cursor.is_deleted_method()


def public_members(cursor: Cursor, header: Header) -> Iterator[Cursor]:
    for member in cursor.get_children():
        if member.kind == CursorKind.FRIEND_DECL:
            if not header.lines[member.extent.end.line - 1].endswith("= default;"):
                yield from filter(is_of_the_interface, member.get_children())
        elif member.access_specifier == AccessSpecifier.PUBLIC and is_of_the_interface(member):
            yield member


def add_with_members(header: Header, entries: list[Entry], cursor: Cursor, scope: str) -> Entry:
    entry = header.add(entries, cursor, scope)
    if cursor.kind in CLASSES and not entry.is_internal():
        for member in public_members(cursor, header):
            add_with_members(header, entry.members, member, name_of(cursor))
    return entry


def visit(parent: Cursor, scope: str, headers: dict[str, Header]) -> None:
    for cursor in parent.get_children():
        file = cursor.location.file
        header = headers.get(file.name) if file else None
        if header is None:
            continue
        if cursor.kind == CursorKind.NAMESPACE:
            visit(cursor, f"{scope}::{cursor.spelling}".removeprefix("::"), headers)
        elif cursor.kind == CursorKind.LINKAGE_SPEC:
            visit(cursor, scope, headers)
        elif cursor.kind == CursorKind.MACRO_DEFINITION:
            is_guard = cursor.spelling.endswith("_H")
            if not is_guard and f"#undef {cursor.spelling}" not in header.lines:
                header.add(header.entries, cursor, scope)
        elif not is_of_the_interface(cursor):
            continue
        elif not scope.startswith("kiln::detail"):
            add_with_members(header, header.entries, cursor, scope)
        elif cursor.kind in CLASSES and cursor.spelling in MET_BY_USERS:
            entry = add_with_members(header, header.entries, cursor, scope)
            entry.names, entry.signatures = [MET_BY_USERS[cursor.spelling]], []
            entry.in_detail = True


def read_headers(include: Path) -> list[Header]:
    """Parses every header under `include` as one translation unit."""
    paths = sorted(path for path in include.rglob("*") if path.suffix in (".h", ".hpp"))
    if not paths:
        sys.exit(f"{include} has no headers.")
    unit = cindex.Index.create().parse(
        "all.cpp",
        ["-std=c++20", f"-I{include}"],
        [("all.cpp", "".join(f'#include "{path}"\n' for path in paths))],
        cindex.TranslationUnit.PARSE_DETAILED_PROCESSING_RECORD
        | cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
    )
    errors = [each.format() for each in unit.diagnostics if each.severity >= each.Error]
    if errors:
        sys.exit("The headers do not parse:\n" + "\n".join(errors))
    headers = {str(path): Header(path) for path in paths}
    visit(unit.cursor, "", headers)
    return list(headers.values())


def missing_comments(header: Header, entries: list[Entry]) -> Iterator[str]:
    for entry in entries:
        if entry.in_detail:
            continue
        if not entry.comment:
            name = f"{entry.scope}::{entry.names[0]}".removeprefix("::")
            yield f"{header.path}:{entry.line}: '{name}' is public and has no comment."
        yield from missing_comments(header, entry.members)

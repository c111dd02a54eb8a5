"""Runs clang-tidy and the bare-return query on translation units, remembering those that passed.

A pass is keyed by the content of the file and of all that it includes, its flags, the check's
configuration and the tool's version. The checkout's folder is not in the key, so clones share it.
"""

import contextlib
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from joined_sources import Unit, batches, joined

JOBS = 2
QUERY = Path(__file__).resolve().parent.parent / "tools/lint/bare_return.query"


class LintError(Exception):
    """A check could not be run."""


def run(command: Iterable[str | Path], cwd: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        list(command), cwd=cwd, capture_output=True, text=True, errors="replace", check=False
    )


def clang_flags(command: str) -> list[str]:
    """A command's flags, less its files and what only g++ takes, such as its precompiled header."""
    # Clang finds a deprecated call inside the stable_sort of libstdc++ 12.
    flags = ["-Wno-unknown-warning-option", "-Wno-deprecated-declarations"]
    words = iter(shlex.split(command)[1:])
    for word in words:
        if word in ("-o", "-c"):
            next(words)
        elif word == "-include":
            header = next(words)
            flags += [] if "cmake_pch" in header else [word, header]
        elif word not in ("-Winvalid-pch", "-fno-gnu-unique"):
            flags.append(word)
    return flags


def load_units(database: Path, sources: set[Path]) -> list[Unit]:
    """One unit for each of `sources` that the compilation database has."""
    units: dict[Path, Unit] = {}
    for entry in json.loads(database.read_text()):
        source = Path(entry["directory"], entry["file"]).resolve()
        if source in sources:
            units.setdefault(
                source, Unit(source, entry["directory"], clang_flags(entry["command"]))
            )
    entries = [
        {
            "directory": unit.directory,
            "file": str(unit.source),
            "arguments": ["/usr/bin/clang++-22", *unit.flags, "-c", str(unit.source)],
        }
        for unit in units.values()
    ]
    if not entries:
        return []
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(entries, file)
        file.flush()
        options = [f"-compilation-database={file.name}", "-format=experimental-full"]
        scan = run(["clang-scan-deps-22", *options, "-j", str(JOBS)])
    if scan.returncode != 0:
        raise LintError(scan.stderr)
    resolve = functools.cache(lambda name: Path(name).resolve())
    for scanned in json.loads(scan.stdout)["translation-units"]:
        command = scanned["commands"][0]
        units[resolve(command["input-file"])].reads = [resolve(f) for f in command["file-deps"]]
    return list(units.values())


def tidy(unit: Unit) -> str:
    """What clang-tidy objects to."""
    result = run(["clang-tidy-22", "--quiet", unit.source, "--", *unit.flags], unit.directory)
    if result.returncode == 0:
        return ""
    return result.stdout or result.stderr or f"{unit.source}: clang-tidy died."


@functools.cache
def may_hold_bare_return(file: Path) -> bool:
    return bool(re.search(r"\breturn\s*;", file.read_text()))


def needs_query(unit: Unit, root: Path) -> bool:
    """Whether the unit uses the DSL's control flow and has a `return;` of the project's."""
    own = [file for file in unit.reads if file.is_relative_to(root)]
    suspects = [file for file in own if not file.is_relative_to(root / "include")]
    blocks = re.compile(r"\b(if_|else_if|else_|case_|default_|while_)\s*\(")
    return any(map(may_hold_bare_return, own)) and any(
        blocks.search(file.read_text()) for file in suspects
    )


def is_exempt(file: Path, line: int) -> bool:
    """Whether a NOLINT comment, for every check or for kiln-bare-return, covers that line."""
    lines = ["", *file.read_text().splitlines()]
    checks = r"(\s|$|\([^)]*kiln-bare-return)"
    return bool(
        re.search("NOLINT" + checks, lines[line])
        or re.search("NOLINTNEXTLINE" + checks, lines[line - 1])
    )


def bare_returns(unit: Unit) -> str:
    """A message for each `return;` that the query finds, unless it is exempt."""
    result = run(["clang-query-22", "-f", QUERY, unit.source, "--", *unit.flags], unit.directory)
    if result.returncode != 0 or "error:" in result.stderr:
        return f"{unit.source}: clang-query failed.\n{result.stdout}{result.stderr}"
    found = re.findall(r'^(.+):(\d+):\d+: note: "(return .*)" binds here', result.stdout, re.M)
    return "\n".join(
        f"{file}:{line}: {message}. [kiln-bare-return]"
        for file, line, message in dict.fromkeys(found)
        if not is_exempt(Path(unit.directory, file), int(line))
    )


class Checker:
    """Runs a check on the units that have not passed it in their present form."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "kiln-lint")
        self.version = run(["clang-tidy-22", "--version"]).stdout.split("Host CPU")[0]
        self.digests: dict[Path, str] = {}

    def digest(self, file: Path) -> str:
        if file not in self.digests:
            self.digests[file] = hashlib.sha256(file.read_bytes()).hexdigest()
        return self.digests[file]

    def stamp(self, check: Callable[[Unit], str], unit: Unit) -> Path:
        configs = [folder / ".clang-tidy" for folder in unit.source.parents]
        files = [file for file in configs if file.is_relative_to(self.root) and file.exists()]
        parts = [check.__name__, self.version, self.digest(Path(__file__)), self.digest(QUERY)]
        parts += unit.flags + [f"{file} {self.digest(file)}" for file in files + unit.reads]
        text = re.sub(re.escape(str(self.root)) + r"(?![\w.-])", "<root>", "\n".join(parts))
        return self.folder / hashlib.sha256(text.encode()).hexdigest()

    def run(self, check: Callable[[Unit], str], units: list[Unit]) -> tuple[list[str], int]:
        """The check's objections, and how many units it had to run on."""
        stamps = {unit.source: self.stamp(check, unit) for unit in units}
        pending = [unit for unit in units if not stamps[unit.source].exists()]

        def passes_joined(batch: list[Unit]) -> bool:
            with joined(batch) as unit:
                return not check(unit)

        def objections_to(batch: list[Unit]) -> list[str]:
            """Only a unit's own check objects: its neighbours may be why it fails with them."""
            if len(batch) == 1:
                if objection := check(batch[0]):
                    return [objection]
            elif not passes_joined(batch):
                half = len(batch) // 2
                return objections_to(batch[:half]) + objections_to(batch[half:])
            # Without a writable cache, lint is only slower.
            with contextlib.suppress(OSError):
                self.folder.mkdir(parents=True, exist_ok=True)
                for unit in batch:
                    stamps[unit.source].touch()
            return []

        with ThreadPoolExecutor(JOBS) as pool:
            texts = [text for found in pool.map(objections_to, batches(pending)) for text in found]
        # A fault in a header is found once for each unit that includes it.
        parts = (part for text in texts for part in re.split(r"(?m)^(?=\S.*: error: )", text))
        return list(dict.fromkeys(filter(None, parts))), len(pending)

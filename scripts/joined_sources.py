"""Joins the sources of a folder into one, so that a check reads their headers only once.

Headers take three quarters of clang-tidy's time. The sources are pasted, not included, because some
checks look only at the main file. What a joined source cannot show is an include that one source
lacks, or a `using` that it does not need, where its neighbour makes up for it.
"""

import contextlib
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# A namespace's contents are not indented, so a declaration in one starts its line.
DECLARED = re.compile(
    r"^(?:(?:struct|class|enum class|enum|concept|#define|using(?= \w+ =)) (\w+)"
    r"|(?!namespace|template|using)[a-zA-Z\[][^(={;\n]*[ *&](\w+)(?:\(| =|\{|;))",
    re.M,
)
# readability-duplicate-include forgets the includes above a change of macros.
SEPARATOR = "\n#define KILN_NEXT_SOURCE\n#undef KILN_NEXT_SOURCE\n"


@dataclass
class Unit:
    """A source file, with how it is compiled and every file that it reads."""

    source: Path
    directory: str
    flags: list[str]
    reads: list[Path] = field(default_factory=list)


def declared_names(unit: Unit) -> set[str]:
    """A guess. A name that it misses only makes a joined source fail, and so costs time."""
    return {kind or other for kind, other in DECLARED.findall(unit.source.read_text())}


def batches(units: list[Unit]) -> list[list[Unit]]:
    """Groups of units that share their folder and flags, and no name. The largest come first."""
    groups: dict[tuple[Path, str, tuple[str, ...]], list[tuple[list[Unit], set[str]]]] = {}
    for unit in units:
        names = declared_names(unit)
        alike = groups.setdefault((unit.source.parent, unit.directory, tuple(unit.flags)), [])
        for members, taken in alike:
            if taken.isdisjoint(names):
                members.append(unit)
                taken.update(names)
                break
        else:
            alike.append(([unit], names))
    found = [members for alike in groups.values() for members, _ in alike]
    return sorted(found, key=len, reverse=True)


@contextlib.contextmanager
def joined(batch: list[Unit]) -> Iterator[Unit]:
    """One unit with the text of all, under the .clang-tidy that is nearest to them."""
    first = batch[0]
    configs = [folder / ".clang-tidy" for folder in first.source.parents]
    with tempfile.TemporaryDirectory() as scratch:
        for config in [config for config in configs if config.exists()][:1]:
            shutil.copy(config, scratch)
        source = Path(scratch, "joined.cpp")
        source.write_text(SEPARATOR.join(unit.source.read_text() for unit in batch))
        # A local may have the name of a global of another source. The build checks each alone.
        flags = ["-iquote", str(first.source.parent), *first.flags, "-Wno-shadow"]
        yield Unit(source, first.directory, flags)

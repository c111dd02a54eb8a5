"""Checks the shape of the source tree: each floor includes only the floors below it, the IR names
no backend, and no folder is crowded."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

FLOORS = ("core", "ir", "backends", "runtime", "frontend", "kernels", "tools")
DEPENDENCIES = (
    "llvm",
    "llvm-c",
    "lld",
    "vulkan",
    "spirv",
    "spirv-tools",
    "spdlog",
    "fmt",
    "CLI",
    "nlohmann",
)
DEPENDENCY_HEADERS = (
    "cuda.h",
    "cuda_runtime.h",
    "volk.h",
    "xxhash.h",
    "cpuinfo_aarch64.h",
    "cpuinfo_x86.h",
    "dlpack/dlpack.h",
)
MOST_SOURCES = 16
# The rest of runtime/ links with core/ alone, for kernels that were compiled ahead of time.
COMPILER_SIDE = ("runtime/jit/", "runtime/drivers/check/")
# The headers at the top of include/kiln/ stand for the highest floor that they gather.
UMBRELLAS = {
    "include/kiln/runtime.h": "runtime/",
    "include/kiln/runtime.hpp": "runtime/",
    "include/kiln/kiln.hpp": "frontend/",
    "include/kiln/ahead_of_time.hpp": "frontend/",
    "include/kiln/blocks.hpp": "frontend/",
    "include/kiln/collectives.hpp": "frontend/",
    "include/kiln/vectors.hpp": "frontend/",
    "include/kiln/kernels.hpp": "kernels/",
}


def place(path: str) -> str | None:
    """A path from the root as one that starts with its floor, or None if it is on no floor."""
    inner = path.removeprefix("src/").removeprefix("include/kiln/")
    on_floor = inner.split("/")[0] in FLOORS and (inner != path or path.startswith("tools/"))
    return inner if on_floor else None


def resolve(root: Path, file: str, name: str) -> str | None:
    """The project's header that an include names, as a path from the root."""
    for folder in (PurePosixPath(file).parent, "src", "include", "tools"):
        candidate = os.path.normpath(f"{folder}/{name}")
        if (root / candidate).is_file():
            return candidate
    return None


def objection(file: str, name: str, header: str | None) -> str | None:
    """Why `file` may not include `name`, which is the project's `header` or an outside one."""
    public = file.startswith("include/")
    if header is None:
        outside = name.split("/")[0] in DEPENDENCIES or name in DEPENDENCY_HEADERS
        return "a public header may not include a dependency" if public and outside else None
    if public and not header.startswith("include/"):
        return "a public header may not include a private one"

    here, there = (UMBRELLAS.get(path) or place(path) for path in (file, header))
    if here is None or there is None:
        return None
    own, other = here.split("/")[0], there.split("/")[0]
    if FLOORS.index(other) > FLOORS.index(own):
        return f"{own}/ may not include {other}/, which is above it"
    if other == "backends" and not here.startswith(("backends/", "runtime/jit/")):
        return "only runtime/jit/ may call a backend"
    if own == "kernels" and other != "kernels" and not header.startswith("include/"):
        return "library kernels are written in the public DSL only"
    needs_compiler = other == "ir" or there.startswith(COMPILER_SIDE)
    if own == "runtime" and needs_compiler and not here.startswith(COMPILER_SIDE):
        return "the runtime outside jit/ and check/ must link without the compiler"
    return None


def faults(root: Path, file: str) -> Iterator[str]:
    """A message for each line of `file`, a path from the root, that breaks a rule."""
    for number, line in enumerate((root / file).read_text().splitlines(), 1):
        if include := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            name = include[1]
            if reason := objection(file, name, resolve(root, file, name)):
                yield f"{file}:{number}: includes {name}, but {reason}."
        elif file.startswith("src/ir/") and re.search(r"\bBackend\b|[.>]backend\b", line):
            yield f"{file}:{number}: names a backend. Ask the Target or NativeSupport instead."


def crowding(root: Path, folder: str) -> Iterator[str]:
    """A message if `folder`, a path from the root, has too many sources side by side."""
    count = len(list((root / folder).glob("*.[ch]pp")))
    if folder.split("/")[0] in ("src", "tools") and count > MOST_SOURCES:
        yield f"{folder}: has {count} sources, and the most is {MOST_SOURCES}. Give it subfolders."

"""The scale suite: how the time and the memory of a compile grow with a kernel's length."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

from peers import BenchError
from sides import Side, choose_cases, processor, program

TARGETS = ["cpu", "sm_80", "gfx942", "vulkan1.3"]
# Each column's heading, kernel and length. "calls" calls a function of that length 200 times.
COLUMNS = (
    ("2,000", "long", 2_000),
    ("20,000", "long", 20_000),
    ("200,000", "long", 200_000),
    ("2,000, called 200 times", "calls", 2_000),
)


def cost_of(command: list[str]) -> tuple[float, float]:
    """In seconds and MiB."""
    start = time.monotonic()
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    if status != 0:
        raise BenchError(f"{' '.join(command)} failed.")
    return time.monotonic() - start, usage.ru_maxrss / 1024


def run(options: argparse.Namespace, scratch: Path) -> None:
    dump = [program(options.programs, "kiln"), "dump", program(options.programs, "long_kernel.so")]
    recorded = Side("Kiln", [*dump, "--kernel", "long", "--emit", "ir"]).run(["--const", "100"], {})
    in_a_step = sum("@" in line for line in recorded.splitlines()) / 100
    print("| Target |", " | ".join(heading for heading, _, _ in COLUMNS), "|")
    print("|---|" + "--:|" * len(COLUMNS))
    for target in choose_cases(TARGETS, options.cases):
        command = [*dump, "--target", target, "--emit", "binary", "-o", str(scratch / "code")]
        costs = [
            cost_of([*command, "--kernel", name, "--const", str(round(length / in_a_step))])
            for _, name, length in COLUMNS
            # Vulkan inlines every call, so it has no such column.
            if name == "long" or not target.startswith("vulkan")
        ]
        cells = (f"{seconds:.2f} s, {memory:.0f} MiB" for seconds, memory in costs)
        print(f"| `{target}` |", " | ".join(cells), "|", flush=True)
    print(f"\nBy recorded instructions. Processor: {processor()}")

"""The blocks suite: a user's kernels beside the library and its peers, and then beside Triton."""

from __future__ import annotations

import argparse
import os
from dataclasses import dataclass
from pathlib import Path

import blocks_sass
from library_suite import PREFIX, Sides, times_of, versions
from peers import BenchError
from sides import for_each_case, processor

LIBRARY = "Kiln's library"


@dataclass(frozen=True)
class Result:
    case: str
    kiln_ms: float
    tuned_ms: float
    peer_ms: dict[str, float]

    def row(self) -> str:
        vendor = min(ms for peer, ms in self.peer_ms.items() if peer != LIBRARY)
        times = [f"{ms:.4g}" for ms in (self.kiln_ms, self.tuned_ms)]
        ratios = [
            vendor / self.kiln_ms,
            vendor / self.tuned_ms,
            self.peer_ms[LIBRARY] / self.kiln_ms,
        ]
        cells = [*times, *(f"{ratio:.2f}" for ratio in ratios), times_of(self.peer_ms)]
        return f"| `{self.case}` | " + " | ".join(cells) + " |"


def run(options: argparse.Namespace, scratch: Path) -> list[Result]:
    if options.device != "cpu":
        raise BenchError(f"blocks has no peer for the device '{options.device}'. Use cpu.")
    if options.cases == "sass":
        blocks_sass.run(options, scratch)
        return []
    os.environ |= {"KILN_TUNE_DIR": str(scratch / "tuning"), "KILN_TUNE_SECONDS": "60"}
    sides = Sides(options, scratch, "--blocks")
    results = []

    def time(case: str) -> None:
        kiln, peers = sides.time(case)
        results.append(
            Result(case, kiln["blocks"], kiln["tuned"], peers | {LIBRARY: kiln["library"]})
        )
        print(results[-1].row(), flush=True)

    print(
        "| Case | As written, ms | Tuned, ms | Ratio | Tuned ratio | Over the library | Peers, ms |"
    )
    print("|---|--:|--:|--:|--:|--:|---|", flush=True)
    for_each_case(sides.cases(), time)
    print("\nRatio: the fastest vendor's time over Kiln's. The peers of swiglu are unfused.")
    print(f"Processor: {processor()}, {sides.threads} threads")
    print("Peers:", ", ".join(versions(PREFIX)), end="\n\n")
    if options.cases is None:
        blocks_sass.run(options, scratch)
    return results

#!/usr/bin/env python3
"""Times a benchmark suite on Kiln and on its peers. docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import blocks_suite
import cuda_suites
import gpt2_suite
import latency_suite
import library_suite
import llm_suite
import report
import sass_suite
import scale_suite
import simt_suite
import untuned_suite
from peers import BenchError
from sides import ROOT

Suites = dict[str, Callable[[argparse.Namespace, Path], Sequence[report.Timed]]]
TIMED_SUITES: Suites = {
    "simt": simt_suite.run,
    "untuned": untuned_suite.run,
    "library": library_suite.run,
    "blocks": blocks_suite.run,
    "latency": latency_suite.run,
    "gpt2": gpt2_suite.run,
    "llm": llm_suite.run,
}
CUDA_SUITES: Suites = {
    "simt": cuda_suites.run_simt,
    "library": cuda_suites.run_library,
    "latency": cuda_suites.run_latency,
}
OTHER_SUITES = {"sass": sass_suite.run, "scale": scale_suite.run}


def run_suite(options: argparse.Namespace, scratch: Path) -> None:
    if options.json and not options.json.parent.is_dir():
        raise BenchError(f"there is no folder {options.json.parent} for the JSON file.")
    if options.json and options.quick:
        raise BenchError("--quick gives no figures. Leave out --json.")
    if options.quick and options.suite != "library":
        raise BenchError("only the library suite has --quick. Use --cases.")
    if options.without and (options.json or (options.suite, options.device) != ("library", "cuda")):
        raise BenchError("--without is for the library suite on cuda, with no --json.")
    if options.suite in OTHER_SUITES:
        if options.json:
            raise BenchError(f"{options.suite} has no peer's times. Leave out --json.")
        OTHER_SUITES[options.suite](options, scratch)
        return
    suites = TIMED_SUITES | (CUDA_SUITES if options.device == "cuda" else {})
    results = suites[options.suite](options, scratch)
    if options.json and not results:
        raise BenchError("the device is an emulator, which is never timed. Leave out --json.")
    if options.json:
        rows = report.json_rows(options.suite, options.device, results)
        options.json.write_text(json.dumps(rows, indent=2) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=[*TIMED_SUITES, *OTHER_SUITES])
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    parser.add_argument("--cases", metavar="A,B", help="run only these cases, or batches")
    parser.add_argument("--quick", action="store_true", help="only check, at small sizes")
    parser.add_argument(
        "--without",
        action="append",
        choices=cuda_suites.OPTIONAL_PEERS,
        default=[],
        help="leave out this peer, on a machine that lacks nvcc or Triton",
    )
    parser.add_argument(
        "--rounds",
        type=int,
        choices=range(1, 100),
        default=1,
        metavar="N",
        help="take N turns, and keep each side's best: for a noisy machine",
    )
    parser.add_argument(
        "--device",
        default=os.environ.get("KILN_DEVICE") or "cpu",
        help="Kiln's device (default: %(default)s)",
    )
    parser.add_argument(
        "--programs",
        type=Path,
        default=ROOT / "build/bin",
        metavar="FOLDER",
        help="where the sides' programs are (default: build/bin)",
    )
    try:
        with tempfile.TemporaryDirectory() as scratch:
            run_suite(parser.parse_args(), Path(scratch))
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

"""The simt suite on cpu and vulkan, and the turns that the untuned suite shares with it."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import report
from peers import CPU_PEERS, BenchError, Glslang
from sides import ROOT, Side, choose_cases, for_each_case, processor, program, share_cores


@dataclass
class Peers:
    sides: list[Side]
    # What to print under the table.
    notes: list[str]


def cpu_peers(suite: str, programs: Path) -> Peers:
    threads = share_cores()
    opencl = [program(programs, f"{suite}_opencl")]
    sides = [
        Side(peer.name, opencl, peer.environments(peer.install(ROOT / ".deps"), threads))
        for peer in CPU_PEERS
    ]
    bandwidth = Side("The bandwidth test", [program(programs, "bench_bandwidth")]).run([], {})
    return Peers(
        sides, [f"Processor: {processor()}, {threads} threads", f"Memory limit: {bandwidth}"]
    )


def vulkan_peers(suite: str, programs: Path, cases: list[str], scratch: Path) -> Peers:
    glslang = Glslang.find()
    source = ROOT / f"bench/{suite}/{suite}.comp"
    # Kiln's positions are 64 bits wide. Most GLSL has 32.
    sides = [
        Side(
            f"GLSL {name}",
            [program(programs, f"{suite}_glsl")],
            [glslang.environment(source, cases, index, scratch / name)],
        )
        for name, index in (("i64", "int64_t"), ("i32", "int"))
    ]
    return Peers(sides, [f"Compiler: glslang {glslang.version()}", f"Processor: {processor()}"])


def time_cases(
    cases: list[str],
    kiln: Side,
    unchecked: Side,
    peers: Peers,
    rounds: int,
    prepare: Callable[[str], None] = lambda _: None,
    summary: Callable[[list[report.Result]], str] = report.summary,
) -> list[report.Result]:
    """The sides take turns, case by case. `prepare` is called before the first turn at each."""
    results = []

    def time(case: str) -> None:
        prepare(case)
        sides = [kiln, unchecked, *peers.sides]
        turns = [{side.name: side.time(case) for side in sides} for _ in range(rounds)]
        best = {side.name: min(turn[side.name] for turn in turns) for side in sides}
        results.append(report.Result(case, best.pop(kiln.name), best.pop(unchecked.name), best))
        print(report.row(results[-1]), flush=True)

    print(report.heading([peer.name for peer in peers.sides]), flush=True)
    for_each_case(cases, time)
    print("", summary(results), *peers.notes, sep="\n")
    for side in [kiln, *peers.sides]:
        print(f"{side.name}: {side.device}")
    return results


def run(options: argparse.Namespace, scratch: Path) -> list[report.Result]:
    suite, device, programs = options.suite, options.device, options.programs
    if device not in ("cpu", "vulkan"):
        raise BenchError(f"{suite} has no peer for the device '{device}'. Use cpu, cuda or vulkan.")
    kiln = Side("Kiln", [program(programs, f"{suite}_kiln"), "--device", device])
    unchecked = Side("Kiln without checks", [*kiln.command, "--unchecked"])
    cases = choose_cases(kiln.run(["--list"], {}).split(), options.cases)
    if device == "cpu":
        peers = cpu_peers(suite, programs)
    else:
        peers = vulkan_peers(suite, programs, cases, scratch)
    return time_cases(cases, kiln, unchecked, peers, options.rounds)

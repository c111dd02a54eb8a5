#!/usr/bin/env python3
"""Times a benchmark suite on Kiln and on its peers. docs/benchmarks.md has the method."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import report
from peers import CPU_PEERS, BenchError, Environment, Glslang, Nvcc

ROOT = Path(__file__).resolve().parent.parent


@dataclass
class Side:
    """Kiln or a peer. Each timing is a process of its own, so no idle thread outlives its turn."""

    name: str
    command: list[str]
    environments: list[Environment] = field(default_factory=lambda: [{}])
    # What the side says that it ran on.
    device: str = ""

    def run(self, arguments: list[str], environment: Environment) -> str:
        done = subprocess.run(
            self.command + arguments,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode != 0:
            cause = done.stderr.strip() or f"exit status {done.returncode}"
            raise BenchError(f"{self.name} failed: {cause}")
        return done.stdout.strip()

    def describe(self) -> str:
        return self.run(["--describe"], {})

    def outcomes(self, case: str) -> list[str]:
        """Runs the case, which checks its result, under each of the side's settings."""
        outcomes = []
        for environment in self.environments:
            _, outcome, self.device = self.run([case], environment).splitlines()[-1].split("\t")
            outcomes.append(outcome)
        return outcomes

    def time(self, case: str) -> float:
        """The median in ms, under the best of the side's settings."""
        return min(map(float, self.outcomes(case)))


def is_emulator(device: str) -> bool:
    return "emulator" in device


def program(folder: Path, name: str) -> str:
    path = folder.resolve() / name
    if not path.is_file():
        raise BenchError(f"{path} is missing. `./dev bench` installs what it needs and builds it.")
    return str(path)


def share_cores() -> int:
    """Confines this process and its children to one core for each thread, and counts them."""
    cores = sorted(os.sched_getaffinity(0))
    wanted = os.environ.get("KILN_CPU_THREADS") or str(len(cores))
    if not wanted.isdecimal() or not 1 <= int(wanted) <= len(cores):
        raise BenchError(f"KILN_CPU_THREADS must be from 1 to {len(cores)} here, not '{wanted}'.")
    os.sched_setaffinity(0, cores[: int(wanted)])
    return int(wanted)


def processor() -> str:
    info = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"


def choose_cases(known: list[str], wanted: str | None) -> list[str]:
    cases = known if wanted is None else list(dict.fromkeys(wanted.split(",")))
    for case in cases:
        if case not in known:
            raise BenchError(f"there is no case '{case}'. The cases are {', '.join(known)}.")
    return cases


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


def cuda_peers(suite: str, programs: Path, scratch: Path) -> Peers:
    side = Side("CUDA C++", [program(programs, f"{suite}_cuda")])
    device = side.describe()
    target = device.rpartition(" ")[2]
    nvcc = Nvcc.find()
    # A cubin is nvcc's own machine code, and loads even where the driver is a little older.
    form = "ptx" if is_emulator(device) else "cubin"
    side.environments = nvcc.environments(ROOT / f"bench/{suite}/{suite}.cu", target, form, scratch)
    return Peers([side], [f"Compiler: nvcc {nvcc.version()}"])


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


def for_each_case(cases: list[str], action: Callable[[str], None]) -> None:
    """Goes on past a case that fails, and raises at the end."""
    failed = []
    for case in cases:
        try:
            action(case)
        except BenchError as error:
            print(f"{case}: {error}", file=sys.stderr, flush=True)
            failed.append(case)
    if failed:
        raise BenchError(f"{len(failed)} of {len(cases)} cases failed: {', '.join(failed)}.")


def check_cases(cases: list[str], sides: list[Side]) -> None:
    def check(case: str) -> None:
        for side in sides:
            side.outcomes(case)
        print(f"{case}: right on {', '.join(side.name for side in sides)}", flush=True)

    print("The device is an emulator: results are checked at small sizes, and nothing is timed.")
    for_each_case(cases, check)


def time_cases(
    cases: list[str], kiln: Side, unchecked: Side, peers: Peers, rounds: int
) -> list[report.Result]:
    results = []

    def time(case: str) -> None:
        sides = [kiln, unchecked, *peers.sides]
        turns = [{side.name: side.time(case) for side in sides} for _ in range(rounds)]
        best = {side.name: min(turn[side.name] for turn in turns) for side in sides}
        results.append(report.Result(case, best.pop(kiln.name), best.pop(unchecked.name), best))
        print(report.row(results[-1]), flush=True)

    print(report.heading([peer.name for peer in peers.sides]), flush=True)
    for_each_case(cases, time)
    print("", report.summary(results), *peers.notes, sep="\n")
    for side in [kiln, *peers.sides]:
        print(f"{side.name}: {side.device}")
    return results


def run_suite(options: argparse.Namespace, scratch: Path) -> None:
    suite, device, programs = options.suite, options.device, options.programs
    if device not in ("cpu", "cuda", "vulkan"):
        raise BenchError(f"{suite} has no peer for the device '{device}'. Use cpu, cuda or vulkan.")
    if options.json and not options.json.parent.is_dir():
        raise BenchError(f"there is no folder {options.json.parent} for the JSON file.")
    kiln = Side("Kiln", [program(programs, f"{suite}_kiln"), "--device", device])
    unchecked = Side("Kiln without checks", [*kiln.command, "--unchecked"])
    cases = choose_cases(kiln.run(["--list"], {}).split(), options.cases)
    emulated = is_emulator(kiln.describe())
    if emulated and options.json:
        raise BenchError("the device is an emulator, which is never timed. Leave out --json.")
    peers = {
        "cpu": lambda: cpu_peers(suite, programs),
        "cuda": lambda: cuda_peers(suite, programs, scratch),
        "vulkan": lambda: vulkan_peers(suite, programs, cases, scratch),
    }[device]()
    if emulated:
        check_cases(cases, [kiln, unchecked, *peers.sides])
        return
    results = time_cases(cases, kiln, unchecked, peers, options.rounds)
    if options.json:
        rows = report.json_rows(suite, device, results)
        options.json.write_text(json.dumps(rows, indent=2) + "\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["simt"])
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    parser.add_argument("--cases", metavar="A,B", help="run only these cases")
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

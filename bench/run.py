#!/usr/bin/env python3
"""Times a benchmark suite on Kiln and on its peers. docs/benchmarks.md has the method."""

import argparse
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

import report
from peers import CPU_PEERS, BenchError, Environment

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

    def time(self, case: str) -> float:
        """The median in ms, under the best of the side's settings."""
        times = []
        for environment in self.environments:
            _, ms, self.device = self.run([case], environment).splitlines()[-1].split("\t")
            times.append(float(ms))
        return min(times)


def program(name: str) -> str:
    path = ROOT / "build/bin" / name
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


def run_suite(suite: str, device: str, wanted: str | None) -> list[report.Result]:
    if device != "cpu":
        raise BenchError(f"{suite} has no peer for the device '{device}'. Use --device cpu.")
    threads = share_cores()
    kiln = Side("Kiln", [program(f"{suite}_kiln"), "--device", device])
    unchecked = Side("Kiln without checks", [*kiln.command, "--unchecked"])
    cases = choose_cases(kiln.run(["--list"], {}).split(), wanted)
    opencl = [program(f"{suite}_opencl")]
    peers = [
        Side(peer.name, opencl, peer.environments(peer.install(ROOT / ".deps"), threads))
        for peer in CPU_PEERS
    ]
    bandwidth = Side("The bandwidth test", [program("bench_bandwidth")]).run([], {})

    print(report.heading([peer.name for peer in peers]), flush=True)
    results = []
    for case in cases:
        times = kiln.time(case), unchecked.time(case)
        results.append(report.Result(case, *times, {peer.name: peer.time(case) for peer in peers}))
        print(report.row(results[-1]), flush=True)
    print(f"\n{report.summary(results)}")
    print(f"Processor: {processor()}, {threads} threads")
    print(f"Memory limit: {bandwidth}")
    for peer in peers:
        print(f"{peer.name}: {peer.device}")
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["simt"])
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    parser.add_argument("--cases", metavar="A,B", help="run only these cases")
    parser.add_argument(
        "--device",
        default=os.environ.get("KILN_DEVICE") or "cpu",
        help="Kiln's device (default: %(default)s)",
    )
    options = parser.parse_args()
    try:
        if options.json and not options.json.parent.is_dir():
            raise BenchError(f"there is no folder {options.json.parent} for the JSON file.")
        results = run_suite(options.suite, options.device, options.cases)
        if options.json:
            rows = report.json_rows(options.suite, options.device, results)
            options.json.write_text(json.dumps(rows, indent=2) + "\n")
    except (BenchError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())

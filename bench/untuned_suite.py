"""The untuned suite: kernels written from the manual alone, on Kiln and on OpenCL's runtimes."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import report
from peers import BenchError, Environment
from sides import Side, program
from simt_suite import Peers, cpu_peers, time_cases

# The names of the cases, by batch.
Batches = dict[str, list[str]]


class Server:
    """A side's process under one setting. bench/untuned/runner.hpp has its requests.

    It lives through the whole run, so that OpenCL builds each batch once. Between its turns it is
    stopped, so that no idle thread spins through another side's.
    """

    def __init__(self, command: list[str], environment: Environment) -> None:
        self.errors = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self.process = subprocess.Popen(
            command,
            env=os.environ | environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
        )

    def ask(self, verb: str, case: str) -> tuple[str, str]:
        """The outcome and the device. If the process ends instead, raises what it said."""
        assert self.process.stdin and self.process.stdout
        self.process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            self.process.stdin.write(f"{verb} {case}\n".encode())
        # A runtime may print lines of its own.
        for line in self.process.stdout:
            name, *answer = line.decode(errors="replace").rstrip("\n").split("\t")
            if name == case and len(answer) == 2:
                self.process.send_signal(signal.SIGSTOP)
                return answer[0], answer[1]
        status = self.process.wait()
        self.errors.seek(0)
        raise BenchError(self.errors.read().strip() or f"exit status {status}")

    def close(self) -> None:
        with self.errors, self.process:
            self.process.kill()


@dataclass
class ServedSide(Side):
    """A side with a Server for each of its settings. One that fails is started anew."""

    servers: dict[int, Server] = field(default_factory=dict)

    def ask(self, setting: int, verb: str, case: str) -> str:
        if setting not in self.servers:
            self.servers[setting] = Server(self.command, self.environments[setting])
        try:
            outcome, self.device = self.servers[setting].ask(verb, case)
        except BenchError as error:
            self.servers.pop(setting).close()
            raise BenchError(f"{self.name} failed: {error}") from None
        return outcome

    def outcomes(self, case: str) -> list[str]:
        return [self.ask(setting, "time", case) for setting in range(len(self.environments))]

    def save_reference(self, case: str) -> None:
        self.ask(0, "save", case)

    def close(self) -> None:
        while self.servers:
            self.servers.popitem()[1].close()


def read_batches(listing: str) -> Batches:
    batches: Batches = {}
    for batch, case in map(str.split, listing.splitlines()):
        batches.setdefault(batch, []).append(case)
    return batches


def select_cases(batches: Batches, wanted: str | None) -> list[str]:
    """The name of a batch stands for its cases."""
    known = [case for cases in batches.values() for case in cases]
    chosen = []
    for name in batches if wanted is None else wanted.split(","):
        if name not in batches and name not in known:
            raise BenchError(
                f"there is no case or batch '{name}'. The batches are {', '.join(batches)}. "
                f"The cases are {', '.join(known)}."
            )
        chosen += batches.get(name, [name])
    return list(dict.fromkeys(chosen))


def summary(batches: Batches, results: list[report.Result]) -> str:
    parts = [report.RATIO]
    for batch, cases in batches.items():
        if timed := [result for result in results if result.case in cases]:
            title = f"Batch {batch}, {len(timed)} of {len(cases)} cases"
            parts.append(f"{title}\n{report.figures(timed)}")
    return "\n\n".join(parts) + "\n"


def run(options: argparse.Namespace, scratch: Path) -> list[report.Result]:
    if options.device != "cpu":
        raise BenchError(f"untuned has no peer for the device '{options.device}'. Use cpu.")
    kiln = Side("Kiln", [program(options.programs, "untuned_kiln")])
    unchecked = Side("Kiln without checks", [*kiln.command, "--unchecked"])
    batches = read_batches(kiln.run(["--list"], {}))
    cases = select_cases(batches, options.cases)
    peers = cpu_peers("untuned", options.programs)
    serve = ["--serve", str(scratch / "reference")]
    sides = [
        ServedSide(side.name, side.command + serve, side.environments)
        for side in (kiln, unchecked, *peers.sides)
    ]
    kiln, unchecked, intel, pocl = sides
    try:
        return time_cases(
            cases,
            kiln,
            unchecked,
            Peers([intel, pocl], peers.notes),
            options.rounds,
            prepare=intel.save_reference,
            summary=lambda results: summary(batches, results),
        )
    finally:
        for side in sides:
            side.close()

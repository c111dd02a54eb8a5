"""The library suite on the CPU, and its table on any device. The sides are in library/."""

from __future__ import annotations

import argparse
import json
import math
import re
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from peers import BenchError, Environment, install_from_conda
from sides import ROOT, Side, choose_cases, for_each_case, processor, program, share_cores

PREFIX = ROOT / ".deps/library-peers"
COMMON_PACKAGES = ["python=3.12", "numpy"]
PACKAGES = ["pytorch-cpu", "mkl", "onednn=3", "libopenblas=*=*pthreads*", "fftw"]
# It shows that they are installed.
MARKER = "bin/fftwf-wisdom"
# By operation. The rest have PyTorch alone.
PEERS = {
    "matmul": ["MKL", "oneDNN", "OpenBLAS"],
    "matmul_gelu": ["oneDNN"],
    "softmax": ["oneDNN", "PyTorch"],
    "layer_norm": ["oneDNN", "PyTorch"],
    "sort": ["NumPy", "PyTorch"],
    "top_k": ["NumPy", "PyTorch"],
    "scatter_add": ["atomics"],
    "conv2d": ["oneDNN"],
    "fft": ["FFTW", "MKL"],
}
# PyTorch allocates some results. These let it have the same huge pages again, with no faults.
REUSED_MEMORY = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**40),
    "THP_MEM_ALLOC_ENABLE": "1",
}


@dataclass(frozen=True)
class MemoryLimit:
    """In GB/s. A copy counts the bytes that it reads and those that it writes."""

    reading: float
    copying: float

    @staticmethod
    def parse(text: str) -> MemoryLimit:
        rates = {verb: float(rate) for rate, verb in re.findall(r"([\d.]+) GB/s (\w+)", text)}
        return MemoryLimit(rates["reading"], rates["copying"])

    def least_ms(self, case: str) -> float | None:
        """To move the f32 arrays of a case once, if that is all that bounds it."""
        operation, _, shape = case.partition("/")
        sizes = [int(size) for size in re.findall(r"\d+", shape)]
        megabytes = 4e-6 * math.prod(sizes)
        if operation in ("sum", "argmax") or (operation == "matmul" and sizes[0] == 1):
            return megabytes / self.reading
        if operation in ("scan", "softmax", "layer_norm"):
            return 2 * megabytes / self.copying
        return None


@dataclass(frozen=True)
class Result:
    case: str
    kiln_ms: float
    reproducible_ms: float
    peer_ms: dict[str, float]
    # At the memory limit.
    least_ms: float | None = None

    @property
    def ratio(self) -> float:
        return min(self.peer_ms.values()) / self.kiln_ms

    @property
    def cost(self) -> float:
        """Of the reproducible mode, as a factor."""
        return self.reproducible_ms / self.kiln_ms


def line(case: str, *cells: str, peers: str) -> str:
    return f"| {case:<26} |" + "".join(f" {cell:>12} |" for cell in cells) + f" {peers} |"


def heading() -> str:
    titles = line("Case", "Kiln ms", "Ratio", "Reproducible", "Of the limit", peers="Peers, ms")
    return titles + "\n" + line("-" * 26, *["-" * 11 + ":"] * 4, peers="-" * 9)


def times_of(peer_ms: dict[str, float]) -> str:
    return ", ".join(f"{peer} {ms:.4g}" for peer, ms in peer_ms.items())


def row(result: Result) -> str:
    cells = f"{result.kiln_ms:.4g}", f"{result.ratio:.2f}", f"{result.cost - 1:+.1%}"
    share = "" if result.least_ms is None else f"{result.least_ms / result.kiln_ms:.0%}"
    return line(result.case, *cells, share, peers=times_of(result.peer_ms))


def sweep_rows(case: str, design_ms: dict[str, float], peer_ms: dict[str, float]) -> str:
    """A line for each of Kiln's designs, the fastest first."""
    best = min(peer_ms.values())
    designs = [
        line(f"- {name}", f"{ms:.4g}", f"{best / ms:.2f}", "", "", peers="")
        for name, ms in sorted(design_ms.items(), key=lambda named: named[1])
    ]
    return "\n".join([line(case, "", "", "", "", peers=times_of(peer_ms)), *designs])


def by_operation(results: list[Result]) -> str:
    ratios: dict[str, list[float]] = {}
    for result in results:
        ratios.setdefault(result.case.partition("/")[0], []).append(result.ratio)
    return ", ".join(f"{name} {geometric_mean(each):.2f}" for name, each in ratios.items())


def summary(results: list[Result]) -> str:
    worst = min(results, key=lambda result: result.ratio)
    dearest = max(results, key=lambda result: result.cost)
    cost = geometric_mean(result.cost for result in results)
    return (
        "Ratio: the fastest peer's time over Kiln's. Reproducible: what that mode adds to Kiln's.\n"
        "Of the limit: Kiln's rate through memory, over that of a plain loop.\n"
        f"Geometric mean: {geometric_mean(result.ratio for result in results):.2f}\n"
        f"By operation: {by_operation(results)}\n"
        f"Worst case: {worst.case}, {worst.ratio:.2f}\n"
        f"Reproducible mode: {cost - 1:+.1%} in the mean, "
        f"and at most {dearest.cost - 1:+.1%}, on {dearest.case}"
    )


def settings_of(side: str, threads: int) -> list[Environment]:
    """Those that use OpenMP are also timed with its threads bound and spinning."""
    counts = ("KILN_CPU_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
    plain = dict.fromkeys(counts, str(threads)) | (REUSED_MEMORY if side == "PyTorch" else {})
    bound = plain | {"OMP_PROC_BIND": "true", "OMP_WAIT_POLICY": "active"}
    return [plain, bound] if side in ("MKL", "oneDNN", "PyTorch") else [plain]


def select_cases(known: list[str], wanted: str | None) -> list[str]:
    """An operation's name stands for all its cases."""
    names = [
        case
        for name in (wanted or "").split(",")
        for case in [each for each in known if each.startswith(f"{name}/")] or [name]
    ]
    return choose_cases(known, None if wanted is None else ",".join(names))


class Sides:
    """Kiln and its peers on the CPU. Each turn is a process."""

    def __init__(self, options: argparse.Namespace, scratch: Path, *flags: str) -> None:
        module = program(options.programs, "library_kiln.so")
        install_from_conda(PREFIX, COMMON_PACKAGES + PACKAGES, MARKER)
        self.options = options
        self.threads = share_cores()
        self.command = [str(PREFIX / "bin/python"), "-B", str(ROOT / "bench/library/side.py")]
        self.command += ["--module", module, "--reference", str(scratch / "right.npy"), *flags]
        self.command += ["--quick"] if options.quick else []
        self.reference = Side("The reference", self.command)

    def cases(self) -> list[str]:
        return select_cases(self.reference.run([], {}).split(), self.options.cases)

    def turn(self, side: str, case: str) -> dict[str, float]:
        """The time of each of its ways, under that way's best setting."""
        times = [
            json.loads(
                Side(side, self.command).run([case, "--side", side], setting).splitlines()[-1]
            )
            for setting in settings_of(side, self.threads)[: 1 if self.options.quick else None]
        ]
        return {way: min(each[way] for each in times) for way in times[0]}

    def time(self, case: str) -> tuple[dict[str, float], dict[str, float]]:
        """The best time of each of Kiln's ways, and of each peer."""
        self.reference.run([case], {})
        peers = PEERS.get(case.partition("/")[0], ["PyTorch"])
        turns = [
            {s: self.turn(s, case) for s in ["Kiln", *peers]} for _ in range(self.options.rounds)
        ]
        kiln = {way: min(each["Kiln"][way] for each in turns) for way in turns[0]["Kiln"]}
        return kiln, {
            peer: min(ms for each in turns for ms in each[peer].values()) for peer in peers
        }


def run(options: argparse.Namespace, scratch: Path) -> list[Result]:
    if options.device != "cpu":
        raise BenchError(f"library has no peer for the device '{options.device}'. Use cpu or cuda.")
    card = Side("Kiln", [program(options.programs, "simt_kiln"), "--device", "cpu"]).describe()
    sides = Sides(options, scratch)
    bandwidth = None
    if not options.quick:
        test = Side("The bandwidth test", [program(options.programs, "bench_bandwidth")])
        bandwidth = test.run([], {})
    results = []

    def time(case: str) -> None:
        kiln, best = sides.time(case)
        modes = kiln["default"], kiln["reproducible"]
        least = MemoryLimit.parse(bandwidth).least_ms(case) if bandwidth else None
        results.append(Result(case, *modes, best, least))
        print(row(results[-1]), flush=True)

    cases = sides.cases()
    if options.quick:
        print("These sizes are small: they check the sides, and their times are no figures.")
    print(heading(), flush=True)
    for_each_case(cases, time)
    print("", summary(results), f"Processor: {processor()}, {sides.threads} threads", sep="\n")
    if bandwidth:
        print("Memory limit:", bandwidth)
    print("Device:", card)
    print("Peers:", ", ".join(versions(PREFIX)))
    return results


def versions(prefix: Path) -> list[str]:
    """From the names of conda's records, which are NAME-VERSION-BUILD.json."""
    packages = sorted(path.name.rsplit("-", 2)[:2] for path in prefix.glob("conda-meta/*.json"))
    peers = ("mkl", "onednn", "libopenblas", "pytorch", "numpy", "fftw")
    return [f"{name} {version}" for name, version in packages if name in peers]

"""The blocks suite for NVIDIA: Kiln's machine code beside Triton's. It needs no GPU."""

from __future__ import annotations

import argparse
import json
import re
import time
from dataclasses import dataclass
from pathlib import Path

from peers import BenchError, Nvcc, install_from_conda
from sass_suite import TARGETS, disassemble, read_code
from sides import ROOT, Side, program

TRITON = "triton==3.9.0"
# By name: the kernel, and its head size if it has one.
CASES = {
    "product": ("product", None),
    "swiglu": ("swiglu", None),
    "attention/64": ("causal_attention", 64),
    "attention/128": ("causal_attention", 128),
    "fast_attention/64": ("fast_attention", 64),
    "fast_attention/128": ("fast_attention", 128),
}
# Of a multiprocessor of an A100 and an H100. The driver keeps 1 KiB for each cube.
SHARED_BYTES = {"sm_80": 164 * 1024, "sm_90a": 228 * 1024}
REGISTERS = 65536
MOST_UNITS = 2048


@dataclass(frozen=True)
class Kernel:
    loop: list[str]
    registers: int
    spilled_bytes: int
    shared_bytes: int
    units: int

    def cubes(self, target: str) -> int:
        """How many fit a multiprocessor."""
        by_registers = REGISTERS // (-(-self.registers // 8) * 8 * self.units)
        by_memory = SHARED_BYTES[target] // (self.shared_bytes + 1024)
        return min(by_registers, by_memory, MOST_UNITS // self.units)

    def work(self) -> float:
        """Of a trip, in products of 16x8x16 for each plane. A group's are 64 rows high."""
        shapes = re.findall(r"HGMMA\.64x(\d+)x16", " ".join(self.loop))
        return sum("HMMA" in line for line in self.loop) + sum(int(n) / 8 for n in shapes)

    def for_each_product(self) -> float:
        return len(self.loop) / self.work()

    def uses(self) -> str:
        names = {"UTMALDG": "TMA", "LDGSTS": "cp.async", "HGMMA": "wgmma", "HMMA": "mma.sync"}
        return ", ".join(name for op, name in names.items() if any(op in x for x in self.loop))


def main_loop(sass: str) -> list[str]:
    """The instructions of the shortest loop that has as many matrix instructions as any."""
    lines: list[str] = []
    labels: dict[str, int] = {}
    loops = []
    for label, text in re.findall(r"^(\.L_x_\d+):|^\s+/\*\w{4,}\*/\s+(.*?) *;", sass, re.MULTILINE):
        if label:
            labels[label] = len(lines)
        elif text != "NOP":
            lines.append(text)
            jump = re.search(r"BRA.*\((\.L_x_\d+)\)", text)
            if jump and jump[1] in labels:
                loops.append(lines[labels[jump[1]] :])
    found = max(loops, key=lambda loop: (sum("MMA" in x for x in loop), -len(loop)), default=[])
    if not any("MMA" in line for line in found):
        raise BenchError("a kernel has no loop with matrix instructions.")
    return found


def assembled(ptx: Path, target: str, ptxas: Path, dynamic_bytes: int, units: int) -> Kernel:
    log, sass = disassemble(ptx, target, ptxas)
    (code,) = read_code(log, sass).values()
    static = sum(int(size) for size in re.findall(r"(\d+) bytes smem", log))
    return Kernel(
        main_loop(sass), code.registers, code.spilled_bytes, dynamic_bytes + static, units
    )


def from_kiln(programs: Path, case: str, target: str, ptx: Path) -> tuple[Kernel, float]:
    """Also gives the seconds that the command took."""
    name, head_size = CASES[case]
    kiln = Side("Kiln", [program(programs, "kiln"), "dump", program(programs, "block_programs.so")])
    flags = ["--kernel", name, "--target", target, "--type", "bf16"]
    flags += [] if head_size is None else ["--rank", "3", "--const", str(head_size)]
    start = time.perf_counter()
    ptx.write_text(kiln.run([*flags, "--emit", "ptx"], {}) + "\n")
    seconds = time.perf_counter() - start
    optimised = kiln.run([*flags, "--emit", "opt"], {})
    units = int(re.findall(r"cube\((\d+),", optimised)[0])
    arrays = re.findall(r"ref<shared \D+(\d+)> = array (\d+) at (\d+)", optimised)
    shared = max(int(bits) // 8 * int(count) + int(at) for bits, count, at in arrays)
    is_dynamic = ".extern .shared" in ptx.read_text()
    ptxas = Path(Nvcc.find().path).with_name("ptxas")
    return assembled(ptx, target, ptxas, shared if is_dynamic else 0, units), seconds


def triton_compiler() -> Side:
    prefix = ROOT / ".deps/triton"
    install_from_conda(prefix, ["python=3.12", "pip"], "bin/pip")
    Side("pip", [str(prefix / "bin/pip")]).run(["install", "--quiet", TRITON, "setuptools"], {})
    script = ROOT / "bench/blocks/triton_programs.py"
    return Side("Triton", [str(prefix / "bin/python"), "-B", str(script)])


def from_triton(triton: Side, case: str, target: str, ptx: Path) -> Kernel:
    """Of its kernels with pointers and with tensor descriptors, the one with the shorter loop."""
    name, head_size = CASES[case]
    arguments = [
        name.replace("fast", "causal"),
        target[3:5],
        str(ptx),
        f"--head-size={head_size or 0}",
    ]
    kernels = []
    for style in ([], ["--descriptors"]):
        facts = json.loads(triton.run(arguments + style, {"TRITON_CACHE_DIR": str(ptx.parent)}))
        kernels.append(
            assembled(ptx, target, Path(facts["ptxas"]), facts["shared"], facts["units"])
        )
    return min(kernels, key=Kernel.for_each_product)


def run(options: argparse.Namespace, scratch: Path) -> None:
    triton = triton_compiler()
    ptx = scratch / "kernel.ptx"
    print(f"In bf16, with {TRITON} at its defaults. Each pair is Kiln's figure, then Triton's.\n")
    titles = (
        "Target",
        "Case",
        "Loop",
        "Ratio",
        "Registers",
        "Spilled",
        "Cubes",
        "Kiln uses",
        "Seconds",
    )
    print("|", " | ".join(titles), "|\n|---|---|" + "--:|" * 5 + "---|--:|")
    for target in TARGETS:
        for case in CASES:
            own, seconds = from_kiln(options.programs, case, target, ptx)
            peer = from_triton(triton, case, target, ptx)
            cells = [
                f"{own.for_each_product():.2f}; {peer.for_each_product():.2f}",
                f"{own.for_each_product() / peer.for_each_product():.2f}",
                f"{own.registers}; {peer.registers}",
                f"{own.spilled_bytes}; {peer.spilled_bytes}",
                f"{own.cubes(target)}; {peer.cubes(target)}",
                own.uses(),
                f"{seconds:.2f}",
            ]
            print(f"| {target} | `{case}` |", " | ".join(cells), "|", flush=True)
    print("\nLoop: the main loop's instructions for each 16x8x16 product of a plane.")
    print("Cubes: how many fit a multiprocessor. Seconds: of the whole `kiln dump`.")

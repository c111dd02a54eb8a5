"""Compares NVIDIA's machine code for the simt kernels, from Kiln and from nvcc. It needs no GPU."""

from __future__ import annotations

import argparse
import itertools
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from peers import BenchError, Nvcc
from sides import ROOT, Side, choose_cases, program

TARGETS = ("sm_80", "sm_90a")


@dataclass(frozen=True)
class Code:
    registers: int
    instructions: int
    spilled_bytes: int


def read_code(log: str, sass: str) -> dict[str, Code]:
    """By entry, from what `ptxas -v` and nvdisasm print. Padding is not counted."""
    sections = re.findall(r"\.section\s+\.text\.(\w+)(.*?)(?=\.section\s|\Z)", sass, re.DOTALL)
    counts = {
        name: len(re.findall(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?!NOP)\S.*;", text, re.MULTILINE))
        for name, text in sections
    }
    entries = re.findall(
        r"entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers", log, re.DOTALL
    )
    return {name: Code(int(used), counts[name], int(spilled)) for name, spilled, used in entries}


def disassemble(ptx: Path, target: str, ptxas: Path) -> tuple[str, str]:
    """What `ptxas -v` prints, and the SASS."""
    folders = [ptxas.parent, ROOT / ".deps/nvdisasm/bin"]
    nvdisasm = shutil.which("nvdisasm", path=":".join(map(str, folders)))
    if nvdisasm is None:
        raise BenchError("the suite needs nvdisasm. `./dev test` installs it.")
    cubin = str(ptx.with_suffix(".cubin"))
    assembler = Side("ptxas", ["sh", "-c", '"$@" 2>&1', "-", str(ptxas)])
    log = assembler.run(["-v", "-arch", target, str(ptx), "-o", cubin], {})
    return log, Side("nvdisasm", [nvdisasm]).run([cubin], {})


def assemble(ptx: Path, target: str, nvcc: Nvcc) -> dict[str, Code]:
    return read_code(*disassemble(ptx, target, Path(nvcc.path).with_name("ptxas")))


def compare(options: argparse.Namespace, target: str, scratch: Path) -> None:
    nvcc = Nvcc.find()
    kiln = Side("Kiln", [program(options.programs, "simt_kiln"), "--device", "cpu"])
    cases = choose_cases(kiln.run(["--list"], {}).split(), options.cases)
    ptx = scratch / "kernel.ptx"

    def from_nvcc(index: str) -> dict[str, Code]:
        source = str(ROOT / "bench/simt/simt.cu")
        nvcc.run(["--ptx", f"-arch={target}", f"-DINDEX={index}", source, "-o", str(ptx)])
        return assemble(ptx, target, nvcc)

    def from_kiln(case: str, *flags: str) -> Code:
        ptx.write_text(kiln.run([case, "--print-ptx", target, *flags], {}) + "\n")
        (code,) = assemble(ptx, target, nvcc).values()
        return code

    columns = {
        "Kiln": {case: from_kiln(case) for case in cases},
        "Unchecked": {case: from_kiln(case, "--unchecked") for case in cases},
        "nvcc i64": from_nvcc("long"),
        "nvcc i32": from_nvcc("int"),
    }
    print(f"\n{target}, as registers / instructions, against nvcc {nvcc.version()}:\n")
    print("| Case |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for case in cases:
        cells = (f"{each[case].registers} / {each[case].instructions}" for each in columns.values())
        print(f"| {case} |", " | ".join(cells), "|")
    for side, peer in itertools.product(("Kiln", "Unchecked"), ("nvcc i64", "nvcc i32")):
        pairs = [(columns[side][case], columns[peer][case]) for case in cases]
        registers = geometric_mean(own.registers / other.registers for own, other in pairs)
        length = geometric_mean(own.instructions / other.instructions for own, other in pairs)
        print(f"{side} over {peer}: {registers:.2f} in registers, {length:.2f} in instructions")
    spilled = sum(
        columns[own][case].spilled_bytes for own in ("Kiln", "Unchecked") for case in cases
    )
    print(f"Bytes that Kiln's kernels spill: {spilled}")


def run(options: argparse.Namespace, scratch: Path) -> None:
    for target in TARGETS:
        compare(options, target, scratch)

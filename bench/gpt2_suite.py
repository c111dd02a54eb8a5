"""The gpt2 suite: examples/gpt2 against PyTorch, on the published model.

Run by itself, it only installs the peers and downloads the model, into .deps/.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import library_suite
from peers import BenchError, install_from_conda
from sides import ROOT, Side, processor, program, share_cores

MODEL, FOLDER = "openai-community/gpt2", ROOT / ".deps/gpt2"
FILES = ["config.json", "vocab.json", "merges.txt", "tokenizer.json", "model.safetensors"]
PYTHON = ROOT / ".deps/gpt2-peers/bin/python"
TRANSFORMERS = "transformers==5.27.1"
PROMPT, COUNT = "The history of the kiln begins", "50"


@dataclass(frozen=True)
class Result:
    """For one token."""

    kiln_ms: float
    peer_ms: dict[str, float]
    case: str = "decode"


def install() -> None:
    """transformers goes on top of the library suite's PyTorch."""
    prefix, venv = ROOT / ".deps/library-peers", PYTHON.parents[1]
    packages = library_suite.COMMON_PACKAGES + library_suite.PACKAGES
    install_from_conda(prefix, packages, library_suite.MARKER)
    if not any(venv.glob(f"lib/*/site-packages/{TRANSFORMERS.replace('==', '-')}.dist-info")):
        print(f"Installing {TRANSFORMERS} into {venv}", file=sys.stderr)
        make = [str(prefix / "bin/python"), "-m", "venv", "--system-site-packages", str(venv)]
        Side("venv", make).run([], {})
        Side("pip", [str(PYTHON), "-m", "pip", "install", TRANSFORMERS]).run([], {})
    if not all((FOLDER / name).is_file() for name in FILES):
        print(f"Downloading {MODEL}, 550 MB, into {FOLDER}", file=sys.stderr)
        download = [str(venv / "bin/hf"), "download", MODEL, *FILES, "--local-dir", str(FOLDER)]
        Side("The download", download).run([], {})


def time_kiln(example: str) -> tuple[float, list[int]]:
    done = subprocess.run(
        [example, "--numbers", "-n", COUNT, FOLDER, PROMPT],
        env=os.environ | {"KILN_DEVICE": "cpu"},
        capture_output=True,
        text=True,
        check=False,
    )
    rate = re.search(r"([\d.]+) tokens a second", done.stderr)
    if rate is None:
        raise BenchError(f"Kiln failed: {done.stderr.strip()}")
    return 1000 / float(rate[1]), [int(word) for word in done.stdout.split()]


def run(options: argparse.Namespace, _scratch: Path) -> list[Result]:
    if options.device != "cpu" or options.quick or options.cases:
        raise BenchError("the gpt2 suite has one case, on cpu, and no --quick.")
    example = program(options.programs, "example_gpt2")
    install()
    threads = share_cores()
    peer = Side("PyTorch", [str(PYTHON), "-B", str(ROOT / "bench/gpt2/decode.py"), str(FOLDER)])
    best: dict[str, float] = {}
    for setting in library_suite.settings_of("PyTorch", threads) * options.rounds:
        kiln_ms, tokens = time_kiln(example)
        best["Kiln"] = min(kiln_ms, best.get("Kiln", kiln_ms))
        for name, ms, theirs in json.loads(peer.run([PROMPT, COUNT], setting)):
            if theirs != tokens:
                raise BenchError(f"Kiln and {name} gave different tokens.")
            best[name] = min(ms, best.get(name, ms))
    for name, ms in best.items():
        print(f"{name:<16} {1000 / ms:6.1f} tokens a second")
    result = Result(best.pop("Kiln"), best)
    print(f"Kiln over the fastest peer: {min(best.values()) / result.kiln_ms:.2f}")
    print(f"Processor: {processor()}, {threads} threads")
    return [result]


if __name__ == "__main__":
    try:
        install()
    except BenchError as error:
        sys.exit(f"bench: {error}")

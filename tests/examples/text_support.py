"""What the tests of examples/gpt2 and examples/llama share."""

import os
import subprocess
import tempfile
import unittest
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

END = "<|endoftext|>"
# Texts, as the words that GPT-2 cuts them into. check_gpt2.py holds them against Hugging Face.
WORDS = [
    ["Hello", ",", " world", "!!", " It", "'s", " 42", "nd", ",", " we", "'ll", " '", "see", "'"],
    ["I", "'", "M", " they", "'re", "'ve", " don", "'t", " he", "'d", "'m"],
    ["a", "  ", " b", "\n", "\n", "c", "\t", "d", " \n", " e", "  "],
    ["na\u00efve", " cafe", "\u0301", " \u00bd\u0663", "\u65e5\u672c\u8a9e", "\u3002"],
    [" \U0001f600\u200d\U0001f525", "\u043c\u0438\u0440", " \U0001d400", "\U0001d7d8"],
    ["x", "\u00a0", "y", "\u3000", "\u2028", "z", " \u180e\x1c", "w", "\x85", ".", " \u00ad\x7f"],
]
VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
HIDDEN = [byte for byte in range(256) if byte not in VISIBLE]


def spell(text: bytes) -> str:
    return "".join(chr(b if b in VISIBLE else 256 + HIDDEN.index(b)) for b in text)


def merges_that_join(texts: list[list[str]]) -> list[tuple[str, str]]:
    """Until each text is one token."""
    merges = []
    while pair := next((pair for text in texts for pair in pairwise(text)), None):
        merges.append(pair)
        for text in texts:
            for i in range(len(text)):
                if tuple(text[i : i + 2]) == pair:
                    text[i : i + 2] = ["".join(pair)]
    return merges


@dataclass(frozen=True)
class Example:
    program: str
    model: Path
    options: Sequence[str | Path] = ()

    def complete(
        self, *arguments: str | bytes | Path, settings: Sequence[str] = ()
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs it to its end, or raises its error."""
        command = ["env", *settings, self.program, *self.options, self.model, *arguments]
        done = subprocess.run(command, capture_output=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"status {done.returncode}: {done.stderr.decode(errors='replace')}")
        return done

    def run(self, *arguments: str | bytes | Path, settings: Sequence[str] = ()) -> bytes:
        return self.complete(*arguments, settings=settings).stdout

    def encode(self, texts: Sequence[str]) -> list[list[int]]:
        return numbers(self.run("--numbers", "-n", "0", "--", *texts))

    def generate(
        self, prompts: Sequence[str], count: int, settings: Sequence[str] = (), chunk: int = 512
    ) -> tuple[list[list[int]], np.ndarray]:
        """Each text's tokens, and the logits as (texts, new tokens, vocabulary)."""
        with tempfile.NamedTemporaryFile() as file:
            options = [
                "--numbers",
                "--logits",
                file.name,
                f"--chunk={chunk}",
                "-n",
                str(count),
                "--",
            ]
            texts = numbers(self.run(*options, *prompts, settings=settings))
            logits = np.fromfile(file.name, np.float32).reshape(count, len(prompts), -1)
        return texts, logits.swapaxes(0, 1)

    def differ_in_a_batch(self, prompts: Sequence[str], count: int, alone: range) -> list[int]:
        """Those of the prompts whose logits alone are not bit for bit those in the batch."""
        mode = ["KILN_REPRODUCIBLE=1"]
        _, together = self.generate(prompts, count, mode)
        return [
            i
            for i in alone
            if self.generate([prompts[i]], count, mode)[1].tobytes() != together[i].tobytes()
        ]


def share_compiled_kernels() -> None:
    """Gives the processes of this module's tests a disk cache of their own."""
    folder = unittest.enterModuleContext(tempfile.TemporaryDirectory())
    os.environ |= {"KILN_CACHE_DIR": folder, "KILN_CACHE_SIZE": str(2**29)}


def numbers(output: bytes) -> list[list[int]]:
    return [[int(word) for word in line.split()] for line in output.splitlines()]


def relative_error(found: np.ndarray, expected: np.ndarray) -> float:
    """The greatest difference, as a share of the greatest expected magnitude."""
    return float(np.abs(found - expected).max() / np.abs(expected).max())

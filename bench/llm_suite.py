"""The llm suite: examples/llama against llama.cpp, on SmolLM2-135M-Instruct in four formats."""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

import llm_install
import report
from peers import BenchError
from sides import ROOT, Side, choose_cases, for_each_case, processor, program, share_cores

KILN, PEER = "Kiln", "llama.cpp"
PROMPT_TOKENS, DECODED_TOKENS = 128, 32
WARM_UPS, RUNS = 1, 11
PROMPT = (
    "A kiln is an oven that is hot enough to turn clay into pottery. The earliest were shallow "
    "pits, in which the pots lay among the fuel, and many of them cracked. Later potters kept the "
    "fire in a chamber of its own, and led the hot air past the ware and out through a chimney. "
    "That gave them an even heat, which they could raise slowly over a day and a night. A modern "
    "kiln burns gas or runs on electricity, and a small computer follows the schedule, but the "
    "clay goes through the same changes as it always did, from soft mud to something like stone. "
    "The first of these changes is that"
)
# Of a logit, as a share of the greatest. Kiln rounds only its cache, to f16. llama.cpp also rounds
# the activations before each product, to 8 bits unless the weights are F16.
TOLERANCES = {KILN: 2e-3, PEER: 0.1}


@dataclass(frozen=True)
class Result:
    """For one token."""

    case: str
    kiln_ms: float
    peer_ms: dict[str, float]

    @property
    def ratio(self) -> float:
        return self.peer_ms[PEER] / self.kiln_ms


def generate(side: Side, file: Path, runs: int, option: str) -> list[int]:
    """Continues the prompt that many times in one process, and gives the text's tokens."""
    # The prompt gives the first new token, and each decoded token one more.
    arguments = [f"--tokens={DECODED_TOKENS + 1}", option, str(file), *[PROMPT] * runs]
    texts = set(side.run(arguments, {}).replace(" \n", "\n").splitlines())
    if len(texts) != 1:
        raise BenchError(f"{side.name} gave different tokens from run to run.")
    tokens = [int(word) for word in texts.pop().split()]
    if len(tokens) != PROMPT_TOKENS + DECODED_TOKENS + 1:
        raise BenchError(f"{side.name}'s text has {len(tokens)} tokens.")
    return tokens


def check(sides: list[Side], file: Path, scratch: Path) -> list[list[int]]:
    """Holds each side's logits against the reference, and gives its tokens."""
    paths = [str(scratch / f"logits{number}") for number in range(len(sides))]
    texts = [generate(s, file, 1, f"--logits={p}") for s, p in zip(sides, paths, strict=True)]
    if any(text[:PROMPT_TOKENS] != texts[0][:PROMPT_TOKENS] for text in texts):
        raise BenchError("the sides cut the prompt into different tokens.")
    reference = llm_install.script("The reference", ROOT / "bench/llm/reference.py")
    runs = json.dumps(list(zip(texts, paths, strict=True)))
    errors = json.loads(reference.run([str(llm_install.CHECKPOINT), str(file), runs], {}))
    for side, error in zip(sides, errors, strict=True):
        if not error <= TOLERANCES[side.name]:
            raise BenchError(f"{side.name}'s logits are off by {error:.1e} of the greatest.")
    print(f"{file.name}: the logits are within {errors[0]:.1e}, and {PEER}'s {max(errors[1:]):.1e}")
    return texts


def time_phases(side: Side, file: Path, checked: list[int], scratch: Path) -> dict[str, float]:
    """The median ms for a token of the prompt, and for a decoded one."""
    times = scratch / "times"
    if generate(side, file, WARM_UPS + RUNS, f"--times={times}") != checked:
        raise BenchError(f"{side.name} gave other tokens than those that were checked.")
    runs = [list(map(float, line.split())) for line in times.read_text().splitlines()[WARM_UPS:]]
    return {
        "prompt": 1000 * median(run[0] for run in runs) / PROMPT_TOKENS,
        "decode": 1000 * median(run[-1] - run[0] for run in runs) / DECODED_TOKENS,
    }


def measure(sides: list[Side], name: str, rounds: int, scratch: Path) -> list[Result]:
    """Each phase counts a side's best setting and round."""
    file = llm_install.model_file(name)
    checked = list(zip(sides, check(sides, file, scratch), strict=True))
    turns = [(side.name, time_phases(side, file, text, scratch)) for side, text in checked * rounds]

    def best(who: str, phase: str) -> float:
        return min(times[phase] for side, times in turns if side == who)

    return [
        Result(f"{phase}/{name}", best(KILN, phase), {PEER: best(PEER, phase)})
        for phase in ("prompt", "decode")
    ]


def print_table(results: list[Result]) -> None:
    print(report.line("Tokens a second", [KILN, PEER, "Ratio"]))
    print(report.line("-" * 18, ["-" * 14 + ":"] * 3))
    for result in results:
        rates = [f"{1000 / ms:.1f}" for ms in (result.kiln_ms, result.peer_ms[PEER])]
        print(report.line(result.case, [*rates, f"{result.ratio:.2f}"]))
    print(report.RATIO)
    print(f"Geometric mean: {geometric_mean(result.ratio for result in results):.2f}")


def run(options: argparse.Namespace, scratch: Path) -> list[Result]:
    if options.device != "cpu":
        raise BenchError("the llm suite runs on cpu.")
    names = choose_cases(llm_install.FORMATS, options.cases)
    example = program(options.programs, "example_llama")
    llm_install.install()
    threads = share_cores()
    peer = llm_install.script(PEER, ROOT / "bench/llm/llama_cpp_side.py").command
    sides = [Side(KILN, ["env", "KILN_DEVICE=cpu", example, "--numbers", "--batch=1"])]
    sides += [Side(PEER, [*peer, f"--threads={threads}", f"--flash-attention={on}"]) for on in "01"]
    results: list[Result] = []
    for_each_case(names, lambda name: results.extend(measure(sides, name, options.rounds, scratch)))
    print_table(results)
    print(f"Processor: {processor()}, {threads} threads")
    print(f"{PEER}: that of llama-cpp-python {llm_install.VERSION}, built for this processor")
    return results

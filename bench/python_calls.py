"""Times warm calls from Python on 256 floats, beside each array library's own `add`.

PYTHONPATH=build/python .deps/test/bin/python bench/python_calls.py [numpy] [torch]
"""

import importlib
import sys
import timeit
from collections.abc import Callable
from statistics import median

import kiln
from sides import ROOT, processor

SIZE = 256
CALLS = 100
ROUNDS = 501


def time_library(name: str, kernels: kiln.Kernels) -> None:
    library = importlib.import_module(name)
    x, y = (library.ones(SIZE, dtype=library.float32) for _ in range(2))
    cases: dict[str, Callable[[], object]] = {
        f"{name}.add": lambda: library.add(x, y, out=y),
        "saxpy": lambda: kernels.saxpy[kiln.Grid.covering(SIZE)](1.0, x, y),
        "kiln.add": lambda: kiln.add(x, y, out=y),
    }
    for case in cases.values():
        case()
    # In turns, so that a busy moment of the machine touches every case.
    rounds = [[timeit.timeit(case, number=CALLS) for case in cases.values()] for _ in range(ROUNDS)]
    if y.tolist() != [1 + len(cases) * (1 + CALLS * ROUNDS)] * SIZE:
        sys.exit("bench: the sums are wrong.")
    times = [median(column) / CALLS * 1e6 for column in zip(*rounds, strict=True)]
    for label, time in zip(cases, times, strict=True):
        print(f"| {name} {library.__version__} | {label} | {time:.2f} | {times[0] / time:.2f} |")


def main() -> None:
    kernels = kiln.load(ROOT / "examples/saxpy.cpp")
    print("| Arrays | Call | Median, µs | Ratio |\n|---|---|--:|--:|")
    for name in sys.argv[1:] or ["numpy"]:
        time_library(name, kernels)
    print(f"\nRatio: the library's time over the call's.\nProcessor: {processor()}")


if __name__ == "__main__":
    main()

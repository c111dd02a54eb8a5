"""One side's turn at one case on the CPU. It checks each way, and prints their times."""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np

import blas_side
import fftw_side
import numpy_side
from cases import Array, Case, array_cases, block_cases, cpu_cases, fault_in, inputs_of, reference
from kiln_side import Kiln
from way import Way


def ways_of(
    options: argparse.Namespace, case: Case, inputs: list[Array], shape: tuple[int, ...]
) -> list[Way]:
    """Loads no library but the side's own."""
    match options.side:
        case "Kiln":
            return Kiln(options.module, "cpu").ways(case, inputs, shape, options.blocks)
        case "atomics":
            return Kiln(options.module, "cpu").atomics(case, inputs, shape)
        case "NumPy":
            return numpy_side.ways(case, inputs)
        case "FFTW":
            return fftw_side.ways("libfftw3f_threads.so.3", inputs)
        case "MKL" if case.operation == "fft":
            return fftw_side.ways("libmkl_rt.so", inputs)
        case "MKL":
            return blas_side.ways("libmkl_rt.so", case, inputs)
        case "OpenBLAS":
            return blas_side.ways("libopenblas.so.0", case, inputs)
        case "oneDNN":
            import onednn_side

            return onednn_side.ways(case, inputs, shape)
    import pytorch_side

    return pytorch_side.ways(case, inputs, "cpu")


def time_in_turns(ways: list[Way], runs: int, seconds: float) -> dict[str, float]:
    """The median of each in ms, over at least so many runs and seconds for each."""
    times: dict[str, list[float]] = {way.name: [] for way in ways}
    end = time.perf_counter() + seconds * len(ways)
    done = 0
    while done < runs or time.perf_counter() < end:
        # Each goes first as often as the other.
        for way in ways[:: -1 if done % 2 else 1]:
            start = time.perf_counter()
            way.run()
            times[way.name].append((time.perf_counter() - start) * 1e3)
        done += 1
    return {name: statistics.median(each) for name, each in times.items()}


def take_turn(options: argparse.Namespace, case: Case) -> dict[str, float]:
    expected = np.load(options.reference, mmap_mode="r")
    inputs = inputs_of(case, "cpu")
    ways = ways_of(options, case, inputs, expected.shape)
    for way in ways:
        way.run()
        if fault := fault_in(way.result(), expected, case, "cpu"):
            raise SystemExit(f"wrong result from {way.name}: {fault}.")
    time_in_turns(ways, 1, 0 if options.quick else 0.1)
    return time_in_turns(ways, 11, 0 if options.quick else 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", nargs="?", help="without one, the cases are listed")
    parser.add_argument("--side", help="without one, the reference is written")
    parser.add_argument("--reference", type=Path, help="a .npy file")
    parser.add_argument("--module", help="what kiln_side.cpp builds")
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--blocks", action="store_true", help="for the blocks suite")
    options = parser.parse_args()
    listed = (
        block_cases() if options.blocks else cpu_cases(options.quick) + array_cases(options.quick)
    )
    cases = {case.name: case for case in listed}
    if options.case is None:
        print(*cases, sep="\n")
        return
    case = cases[options.case]
    if options.side is None:
        np.save(options.reference, reference(case, inputs_of(case, "cpu")))
    else:
        print(json.dumps(take_turn(options, case)))


if __name__ == "__main__":
    main()

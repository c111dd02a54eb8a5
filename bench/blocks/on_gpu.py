"""Times the programs of programs.hpp on an NVIDIA GPU, beside Triton's versions and PyTorch.

It needs the Python package. Each side is checked against PyTorch in f32, and then timed by
Triton's `do_bench`, which flushes the L2 cache between runs. A time is the median.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
import triton
import triton_programs as theirs
from torch.nn.functional import scaled_dot_product_attention, silu
from triton.tools.tensor_descriptor import TensorDescriptor

import kiln

TOLERANCE = 2e-2
Side = Callable[[], object]


@dataclass
class Case:
    """Each side but PyTorch's writes `output`."""

    name: str
    output: torch.Tensor
    expected: torch.Tensor
    kiln: Side
    tritons: list[Side]
    pytorch: Side


def normal(*shape: int, scale: float = 1) -> torch.Tensor:
    return (torch.randn(shape, device="cuda") * scale).bfloat16()


def described(tensor: torch.Tensor, *block: int) -> TensorDescriptor:
    return TensorDescriptor.from_tensor(tensor, list(block))


def product(programs: kiln.Kernels, m: int, n: int, k: int) -> Case:
    a, b, c = normal(m, k), normal(k, n), torch.empty(m, n, device="cuda")
    launch = programs.product[kiln.Grid.blocks((m, n), (128, 128))]
    grid = (triton.cdiv(m, 128), triton.cdiv(n, 128))
    tritons: list[Side] = [lambda: theirs.product[grid](a, b, c, m, n, k)]
    if n % 8 == 0 and k % 8 == 0:
        boxes = described(a, 128, 64), described(b, 64, 128), described(c, 128, 128)
        tritons.append(lambda: theirs.described_product[grid](*boxes, k))
    return Case(
        f"product/{m}x{n}x{k}",
        c,
        a.float() @ b.float(),
        lambda: launch(a, b, c),
        tritons,
        lambda: torch.mm(a, b, out_dtype=torch.float32),
    )


def swiglu(programs: kiln.Kernels, m: int, n: int, k: int) -> Case:
    x, y = normal(m, k), normal(m, n)
    gate, up = normal(k, n, scale=k**-0.5), normal(k, n, scale=k**-0.5)
    launch = programs.swiglu[kiln.Grid.blocks((m, n), (128, 64))]
    grid = (triton.cdiv(m, 128), triton.cdiv(n, 64))
    boxes = described(x, 128, 64), described(gate, 64, 64), described(up, 64, 64)
    result = described(y, 128, 64)
    return Case(
        f"swiglu/{m}x{n}x{k}",
        y,
        silu(x.float() @ gate.float()) * (x.float() @ up.float()),
        lambda: launch(x, gate, up, y),
        [
            lambda: theirs.swiglu[grid](x, gate, up, y, m, n, k),
            lambda: theirs.described_swiglu[grid](*boxes, result, k),
        ],
        lambda: silu(x @ gate) * (x @ up),
    )


def attention(programs: kiln.Kernels, name: str, heads: int, length: int, d: int) -> Case:
    q, k, v, out = (normal(heads, length, d) for _ in range(4))
    launch = programs[name][kiln.Grid.blocks((length, heads), (64, 1))]
    grid, scale = (triton.cdiv(length, 64), heads), d**-0.5
    boxes = [described(each, 1, 64, d) for each in (q, k, v, out)]
    return Case(
        f"{name}/{heads}x{length}x{d}",
        out,
        scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True),
        lambda: launch(q, k, v, out, scale, d),
        [
            lambda: theirs.causal_attention[grid](q, k, v, out, length, scale, d),
            lambda: theirs.described_attention[grid](*boxes, length, scale, d),
        ],
        lambda: scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True),
    )


def softmax(programs: kiln.Kernels, rows: int, width: int) -> Case:
    x, y = normal(rows, width).float(), torch.empty(rows, width, device="cuda")
    launch = programs.row_softmax[kiln.Grid.blocks(rows, 1)]
    return Case(
        f"row_softmax/{rows}x{width}",
        y,
        x.softmax(1),
        lambda: launch(x, y, width),
        [lambda: theirs.row_softmax[(rows,)](x, y, width, triton.next_power_of_2(width))],
        lambda: x.softmax(1),
    )


def cases(programs: kiln.Kernels) -> Iterator[Case]:
    yield product(programs, 4096, 4096, 4096)
    yield product(programs, 3000, 5000, 1000)
    yield product(programs, 2000, 2003, 1997)
    yield swiglu(programs, 4096, 4096, 2048)
    for name in ("causal_attention", "fast_attention"):
        yield attention(programs, name, 32, 2048, 64)
        yield attention(programs, name, 16, 4096, 128)
    yield softmax(programs, 8192, 4096)
    yield softmax(programs, 32768, 781)


def milliseconds(side: Side) -> float:
    return float(triton.testing.do_bench(side, warmup=10, rep=50, return_mode="median"))


def checked_milliseconds(case: Case, side: Side) -> float:
    case.output.fill_(torch.nan)
    side()
    error = (case.output - case.expected).abs().max() / case.expected.abs().max()
    if not error < TOLERANCE:
        raise SystemExit(f"{case.name}: a side is off by {error:.2g} of the greatest value.")
    return milliseconds(side)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="block_programs.so, or programs.hpp")
    programs = kiln.load(parser.parse_args().programs)
    print(torch.cuda.get_device_name(), "PyTorch", torch.__version__, "Triton", triton.__version__)
    print("| Case | Kiln ms | Over Triton | Over PyTorch |\n|---|--:|--:|--:|")
    for case in cases(programs):
        own = checked_milliseconds(case, case.kiln)
        best = min(checked_milliseconds(case, side) for side in case.tritons)
        pytorch = milliseconds(case.pytorch)
        print(f"| `{case.name}` | {own:.4f} | {best / own:.2f} | {pytorch / own:.2f} |", flush=True)
    kiln.wait()


if __name__ == "__main__":
    main()

"""Compiles Triton's versions of programs.hpp to PTX, with the same block sizes. It needs no GPU.

They get what Triton's launcher would find: unit strides as constants, and pointers and sizes that
are multiples of 16.
"""

import argparse
import json
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.compiler import get_ptxas
from triton.compiler import ASTSource
from triton.language import tensor_descriptor as Descriptor


@triton.jit
def product(a: tl.tensor, b: tl.tensor, c: tl.tensor, m: int, n: int, k: int) -> None:
    rows = (tl.program_id(0) * 128 + tl.arange(0, 128))[:, None]
    columns = (tl.program_id(1) * 128 + tl.arange(0, 128))[None, :]
    along = tl.arange(0, 64)
    lefts = a + rows * k + along[None, :]
    rights = b + along[:, None] * n + columns
    sums = tl.zeros((128, 128), tl.float32)
    for first in range(0, k, 64):
        left = tl.load(lefts, (rows < m) & (along[None, :] < k - first), 0)
        right = tl.load(rights, (along[:, None] < k - first) & (columns < n), 0)
        sums = tl.dot(left, right, sums)
        lefts += 64
        rights += 64 * n
    tl.store(c + rows * n + columns, sums, (rows < m) & (columns < n))


@triton.jit
def swiglu(
    x: tl.tensor, gate: tl.tensor, up: tl.tensor, y: tl.tensor, m: int, n: int, k: int
) -> None:
    rows = (tl.program_id(0) * 128 + tl.arange(0, 128))[:, None]
    columns = (tl.program_id(1) * 64 + tl.arange(0, 64))[None, :]
    along = tl.arange(0, 64)
    inputs = x + rows * k + along[None, :]
    places = along[:, None] * n + columns
    gates, ups = gate + places, up + places
    g = tl.zeros((128, 64), tl.float32)
    u = tl.zeros((128, 64), tl.float32)
    for first in range(0, k, 64):
        left = tl.load(inputs, (rows < m) & (along[None, :] < k - first), 0)
        inside = (along[:, None] < k - first) & (columns < n)
        g = tl.dot(left, tl.load(gates, inside, 0), g)
        u = tl.dot(left, tl.load(ups, inside, 0), u)
        inputs += 64
        gates += 64 * n
        ups += 64 * n
    tl.store(y + rows * n + columns, g / (1 + tl.exp(-g)) * u, (rows < m) & (columns < n))


@triton.jit
def causal_attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: int,
    scale: float,
    d: tl.constexpr,
) -> None:
    first = tl.program_id(0) * 64
    head = tl.program_id(1) * length * d
    rows = (first + tl.arange(0, 64))[:, None]
    along = tl.arange(0, d)[None, :]
    queries = tl.load(q + head + rows * d + along, rows < length, 0)
    most = tl.full((64, 1), -float("inf"), tl.float32)
    total = tl.zeros((64, 1), tl.float32)
    sums = tl.zeros((64, d), tl.float32)
    for key in range(0, tl.minimum(first + 64, length), 64):
        keys = key + tl.arange(0, 64)
        places, inside = head + keys[:, None] * d + along, keys[:, None] < length
        scores = tl.dot(queries, tl.trans(tl.load(k + places, inside, 0))) * scale
        seen = tl.where(keys[None, :] <= rows, scores, -float("inf"))
        greatest = tl.maximum(most, tl.max(seen, 1, keep_dims=True))
        weights, decay = tl.exp(seen - greatest), tl.exp(most - greatest)
        total = total * decay + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(tl.bfloat16), tl.load(v + places, inside, 0), sums * decay)
        most = greatest
    tl.store(out + head + rows * d + along, sums / total, rows < length)


@triton.jit
def row_softmax(x: tl.tensor, y: tl.tensor, width: int, padded: tl.constexpr) -> None:
    columns = tl.arange(0, padded)
    places = tl.program_id(0) * width + columns
    row = tl.load(x + places, columns < width, -float("inf"))
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(y + places, weights / tl.sum(weights, 0), columns < width)


@triton.jit
def described_product(a: Descriptor, b: Descriptor, c: Descriptor, k: int) -> None:
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 128
    sums = tl.zeros((128, 128), tl.float32)
    for first in range(0, k, 64):
        sums = tl.dot(a.load([row, first]), b.load([first, column]), sums)
    c.store([row, column], sums)


@triton.jit
def described_swiglu(
    x: Descriptor, gate: Descriptor, up: Descriptor, y: Descriptor, k: int
) -> None:
    row, column = tl.program_id(0) * 128, tl.program_id(1) * 64
    g = tl.zeros((128, 64), tl.float32)
    u = tl.zeros((128, 64), tl.float32)
    for first in range(0, k, 64):
        left = x.load([row, first])
        g = tl.dot(left, gate.load([first, column]), g)
        u = tl.dot(left, up.load([first, column]), u)
    y.store([row, column], (g / (1 + tl.exp(-g)) * u).to(tl.bfloat16))


@triton.jit
def described_attention(
    q: Descriptor,
    k: Descriptor,
    v: Descriptor,
    out: Descriptor,
    length: int,
    scale: float,
    d: tl.constexpr,
) -> None:
    first, head = tl.program_id(0) * 64, tl.program_id(1)
    rows = (first + tl.arange(0, 64))[:, None]
    queries = q.load([head, first, 0]).reshape(64, d)
    most = tl.full((64, 1), -float("inf"), tl.float32)
    total = tl.zeros((64, 1), tl.float32)
    sums = tl.zeros((64, d), tl.float32)
    for key in range(0, tl.minimum(first + 64, length), 64):
        scores = tl.dot(queries, k.load([head, key, 0]).reshape(64, d).T) * scale
        seen = tl.where((key + tl.arange(0, 64))[None, :] <= rows, scores, -float("inf"))
        greatest = tl.maximum(most, tl.max(seen, 1, keep_dims=True))
        weights, decay = tl.exp(seen - greatest), tl.exp(most - greatest)
        total = total * decay + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(tl.bfloat16), v.load([head, key, 0]).reshape(64, d), sums * decay)
        most = greatest
    out.store([head, first, 0], (sums / total).to(tl.bfloat16).reshape(1, 64, d))


def source_of(name: str, head_size: int, has_descriptors: bool) -> ASTSource:
    sizes = ["i32"] * 3
    of_attention = ["i32", "fp32", "constexpr"]
    with_pointers = {
        "product": (product, ["*bf16", "*bf16", "*fp32", *sizes]),
        "swiglu": (swiglu, ["*bf16"] * 4 + sizes),
        "causal_attention": (causal_attention, ["*bf16"] * 4 + of_attention),
    }
    left, right, square, heads = (
        f"tensordesc<bf16[{sides}]>" for sides in ("128,64", "64,128", "64,64", f"1,64,{head_size}")
    )
    with_descriptors = {
        "product": (described_product, [left, right, "tensordesc<fp32[128,128]>", "i32"]),
        "swiglu": (described_swiglu, [left, square, square, left, "i32"]),
        "causal_attention": (described_attention, [heads] * 4 + of_attention),
    }
    function, types = (with_descriptors if has_descriptors else with_pointers)[name]
    return ASTSource(
        function,
        dict(zip(function.arg_names, types, strict=True)),
        {"d": head_size} if "constexpr" in types else {},
        {
            (position,): [["tt.divisibility", 16]]
            for position, kind in enumerate(types)
            if kind == "i32" or kind.startswith("*")
        },
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernel")
    parser.add_argument("generation", type=int, help="80 or 90")
    parser.add_argument("ptx", type=Path, help="the file to write")
    parser.add_argument("--head-size", type=int, default=64)
    parser.add_argument("--descriptors", action="store_true", help="in place of pointers")
    options = parser.parse_args()
    target = GPUTarget("cuda", options.generation, 32)
    source = source_of(options.kernel, options.head_size, options.descriptors)
    kernel = triton.compile(source, target=target)
    options.ptx.write_text(kernel.asm["ptx"])
    facts = {"shared": kernel.metadata.shared, "units": 32 * kernel.metadata.num_warps}
    print(json.dumps(facts | {"ptxas": get_ptxas(options.generation).path}))


if __name__ == "__main__":
    main()

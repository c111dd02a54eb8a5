"""The kernel library. docs/cli.md has each routine's options and the types of its outputs.

Each allocates its outputs as arrays of its first input's library, unless `out` gives them.
`to` is the name of a type, such as "f16".
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from kiln._calling import call

if TYPE_CHECKING:
    from kiln._core import Array

A = TypeVar("A", bound="Array")
Activation = Literal["none", "relu", "gelu", "gelu_tanh", "silu"]
# One number for both, or rows and columns.
Sides = int | tuple[int, int]
# Or top, left, bottom and right.
Padding = Sides | tuple[int, int, int, int]


def matmul(
    a: A,
    b: Array,
    *,
    bias: Array | None = None,
    activation: Activation | None = None,
    scales: Array | None = None,
    bits: Literal[2, 4, 8] | None = None,
    block: tuple[int, int] | None = None,
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """The product of matrices, or of batches of them. With `scales`, `b` is quantised."""
    return cast(A, call("matmul", (a, b), locals()))


def attention(
    q: A,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    causal: Literal["none", "start", "end"] | None = None,
    mask: Array | None = None,
    lengths: Array | None = None,
    window: int | None = None,
    soft_cap: float | None = None,
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """softmax(Q K^T) V, with axes for heads, positions and a head's size."""
    return cast(A, call("attention", (q, k, v), locals()))


def quantize(
    x: A,
    *,
    bits: Literal[2, 4, 8] = 8,
    block: tuple[int, int] = (1, 32),
    stream: int | None = None,
) -> tuple[A, A]:
    """Words of packed values, and their scales."""
    return cast(tuple[A, A], call("quantize", (x,), locals()))


def dequantize(
    words: A,
    scales: Array,
    *,
    bits: Literal[2, 4, 8] = 8,
    block: tuple[int, int] = (1, 32),
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """The values of what `quantize` gave."""
    return cast(A, call("dequantize", (words, scales), locals()))


def scan(
    x: A,
    axis: int = -1,
    *,
    op: Literal["sum", "product", "min", "max"] = "sum",
    exclusive: bool = False,
    reverse: bool = False,
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """Running sums, or another `op`, along an axis."""
    return cast(A, call("scan", (x,), locals()))


def copy(x: A, *, out: A | None = None, stream: int | None = None) -> A:
    """The same elements: dense, or in the layout of `out`."""
    return cast(A, call("copy", (x,), locals()))


def transpose(
    x: A, axis: tuple[int, ...] | None = None, *, out: A | None = None, stream: int | None = None
) -> A:
    """A copy with the last two axes swapped, or with the axes in that order."""
    return cast(A, call("transpose", (x,), locals()))


def gather(
    x: A, indices: Array, axis: int = 0, *, out: A | None = None, stream: int | None = None
) -> A:
    """The positions of an axis that `indices` names."""
    return cast(A, call("gather", (x, indices), locals()))


def sort(
    x: A,
    axis: int = -1,
    *,
    descending: bool = False,
    positions: bool = False,
    values: Array | None = None,
    out: A | tuple[A, ...] | None = None,
    stream: int | None = None,
) -> Any:
    """A stable sort, with NaNs last. With `positions` or `values`, a tuple in that order."""
    return call("sort", (x,), locals())


def top_k(
    x: A,
    count: int = 1,
    axis: int = -1,
    *,
    smallest: bool = False,
    out: tuple[A, A] | None = None,
    stream: int | None = None,
) -> tuple[A, A]:
    """The greatest keys along an axis, and their positions."""
    return cast(tuple[A, A], call("top_k", (x,), locals()))


def compact(
    x: A, keep: Array, axis: int = 0, *, out: A | None = None, stream: int | None = None
) -> A:
    """The positions of an axis at which `keep` is true. It waits for their count, on a GPU too."""
    return cast(A, call("compact", (x, keep), locals()))


def scatter_add(
    x: A,
    indices: Array,
    values: Array,
    axis: int = 0,
    *,
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """`x`, with each of `values` added where its index says."""
    return cast(A, call("scatter_add", (x, indices, values), locals()))


def conv2d(
    x: A,
    weights: Array,
    *,
    bias: Array | None = None,
    activation: Activation | None = None,
    stride: Sides = 1,
    padding: Padding = 0,
    dilation: Sides = 1,
    groups: int = 1,
    channels_last: bool = False,
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """The convolution of images with `weights`, as in a neural network."""
    return cast(A, call("conv2d", (x, weights), locals()))


def pool2d(
    x: A,
    window: Sides = 2,
    *,
    op: Literal["max", "mean"] = "max",
    stride: Sides | None = None,
    padding: Padding = 0,
    dilation: Sides = 1,
    channels_last: bool = False,
    round_up: bool = False,
    count_padding: bool = False,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """The greatest pixel of each window of images, or the mean."""
    return cast(A, call("pool2d", (x,), locals()))


def fft(
    x: A,
    axis: int = -1,
    *,
    inverse: bool = False,
    real: bool = False,
    length: int | None = None,
    to: str | None = None,
    out: A | None = None,
    stream: int | None = None,
) -> A:
    """The Fourier transform. Complex numbers have a last axis of 2, which `axis` does not count."""
    return cast(A, call("fft", (x,), locals()))


class Family:
    """Its routines have the same parameters."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"<kiln.{self.name}>"


class Reduction(Family):
    def __call__(
        self,
        x: A,
        axis: int | tuple[int, ...] | None = None,
        *,
        keep: bool = False,
        to: str | None = None,
        out: A | None = None,
        stream: int | None = None,
    ) -> A:
        """Over all axes, unless some are named. `keep` leaves them, with an extent of 1."""
        return cast(A, call(self.name, (x,), locals()))


class Softmax(Family):
    def __call__(
        self,
        x: A,
        axis: int = -1,
        *,
        to: str | None = None,
        out: A | None = None,
        stream: int | None = None,
    ) -> A:
        return cast(A, call(self.name, (x,), locals()))


class Norm(Family):
    def __call__(
        self,
        x: A,
        *,
        weight: Array | None = None,
        bias: Array | None = None,
        epsilon: float | None = None,
        to: str | None = None,
        out: A | None = None,
        stream: int | None = None,
    ) -> A:
        """Over the last axis."""
        return cast(A, call(self.name, (x,), locals()))


class Unary(Family):
    def __call__(
        self, x: A, *, to: str | None = None, out: A | None = None, stream: int | None = None
    ) -> A:
        return cast(A, call(self.name, (x,), locals()))


class Binary(Family):
    def __call__(
        self,
        x: A,
        y: Array,
        *,
        to: str | None = None,
        out: A | None = None,
        stream: int | None = None,
    ) -> A:
        """The two are broadcast together."""
        return cast(A, call(self.name, (x, y), locals()))


class Generator(Family):
    def __call__(self, out: A, *, seed: int = 0, first: int = 0, stream: int | None = None) -> A:
        """Fills `out`, and skips the `first` numbers of the sequence."""
        return cast(A, call(self.name, (), locals()))


sum = Reduction("sum")
mean = Reduction("mean")
product = Reduction("product")
min = Reduction("min")
max = Reduction("max")
argmin = Reduction("argmin")
argmax = Reduction("argmax")
softmax = Softmax("softmax")
log_softmax = Softmax("log_softmax")
layer_norm = Norm("layer_norm")
rms_norm = Norm("rms_norm")
convert = Unary("convert")
sqrt = Unary("sqrt")
exp = Unary("exp")
log = Unary("log")
tanh = Unary("tanh")
sigmoid = Unary("sigmoid")
relu = Unary("relu")
gelu = Unary("gelu")
add = Binary("add")
subtract = Binary("subtract")
multiply = Binary("multiply")
divide = Binary("divide")
random_bits = Generator("random_bits")
random_uniform = Generator("random_uniform")
random_normal = Generator("random_normal")

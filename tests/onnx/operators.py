"""Each onnx operator that Kiln has, as a call of a built-in.

NumPy only rearranges arguments here: every number of a result comes from Kiln. An operator takes
each attribute that it honours out of the node, so that one which is overlooked fails the test.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Kiln = Callable[..., np.ndarray]


class LeftOutError(Exception):
    """Why Kiln cannot run a test."""


@dataclass
class Node:
    inputs: list[Any]
    attributes: dict[str, Any]
    output_type: np.dtype

    def input(self, position: int) -> Any:
        """None if it is not given."""
        return self.inputs[position] if position < len(self.inputs) else None

    def take(self, name: str, default: Any = None) -> Any:
        return self.attributes.pop(name, default)

    def require(self, name: str, default: Any, reason: str) -> None:
        if self.take(name, default) != default:
            raise LeftOutError(reason)

    @property
    def type_name(self) -> str:
        """Kiln's, for the output."""
        kind = self.output_type.kind
        return "bool" if kind == "b" else f"{kind}{8 * self.output_type.itemsize}"


def plain(builtin: str, kiln: Kiln, node: Node) -> np.ndarray:
    return kiln(builtin, *node.inputs)


def gelu(kiln: Kiln, node: Node) -> np.ndarray:
    node.require("approximate", b"none", "the built-in gelu is not the tanh approximation")
    return kiln("gelu", *node.inputs)


def cast(kiln: Kiln, node: Node) -> np.ndarray:
    node.take("to")
    # It matters only for 8-bit floats, which no .npy file holds.
    node.take("saturate")
    return kiln("convert", *node.inputs, to=node.type_name)


def expand(kiln: Kiln, node: Node) -> np.ndarray:
    x, sides = node.inputs
    return kiln("copy", x, "x".join(map(str, np.broadcast_shapes(x.shape, tuple(sides)))))


def transpose(kiln: Kiln, node: Node) -> np.ndarray:
    (x,) = node.inputs
    return kiln("transpose", x, axis=node.take("perm", [*reversed(range(x.ndim))]))


def along_axis(builtin: str, default: int, kiln: Kiln, node: Node) -> np.ndarray:
    return kiln(builtin, *node.inputs, axis=node.take("axis", default))


def reduce(builtin: str, kiln: Kiln, node: Node) -> np.ndarray:
    x = node.input(0)
    axes = [] if node.input(1) is None else node.input(1).tolist()
    if builtin in ("min", "max") and x.size == 0:
        raise LeftOutError("Kiln refuses the min or max of no elements")
    keep = bool(node.take("keepdims", 1))
    if node.take("noop_with_empty_axes") and not axes:
        x, axes, keep = x[..., None], [-1], False
    return kiln(builtin, x, axis=axes or None, keep=keep, to=node.type_name)


def position(builtin: str, kiln: Kiln, node: Node) -> np.ndarray:
    node.require("select_last_index", 0, "of equal values Kiln takes the first, not the last")
    keep = bool(node.take("keepdims", 1))
    return kiln(builtin, *node.inputs, axis=node.take("axis", 0), keep=keep)


def scan(op: str, kiln: Kiln, node: Node) -> np.ndarray:
    x, axis = node.inputs
    switches = {name: bool(node.take(name)) for name in ("exclusive", "reverse")}
    return kiln("scan", x, axis=axis.item(), op=op, to=node.type_name, **switches)


def norm(builtin: str, kiln: Kiln, node: Node) -> np.ndarray:
    """The axes from `axis` on make one row."""
    x = node.input(0)
    rows = x.reshape(*x.shape[: node.take("axis", -1)], -1)
    weight, bias = (None if each is None else each.ravel() for each in map(node.input, (1, 2)))
    result = kiln(builtin, rows, weight=weight, bias=bias, epsilon=node.take("epsilon"))
    return result.reshape(x.shape)


def product(kiln: Kiln, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A vector is a row on the left, and a column on the right."""
    added = (-2,) * (a.ndim == 1) + (-1,) * (b.ndim == 1)
    return kiln("matmul", np.atleast_2d(a), b[:, None] if b.ndim == 1 else b).squeeze(added)


def matmul(kiln: Kiln, node: Node) -> np.ndarray:
    return product(kiln, *node.inputs)


def gemm(kiln: Kiln, node: Node) -> np.ndarray:
    a, b = (
        kiln("transpose", node.input(i)) if node.take(name) else node.input(i)
        for i, name in enumerate(("transA", "transB"))
    )
    scaled = kiln("multiply", product(kiln, a, b), node.take("alpha", 1))
    beta = node.take("beta", 1)
    if node.input(2) is None:
        return scaled
    return kiln("add", scaled, kiln("multiply", node.input(2), beta))


def attention(kiln: Kiln, node: Node) -> np.ndarray:
    cap = node.take("softcap") or None
    before, after = (node.take(f"{side}_window_size", -1) for side in ("left", "right"))
    # These two shape only outputs that are not compared, and the precision of onnx's own softmax.
    node.take("qk_matmul_output_mode")
    node.take("softmax_precision")
    q, k, v, mask, past_keys, past_values, lengths = map(node.input, range(7))
    query_heads, key_heads = node.take("q_num_heads"), node.take("kv_num_heads")
    has_heads = q.ndim == 4
    if not has_heads:
        q, k, v = (
            x.reshape(*x.shape[:2], heads, -1).swapaxes(1, 2)
            for x, heads in [(q, query_heads), (k, key_heads), (v, key_heads)]
        )
    causal = ("start" if lengths is None else "end") if node.take("is_causal") else "none"
    if past_keys is not None:
        if causal != "none" and k.shape[2] != q.shape[2]:
            raise LeftOutError("its causal mask is aligned with neither end of the keys")
        k, v = np.concatenate([past_keys, k], 2), np.concatenate([past_values, v], 2)
        causal = causal.replace("start", "end")
    if mask is not None and mask.shape[-1] < k.shape[2]:
        k, v = k[:, :, : mask.shape[-1]], v[:, :, : mask.shape[-1]]
    options = {"scale": node.take("scale"), "causal": causal, "mask": mask, "lengths": lengths}
    is_centred = before == after and (before < 0 or q.shape[2] == k.shape[2])
    if not is_centred and causal == "none":
        raise LeftOutError("without causal masking, Kiln's window reaches as far both ways")
    options |= {"soft-cap": cap, "window": before + 1 if before >= 0 else None}
    result = kiln("attention", q, k, v, **options)
    return result if has_heads else result.swapaxes(1, 2).reshape(len(q), q.shape[2], -1)


def top_k(kiln: Kiln, node: Node) -> np.ndarray:
    x, count = node.inputs
    # Sorted keys will do where any order would.
    node.take("sorted")
    smallest = not node.take("largest", 1)
    return kiln("top_k", x, axis=node.take("axis", -1), count=count.item(), smallest=smallest)


def scatter(kiln: Kiln, node: Node) -> np.ndarray:
    if node.take("reduction") != b"add":
        raise LeftOutError("Kiln's scatter only adds")
    return kiln("scatter_add", *node.inputs, axis=node.take("axis", 0))


def compress(kiln: Kiln, node: Node) -> np.ndarray:
    """A condition that is too short drops the rest."""
    x, keep = node.inputs
    axis = node.take("axis")
    x, axis = (x.ravel(), 0) if axis is None else (x, axis)
    return kiln("compact", x, np.pad(keep, (0, x.shape[axis] - len(keep))), axis=axis)


def windows(node: Node, x: np.ndarray, taps: list[int]) -> dict[str, str]:
    """The options for images, as which a sequence has one row."""
    count = len(taps)
    if count > 2:
        raise LeftOutError("Kiln convolves and pools on one or two axes")
    stride, dilation = (node.take(name, [1] * count) for name in ("strides", "dilations"))
    pads = np.reshape(node.take("pads", [0] * 2 * count), (2, count))
    if (mode := node.take("auto_pad", b"NOTSET")).startswith(b"SAME"):
        sides = np.array(x.shape[2:])
        reach = (np.array(taps) - 1) * dilation + 1
        total = np.maximum((-(-sides // stride) - 1) * stride + reach - sides, 0)
        pads = np.array([total // 2, total - total // 2])[:: 1 if mode == b"SAME_UPPER" else -1]
    lists = {
        "stride": [1, *stride][-2:],
        "dilation": [1, *dilation][-2:],
        "padding": [pad for side in pads for pad in [0, *side][-2:]],
    }
    return {name: "x".join(map(str, numbers)) for name, numbers in lists.items()}


def as_images(x: np.ndarray) -> np.ndarray:
    return x[:, :, None] if x.ndim == 3 else x


def convolution(kiln: Kiln, node: Node) -> np.ndarray:
    x, weights, bias = map(node.input, range(3))
    options = windows(node, x, node.take("kernel_shape", weights.shape[2:]))
    images, filters = as_images(x), as_images(weights)
    result = kiln("conv2d", images, filters, bias=bias, groups=node.take("group"), **options)
    return result[:, :, 0] if x.ndim == 3 else result


def pool(op: str, kiln: Kiln, node: Node) -> np.ndarray:
    (x,) = node.inputs
    taps = node.take("kernel_shape", x.shape[2:])
    options: dict[str, object] = {**windows(node, x, taps)}
    # It orders only the positions, which are not compared.
    node.take("storage_order")
    options["round-up"] = bool(node.take("ceil_mode"))
    options["count-padding"] = bool(node.take("count_include_pad"))
    window = "x".join(map(str, [1, *taps][-2:]))
    result = kiln("pool2d", as_images(x), op=op, window=window, **options)
    return result[:, :, 0] if x.ndim == 3 else result


def fourier(kiln: Kiln, node: Node) -> np.ndarray:
    x, length, given_axis = map(node.input, range(3))
    axis = node.take("axis", 1 if given_axis is None else given_axis.item()) % x.ndim
    inverse, real = (bool(node.take(name)) for name in ("inverse", "onesided"))
    if real and not inverse:
        x = x[..., 0]
    elif x.shape[-1] == 1:
        x = np.concatenate([x, np.zeros_like(x)], -1)
    points = None if length is None else length.item()
    result = kiln("fft", x, axis=axis, inverse=inverse, real=real, length=points)
    return result[..., None] if real and inverse else result


def linear_quantising(_: Kiln, node: Node) -> np.ndarray:
    assert node.input(2) is not None or node.output_type.itemsize == 2, "Kiln might run this one"
    raise LeftOutError("Kiln's quantised values have no zero point, and at most 8 bits")


MAPS = {"Add": "add", "Sub": "subtract", "Mul": "multiply", "Div": "divide", "Identity": "copy"}
MAPS |= {name: name.lower() for name in ("Sqrt", "Exp", "Log", "Tanh", "Sigmoid", "Relu")}
REDUCTIONS = {"Sum": "sum", "Mean": "mean", "Prod": "product", "Min": "min", "Max": "max"}

OPERATORS: dict[str, Callable[[Kiln, Node], np.ndarray]] = {
    **{name: partial(plain, builtin) for name, builtin in MAPS.items()},
    **{f"Reduce{name}": partial(reduce, builtin) for name, builtin in REDUCTIONS.items()},
    "ArgMax": partial(position, "argmax"),
    "ArgMin": partial(position, "argmin"),
    "Attention": attention,
    "AveragePool": partial(pool, "mean"),
    "Cast": cast,
    "Compress": compress,
    "Conv": convolution,
    "CumProd": partial(scan, "product"),
    "CumSum": partial(scan, "sum"),
    "DFT": fourier,
    "DequantizeLinear": linear_quantising,
    "Expand": expand,
    "Gather": partial(along_axis, "gather", 0),
    "Gelu": gelu,
    "Gemm": gemm,
    "GlobalAveragePool": partial(pool, "mean"),
    "GlobalMaxPool": partial(pool, "max"),
    "LayerNormalization": partial(norm, "layer_norm"),
    "LogSoftmax": partial(along_axis, "log_softmax", -1),
    "MatMul": matmul,
    "MaxPool": partial(pool, "max"),
    "QuantizeLinear": linear_quantising,
    "RMSNormalization": partial(norm, "rms_norm"),
    "ScatterElements": scatter,
    "Softmax": partial(along_axis, "softmax", -1),
    "TopK": top_k,
    "Transpose": transpose,
}

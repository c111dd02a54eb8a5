"""The library suite's cases: their seeded inputs, and their results in double precision."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray

HEADS = 12
HEAD_SIZE = 64
IMAGES = 4
EPSILON = 1e-5
# So many 4-bit weights down a column share a scale.
SCALE_BLOCK = 32
# The type of a variant's inputs. `4bit` has that of its left operand.
VARIANT_TYPES = {"f32": "f32", "bf16": "bf16", "fp8": "e4m3", "4bit": "bf16", "sweep": "bf16"}


@dataclass(frozen=True)
class Case:
    operation: str
    # M, N and K of a product; the queries and keys of attention, and its head size if that is not
    # HEAD_SIZE; those that `array_cases` names; else the input's shape.
    sizes: tuple[int, ...]
    # For a matrix that is reduced or scanned: `rows` works along each row.
    along: str = ""
    # Only on a GPU: a key of VARIANT_TYPES.
    variant: str = ""

    @property
    def kind(self) -> str:
        return self.operation + (f"_{self.variant}" if self.variant else "")

    @property
    def name(self) -> str:
        shape = "x".join(map(str, self.sizes))
        return f"{self.kind}/{shape}" + (f"-{self.along}" if self.along else "")

    @property
    def axis(self) -> int:
        return 0 if self.along == "columns" else len(self.sizes) - 1

    @property
    def uses_matrix_units(self) -> bool:
        return self.operation in ("matmul", "matmul_gelu", "attention")

    def type_on(self, device: str) -> str:
        usual = "bf16" if self.uses_matrix_units and device != "cpu" else "f32"
        return VARIANT_TYPES.get(self.variant, usual)

    def result_type_on(self, device: str) -> str:
        return "bf16" if self.variant == "fp8" else self.type_on(device)

    def least_bytes(self, results: int) -> int | None:
        """To move its input and so many results once on a GPU, if that is all that bounds it."""
        width = 2 if self.type_on("cuda") == "bf16" else 4
        return None if self.uses_matrix_units else width * (math.prod(self.sizes) + results)

    def input_shapes(self) -> list[tuple[int, ...]]:
        match self.operation, self.sizes:
            case "matmul", (m, n, k):
                return [(m, k), (k, n)]
            case "matmul_gelu", (m, n, k):
                return [(m, k), (k, n), (n,)]
            case "swiglu", (m, n, k):
                return [(m, k), (k, n), (k, n)]
            case "attention", (queries, keys):
                return [(1, HEADS, count, HEAD_SIZE) for count in (queries, keys, keys)]
            case "attention", (queries, keys, head_size):
                return [(1, HEADS, count, head_size) for count in (queries, keys, keys)]
            case "rms_norm", (_, columns):
                return [self.sizes, (columns,)]
            case "layer_norm", (_, columns):
                return [self.sizes, (columns,), (columns,)]
            case "top_k", (rows, columns, _):
                return [(rows, columns)]
            case "scatter_add", (count, _):
                return [(count,), (count,)]
            case "conv2d", (channels, filters, side, taps, _):
                return [(IMAGES, side, side, channels), (filters, taps, taps, channels)]
            case "fft", _:
                return [(*self.sizes, 2)]
        return [self.sizes]


def cpu_cases(quick: bool) -> list[Case]:
    products = [(side,) * 3 for side in (256, 1024, 2048)]
    products += [(1000, 1003, 997), (1, 4096, 4096), (16, 4096, 4096), (64, 64, 65536)]
    square = (4096, 4096)
    cases = [Case("matmul", sizes) for sizes in products] + [Case("matmul_gelu", (512, 3072, 768))]
    for operation in ("sum", "argmax", "scan"):
        cases += [Case(operation, (2**26,))]
        cases += [Case(operation, square, along) for along in ("rows", "columns")]
    cases += [Case("softmax", square), Case("layer_norm", square)]
    cases += [Case("attention", (1024, 1024)), Case("attention", (1, 4096))]
    return [shrunk(case) for case in cases] if quick else cases


def array_cases(quick: bool) -> list[Case]:
    """Only on the CPU."""
    cases = [Case("sort", sizes) for sizes in [(2**22,), (1024, 4096)]]
    # The rows, the columns and k.
    cases += [Case("top_k", sizes) for sizes in [(1024, 4096, 32), (64, 50257, 50)]]
    # The values, and the elements that they are added to.
    cases += [Case("scatter_add", (2**22, 65536))]
    # ResNet-18's layers: the channels in and out, the image's side, the window's, and the stride.
    layers = [(3, 64, 224, 7, 2), (64, 64, 56, 3, 1), (64, 128, 56, 3, 2), (128, 128, 28, 3, 1)]
    layers += [(128, 256, 28, 1, 2), (256, 256, 14, 3, 1), (512, 512, 7, 3, 1)]
    cases += [Case("conv2d", sizes) for sizes in layers]
    # The rows, and the points of each.
    cases += [Case("fft", sizes) for sizes in [(32768, 64), (4096, 1024), (64, 65536), (1, 2**20)]]
    return [shrunk(case) for case in cases] if quick else cases


def block_cases() -> list[Case]:
    """The CPU's large shapes that the programs in blocks are for, and a fused SwiGLU."""
    cases = [Case("matmul", sizes) for sizes in [(1024,) * 3, (2048,) * 3, (1000, 1003, 997)]]
    cases += [Case("softmax", (4096, 4096)), Case("attention", (1024, 1024))]
    return [*cases, Case("swiglu", (512, 3072, 768))]


def gpu_cases(quick: bool) -> list[Case]:
    """The large products come first, since a run that is cut short should have those."""
    large = [(8192,) * 3, (4096,) * 3]
    cases = [Case("matmul", sizes) for sizes in large] + cpu_cases(quick=False)
    cases += [Case("attention", (4096, 4096, 128))]
    for operation in ("softmax", "layer_norm", "rms_norm"):
        cases += [Case(operation, (4096, 4096), variant="bf16")]
    cases += [Case("matmul", (4096,) * 3, variant=variant) for variant in ("f32", "fp8")]
    cases += [Case("matmul", (rows, 4096, 4096), variant="4bit") for rows in (1, 16)]
    cases += [Case("matmul", sizes, variant="sweep") for sizes in reversed(large)]
    return [shrunk(case) for case in cases] if quick else cases


def shrunk(case: Case) -> Case:
    divisor = 256 if len(case.sizes) == 1 else 16
    sizes = tuple(size // divisor if size > 128 else size for size in case.sizes)
    return replace(case, sizes=sizes)


def tiny(case: Case) -> Case:
    """For an emulator. A ragged size stays ragged."""
    most = 8192 if len(case.sizes) == 1 else 32
    return replace(case, sizes=tuple(min(size, most + size % 8) for size in case.sizes))


def aligned(shape: tuple[int, ...], dtype: str = "float32") -> Array:
    """Zeros that start on a cache line, as Kiln's buffers do."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    block = np.zeros(size + 64, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + size].view(dtype).reshape(shape)


def inputs_of(case: Case, device: str) -> list[Array]:
    """Uniform in [-1, 1), as f32 values that the case's type holds."""
    random = np.random.default_rng(1)
    inputs = [aligned(shape) for shape in case.input_shapes()]
    for values in inputs:
        random.random(dtype=np.float32, out=values)
        values *= 2
        values -= 1
    if case.variant == "4bit":
        inputs[1][...] = four_bit_weights(inputs[1])
    for values in inputs[:1] if case.variant == "4bit" else inputs:
        cut_to(case.type_on(device), values)
    if case.operation == "scatter_add":
        inputs[1] = random.integers(case.sizes[1], size=case.sizes[0])
    return inputs


def cut_to(type_name: str, values: Array) -> Array:
    """In place, towards zero."""
    if type_name == "bf16":
        values.view(np.uint32)[...] &= 0xFFFF0000
    elif type_name == "e4m3":
        values.view(np.uint32)[...] &= 0xFFF00000
        values[np.abs(values) < 2**-6] = 0
    return values


def four_bit_weights(uniform: Array) -> Array:
    """Whole numbers to 7, times a bf16 scale. A 7 in each block lets quantising find it."""
    blocks = uniform.reshape(-1, SCALE_BLOCK, uniform.shape[1])
    scales = cut_to("bf16", (blocks[:, :1] + 2) / 16)
    whole = np.round(blocks * 7)
    whole[:, 0] = np.copysign(7, blocks[:, 1])
    return (whole * scales).reshape(uniform.shape)


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def gelu(x: Array) -> Array:
    return x / 2 * (1 + np.vectorize(math.erf)(x / math.sqrt(2)))


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred / np.sqrt(x.var(-1, keepdims=True) + EPSILON) * weight + bias


def rms_norm(x: Array, weight: Array) -> Array:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weight


def attention(q: Array, k: Array, v: Array) -> Array:
    """Causal, with the last query at the last key."""
    queries, keys = q.shape[2], k.shape[2]
    scores = q @ k.swapaxes(2, 3) / math.sqrt(q.shape[3])
    return softmax(np.where(np.tri(queries, keys, keys - queries, bool), scores, -np.inf)) @ v


def convolution(x: Array, weights: Array, stride: int) -> Array:
    """With the channels last, and half a window of padding."""
    taps = weights.shape[1]
    padded = np.pad(x, [(0, 0), *[(taps // 2, taps // 2)] * 2, (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (taps, taps), (1, 2))
    return np.tensordot(windows[:, ::stride, ::stride], weights, [(4, 5, 3), (1, 2, 3)])


def reference(case: Case, inputs: list[Array]) -> Array:
    functions: dict[str, Callable[..., Array]] = {
        "matmul": np.matmul,
        "matmul_gelu": lambda a, b, bias: gelu(a @ b + bias),
        "swiglu": lambda x, gate, up: x @ gate / (1 + np.exp(-x @ gate)) * (x @ up),
        "sum": lambda x: x.sum(case.axis),
        "argmax": lambda x: x.argmax(case.axis),
        "scan": lambda x: x.cumsum(case.axis),
        "softmax": softmax,
        "layer_norm": layer_norm,
        "rms_norm": rms_norm,
        "attention": attention,
        "sort": np.sort,
        "top_k": lambda x: -np.sort(-x)[:, : case.sizes[2]],
        "scatter_add": lambda x, indices: np.bincount(indices.astype(int), x, case.sizes[1]),
        "conv2d": lambda x, weights: convolution(x, weights, case.sizes[4]),
        "fft": lambda x: np.fft.fft(x.view(complex)[..., 0])[..., None].view(float),
    }
    return np.asarray(functions[case.operation](*(x.astype(np.float64) for x in inputs)))


def fault_in(found: Array, expected: Array, case: Case, device: str) -> str | None:
    """What is wrong with a result, if anything."""
    if found.shape != expected.shape:
        return f"its shape is {found.shape}, not {expected.shape}"
    is_f32 = case.result_type_on(device) == "f32"
    share = 0 if expected.dtype.kind == "i" else 2e-4 if is_f32 else 2e-2
    magnitudes = np.abs(expected)
    # A query that sees few keys has large results, and bf16 weights give it errors to match.
    by_rows = case.operation == "attention" and not is_f32
    usual = magnitudes.mean(-1, keepdims=True) if by_rows else magnitudes.mean()
    # Put this way round, a NaN is wrong.
    right = np.ravel(np.abs(found - expected) <= share * (magnitudes + usual))
    first = int(right.argmin())
    if right[first]:
        return None
    return f"element {first} is {found.flat[first]}, not {expected.flat[first]}"

"""Writes GGUF files, and makes and decodes random tensors in their formats, with NumPy alone."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

Value = bool | int | float | str | list[str] | list[bool] | list[int] | list[float] | bytes


def half(blocks: np.ndarray, place: int) -> np.ndarray:
    return blocks[:, place : place + 2].copy().view(np.float16).astype(np.float64)


def fields(data: np.ndarray, bits: int, run: int) -> np.ndarray:
    """Each run of bytes gives the lowest field of all its bytes, then the next field, and so on."""
    runs = data.reshape(len(data), -1, 1, run).astype(np.int64)
    shifts = np.arange(0, 8, bits).reshape(-1, 1)
    return (runs >> shifts & (1 << bits) - 1).reshape(len(data), -1)


def decode_q5_0(blocks: np.ndarray) -> np.ndarray:
    return half(blocks, 0) * (fields(blocks[:, 6:], 4, 16) + 16 * fields(blocks[:, 2:6], 1, 1) - 16)


def decode_q4_k(blocks: np.ndarray) -> np.ndarray:
    """Each 32 values have a scale and a minimum of 6 bits. The last four of each are in pieces."""
    scales, minima, low_bits = np.split(blocks[:, 4:16].astype(np.int64), 3, axis=1)
    scales = np.hstack([scales & 63, low_bits & 15 | scales >> 6 << 4])
    minima = np.hstack([minima & 63, low_bits >> 4 | minima >> 6 << 4])
    values = fields(blocks[:, 16:], 4, 32) * scales.repeat(32, axis=1)
    return half(blocks, 0) * values - half(blocks, 2) * minima.repeat(32, axis=1)


def decode_q6_k(blocks: np.ndarray) -> np.ndarray:
    values = fields(blocks[:, :128], 4, 64) + 16 * fields(blocks[:, 128:192], 2, 32) - 32
    return half(blocks, 208) * blocks[:, 192:208].view(np.int8).repeat(16, axis=1) * values


def decode_mxfp4(blocks: np.ndarray) -> np.ndarray:
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    values = np.concatenate([magnitudes, -magnitudes])[fields(blocks[:, 1:], 4, 16)]
    return 2.0 ** (blocks[:, :1] - 127.0) * values


def decode_bf16(blocks: np.ndarray) -> np.ndarray:
    return (blocks.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


@dataclass(frozen=True)
class Format:
    number: int
    # Of a block.
    values: int
    size: int
    # From rows of a block's bytes to rows of its values.
    decode: Callable[[np.ndarray], np.ndarray]
    # Where a block has a scale of f16, and one that gives random bits a deviation of about 1.
    scales: tuple[tuple[int, float], ...] = ()


FORMATS = {
    "F32": Format(0, 1, 4, lambda b: b.view(np.float32)),
    "F16": Format(1, 1, 2, lambda b: b.view(np.float16)),
    "BF16": Format(30, 1, 2, decode_bf16),
    "Q8_0": Format(8, 32, 34, lambda b: half(b, 0) * b[:, 2:].view(np.int8), ((0, 1 / 74),)),
    "Q5_0": Format(6, 32, 22, decode_q5_0, ((0, 1 / 9),)),
    "Q4_0": Format(2, 32, 18, lambda b: half(b, 0) * (fields(b[:, 2:], 4, 16) - 8), ((0, 1 / 5),)),
    "Q6_K": Format(14, 256, 210, decode_q6_k, ((208, 1 / 1400),)),
    "Q4_K": Format(12, 256, 144, decode_q4_k, ((0, 1 / 260), (2, 1 / 35))),
    "MXFP4": Format(39, 32, 17, decode_mxfp4),
}


@dataclass(frozen=True)
class Tensor:
    format: Format
    shape: tuple[int, ...]
    data: bytes

    def values(self) -> np.ndarray:
        blocks = np.frombuffer(self.data, np.uint8).reshape(-1, self.format.size)
        return self.format.decode(blocks).astype(np.float64).reshape(self.shape)


def floats(values: np.ndarray, name: str = "F32") -> Tensor:
    single = values.astype(np.float32)
    upper_halves = (single.view(np.uint32) >> 16).astype(np.uint16)
    stored = {"F32": single, "F16": values.astype(np.float16), "BF16": upper_halves}[name]
    return Tensor(FORMATS[name], values.shape, stored.tobytes())


def random_matrix(random: np.random.Generator, name: str, rows: int, columns: int) -> Tensor:
    """Random in every bit but those of the scales, so that a product keeps its input's size."""
    form, deviation = FORMATS[name], columns**-0.5
    if form.values == 1:
        return floats(random.normal(0, deviation, (rows, columns)), name)
    count = rows * columns // form.values
    blocks = random.integers(0, 256, (count, form.size), np.uint8)
    factors = deviation * random.uniform(0.5, 1.5, (count, 1)) * random.choice([-1, 1], (count, 1))
    for place, scale in form.scales:
        blocks[:, place : place + 2] = (scale * factors).astype(np.float16).view(np.uint8)
    if name == "MXFP4":
        blocks[:, :1] = np.rint(127 + np.log2(np.abs(factors) / 3))
    return Tensor(form, (rows, columns), blocks.tobytes())


def text(string: str) -> bytes:
    return struct.pack("<Q", len(string.encode())) + string.encode()


def typed(value: Value) -> bytes:
    """The number of its type, and then the value. Bytes are taken as both."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    if isinstance(value, list):
        items = [typed(item) for item in value]
        heading = struct.pack("<I4sQ", 9, items[0][:4], len(items))
        return heading + b"".join(item[4:] for item in items)
    number, code = {bool: (7, "?"), int: (5, "i"), float: (6, "f")}[type(value)]
    return struct.pack(f"<I{code}", number, value)


def gguf(metadata: Mapping[str, Value], tensors: Mapping[str, Tensor]) -> bytes:
    alignment = metadata.get("general.alignment", 32)
    assert isinstance(alignment, int)
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(text(key) + typed(value) for key, value in metadata.items())
    data = b""
    for name, tensor in tensors.items():
        data += bytes(-len(data) % alignment)
        axes = len(tensor.shape)
        entry = (axes, *reversed(tensor.shape), tensor.format.number, len(data))
        header += text(name) + struct.pack(f"<I{axes}QIQ", *entry)
        data += tensor.data
    return header + bytes(-len(header) % alignment) + data

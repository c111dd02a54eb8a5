"""A Llama with small random weights: its file, and its logits by NumPy."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gguf_files import Tensor, Value, floats, gguf, random_matrix
from text_support import merges_that_join, spell

Metadata = dict[str, Value]

LAYERS, HEADS, KEY_HEADS, POSITIONS, EPSILON = 2, 4, 2, 96, 2**-7
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, BYTE = 1, 2, 3, 4, 6
START, END = 256, 257


def unsigned(number: int) -> bytes:
    """As published files hold their sizes."""
    return struct.pack("<II", 4, number)


def byte_pairs(
    pre: str, merges: list[str], special: Sequence[str] = (), alphabet: bytes = bytes(range(256))
) -> Metadata:
    added = ["<s>", "</s>", *special]
    joined = list(dict.fromkeys(merge.replace(" ", "") for merge in merges))
    kinds = [NORMAL] * len(alphabet) + [CONTROL] * 2 + [USER_DEFINED] * len(special)
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre,
        "tokenizer.ggml.tokens": [*spell(alphabet), *added, *joined],
        "tokenizer.ggml.token_type": kinds + [NORMAL] * len(joined),
        "tokenizer.ggml.merges": merges,
        "tokenizer.ggml.bos_token_id": unsigned(len(alphabet)),
        "tokenizer.ggml.eos_token_id": unsigned(len(alphabet) + 1),
    }


def vocabulary_of_words(pre: str, texts: list[list[str]]) -> Metadata:
    """Each word becomes one token, and would then join its neighbours. So any wrong cut shows."""
    spelled = [[spell(word.encode()) for word in words] for words in texts]
    merges = merges_that_join([list(word) for words in spelled for word in words])
    merges += merges_that_join(spelled)
    return byte_pairs(pre, list(map(" ".join, merges))) | {"tokenizer.ggml.add_bos_token": False}


def sentence_pieces() -> Metadata:
    """The bytes, the start and the end have the numbers that they have in `byte_pairs`."""
    scores = {"bc": -1.0, "\u2581a": -2.0, "cc": -3.0, "ab": -4.0, "\u2581ab": -5.0}
    scores |= dict.fromkeys("\u2581abc\u65e5", -9.0)
    others = [*(f"<0x{byte:02X}>" for byte in range(256)), "<s>", "</s>", "<unk>"]
    kinds = [BYTE] * 256 + [CONTROL, CONTROL, UNKNOWN] + [NORMAL] * len(scores)
    return {
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.pre": "default",
        "tokenizer.ggml.tokens": [*others, *sorted(scores)],
        "tokenizer.ggml.token_type": kinds,
        "tokenizer.ggml.scores": [0.0] * len(others) + [scores[piece] for piece in sorted(scores)],
    }


# Its prompts have a token for each byte, after the start.
BYTES, VOCABULARY = byte_pairs("llama-bpe", ["Q Q"], ["<|eot_id|>"]), 260


@dataclass(frozen=True)
class Llama:
    # Of each matrix, unless `formats` has its name.
    format: str = "F32"
    formats: Mapping[str, str] = field(default_factory=dict)
    width: int = 256
    inner_width: int = 512
    head_size: int = 64
    vocabulary: int = VOCABULARY
    is_tied: bool = False
    rope_base: float = 10000.0
    rope_scale: float = 1.0
    has_rope_freqs: bool = False

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        random, width, inner = np.random.default_rng(1), self.width, self.inner_width
        queries, keys = HEADS * self.head_size, KEY_HEADS * self.head_size
        layer = {"attn_q": (queries, width), "attn_k": (keys, width), "attn_v": (keys, width)}
        layer |= {"attn_output": (width, queries), "ffn_down": (width, inner)}
        layer |= {"ffn_gate": (inner, width), "ffn_up": (inner, width)}
        shapes = {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
        for name in ["token_embd"] if self.is_tied else ["token_embd", "output"]:
            shapes[name] = (self.vocabulary, width)
        tensors = {
            name: random_matrix(random, self.formats.get(name, self.format), *shape)
            for name, shape in shapes.items()
        }
        norms = [f"blk.{i}.{part}_norm" for i in range(LAYERS) for part in ("attn", "ffn")]
        for name in [*norms, "output_norm"]:
            tensors[name] = floats(random.normal(1, 0.3, width), self.formats.get(name, "F32"))
        if self.has_rope_freqs:
            tensors["rope_freqs"] = floats(random.uniform(1, 8, self.head_size // 2))
        return {f"{name}.weight": tensor for name, tensor in tensors.items()}

    @property
    def metadata(self) -> Metadata:
        """What has its default value is left out."""
        sizes = {"block_count": LAYERS, "context_length": POSITIONS}
        sizes |= {"embedding_length": self.width, "feed_forward_length": self.inner_width}
        sizes |= {"attention.head_count": HEADS, "attention.head_count_kv": KEY_HEADS}
        if self.head_size * HEADS != self.width:
            sizes["attention.key_length"] = self.head_size
        metadata: Metadata = {"general.architecture": "llama"}
        metadata |= {f"llama.{key}": unsigned(size) for key, size in sizes.items()}
        metadata["llama.attention.layer_norm_rms_epsilon"] = EPSILON
        if self.rope_base != 10000:
            metadata["llama.rope.freq_base"] = self.rope_base
        if self.rope_scale != 1:
            metadata["llama.rope.scaling.type"] = "linear"
            metadata["llama.rope.scaling.factor"] = self.rope_scale
        return metadata | BYTES

    def file(
        self,
        metadata: Mapping[str, Value | None] | None = None,
        tensors: Mapping[str, Tensor | None] | None = None,
    ) -> bytes:
        """With these changes, in which None removes an entry."""
        keys, named = {**self.metadata, **(metadata or {})}, {**self.tensors, **(tensors or {})}
        return gguf(
            {key: value for key, value in keys.items() if value is not None},
            {name: tensor for name, tensor in named.items() if tensor is not None},
        )

    def logits(self, tokens: list[int]) -> np.ndarray:
        """After each token, with no cache, and in f64 but for the keys and values."""
        weights = {name.removesuffix(".weight"): t.values() for name, t in self.tensors.items()}
        count, size = len(tokens), self.head_size
        frequencies = self.rope_base ** (-np.arange(0, size, 2) / size) / self.rope_scale
        angles = np.outer(np.arange(count), frequencies / weights.get("rope_freqs", 1))

        def norm(x: np.ndarray, name: str) -> np.ndarray:
            return x / np.sqrt((x * x).mean(-1, keepdims=True) + EPSILON) * weights[name]

        def heads(x: np.ndarray, name: str) -> np.ndarray:
            return (x @ weights[name].T).reshape(count, -1, size).swapaxes(0, 1).copy()

        def rotated(x: np.ndarray) -> np.ndarray:
            return (x.view(np.complex128) * np.exp(1j * angles)).view(np.float64)

        def cached(x: np.ndarray) -> np.ndarray:
            return x.astype(np.float16).astype(np.float64).repeat(HEADS // KEY_HEADS, axis=0)

        x = weights["token_embd"][tokens]
        for layer in (f"blk.{i}" for i in range(LAYERS)):
            h = norm(x, f"{layer}.attn_norm")
            q, k, v = (heads(h, f"{layer}.attn_{part}") for part in "qkv")
            seen = np.exp(rotated(q) @ cached(rotated(k)).mT / np.sqrt(size)) * np.tri(count)
            attended = seen / seen.sum(-1, keepdims=True) @ cached(v)
            x += attended.swapaxes(0, 1).reshape(count, -1) @ weights[f"{layer}.attn_output"].T
            h = norm(x, f"{layer}.ffn_norm")
            gate, up = (h @ weights[f"{layer}.ffn_{part}"].T for part in ("gate", "up"))
            x += (gate / (1 + np.exp(-gate)) * up) @ weights[f"{layer}.ffn_down"].T
        return norm(x, "output_norm") @ weights["token_embd" if self.is_tied else "output"].T


# Every format, in a model that an interpreter can run.
MIXED = Llama(
    format="Q4_0",
    formats={
        "token_embd": "Q8_0",
        "blk.0.attn_q": "Q5_0",
        "blk.0.attn_k": "Q5_0",
        "blk.0.attn_v": "F16",
        "blk.0.attn_output": "BF16",
        "blk.0.ffn_down": "Q4_K",
        "blk.1.attn_output": "F32",
        "blk.1.ffn_norm": "F16",
        "blk.1.ffn_up": "MXFP4",
        "blk.1.ffn_down": "Q6_K",
    },
    width=32,
    inner_width=256,
    head_size=16,
    is_tied=True,
)

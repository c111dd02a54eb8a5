"""A GPT-2 with small random weights: its files, and its logits by NumPy."""

import json
from pathlib import Path

import numpy as np

from text_support import END, WORDS, merges_that_join, spell

Weights = dict[str, np.ndarray]

LAYERS, HEADS, WIDTH, POSITIONS, EPSILON = 2, 2, 32, 96, 1e-3

# Each word becomes one token, and would then join its neighbours. So any wrong cut shows.
SPELLED = [[spell(word.encode()) for word in text] for text in WORDS]
MERGES = [("Q", "R"), ("P", "Q"), ("Q", "Q")]
MERGES += merges_that_join([list(word) for text in SPELLED for word in text])
MERGES += merges_that_join([list(text) for text in SPELLED])
TOKENS = list(dict.fromkeys([*spell(bytes(range(256))), *map("".join, MERGES), END]))


def random_weights() -> Weights:
    random = np.random.default_rng(1)
    shapes = {"wte.weight": (len(TOKENS), WIDTH), "wpe.weight": (POSITIONS, WIDTH)}
    layers: dict[str, tuple[int, ...]] = {"ln_f": (WIDTH,)}
    for i in range(LAYERS):
        layers |= {f"h.{i}.ln_1": (WIDTH,), f"h.{i}.ln_2": (WIDTH,)}
        layers |= {f"h.{i}.attn.c_attn": (WIDTH, 3 * WIDTH), f"h.{i}.attn.c_proj": (WIDTH, WIDTH)}
        layers |= {f"h.{i}.mlp.c_fc": (WIDTH, 4 * WIDTH), f"h.{i}.mlp.c_proj": (4 * WIDTH, WIDTH)}
    weights = {name: random.normal(0, 0.3, shape) for name, shape in shapes.items()}
    for name, shape in layers.items():
        weights[f"{name}.weight"] = random.normal(len(shape) == 1, 0.3, shape)
        weights[f"{name}.bias"] = random.normal(0, 0.1, shape[-1:])
    return {name: values.astype(np.float32) for name, values in weights.items()}


def safetensors(weights: Weights) -> bytes:
    table: dict[str, object] = {"__metadata__": {"format": "pt"}}
    data = b""
    for name, values in weights.items():
        offsets = [len(data), len(data) + values.nbytes]
        kind = f"F{8 * values.itemsize}"
        table[name] = {"dtype": kind, "shape": values.shape, "data_offsets": offsets}
        data += values.tobytes()
    text = json.dumps(table).encode()
    return len(text).to_bytes(8, "little") + text + data


def config(**changes: object) -> bytes:
    sizes = {"n_layer": LAYERS, "n_head": HEADS, "n_embd": WIDTH, "n_positions": POSITIONS}
    others = {"vocab_size": len(TOKENS), "layer_norm_epsilon": EPSILON, "n_inner": None}
    return json.dumps(sizes | others | changes).encode()


def vocabulary(tokens: list[str]) -> bytes:
    return json.dumps({token: i for i, token in enumerate(tokens)}).encode()


def write(folder: Path, weights: Weights) -> None:
    (folder / "config.json").write_bytes(config())
    (folder / "model.safetensors").write_bytes(safetensors(weights))
    (folder / "vocab.json").write_bytes(vocabulary(TOKENS))
    lines = ["#version: 0.2", *map(" ".join, MERGES), ""]
    (folder / "merges.txt").write_bytes("\r\n".join(lines).encode())


def logits(weights: Weights, tokens: list[int]) -> np.ndarray:
    """After each token, in f64 and with no cache."""

    def norm(x: np.ndarray, name: str) -> np.ndarray:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + EPSILON)
        return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def linear(x: np.ndarray, name: str) -> np.ndarray:
        return x @ weights[f"{name}.weight"] + weights[f"{name}.bias"]

    count = len(tokens)
    x = weights["wte.weight"][tokens].astype(np.float64) + weights["wpe.weight"][:count]
    for layer in (f"h.{i}" for i in range(LAYERS)):
        projected = linear(norm(x, f"{layer}.ln_1"), f"{layer}.attn.c_attn")
        q, k, v = projected.reshape(count, 3, HEADS, -1).transpose(1, 2, 0, 3)
        seen = np.exp(q @ k.mT / np.sqrt(q.shape[-1])) * np.tri(count)
        attended = (seen / seen.sum(-1, keepdims=True) @ v).swapaxes(0, 1).reshape(count, WIDTH)
        x += linear(attended, f"{layer}.attn.c_proj")
        h = linear(norm(x, f"{layer}.ln_2"), f"{layer}.mlp.c_fc")
        h *= (1 + np.tanh(np.sqrt(2 / np.pi) * (h + 0.044715 * h**3))) / 2
        x += linear(h, f"{layer}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T

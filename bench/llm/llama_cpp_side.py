"""llama.cpp's side of the llm suite. Its options and its output are those of example_llama.

It calls the C interface directly, so Python adds only a few calls to each token.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np


def open_context(options: argparse.Namespace) -> tuple[Any, Any]:
    """With its vocabulary. The defaults repack the weights, and keep the cache in f16."""
    llama_cpp.llama_backend_init()
    file = options.file.encode()
    model = llama_cpp.llama_model_load_from_file(file, llama_cpp.llama_model_default_params())
    if not model:
        raise SystemExit(f"llama.cpp could not load {options.file}.")
    settings = llama_cpp.llama_context_default_params()
    settings.n_ctx = 256
    settings.n_threads = settings.n_threads_batch = options.threads
    settings.flash_attn_type = options.flash_attention
    context = llama_cpp.llama_init_from_model(model, settings)
    if not context:
        raise SystemExit("llama.cpp could not make a context.")
    return context, llama_cpp.llama_model_get_vocab(model)


def encode(vocabulary: Any, prompt: str) -> list[int]:
    text = prompt.encode()
    room = (llama_cpp.llama_token * (len(text) + 2))()
    count = llama_cpp.llama_tokenize(vocabulary, text, len(text), room, len(room), True, True)
    return list(room[:count])


def read(context: Any, tokens: list[int], vocabulary_size: int) -> np.ndarray:
    """The logits after the last token, which last until the next call."""
    array = (llama_cpp.llama_token * len(tokens))(*tokens)
    if llama_cpp.llama_decode(context, llama_cpp.llama_batch_get_one(array, len(tokens))) != 0:
        raise SystemExit("llama_decode failed.")
    return np.ctypeslib.as_array(llama_cpp.llama_get_logits_ith(context, -1), (vocabulary_size,))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--flash-attention", type=int, choices=(0, 1), required=True)
    parser.add_argument("--tokens", type=int, required=True)
    parser.add_argument("--logits", type=Path)
    parser.add_argument("--times", type=Path)
    parser.add_argument("file")
    parser.add_argument("prompts", nargs="+")
    options = parser.parse_args()

    context, vocabulary = open_context(options)
    size = llama_cpp.llama_vocab_n_tokens(vocabulary)
    kept, lines = [], []
    for prompt in options.prompts:
        llama_cpp.llama_memory_clear(llama_cpp.llama_get_memory(context), False)
        text = encode(vocabulary, prompt)
        new, times, start = list(text), [], time.perf_counter()
        for _ in range(options.tokens):
            logits = read(context, new, size)
            new = [int(logits.argmax())]
            times.append(time.perf_counter() - start)
            text += new
            if options.logits:
                kept.append(logits.tobytes())
        print(*text)
        lines.append(" ".join(map(str, times)) + "\n")
    if options.logits:
        options.logits.write_bytes(b"".join(kept))
    if options.times:
        options.times.write_text("".join(lines))


if __name__ == "__main__":
    main()

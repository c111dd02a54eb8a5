"""Quantises a GGUF file as llama-quantize does, with no importance matrix.

Usage: quantize.py SOURCE FORMAT DESTINATION
"""

import ctypes
import sys

import llama_cpp


def main(source: str, name: str, destination: str) -> None:
    llama_cpp.llama_backend_init()
    options = llama_cpp.llama_model_quantize_default_params()
    options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{name}")
    if llama_cpp.llama_model_quantize(source.encode(), destination.encode(), ctypes.byref(options)):
        sys.exit(f"llama.cpp could not quantise {source}.")


if __name__ == "__main__":
    main(*sys.argv[1:])

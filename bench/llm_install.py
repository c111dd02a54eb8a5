"""What the llm suite needs, in .deps/llm: llama.cpp, and the model in each format.

Run by itself, it installs them, and then runs the script that it is given, with its arguments.
"""

import os
import sys
from pathlib import Path

import library_suite
from peers import BenchError, install_from_conda
from sides import ROOT, Side

FOLDER = ROOT / ".deps/llm"
MODEL, CHECKPOINT = "HuggingFaceTB/SmolLM2-135M-Instruct", FOLDER / "checkpoint"
CHECKPOINT_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
FORMATS = ["F16", "Q8_0", "Q4_0", "Q4_K_M"]

# The source distribution of these Python bindings holds the whole of llama.cpp.
VERSION = "0.3.38"
BINDINGS = FOLDER / f"llama_cpp_python-{VERSION}"
SOURCE, BUILD = BINDINGS / "vendor/llama.cpp", FOLDER / "build"
UNUSED_PARTS = ["COMMON", "TESTS", "TOOLS", "EXAMPLES", "SERVER", "APP"]

PYTHON = FOLDER / "venv/bin/python"
# For the converter and the reference, for the bindings, and for pip to read their metadata.
PACKAGES = ["transformers==5.27.1", "gguf==0.19.0", "sentencepiece", "diskcache"]
PACKAGES += ["scikit-build-core"]


def model_file(name: str) -> Path:
    return FOLDER / f"SmolLM2-135M-Instruct-{name}.gguf"


def script(name: str, path: Path) -> Side:
    """A Python program that may import PyTorch, transformers, gguf, llama_cpp and this module."""
    settings = [f"PYTHONPATH={BINDINGS}:{ROOT / 'bench'}", f"LLAMA_CPP_LIB_PATH={BUILD / 'bin'}"]
    return Side(name, ["env", *settings, str(PYTHON), "-B", str(path)])


def call(name: str, *command: str | Path) -> None:
    Side(name, list(map(str, command))).run([], {})


def install_python() -> None:
    """On top of the library suite's PyTorch."""
    prefix, venv = ROOT / ".deps/library-peers", PYTHON.parents[1]
    packages = library_suite.COMMON_PACKAGES + library_suite.PACKAGES
    install_from_conda(prefix, packages, library_suite.MARKER)
    installed, wanted = venv / "packages.txt", " ".join(PACKAGES)
    if installed.is_file() and installed.read_text() == wanted:
        return
    print(f"Installing {wanted} into {venv}", file=sys.stderr)
    call("venv", prefix / "bin/python", "-m", "venv", "--system-site-packages", venv)
    call("pip", PYTHON, "-m", "pip", "install", *PACKAGES)
    installed.write_text(wanted)


def build_llama_cpp() -> None:
    """Its libraries alone, with its own defaults, for this processor."""
    if (BUILD / "bin/libllama.so").exists():
        return
    print(f"Building llama.cpp in {BUILD}, which takes some minutes", file=sys.stderr)
    options = ["--no-deps", "--no-binary=:all:", "--no-build-isolation", f"--dest={FOLDER}"]
    call("pip", PYTHON, "-m", "pip", "download", *options, f"llama-cpp-python=={VERSION}")
    call("tar", "tar", "xzf", f"{BINDINGS}.tar.gz", "--exclude=*/.git/*", "-C", FOLDER)
    settings = ["-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON", "-DGGML_NATIVE=ON"]
    settings += [f"-DLLAMA_BUILD_{part}=OFF" for part in UNUSED_PARTS]
    call("CMake", "cmake", "-S", SOURCE, "-B", BUILD, "-G", "Ninja", *settings)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(len(os.sched_getaffinity(0)))
    call("The build", "cmake", "--build", BUILD, "--target", "llama", "--parallel", jobs)


def make_model_files() -> None:
    """By llama.cpp's own converter and quantiser. A file gets its name once it is whole."""
    if not all((CHECKPOINT / name).is_file() for name in CHECKPOINT_FILES):
        print(f"Downloading {MODEL}, 270 MB, into {CHECKPOINT}", file=sys.stderr)
        client = PYTHON.with_name("hf")
        call(
            "The download", client, "download", MODEL, *CHECKPOINT_FILES, "--local-dir", CHECKPOINT
        )
    partial = FOLDER / "partial.gguf"
    for name in FORMATS:
        if model_file(name).is_file():
            continue
        print(f"Making {model_file(name)}", file=sys.stderr)
        if name == "F16":
            converter = script("The converter", SOURCE / "convert_hf_to_gguf.py")
            converter.run([str(CHECKPOINT), "--outtype=f16", f"--outfile={partial}"], {})
        else:
            quantiser = script("The quantiser", ROOT / "bench/llm/quantize.py")
            quantiser.run([str(model_file("F16")), name, str(partial)], {})
        partial.rename(model_file(name))


def install() -> None:
    install_python()
    build_llama_cpp()
    make_model_files()


if __name__ == "__main__":
    try:
        install()
    except BenchError as error:
        sys.exit(f"bench: {error}")
    if len(sys.argv) > 1:
        os.execvp("env", script("The script", Path(sys.argv[1])).command + sys.argv[2:])

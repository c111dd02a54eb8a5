"""Each kind of file that `kiln.load` takes."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import numpy as np

import kiln
from support import Case, kernels, numbers

SOURCE = """#include <kiln/kiln.hpp>
#warning take care
inline const auto set = kiln::kernel("set", [](kiln::Out<int> y) { y[0] = VALUE; });
"""


class LoadingTest(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def test_a_source_is_compiled_once(self):
        compiler = self.write("compiler", f'#!/bin/sh\necho "$@" >>{self.folder}/log\nc++ "$@"\n')
        compiler.chmod(0o755)
        settings = {"CXX": str(compiler), "KILN_CACHE_DIR": str(self.folder / "cache")}
        self.enterContext(mock.patch.dict(os.environ, settings | {"KILN_CACHE_SIZE": "100000000"}))
        source = self.write("app.cpp", SOURCE)
        for _ in range(2):
            y = np.zeros(1, np.int32)
            with self.assertWarnsRegex(UserWarning, "app.cpp:2:.*take care"):
                kiln.load(source, ["-DVALUE=7"]).set[kiln.Grid(1, 1)](y)
            self.assert_same(y, [7])
        self.assertEqual((self.folder / "log").read_text().count("-shared"), 1)

    def test_the_compilers_errors_are_in_the_exception(self):
        with self.assertRaisesRegex(kiln.UsageError, r"(?s)bad.hpp:1:.*no good.*does not compile"):
            kiln.load(self.write("bad.hpp", "#error no good\n"))

    def test_ir_and_modules_from_the_packages_command(self):
        for name, words in ("k.kir", ["dump", "--emit", "ir"]), ("k.kbin", ["build"]):
            file = self.folder / name
            command = [sys.executable, "-m", "kiln", *words, "saxpy", "--target", "cpu-sse"]
            subprocess.run([*command, "-o", file], check=True)
            x, y = numbers(300), np.ones(300, np.float32)
            kiln.load(file).saxpy[kiln.Grid.covering(300)](2, x, y)
            self.assert_same(y, 2 * x + 1)
        with self.refused("has no variant for this launch"):
            kiln.load(file).saxpy[kiln.Grid.covering(300, 32)](2, x, y)

    def test_a_shared_object_loads_again(self):
        self.assertIn("saxpy", list(kiln.load(os.environ["KERNELS"])))

    def test_a_missing_kernel_names_the_others(self):
        with self.refused("has no kernel 'axpy'. It has: add_to_pairs, block_", AttributeError):
            _ = kernels.axpy
        with self.refused("Choose with ['fill(Out<bool>, Val<bool>)'] or ['fill", AttributeError):
            _ = kernels.fill
        with self.refused("has no kernel 'axpy'", KeyError):
            _ = kernels["axpy"]

    def test_bad_files(self):
        with self.refused("absent.cpp", FileNotFoundError):
            kiln.load(self.folder / "absent.cpp")
        with self.refused("is not named as a C++, .so, .kir or .kbin file"):
            kiln.load(self.write("app.txt", ""))
        with self.refused("cannot load"):
            kiln.load(self.write("app.so", "text"))
        with self.refused("is truncated"):
            kiln.load(self.write("app.kbin", "kiln"))
        with self.refused("'flags' is for the C++ compiler"):
            kiln.load(os.environ["KERNELS"], ["-O2"])
        with self.refused("such as ['-O2', '-g']", TypeError):
            kiln.load(os.environ["KERNELS"], "-O2 -g")


if __name__ == "__main__":
    unittest.main()

"""An installed package, on NumPy's arrays and PyTorch's tensors. scripts/check_wheel.sh runs it in
a folder that has kernels.cpp, outside the checkout."""

import subprocess
import sys
import unittest
from pathlib import Path
from threading import Thread

import numpy as np
import torch

import kiln

kernels = kiln.load("kernels.cpp")


def numbers(library, *shape):
    return library.asarray((np.arange(np.prod(shape), dtype=np.float32) % 7).reshape(shape))


class InstalledTest(unittest.TestCase):
    def test_all_of_kiln_comes_from_the_environment(self):
        mapped = {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
        package = Path(kiln.__file__).resolve().parent
        self.assertTrue(package.is_relative_to(Path(sys.prefix).resolve()))
        for name in ("libkiln", "libspdlog"):
            folders = {Path(file).is_relative_to(package) for file in mapped if name in file}
            self.assertEqual(folders, {True}, name)
        for file in ("py.typed", "_core.pyi", "share/doc/kiln/notices/libfmt-dev.txt"):
            self.assertTrue((package / file).is_file(), file)

    def test_saxpy_and_a_block_matmul_work_in_place(self):
        for library in (np, torch):
            x, y = numbers(library, 1000), numbers(library, 1000)
            kernels.saxpy[kiln.Grid.covering(1000)](2.0, x, y)
            self.assertEqual(y.tolist(), (3 * x).tolist())
            a, b, c = numbers(library, 50, 70).T, numbers(library, 50, 40), numbers(library, 70, 43)
            kernels.block_matmul[kiln.Grid.blocks((70, 40), (32, 32))](a, b, c[:, 3:], 32)
            self.assertEqual(c[:, 3:].tolist(), (a @ b).tolist())
            self.assertEqual(c[:, :3].tolist(), numbers(library, 70, 43)[:, :3].tolist())

    def test_a_kernel_is_given_the_arrays_own_memory(self):
        """It answers a word that the host sets only after it has started, which no copy has."""
        for library in (np, torch):
            words = library.zeros(3, dtype=library.uint32)
            seen = np.from_dlpack(words)
            caller = Thread(target=kernels.handshake[kiln.Grid(1, 1)], args=(words,))
            caller.start()
            while caller.is_alive():
                seen[1] = seen[0]
            self.assertEqual(words.tolist(), [1, 1, 1])

    def test_a_routine_gives_its_inputs_kind_of_array(self):
        for library in (np, torch):
            a = numbers(library, 9, 9)
            product = kiln.matmul(a, a.T)
            self.assertIs(type(product), type(a))
            self.assertEqual(product.tolist(), (a @ a.T).tolist())
        weights = torch.nn.Parameter(numbers(torch, 4).bfloat16())
        self.assertTrue(torch.equal(kiln.add(weights, weights), 2 * weights.detach()))

    def test_pytorch_can_be_imported_afterwards(self):
        self.assertEqual(subprocess.call([sys.executable, "-c", "import kiln, torch"]), 0)

    def test_the_command_links_a_program(self):
        script = 'c++ saxpy.cpp $("$0" flags) -o saxpy && ./saxpy'
        command = ["sh", "-c", script, Path(sys.prefix, "bin/kiln")]
        self.assertIn("12 24 36 (right)", subprocess.check_output(command, text=True))


if __name__ == "__main__":
    print(f"NumPy {np.__version__}, PyTorch {torch.__version__}, {kiln.__file__}")
    unittest.main()

"""The package with PyTorch on an NVIDIA GPU. KERNELS names kernels.cpp, or its library."""

import sys
import unittest

import torch

import kiln
from support import Case, kernels

# So many cycles keep a stream busy for long after the host has queued its next calls.
DELAY = 50_000_000


def saxpy(a, x, y):
    kernels.saxpy[kiln.Grid.covering(y.numel())](a, x, y)


def integers(*shape, dtype=torch.float32):
    return torch.randint(-4, 5, shape, device="cuda").to(dtype)


class GpuTest(Case):
    def test_a_kernel_writes_the_tensors_own_memory(self):
        x, whole = integers(1000), integers(3000)
        expected = torch.cat([whole[:1001], whole[1001:2001] + 2 * x, whole[2001:]])
        saxpy(2, x, whole[1001:2001])
        self.assertTrue(torch.equal(whole, expected))

    def test_a_block_matmul_takes_any_strides(self):
        a, b, c = integers(100, 70), integers(90, 70).T, integers(100, 180)[:, ::2]
        kernels.block_matmul[kiln.Grid.blocks(c.shape, (32, 32))](a, b, c, 32)
        self.assertTrue(torch.equal(c, a @ b))

    def test_a_call_keeps_to_the_current_stream(self):
        x, y = torch.zeros(2, 4096, device="cuda")
        saxpy(2, x, y)
        for stream in (torch.cuda.current_stream(), torch.cuda.Stream(), torch.cuda.Stream()):
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                torch.cuda._sleep(DELAY)
                x.fill_(3)
                y.fill_(1)
                saxpy(2, x, y)
                self.assertFalse(stream.query())
                found = y + 0
                x.zero_()
                self.assertEqual(found.unique().tolist(), [7])

    def test_routines_give_tensors_on_the_current_stream(self):
        for dtype in (torch.float32, torch.float16, torch.bfloat16):
            with self.subTest(dtype), torch.cuda.stream(torch.cuda.Stream()):
                a, b = integers(200, 12, dtype=dtype), integers(12, 136, dtype=dtype)
                kiln.matmul(a, b)
                torch.cuda._sleep(DELAY)
                a.neg_()
                product = torch.from_dlpack(kiln.matmul(a, b))
                self.assertTrue(torch.equal(product, a @ b))
                found = torch.from_dlpack(kiln.softmax(product))
                torch.testing.assert_close(found, product.softmax(-1))

    def test_a_fault_is_raised_and_leaves_the_gpu_usable(self):
        kernels.saxpy[kiln.Grid(1, 4)](1, integers(3), integers(4))
        with self.refused("kernel 'saxpy' read element 3 of argument 2"):
            kiln.wait()
        self.assertEqual(torch.ones(5, device="cuda").sum().item(), 5)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("SKIPPED: the Python package on a GPU: PyTorch finds none")
        sys.exit(77)
    unittest.main()

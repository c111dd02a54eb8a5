import contextlib
import os
import unittest

import numpy as np

import kiln

kernels = kiln.load(os.environ["KERNELS"])


def numbers(*shape, dtype=np.float32):
    """Small integers, whose sums and products are exact in any order."""
    return (np.arange(np.prod(shape)) * 7 % 11 - 5).astype(dtype).reshape(shape)


def saxpy(*arguments, **options):
    kernels.saxpy[kiln.Grid.covering(256)](*arguments, **options)


class Case(unittest.TestCase):
    def assert_same(self, found, expected):
        np.testing.assert_array_equal(found, expected)

    @contextlib.contextmanager
    def refused(self, text, kind=kiln.UsageError):
        with self.assertRaises(kind) as caught:
            yield
        self.assertIn(text, str(caught.exception))

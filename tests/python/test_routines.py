"""How the library's routines take arrays and options. tests/onnx has their arithmetic."""

import inspect
import unittest

import numpy as np

import kiln
from kiln._calling import OPTIONS
from support import Case, numbers


class RoutinesTest(Case):
    def test_each_built_in_is_there_with_its_options(self):
        self.assertIn("soft_cap", OPTIONS["attention"])
        for name, options in OPTIONS.items():
            with self.subTest(name):
                # A generator's type is that of its output.
                wanted = set(options) - ({"to"} if name.startswith("random_") else set())
                self.assertLessEqual(wanted, set(inspect.signature(getattr(kiln, name)).parameters))
                self.assertIn(name, kiln.__all__)

    def test_an_output_is_allocated_and_can_be_an_input(self):
        a, b, bias = numbers(5, 7), numbers(3, 7).T, numbers(3)
        c = kiln.matmul(a, b, bias=bias, activation="relu")
        self.assertIs(type(c), np.ndarray)
        expected = np.maximum(a @ b + bias, 0)
        self.assertIs(kiln.add(c, c, out=c), c)
        self.assert_same(c, 2 * expected)

    def test_a_given_output_has_its_own_strides_and_type(self):
        x, whole = numbers(4, 6), np.zeros((4, 12))
        kiln.softmax(x, axis=0, out=whole[:, ::2])
        weights = np.exp(x.astype(np.float64))
        np.testing.assert_allclose(whole[:, ::2], weights / weights.sum(0), rtol=1e-12)
        self.assert_same(whole[:, 1::2], 0)

    def test_several_outputs_are_a_tuple(self):
        x, keys = numbers(2, 9), np.zeros((2, 9), np.float32)
        given, positions = kiln.sort(x, descending=True, positions=True, out=keys)
        self.assertIs(given, keys)
        self.assert_same(keys, -np.sort(-x))
        self.assert_same(positions, np.argsort(-x, stable=True))

    def test_options_are_numbers_tuples_and_switches(self):
        x = numbers(2, 3, 4, dtype=np.int32)
        sums = kiln.sum(x, axis=(np.int64(0), -1), keep=True)
        np.testing.assert_array_equal(sums, x.sum((0, 2), keepdims=True), strict=True)
        self.assertEqual(kiln.sum(x, axis=0, keep=0, to="f32").dtype, np.float32)
        image = numbers(1, 1, 4, 6)
        self.assert_same(kiln.pool2d(image, (2, 3))[0, 0], image.reshape(2, 2, 2, 3).max((1, 3)))

    def test_a_generator_fills_its_output(self):
        first, later = np.zeros(64, np.float16), np.zeros(60, np.float16)
        kiln.random_uniform(first, seed=3)
        kiln.random_uniform(later, seed=3, first=4)
        self.assert_same(first[4:], later)
        self.assertGreater(len(set(first.tolist())), 50)

    def test_mistakes(self):
        x = numbers(2, 3)
        with self.refused("'axis': a tensor of shape (2, 3) has no axis '2'"):
            kiln.softmax(x, axis=2)
        with self.refused("output 1 of exp has the shape (2, 3), and was given (3, 2)"):
            kiln.exp(x, out=numbers(3, 2))
        with self.refused("'out' of exp: it is written, and the array is read-only"):
            kiln.exp(x, out=np.broadcast_to(x, (2, 3)))
        with self.refused("'to' is f16, and 'out' holds f32"):
            kiln.exp(x, to="f16", out=x)
        with self.refused("B of matmul takes an array with DLPack, not float", TypeError):
            kiln.matmul(x, 2.0)
        with self.refused("matrices of shapes (2, 3) and (2, 3) cannot be multiplied"):
            kiln.matmul(x, x)
        with self.refused("'out' has 2 arrays, and copy gives 1"):
            kiln.copy(x, out=(numbers(2, 3), numbers(2, 3)))


if __name__ == "__main__":
    unittest.main()

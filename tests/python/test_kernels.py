"""Launches on NumPy's arrays."""

import threading
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import kiln
from kiln import Grid
from support import Case, kernels, numbers, saxpy

fill_u64 = kernels["fill(Out<u64>, Val<u64>)"][Grid(1, 1)]
fill_bool = kernels["fill(Out<bool>, Val<bool>)"][Grid(1, 1)]


class Legacy:
    """A producer from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class ArgumentsTest(Case):
    def test_a_slice_is_changed_in_place(self):
        x, whole = numbers(1000), np.ones(1003, np.float32)
        kernels.saxpy[Grid.covering(x.size)](2.0, x, whole[1:-2])
        self.assert_same(whole, [1, *(2 * x + 1), 1, 1])

    def test_a_buffer_takes_any_contiguous_shape_and_an_old_producer(self):
        x, y = numbers(2, 3), np.zeros((6, 1), np.float32)
        saxpy(3, x, Legacy(y))
        self.assert_same(y.ravel(), 3 * x.ravel())
        kernels.saxpy[Grid.covering(0)](3, x[:0], y[:0])

    def test_blocks_take_strided_tensors_and_constants(self):
        a, b = numbers(21, 35).T, numbers(21, 40)[::-1, ::2]
        for side in (8, 16):
            whole = np.zeros((35, 23), np.float32)
            kernels.block_matmul[Grid.blocks((35, 20), (side, side))](a, b, whole[:, 3:], side)
            self.assert_same(whole, np.pad(a @ b, ((0, 0), (3, 0))))

    def test_the_array_chooses_the_type_and_the_call_the_lines(self):
        y = np.ones(8, np.int16)
        kernels.scale[Grid(1, 1)](3, y, lines=4)
        kernels.scale[Grid(1, 1)](2, y)
        self.assert_same(y, [6, 3, 3, 3, 1, 1, 1, 1])
        with self.refused("takes elements of i16x4, and 7 numbers do not divide"):
            kernels.scale[Grid(1, 1)](3, y[1:], lines=4)
        with self.refused("1, 2, 4, 8 or 16 lanes, not 3"):
            kernels.scale[Grid(1, 1)](3, y, lines=3)
        with self.refused("has no Lines"):
            saxpy(1, y, y, lines=4)

    def test_a_tensors_lines_run_along_its_last_axis(self):
        x, y = numbers(3, 8, dtype=np.int32)[::-1, 1:5], np.zeros((3, 4), np.int32)
        kernels.copy_pairs[Grid(3, 2)](x, y)
        self.assert_same(y, x)
        for bad in (x[:, ::2], x[:, :3], numbers(3, 5, dtype=np.int32)[:, :4]):
            with self.refused("takes lines of 2 along the last axis"):
                kernels.copy_pairs[Grid(1, 1)](bad, y)

    def test_structs_are_bytes_and_fields(self):
        pairs = np.array([(1, 2), (3, 4)], [("low", np.uint32), ("high", np.uint32)])
        kernels.add_to_pairs[Grid(1, 2)](pairs.view(np.uint8), 10, 20, None)
        self.assertEqual(pairs.tolist(), [(11, 23), (13, 25)])
        with self.refused("(Const<struct>) takes None", TypeError):
            kernels.add_to_pairs[Grid(1, 2)](pairs.view(np.uint8), 10, 20, 1)

    def test_numbers_keep_their_values(self):
        word, flag, y = np.zeros(1, np.uint64), np.zeros(1, bool), np.zeros(1, np.float32)
        for value in (2**64 - 1, np.int8(5), np.uint64(2**63 + 1)):
            fill_u64(word, value)
            self.assertEqual(word.item(), int(value))
        for value in (True, np.False_):
            fill_bool(flag, value)
            self.assertEqual(flag.item(), value)
        saxpy(np.float32(0.1), np.ones(1, np.float32), y)
        self.assertEqual(y[0], np.float32(0.1))

    def test_a_launch_without_a_grid_says_how_to_give_one(self):
        for launch in (lambda: kernels.saxpy(2, numbers(4)), lambda: kernels.saxpy[2, 2]):
            with self.refused("launch it as saxpy[grid](arguments), with a kiln.Grid", TypeError):
                launch()

    def test_grids(self):
        grid = Grid.covering((np.int64(100), 9), [16, 4])
        self.assertEqual((grid.cubes, grid.units), ((7, 3, 1), (16, 4, 1)))
        self.assertEqual(repr(Grid.blocks(100, 32)), "<kiln.Grid of 4x1x1 cubes of blocks>")
        for work in (2.5, (), (1, 2, 3, 4), "12"):
            with self.refused("'work' takes an integer, or a tuple of 1 to 3, not", TypeError):
                Grid.covering(work)
        with self.refused("the hint 'planes' is a power of two"):
            Grid.blocks(1, 1, planes=3)


class MistakesTest(Case):
    def test_each_names_its_argument(self):
        x = numbers(4)
        with self.refused("saxpy(Val<f32>, In<f32>, InOut<f32>) takes 3 arguments", TypeError):
            saxpy(x, x)
        with self.refused("1 of kernel 'saxpy' (Val<f32>) takes a number, not ndarray", TypeError):
            saxpy(x[:1], x, x)
        with self.refused("(In<f32>) takes an array with DLPack, not list", TypeError):
            saxpy(1, [1.0], x)
        with self.refused("argument 2 of kernel 'saxpy' holds f64, where the kernel takes f32"):
            saxpy(1, np.ones(4), x)
        with self.refused("(In<f32>): Kiln has no type for DLPack's code 5"):
            saxpy(1, np.ones(4, np.complex64), x)
        with self.refused("(In<f32>) cannot be shared: DLPack only supports native", TypeError):
            saxpy(1, np.ones(4, ">f4"), x)
        with self.refused("C-contiguous array, not one with the shape (2) and the strides (2)"):
            saxpy(1, x, x[::2])
        with self.refused("'stream' is for arrays on a GPU"):
            saxpy(1, x, x, stream=0)
        self.assert_same(x, numbers(4))

    def test_a_number_must_fit(self):
        for value, text in (
            (-1, "does not fit u64"),
            (1.5, "is 1.5"),
            (2**64, "more than 64 bits"),
        ):
            with self.refused(text):
                fill_u64(np.zeros(1, np.uint64), value)

    def test_a_read_only_array_is_only_read(self):
        x, y = numbers(4), np.zeros(4, np.float32)
        x.flags.writeable = False
        saxpy(1, x, y)
        with self.refused("3 of kernel 'saxpy' (InOut<f32>): it is written, and the array is read"):
            saxpy(1, y, x)
        self.assert_same([x, y], [numbers(4)] * 2)

    def test_a_fault_is_raised_by_its_own_call(self):
        y = np.zeros(4, np.float32)
        with self.assertRaisesRegex(kiln.UsageError, r"kernels.cpp:\d+: .* read element 3 of arg"):
            saxpy(1, numbers(3), y)
        y[:] = 0
        saxpy(1, numbers(4), y)
        self.assert_same(y, numbers(4))

    def test_no_array_is_kept_after_a_call_or_a_mistake(self):
        for size, kind, text in ((4, "f4", None), (3, "f4", "read element"), (4, "c8", "no type")):
            x, y = np.ones(size, kind), np.ones(4, np.float32)
            watched = weakref.ref(x), weakref.ref(y)
            if text is None:
                saxpy(1, x, y)
            else:
                with self.refused(text):
                    saxpy(1, x, y)
            del x, y
            self.assertEqual([watch() for watch in watched], [None, None])


class ThreadsTest(Case):
    def test_python_runs_while_a_call_waits(self):
        words = np.zeros(3, np.uint32)
        caller = threading.Thread(target=kernels.handshake[Grid(1, 1)], args=(words,))
        caller.start()
        while caller.is_alive():
            words[1] = words[0]
        self.assert_same(words, [1, 1, 1])

    def test_no_thread_sees_anothers_fault(self):
        def faults(size):
            count = 0
            for _ in range(300):
                try:
                    saxpy(1, numbers(size), numbers(4))
                except kiln.UsageError:
                    count += 1
            return count

        with ThreadPoolExecutor(4) as pool:
            self.assertEqual(list(pool.map(faults, (3, 4, 3, 4))), [300, 0, 300, 0])


if __name__ == "__main__":
    unittest.main()

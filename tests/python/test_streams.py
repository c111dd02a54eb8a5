"""Which stream a call takes on a GPU. Mock array libraries use the emulator's Driver API."""

import ctypes
import struct
import sys
import types
import unittest
from ctypes import CFUNCTYPE, POINTER, byref, c_float, c_int, c_int64, c_size_t, c_void_p, py_object
from unittest import mock

import kiln
from support import Case, kernels, numbers, saxpy

driver = ctypes.CDLL("libcuda.so.1")
new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, ctypes.c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
# A capsule keeps the address of its name.
TENSOR, TABLE = b"dltensor_versioned", b"dlpack_exchange_api"
# A DLManagedTensorVersioned: its version, context, deleter and flags, and then its DLTensor's data,
# device, rank, type, shape, strides and offset.
MANAGED = struct.Struct("IIPPQ PiiiBBHPPQ")
DATA_FIELD, CUDA, F32, NON_BLOCKING = 5, 2, (2, 32, 1), 1
# Kiln looks for a tensor's deleter only once its work is done.
kept = []


def call(name, *arguments):
    assert getattr(driver, name)(*arguments) == 0, name


def make(name, *arguments):
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle.value


call("cuInit", 0)
call("cuCtxPushCurrent_v2", c_void_p(make("cuDevicePrimaryCtxRetain", 0)))
current, other = (make("cuStreamCreate", NON_BLOCKING) for _ in range(2))


def read(address, stream):
    """The first number, after the work of that stream alone."""
    value = c_float()
    call("cuMemcpyDtoHAsync_v2", byref(value), c_void_p(address), c_size_t(4), c_void_p(stream))
    call("cuStreamSynchronize", c_void_p(stream))
    return value.value


class Plain:
    """It has only Python's protocol. It is filled on the stream, with no wait."""

    def __init__(self, value, stream, size=4):
        self.address = make("cuMemAlloc_v2", c_size_t(4 * size))
        (bits,) = struct.unpack("I", struct.pack("f", value))
        call("cuMemsetD32Async", c_void_p(self.address), bits, c_size_t(size), c_void_p(stream))
        self.shape = c_int64(size)
        tensor = self.address, CUDA, 0, 1, *F32, ctypes.addressof(self.shape), 0, 0
        self.managed = ctypes.create_string_buffer(MANAGED.pack(1, 0, 0, 0, 0, *tensor))
        self.asked_for = []
        kept.append(self)

    def __dlpack__(self, stream, **_):
        self.asked_for.append(stream)
        return new_capsule(ctypes.addressof(self.managed), TENSOR, None)

    def __dlpack_device__(self):
        return CUDA, 0


@ctypes.PYFUNCTYPE(c_int, py_object, POINTER(c_void_p))
def to_managed(array, out):
    out[0] = ctypes.addressof(array.managed)
    return 0


@CFUNCTYPE(c_int, c_int, c_int, POINTER(c_void_p))
def current_stream(kind, index, out):
    out[0] = current if (kind, index) == (CUDA, 0) else None
    return 0


functions = [ctypes.cast(each, c_void_p).value for each in (to_managed, current_stream)]
table = ctypes.create_string_buffer(
    struct.pack("IIP5P", 1, 3, 0, 0, functions[0], 0, 0, functions[1])
)


class Exchanging(Plain):
    """As PyTorch's tensors are."""

    __dlpack_c_exchange_api__ = new_capsule(ctypes.addressof(table), TABLE, None)


class OldTensor(Plain):
    pass


old_torch = types.SimpleNamespace(
    Tensor=OldTensor,
    cuda=types.SimpleNamespace(current_stream=lambda _: types.SimpleNamespace(cuda_stream=current)),
)


class StreamsTest(Case):
    def check_order(self, x_kind, y_kind, stream, /, **options):
        """Only the stream orders the fills, the kernel and the read. Gives what x was asked for."""
        # The emulator runs work late and in a random order, so a wrong stream fails some round.
        for value in range(12):
            x, y = x_kind(value, stream), y_kind(1, stream)
            saxpy(10, x, y, **options)
            self.assertEqual(read(y.address, stream), 10 * value + 1)
        return x.asked_for

    def test_a_call_takes_the_current_stream_of_its_arrays(self):
        self.assertEqual(self.check_order(Exchanging, Exchanging, current), [])
        self.assertEqual(self.check_order(Plain, Exchanging, current), [current])

    def test_an_older_pytorch_is_asked_in_python(self):
        with mock.patch.dict(sys.modules, torch=old_torch):
            self.assertEqual(self.check_order(OldTensor, OldTensor, current), [current])

    def test_a_given_stream_comes_first_and_the_null_stream_last(self):
        self.assertEqual(self.check_order(Exchanging, Plain, other, stream=other), [other])
        self.assertEqual(self.check_order(Plain, Plain, None), [1])

    def test_another_stream_would_show(self):
        with self.assertRaisesRegex(AssertionError, " != "):
            self.check_order(Plain, Plain, current, stream=other)
        kiln.wait()

    def test_a_result_is_ready_on_its_consumers_stream(self):
        for value in range(12):
            x = Exchanging(value, current)
            result = kiln.add(x, x)
            self.assertEqual(result.__dlpack_device__(), (CUDA, 0))
            capsule = result.__dlpack__(stream=other, max_version=(1, 0))
            managed = ctypes.string_at(capsule_pointer(capsule, TENSOR), MANAGED.size)
            self.assertEqual(read(MANAGED.unpack(managed)[DATA_FIELD], other), 2 * value)
        with self.refused("makes no copy", BufferError):
            result.__dlpack__(dl_device=(1, 0))

    def test_a_call_does_not_wait_so_a_wait_raises_its_fault(self):
        kernels.saxpy[kiln.Grid(1, 4)](1, Exchanging(1, current, size=3), Exchanging(1, current))
        with self.refused("kernel 'saxpy' read element 3 of argument 2"):
            kiln.wait()
        kiln.wait()

    def test_arrays_of_two_devices_are_refused(self):
        with self.refused(
            "(InOut<f32>): the DLPack tensor is on 'cpu', and the stream on 'cuda:0'"
        ):
            saxpy(1, Exchanging(1, current), numbers(4))
        with self.refused(
            "(InOut<f32>): the DLPack tensor is on 'cuda:0', and the stream on 'cpu'"
        ):
            saxpy(1, numbers(4), Exchanging(1, current))


if __name__ == "__main__":
    unittest.main()

"""Kiln, through the functions of kiln_side.cpp."""

import ctypes
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from cases import SCALE_BLOCK, Array, Case, aligned
from way import Way, address

# As in kiln_side.cpp.
MODES = {"default": 0, "reproducible": 1}
TUNED = 2
BLOCK_MODES = {"library": 0, "blocks": 3, "tuned": 4}
REFUSED = "refused: "
QueueRun = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_int)


class Kiln:
    def __init__(self, module: str, device: str) -> None:
        self.module = ctypes.CDLL(module)
        self.device = device
        self.call("open", device.encode())

    def error_of(self, name: str, *arguments: object) -> str:
        function = getattr(self.module, f"bench_{name}")
        function.restype = ctypes.c_char_p
        return (function(*arguments) or b"").decode()

    def call(self, name: str, *arguments: object) -> None:
        if error := self.error_of(name, *arguments):
            raise SystemExit(error)

    def add(self, array: Array, type_name: str) -> None:
        shape = (ctypes.c_int64 * array.ndim)(*array.shape)
        self.call("add", type_name.encode(), array.ndim, shape, address(array))

    def ways(
        self, case: Case, inputs: list[Array], shape: tuple[int, ...], in_blocks: bool = False
    ) -> list[Way]:
        """Those of an earlier case no longer work."""
        is_position = case.operation == "argmax"
        output = aligned(shape, "int64" if is_position else "float32")
        self.call("clear")
        type_name = case.type_on(self.device)
        if case.variant == "fp8":
            self.add(inputs[0], type_name)
            self.add(np.ascontiguousarray(inputs[1].T), type_name)
            self.call("transpose_last")
        elif case.variant == "4bit":
            self.add(inputs[0], type_name)
            self.add(inputs[1], "f32")
            self.call("quantize_last", SCALE_BLOCK)
        else:
            for values in inputs:
                self.add(values, "i64" if values.dtype.kind == "i" else type_name)
        self.add(output, "i64" if is_position else case.result_type_on(self.device))

        def result() -> Array:
            self.call("take", address(output))
            return output

        run = partial(self.call, "run", case.operation.encode(), case.axis)
        if case.variant == "sweep":
            return [Way("tuned", partial(run, TUNED), result), *self.designs(result)]
        modes = BLOCK_MODES if in_blocks else MODES
        return [Way(name, partial(run, mode), result) for name, mode in modes.items()]

    def atomics(self, case: Case, inputs: list[Array], shape: tuple[int, ...]) -> list[Way]:
        """A scatter by plain atomics on floats, whose bits vary."""
        return self.ways(replace(case, operation="atomics"), inputs, shape)[:1]

    def designs(self, result: Callable[[], Array]) -> list[Way]:
        """Those of the matmul that suit the device and the operands."""
        self.module.bench_designs.restype = ctypes.c_char_p
        ways = []
        for name in self.module.bench_designs().splitlines():
            error = self.error_of("design", name) or self.error_of("spoil")
            if not error:
                ways.append(Way(name.decode(), partial(self.call, "design", name), result))
            elif not error.startswith(REFUSED):
                raise SystemExit(f"{name.decode()}: {error}")
        return ways

    def native_stream(self) -> int:
        """The CUDA stream on which Kiln queues, and on which `device_ms` times."""
        stream = ctypes.c_void_p()
        self.call("stream", ctypes.byref(stream))
        return stream.value or 0

    def device_ms(self, runs: list[Callable[[], object]], rehearse: bool) -> list[float]:
        """As `device_ms` of device_timing.hpp."""
        raised: list[BaseException] = []

        def queue(side: int) -> bool:
            # ctypes would only print an exception, and the side would be timed as doing nothing.
            try:
                runs[side]()
            except BaseException as error:
                raised.append(error)
            return not raised

        times = (ctypes.c_double * len(runs))()
        failure = self.error_of("time", QueueRun(queue), len(runs), rehearse, times)
        if failure:
            raise raised[0] if raised else SystemExit(failure)
        return list(times)

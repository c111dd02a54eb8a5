"""FFTW, and MKL through its interface of that name."""

import os
from ctypes import byref, c_int, c_void_p
from functools import partial

from cases import Array, aligned
from way import Way, address, installed_library

FORWARD, MEASURE = -1, 0


def ways(library: str, inputs: list[Array]) -> list[Way]:
    fftw = installed_library(library)
    fftw.fftwf_init_threads()
    fftw.fftwf_plan_with_nthreads(int(os.environ["OMP_NUM_THREADS"]))
    rows, points, _ = inputs[0].shape
    x, output = aligned(inputs[0].shape), aligned(inputs[0].shape)
    layouts = [number for array in (x, output) for number in (address(array), None, 1, points)]
    fftw.fftwf_plan_many_dft.restype = c_void_p
    plan = fftw.fftwf_plan_many_dft(1, byref(c_int(points)), rows, *layouts, FORWARD, MEASURE)
    # Planning overwrites its arrays.
    x[...] = inputs[0]
    run = partial(fftw.fftwf_execute_dft, c_void_p(plan))
    return [Way("planned", lambda: run(address(x), address(output)), lambda: output)]

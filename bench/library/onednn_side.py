"""oneDNN, through its C interface. The numbers are those of dnnl_types.h in version 3."""

from collections.abc import Callable, Sequence
from ctypes import Structure, byref, c_char, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache

from cases import EPSILON, Array, Case, aligned
from way import Way, address, installed_library

CPU, IN_ORDER, F32, INFERENCE = 1, 1, 3, 96
GELU_ERF, SOFTMAX_ACCURATE, SCALE_AND_SHIFT = 0x31, 0x30000, 0x6
SOURCE, DESTINATION, WEIGHTS, BIAS, SCALE, SHIFT = 1, 17, 33, 41, 51, 52
ANY_LAYOUT, DIRECT, LAYOUT_OF_ROLE, ALLOCATE = 1, 1, 255, -1

library = installed_library("libdnnl.so.3")


class Argument(Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def call(name: str, *arguments: object) -> None:
    if status := getattr(library, f"dnnl_{name}")(*arguments):
        raise SystemExit(f"dnnl_{name} gave the status {status}.")


def make(name: str, *arguments: object) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


@cache
def engine() -> c_void_p:
    return make("engine_create", CPU, c_size_t(0))


def numbers(values: Sequence[int]) -> object:
    return (c_int64 * len(values))(*values)


def layout(array: Array) -> c_void_p:
    strides = numbers([stride // array.itemsize for stride in array.strides])
    return make("memory_desc_create_with_strides", array.ndim, numbers(array.shape), F32, strides)


def memory_of(array: Array) -> c_void_p:
    return make("memory_create", layout(array), engine(), address(array))


def runner(description: c_void_p, memories: dict[int, c_void_p]) -> Callable[[], None]:
    made = make("primitive_create", description)
    stream = make("stream_create", engine(), IN_ORDER)
    arguments = (Argument * len(memories))(*(Argument(*each) for each in memories.items()))

    def run() -> None:
        call("primitive_execute", made, stream, len(arguments), arguments)
        call("stream_wait", stream)

    return run


def primitive(kind: str, description: tuple[object, ...], arrays: dict[int, Array]) -> Way:
    described = make(f"{kind}_primitive_desc_create", engine(), *description)
    run = runner(described, {role: memory_of(array) for role, array in arrays.items()})
    return Way(kind, run, lambda: arrays[DESTINATION])


def reorder(source: c_void_p, destination: c_void_p) -> None:
    sides = [(layout_of_memory(memory), engine()) for memory in (source, destination)]
    described = make("reorder_primitive_desc_create", *sides[0], *sides[1], None)
    runner(described, {SOURCE: source, DESTINATION: destination})()


def layout_of_memory(memory: c_void_p) -> c_void_p:
    found = c_void_p()
    call("memory_get_memory_desc", memory, byref(found))
    return found


def convolution(case: Case, inputs: list[Array], output: Array) -> Way:
    """In the layouts that it likes best. Converting to and from those is not timed."""
    roles = (SOURCE, WEIGHTS, DESTINATION)
    arrays = dict(zip(roles, (a.transpose(0, 3, 1, 2) for a in (*inputs, output)), strict=True))
    source, weights, destination = (
        make("memory_desc_create_with_tag", 4, numbers(array.shape), F32, ANY_LAYOUT)
        for array in arrays.values()
    )
    stride, padding = numbers([case.sizes[4]] * 2), numbers([case.sizes[3] // 2] * 2)
    description = (INFERENCE, DIRECT, source, weights, None, destination, stride, None)
    described = make(
        "convolution_forward_primitive_desc_create", engine(), *description, padding, padding, None
    )
    library.dnnl_primitive_desc_query_md.restype = c_void_p
    own = {}
    for role, array in arrays.items():
        chosen = c_void_p(library.dnnl_primitive_desc_query_md(described, LAYOUT_OF_ROLE, role))
        own[role] = make("memory_create", chosen, engine(), c_void_p(ALLOCATE))
        reorder(memory_of(array), own[role])

    def result() -> Array:
        reorder(own[DESTINATION], memory_of(arrays[DESTINATION]))
        return output

    return Way("convolution", runner(described, own), result)


def sgemm(case: Case, a: Array, b: Array) -> Way:
    c = aligned(case.sizes[:2])
    m, n, k = map(c_int64, case.sizes)
    as_is = c_char(b"N")
    arguments = (as_is, as_is, m, n, k, c_float(1), address(a), k, address(b), n, c_float(0))
    all_arguments = (*arguments, address(c), n)
    return Way("sgemm", lambda: call("sgemm", *all_arguments), lambda: c)


def with_gelu() -> c_void_p:
    attributes, after = make("primitive_attr_create"), make("post_ops_create")
    call("post_ops_append_eltwise", after, GELU_ERF, c_float(0), c_float(0))
    call("primitive_attr_set_post_ops", attributes, after)
    return attributes


def ways(case: Case, inputs: list[Array], shape: tuple[int, ...]) -> list[Way]:
    output = aligned(shape)
    if case.operation == "conv2d":
        return [convolution(case, inputs, output)]
    arrays = {SOURCE: inputs[0], DESTINATION: output}
    source, destination = layout(inputs[0]), layout(output)
    description: tuple[object, ...]
    if case.operation == "softmax":
        description = (INFERENCE, SOFTMAX_ACCURATE, source, destination, 1, None)
        return [primitive("softmax_forward", description, arrays)]
    if case.operation == "layer_norm":
        arrays |= {SCALE: inputs[1], SHIFT: inputs[2]}
        description = (INFERENCE, source, destination, None, c_float(EPSILON), SCALE_AND_SHIFT)
        return [primitive("layer_normalization_forward", (*description, None), arrays)]
    arrays[WEIGHTS] = inputs[1]
    if case.operation == "matmul":
        description = (source, layout(inputs[1]), None, destination, None)
        return [primitive("matmul", description, arrays), sgemm(case, inputs[0], inputs[1])]
    arrays[BIAS] = inputs[2].reshape(1, -1)
    description = (source, layout(inputs[1]), layout(arrays[BIAS]), destination, with_gelu())
    return [primitive("matmul", description, arrays)]

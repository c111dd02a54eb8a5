"""PyTorch. On a GPU its products are those of cuBLAS and cuBLASLt; that has never been run."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from cases import EPSILON, SCALE_BLOCK, Array, Case
from way import Way

Function = Callable[[], torch.Tensor]

TYPES = {"f32": torch.float32, "bf16": torch.bfloat16, "e4m3": torch.float8_e4m3fn}
functional = torch.nn.functional


def queue_on(stream: int) -> None:
    """Makes that CUDA stream the current one, which Triton and CUB take too."""
    torch.cuda.init()
    torch.cuda.set_stream(torch.cuda.ExternalStream(stream))
    if torch.cuda.current_stream().cuda_stream != stream:
        raise SystemExit("PyTorch did not take Kiln's stream, so its work could not be timed.")
    # As in Kiln, f32 is not rounded to tf32, and the slices of a split K are added in f32.
    torch.set_float32_matmul_precision("highest")
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False


def has_fp8() -> bool:
    return bool(torch.cuda.get_device_capability() >= (8, 9))


def versions() -> str:
    return f"PyTorch {torch.__version__}, for CUDA {torch.version.cuda}"


def copy_of(size: int) -> Callable[[], object]:
    """What copies that many bytes on the GPU."""
    source = torch.rand(size // 4, device="cuda")
    return partial(torch.empty_like(source).copy_, source)


def product_by(library: str, a: torch.Tensor, b: torch.Tensor) -> Function:
    out = torch.full((a.shape[0], b.shape[1]), torch.nan, dtype=a.dtype, device=a.device)

    def multiply() -> torch.Tensor:
        torch.backends.cuda.preferred_blas_library(library)
        return torch.matmul(a, b, out=out)

    return multiply


def fp8_product(a: torch.Tensor, b: torch.Tensor) -> Function:
    """Without fast accumulation, so that it sums in f32 as Kiln does."""
    one = torch.ones((), device=a.device)
    by_columns = b.t().contiguous().t()
    return partial(torch._scaled_mm, a, by_columns, one, one, out_dtype=torch.bfloat16)


def four_bit_product(a: torch.Tensor, weights: torch.Tensor, block: int) -> Function:
    """PyTorch's own kernel, whose weight is (code - 8) * scale + zero. These are given in f32."""
    k, n = weights.shape
    blocks = weights.reshape(k // block, block, n)
    scales = (blocks.abs().amax(1) / 7).bfloat16()
    codes = (blocks / scales[:, None]).round().reshape(k, n).t().int() + 8
    pairs = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8).contiguous()
    packed = torch._convert_weight_to_int4pack(pairs, 8)
    with_zeros = torch.stack([scales, torch.zeros_like(scales)], 2)
    return partial(torch._weight_int4pack_mm, a, packed, block, with_zeros)


def attention_backends(attend: Function) -> dict[str, Function]:
    """Each fused one that takes the case. PyTorch's own choice is not always the fastest."""

    def attend_by(backend: SDPBackend) -> torch.Tensor:
        with sdpa_kernel(backend):
            return attend()

    found: dict[str, Function] = {"its choice": attend}
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        try:
            attend_by(backend)
        except RuntimeError:
            continue
        found[backend.name] = partial(attend_by, backend)
    return found


def functions_of(case: Case, inputs: list[Array], device: str) -> dict[str, Function]:
    """By the name of each setting."""
    dtype = TYPES[case.type_on(device)]
    x, *others = (torch.from_numpy(values).to(device).to(dtype) for values in inputs)
    # It takes its size at the first run.
    out = torch.empty(0, dtype=torch.int64 if case.operation == "argmax" else dtype, device=device)
    functions: dict[str, Function] = {
        "matmul_gelu": lambda: torch._addmm_activation(others[1], x, others[0], use_gelu=True),
        "swiglu": lambda: functional.silu(x @ others[0], inplace=True).mul_(x @ others[1]),
        "sum": lambda: torch.sum(x, case.axis, out=out),
        "argmax": lambda: torch.argmax(x, case.axis, out=out),
        "scan": lambda: torch.cumsum(x, case.axis, out=out),
        "softmax": lambda: torch.softmax(x, -1, out=out),
        "layer_norm": lambda: functional.layer_norm(x, x.shape[-1:], *others, EPSILON),
        "rms_norm": lambda: functional.rms_norm(x, x.shape[-1:], *others, EPSILON),
        "sort": lambda: torch.sort(x, stable=True).values,
        "top_k": lambda: torch.topk(x, case.sizes[2]).values,
        # Its causal mask starts at the first key, and one last query sees them all.
        "attention": lambda: functional.scaled_dot_product_attention(
            x, *others, is_causal=case.sizes[0] > 1
        ),
    }
    if case.variant == "fp8":
        return {"scaled_mm": fp8_product(x, others[0])}
    if case.variant == "4bit":
        weights = torch.from_numpy(inputs[1]).to(device)
        return {"int4pack_mm": four_bit_product(x, weights, SCALE_BLOCK)}
    if case.operation == "matmul":
        return {library: product_by(library, x, others[0]) for library in ("cublas", "cublaslt")}
    if case.operation == "attention" and device != "cpu":
        return attention_backends(functions["attention"])
    return {case.operation: functions[case.operation]}


def way_of(name: str, function: Function) -> Way:
    last: list[torch.Tensor] = []

    def run() -> None:
        # Dropped first, so that the new result takes its memory.
        last.clear()
        last.append(function())

    def result() -> Array:
        return (last[0].float() if last[0].dtype == torch.bfloat16 else last[0]).cpu().numpy()

    return Way(name, run, result)


def ways(case: Case, inputs: list[Array], device: str) -> list[Way]:
    torch.set_grad_enabled(False)
    return [way_of(*named) for named in functions_of(case, inputs, device).items()]

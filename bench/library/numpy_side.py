"""NumPy's sort and selection, which are vectorised and take one core."""

import numpy as np

from cases import Array, Case
from way import Way


def ways(case: Case, inputs: list[Array]) -> list[Way]:
    (x,) = inputs
    keys = np.empty_like(x)
    first = x.shape[-1] - case.sizes[2] if case.operation == "top_k" else 0

    def run() -> None:
        keys[...] = x
        if case.operation == "top_k":
            keys.partition(first)
        keys[..., first:].sort()

    order = -1 if case.operation == "top_k" else 1
    return [Way(case.operation, run, lambda: keys[..., first:][..., ::order])]

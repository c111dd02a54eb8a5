"""The node tests that the installed onnx package generates, run by `kiln run` on `cpu`.

Usage: test_nodes.py KILN [PART OF A TEST'S NAME]
"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

try:
    import numpy as np
    import onnx
    from onnx.backend.test.loader import load_model_tests
except ImportError:
    print("SKIPPED: onnx.nodes: the onnx package is not installed. Run ./dev test")
    sys.exit(77)

from operators import OPERATORS, LeftOutError, Node

LEAST = 100


class Command:
    """Runs a built-in on arrays. A keyword is an option, and is left out if it is None or False."""

    def __init__(self, kiln: str, folder: Path) -> None:
        self.kiln = kiln
        self.folder = folder
        # Many tests share their kernels.
        self.environment = os.environ | {
            "KILN_CACHE_DIR": str(folder),
            "KILN_CACHE_SIZE": "99999999",
        }

    def word(self, name: str, value: object) -> str:
        if isinstance(value, list):
            return ",".join(map(str, value))
        if not isinstance(value, np.ndarray):
            return str(value)
        np.save(self.folder / f"{name}.npy", value)
        return f"{name}.npy"

    def __call__(self, builtin: str, *inputs: object, **options: object) -> np.ndarray:
        words = [self.word(f"in{i}", value) for i, value in enumerate(inputs)]
        for name, value in options.items():
            if value is not None and value is not False:
                words.append(f"--{name}" if value is True else f"--{name}={self.word(name, value)}")
        command = [self.kiln, "run", builtin, *words, "--device", "cpu", "-o", "out.npy"]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True
        )
        if done.returncode != 0:
            raise AssertionError(f"kiln run {builtin} {' '.join(words)}: {done.stderr.strip()}")
        return np.load(self.folder / "out.npy")


def as_array(value: object) -> np.ndarray:
    if isinstance(value, onnx.TensorProto):
        value = onnx.numpy_helper.to_array(value)
    if not isinstance(value, np.ndarray | np.generic):
        raise LeftOutError("it takes sequences or optional values")
    if value.dtype.kind not in "biuf" or value.dtype.type.__module__ != "numpy":
        raise LeftOutError("it has a type that no .npy file holds")
    return np.asarray(value)


def check(case: Any, kiln: Command) -> None:
    """Compares the operator's first output, within the tolerance that the test comes with."""
    (proto,) = case.model.graph.node
    for inputs, outputs in case.data_sets:
        names = [value.name for value in case.model.graph.input]
        arrays = dict(zip(names, map(as_array, inputs), strict=True))
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in proto.attribute}
        expected = as_array(outputs[0])
        node = Node([arrays.get(name) for name in proto.input], attributes, expected.dtype)
        found = OPERATORS[proto.op_type](kiln, node)
        assert not attributes, f"nothing looked at the attributes {attributes}"
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape), (
            f"it gives {found.dtype}{found.shape}, not {expected.dtype}{expected.shape}"
        )
        if expected.dtype.kind == "f":
            # Where a transform is exactly 0, the expected one has its own rounding errors.
            noise = 1e-7 * np.abs(expected).max() if proto.op_type == "DFT" else 0
            np.testing.assert_allclose(found, expected, case.rtol, case.atol + noise)
        else:
            np.testing.assert_array_equal(found, expected)


def main(kiln: str, part: str = "") -> int:
    with warnings.catch_warnings(action="ignore"):
        generated = load_model_tests(kind="node")
    ours = [
        case
        for case in generated
        if [node.op_type in OPERATORS for node in case.model.graph.node] == [True]
        and part in case.name
    ]
    agreed: Counter[str] = Counter()
    left_out = defaultdict(list)
    failed = []
    with tempfile.TemporaryDirectory() as folder:
        command = Command(str(Path(kiln).resolve()), Path(folder))
        for case in ours:
            name = case.name.removeprefix("test_")
            try:
                check(case, command)
            except LeftOutError as reason:
                left_out[str(reason)].append(name)
            except AssertionError as error:
                failed.append(f"{name}: {error}")
            else:
                agreed[case.model.graph.node[0].op_type] += 1

    for reason, names in left_out.items():
        print(f"Left out, because {reason} ({len(names)}): {' '.join(names)}\n")
    for failure in failed:
        print("FAILED", failure)
    print("Agreed:", ", ".join(f"{name} {count}" for name, count in agreed.items()))
    print(
        f"onnx {onnx.__version__}: {agreed.total()} agree, {len(failed)} fail, and "
        f"{sum(map(len, left_out.values()))} are left out. Its other "
        f"{len(generated) - len(ours)} tests have other operators, or several nodes."
    )
    if not part and agreed.total() < LEAST:
        print(f"FAILED: at least {LEAST} must agree.")
        return 1
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

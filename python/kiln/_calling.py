"""Calls a built-in of the `kiln` command on arrays. Its options are that command's flags."""

import re
import sys
from collections.abc import Callable
from typing import Any

from kiln import _core

# For each routine and keyword: the flag, and whether it is a switch.
OPTIONS = {
    routine: {flag.replace("-", "_"): (flag, is_switch) for flag, is_switch in flags.items()}
    for routine, flags in _core.routine_flags().items()
}


def spelled(flag: str, value: object) -> object:
    """As a command line has it, unless it is an array."""
    if isinstance(value, tuple | list):
        return ("," if flag == "axis" else "x").join(map(str, value))
    return value if hasattr(value, "__dlpack__") else str(value)


def importer_of(array: Any) -> Callable[[_core.Result], Any]:
    """The `from_dlpack` of the array's library. Without one, a result stays as it is."""
    if hasattr(array, "__array_namespace__"):
        libraries = [array.__array_namespace__()]
    else:
        libraries = [sys.modules.get(kind.__module__.split(".")[0]) for kind in type(array).__mro__]
    found = (library.from_dlpack for library in libraries if hasattr(library, "from_dlpack"))
    return next(found, lambda result: result)


def call(routine: str, inputs: tuple[Any, ...], parameters: dict[str, Any]) -> Any:
    """Gives the output, or a tuple of several. `parameters` has the options, `out` and `stream`."""
    flags = {}
    for keyword, (flag, is_switch) in OPTIONS[routine].items():
        value = parameters.get(keyword)
        if value if is_switch else value is not None:
            flags[flag] = spelled(flag, value)
    out = parameters.get("out")
    outputs = () if out is None else out if isinstance(out, tuple) else (out,)
    try:
        allocated = _core.run_routine(routine, inputs, flags, outputs, parameters["stream"])
    except _core.UsageError as error:
        text = re.sub(r"--(\w[\w-]*)", lambda flag: repr(flag[1].replace("-", "_")), str(error))
        raise _core.UsageError(text) from None
    if allocated:
        outputs += tuple(map(importer_of(inputs[0]), allocated))
    return outputs[0] if len(outputs) == 1 else outputs

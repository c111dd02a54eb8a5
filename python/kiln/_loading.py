"""The kernels of a file."""

import os
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from kiln import _core

SOURCES = (".cpp", ".cc", ".cxx", ".c++", ".C")
HEADERS = (".hpp", ".hh", ".hxx", ".h")
OWN_FLAGS = [
    # Each launch runs the kernel's body.
    "-O1",
    # Otherwise the loader would share an inline kernel with an earlier load of its file.
    "-fvisibility=hidden",
]


class Kernels:
    """Each kernel is an attribute. It is also an item, under its line of `kiln list`."""

    def __init__(self, path: str, kernels: dict[str, _core.Kernel]) -> None:
        self.__path = path
        self.__kernels = kernels
        vars(self).update(kernels)

    def __getattr__(self, name: str) -> _core.Kernel:
        # `copy` and `pickle` ask for such names before `__init__` has run.
        if name.startswith("_"):
            raise AttributeError(name)
        raise AttributeError(self.__missing(name))

    def __getitem__(self, label: str) -> _core.Kernel:
        if label not in self.__kernels:
            raise KeyError(self.__missing(label))
        return self.__kernels[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__kernels)

    def __repr__(self) -> str:
        return f"<kiln.Kernels of {self.__path}: {', '.join(self)}>"

    def __missing(self, name: str) -> str:
        if alike := [label for label in self if self[label].name == name]:
            choices = " or ".join(f"[{label!r}]" for label in alike)
            return f"{self.__path} has {len(alike)} kernels named '{name}'. Choose with {choices}."
        return f"{self.__path} has no kernel '{name}'. It has: {', '.join(self)}."


# A shared object makes its kernels only when the process first loads it.
_shared_objects: dict[Path, Kernels] = {}


def load(path: str | os.PathLike[str], flags: Sequence[str] = ()) -> Kernels:
    """The kernels of a C++ source or header, a shared object, a `.kir` file or a `.kbin` module.

    C++ is compiled by $CXX, else `c++`, with `flags`, and the result is kept in Kiln's disk cache.
    """
    name, file = os.fspath(path), Path(path).resolve(strict=True)
    suffixes = Path(path).suffixes or [""]
    if isinstance(flags, str):
        raise TypeError(f"'flags' takes a list of words, such as {flags.split()}.")
    if suffixes[-1] in SOURCES + HEADERS:
        compiled, messages = _core.compile(name, [*OWN_FLAGS, *flags], suffixes[-1] in HEADERS)
        if messages:
            warnings.warn(messages.decode(errors="replace"), stacklevel=2)
        return Kernels(name, _core.open_source(name, compiled))
    if flags:
        raise _core.UsageError(f"'flags' is for the C++ compiler, and {name} is not a C++ file.")
    if suffixes[-1] == ".kbin":
        return Kernels(name, _core.open_module(name))
    if suffixes[-1] == ".kir":
        return Kernels(name, _core.open_source(name))
    if ".so" not in suffixes:
        raise _core.UsageError(f"{name} is not named as a C++, .so, .kir or .kbin file.")
    if file not in _shared_objects:
        _shared_objects[file] = Kernels(name, _core.open_source(name))
    return _shared_objects[file]

from collections.abc import Sequence
from typing import (
    Any,
    Never,
    Protocol,
    SupportsFloat,
    SupportsIndex,
    TypeAlias,
    final,
    type_check_only,
)

@type_check_only
class Array(Protocol):
    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

_Counts: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...] | list[int]

class Error(Exception):
    """The base of Kiln's exceptions."""

class UsageError(Error):
    """A mistake in a call, a kernel or a file, or a kernel's fault."""

class DeviceError(Error):
    """A device is missing, is out of memory, or has failed."""

class CompilerBug(Error):
    """A fault in Kiln itself."""

@final
class Grid:
    """How many cubes a launch runs, and how many units each has, on up to three axes from x."""

    def __init__(self, cubes: _Counts, units: _Counts) -> None: ...
    @staticmethod
    def covering(work: _Counts, units: _Counts = 256) -> Grid:
        """Enough cubes to give each item of `work` a unit."""

    @staticmethod
    def blocks(work: _Counts, sides: _Counts, *, planes: int = 0, stages: int = 0) -> Grid:
        """For a kernel of blocks: one cube for each block of `work` that has these sides."""

    @property
    def cubes(self) -> tuple[int, int, int]: ...
    @property
    def units(self) -> tuple[int, int, int]: ...

@final
class Launch:
    """A kernel with its grid."""

    def __call__(
        self,
        *arguments: Array | SupportsFloat | None,
        lines: _Counts | None = None,
        stream: int | None = None,
    ) -> None: ...

@final
class Kernel:
    """Launch it as `kernel[grid](arguments)`."""

    @property
    def name(self) -> str: ...
    def __getitem__(self, grid: Grid, /) -> Launch: ...
    def __call__(self, *args: Never, **kwargs: Never) -> Never: ...

@final
class Result:
    """An output in Kiln's memory, for a `from_dlpack`."""

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...

def wait() -> None:
    """Waits for Kiln's work on every GPU, and raises its fault."""

def library_path() -> str: ...
def compile(path: str, flags: Sequence[str], is_header: bool, /) -> tuple[str, bytes]: ...
def open_source(path: str, object: str | None = None) -> dict[str, Kernel]: ...
def open_module(path: str, /) -> dict[str, Kernel]: ...
def routine_flags() -> dict[str, dict[str, bool]]: ...
def run_routine(
    name: str,
    inputs: tuple[object, ...],
    flags: dict[str, object],
    outputs: tuple[object, ...],
    stream: int | None,
) -> list[Result]: ...

"""Turns measured times into the table and the JSON rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import geometric_mean
from typing import Protocol

RATIO = "Ratio: the fastest peer's time over Kiln's."


class Timed(Protocol):
    """What the result of a case has in any suite."""

    @property
    def case(self) -> str: ...
    @property
    def kiln_ms(self) -> float: ...
    @property
    def peer_ms(self) -> dict[str, float]: ...


@dataclass(frozen=True)
class Result:
    case: str
    kiln_ms: float
    unchecked_ms: float
    peer_ms: dict[str, float]

    @property
    def ratio(self) -> float:
        """Above 1 where Kiln is faster than every peer."""
        return min(self.peer_ms.values()) / self.kiln_ms

    @property
    def unchecked_ratio(self) -> float:
        return min(self.peer_ms.values()) / self.unchecked_ms


def line(label: str, cells: Iterable[str]) -> str:
    return f"| {label:<18} |" + "".join(f" {cell:>15} |" for cell in cells)


def heading(peers: list[str]) -> str:
    titles = ["Kiln ms", "Unchecked ms", *(f"{p} ms" for p in peers), "Ratio", "Unchecked ratio"]
    return line("Case", titles) + "\n" + line("-" * 18, ["-" * 14 + ":"] * len(titles))


def row(result: Result) -> str:
    times = [result.kiln_ms, result.unchecked_ms, *result.peer_ms.values()]
    ratios = [result.ratio, result.unchecked_ratio]
    cells = [f"{ms:.{2 if ms >= 1 else 4}f}" for ms in times] + [f"{x:.2f}" for x in ratios]
    return line(result.case, cells)


def figures(results: list[Result]) -> str:
    mean = geometric_mean(result.ratio for result in results)
    unchecked = geometric_mean(result.unchecked_ratio for result in results)
    worst = min(results, key=lambda result: result.ratio)
    return (
        f"Geometric mean: {mean:.2f} with checks, {unchecked:.2f} without\n"
        f"Worst case: {worst.case}, {worst.ratio:.2f} with checks\n"
        f"Cost of checks: {unchecked / mean - 1:+.1%} of the time without"
    )


def summary(results: list[Result]) -> str:
    return f"{RATIO}\n{figures(results)}"


def json_rows(suite: str, device: str, results: Sequence[Timed]) -> list[dict[str, str | float]]:
    """One row for each case and peer, in Kiln's default configuration."""
    return [
        {
            "suite": suite,
            "case": result.case,
            "device": device,
            "kiln_ms": result.kiln_ms,
            "peer": peer,
            "peer_ms": ms,
        }
        for result in results
        for peer, ms in result.peer_ms.items()
    ]

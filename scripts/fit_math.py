#!/usr/bin/env python3
"""Fits the polynomials of Kiln's math functions, and prints them as a C++ header.

    python3 scripts/fit_math.py > src/ir/math/coefficients.hpp

Needs mpmath. Each fit minimises the relative error of the function's result.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from mpmath import mp  # type: ignore[import-untyped, import-not-found, unused-ignore]

# mpmath's numbers have no static type, and behave as floats do.
Real = float

GRID_POINTS = 600
MAX_EXCHANGES = 40
PRECISION = {"f32": 24, "f64": 53}


@dataclass(frozen=True)
class Sample:
    x: Real
    value: Real
    weight: Real


@dataclass(frozen=True)
class Fit:
    name: str
    type: str
    terms: int
    low: Real
    high: Real
    sample: Callable[[Real], Sample]


def exp_sample(r: Real) -> Sample:
    """expm1(r) = r + r^2 P(r)."""
    return Sample(r, (mp.expm1(r) - r) / r**2, abs(r**2 / mp.expm1(r)))


def log_sample(f: Real) -> Sample:
    """log1p(f) = f + f^2 P(f)."""
    return Sample(f, (mp.log1p(f) - f) / f**2, abs(f**2 / mp.log1p(f)))


def erf_sample(a: Real) -> Sample:
    """log(erfc(a)) = -a + a P(a)."""
    return Sample(a, mp.log(mp.erfc(a)) / a + 1, a * mp.erfc(a) / mp.erf(a))


def error(coefficients: list[Real], sample: Sample) -> Real:
    approximation: Real = mp.polyval(coefficients[::-1], sample.x)
    return sample.weight * (sample.value - approximation)


def level(reference: list[Sample]) -> tuple[list[Real], Real]:
    """The polynomial whose errors at these points alternate at one size, and that size."""
    powers = range(len(reference) - 1)
    rows = [[s.x**k for k in powers] + [(-1) ** i / s.weight] for i, s in enumerate(reference)]
    *coefficients, size = mp.lu_solve(rows, [s.value for s in reference])
    return coefficients, abs(size)


def peaks(errors: list[Real], floor: Real, count: int) -> list[int]:
    """Where the error has `count` peaks above `floor`, of alternating sign, the worst included."""

    def size(i: int) -> Real:
        return abs(errors[i])

    above = (i for i in range(len(errors)) if size(i) > floor)
    runs = groupby(above, key=lambda i: errors[i] > 0)
    found = [max(run, key=size) for _, run in runs]
    while len(found) > count:
        found.pop(0 if size(found[0]) < size(found[-1]) else -1)
    return found


def minimax(samples: list[Sample], terms: int) -> list[Real]:
    """Remez's exchange algorithm on a grid."""
    reference = [(2 * i + 1) * len(samples) // (2 * terms + 2) for i in range(terms + 1)]
    for _ in range(MAX_EXCHANGES):
        coefficients, size = level([samples[i] for i in reference])
        errors = [error(coefficients, s) for s in samples]
        if max(map(abs, errors)) < 1.001 * size:
            return coefficients
        reference = peaks(errors, 0.999 * size, terms + 1)
    raise ArithmeticError(f"the fit of {terms} terms did not converge")


def round_coefficients(exact: list[Real], samples: list[Sample], bits: int) -> list[Real]:
    """Rounds from the lowest power up. Higher powers absorb each rounding, by least squares."""
    result = list(exact)
    moments = [sum(s.weight**2 * s.x**k for s in samples) for k in range(2 * len(exact))]
    for power in range(len(exact)):
        with mp.workprec(bits):
            rounded = +result[power]
        lost, result[power] = result[power] - rounded, rounded
        if higher := range(power + 1, len(exact)):
            gram = [[moments[i + j] for j in higher] for i in higher]
            changes = mp.lu_solve(gram, [lost * moments[i + power] for i in higher])
            for i, change in zip(higher, changes, strict=True):
                result[i] += change
    return result


def solve(fit: Fit) -> tuple[list[Real], Real]:
    """The rounded coefficients from the lowest power up, and the worst error that they leave."""
    middle, radius = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    samples = [fit.sample(middle - radius * mp.cos(angle)) for angle in angles]
    rounded = round_coefficients(minimax(samples, fit.terms), samples, PRECISION[fit.type])
    return rounded, max(abs(error(rounded, s)) for s in samples)


def literal(value: Real) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def fits() -> list[Fit]:
    half_ln2, root2 = mp.ln2 / 2, mp.sqrt(2)
    return [
        Fit("exp", "f32", 5, -half_ln2, half_ln2, exp_sample),
        Fit("exp", "f64", 10, -half_ln2, half_ln2, exp_sample),
        Fit("log", "f32", 8, 1 / root2 - 1, root2 - 1, log_sample),
        Fit("log", "f64", 20, 1 / root2 - 1, root2 - 1, log_sample),
        Fit("erf", "f32", 8, 0, 4, erf_sample),
        Fit("erf", "f64", 23, 0, 6, erf_sample),
    ]


def main() -> None:
    mp.prec = 256
    print("#pragma once\n")
    print("// Printed by scripts/fit_math.py. Each table is a polynomial P, lowest power first.\n")
    print("namespace kiln::ir::coefficients {\n\n// clang-format off")
    for fit in fits():
        coefficients, worst = solve(fit)
        interval = f"[{float(fit.low):.3g}, {float(fit.high):.3g}]"
        print(f"/// {fit.sample.__doc__} On {interval} the relative error is {float(worst):.1e}.")
        print(f"inline constexpr double {fit.name}_{fit.type}[] = {{")
        for first in range(0, fit.terms, 3):
            print("    " + " ".join(f"{literal(c)}," for c in coefficients[first : first + 3]))
        print("};")
    print("// clang-format on\n\n}  // namespace kiln::ir::coefficients")


if __name__ == "__main__":
    main()

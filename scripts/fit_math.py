#!/usr/bin/env python3
"""Prints the polynomials and constants of Kiln's math functions as a C++ header.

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
CONSTANT_PARTS = 3
# Enough for the largest f64, and the 256 bits that its reduction reads.
TWO_OVER_PI_WORDS = 20


@dataclass(frozen=True)
class Sample:
    x: Real
    value: Real
    weight: Real


@dataclass(frozen=True)
class Fit:
    name: str
    terms: dict[str, int]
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


def erfc_sample(u: Real) -> Sample:
    """(1 + 2a) exp(a^2) erfc(a) = 1 + u P(u - 1/2), u = a / (a + 3)."""
    a = 3 * u / (1 - u)
    value = (1 + 2 * a) * mp.exp(a**2) * mp.erfc(a)
    return Sample(u - 0.5, (value - 1) / u, u / value)


def cbrt_sample(f: Real) -> Sample:
    """cbrt(1 + f) = (1 + f) P(f)."""
    value = mp.cbrt(1 + f) / (1 + f)
    return Sample(f, value, 1 / value)


def lgamma_sample(t: Real) -> Sample:
    """lgamma(2 + t) = t (t + 1) P(t)."""
    value = mp.loggamma(2 + t) / (t * (t + 1))
    return Sample(t, value, 1 / value)


def stirling_sample(w: Real) -> Sample:
    """gamma(a) = sqrt(2 pi w) (a/e)^a exp(w P(w^2)), w = 1/a."""
    a = 1 / w
    rest = mp.loggamma(a) - mp.log(2 * mp.pi * w) / 2 - a * (mp.log(a) - 1)
    return Sample(w**2, rest / w, w)


def log_sinc_sample(r: Real) -> Sample:
    """sin(pi r) = pi r exp(r^2 P(r^2))."""
    return Sample(r**2, mp.log(mp.sincpi(r)) / r**2, r**2)


def exp2_sample(r: Real) -> Sample:
    """exp2(r) = 1 + r P(r)."""
    return Sample(r, (2**r - 1) / r, abs(r / 2**r))


def fast_exp_sample(r: Real) -> Sample:
    """exp(r) = 1 + r P(r)."""
    return Sample(r, mp.expm1(r) / r, abs(r / mp.exp(r)))


def fast_exp2m1_sample(r: Real) -> Sample:
    """exp2(r) - 1 = r P(r)."""
    return Sample(r, (2**r - 1) / r, abs(r / (2**r - 1)))


def fast_log2_sample(f: Real) -> Sample:
    """log2(1 + f) = f P(f)."""
    value = mp.log1p(f) / mp.ln2 / f
    return Sample(f, value, 1 / value)


def pow_sample(s: Real) -> Sample:
    """2 atanh(s/2) = s + s^3/12 + s^5 P(s^2)."""
    value = 2 * mp.atanh(s / 2)
    return Sample(s**2, (value - s - s**3 / 12) / s**5, s**5 / value)


def cos_sample(r: Real) -> Sample:
    """cos(r) = 1 + r^2 P(r^2)."""
    return Sample(r**2, (mp.cos(r) - 1) / r**2, r**2 / mp.cos(r))


def odd_sample(name: str) -> Callable[[Real], Sample]:
    """For an odd function of mpmath's whose slope at zero is 1."""

    def sample(x: Real) -> Sample:
        value = getattr(mp, name)(x)
        return Sample(x**2, (value - x) / x**3, x**3 / value)

    sample.__doc__ = f"{name}(x) = x + x^3 P(x^2)."
    return sample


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


def solve(fit: Fit, type_name: str) -> tuple[list[Real], Real]:
    """The rounded coefficients from the lowest power up, and the worst error that they leave."""
    middle, radius = (fit.high + fit.low) / 2, (fit.high - fit.low) / 2
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    samples = [fit.sample(middle - radius * mp.cos(angle)) for angle in angles]
    exact = minimax(samples, fit.terms[type_name])
    rounded = round_coefficients(exact, samples, PRECISION[type_name])
    return rounded, max(abs(error(rounded, s)) for s in samples)


def literal(value: Real) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def split(value: Real, bits: int) -> list[Real]:
    """The value rounded, then what is left of it rounded, and so on."""
    parts: list[Real] = []
    for _ in range(CONSTANT_PARTS):
        rest = value - sum(parts)
        with mp.workprec(bits):
            parts.append(+rest)
    return parts


def fits() -> list[Fit]:
    half_ln2, root2 = mp.ln2 / 2, mp.sqrt(2)
    # A large angle's quadrant comes from a rounded 2/pi, so what is left may pass pi/4.
    octant = mp.pi / 4 + 0.006
    return [
        Fit("exp", {"f32": 5, "f64": 10}, -half_ln2, half_ln2, exp_sample),
        Fit("exp2", {"f32": 6, "f64": 11}, -0.5, 0.5, exp2_sample),
        Fit("log", {"f32": 8, "f64": 20}, 1 / root2 - 1, root2 - 1, log_sample),
        Fit("pow", {"f32": 3, "f64": 8}, 0, 2 * (root2 - 1) / (root2 + 1), pow_sample),
        Fit("sin", {"f32": 3, "f64": 6}, 0, octant, odd_sample("sin")),
        Fit("cos", {"f32": 4, "f64": 7}, 0, octant, cos_sample),
        Fit("tan", {"f32": 7, "f64": 14}, 0, octant, odd_sample("tan")),
        Fit("asin", {"f32": 5, "f64": 12}, 0, 0.5, odd_sample("asin")),
        Fit("atan", {"f32": 8, "f64": 20}, 0, 1, odd_sample("atan")),
        Fit("tanh", {"f32": 5, "f64": 11}, 0, 0.625, odd_sample("tanh")),
        Fit("erf", {"f32": 8}, 0, 4, erf_sample),
        Fit("erf", {"f64": 23}, 0, 6, erf_sample),
        Fit("erfc", {"f32": 9}, 0, 10.25 / 13.25, erfc_sample),
        Fit("erfc", {"f64": 22}, 0, 27.5 / 30.5, erfc_sample),
        Fit("cbrt", {"f32": 6, "f64": 12}, 1 / root2 - 1, root2 - 1, cbrt_sample),
        Fit("lgamma", {"f32": 12, "f64": 27}, -1, 1, lgamma_sample),
        Fit("stirling", {"f32": 3, "f64": 11}, 0, 1 / 3, stirling_sample),
        Fit("log_sinc", {"f32": 6, "f64": 13}, 0, 0.5, log_sinc_sample),
        Fit("fast_exp", {"f32": 5}, -half_ln2, half_ln2, fast_exp_sample),
        Fit("fast_exp2", {"f32": 5}, -0.5, 0.5, fast_exp2m1_sample),
        Fit("fast_log2", {"f32": 8}, 1 / root2 - 1, root2 - 1, fast_log2_sample),
        Fit("fast_sin", {"f32": 4}, 0, mp.pi / 2 + 0.003, odd_sample("sin")),
        Fit("fast_tanh", {"f32": 2}, 0, 0.25, odd_sample("tanh")),
    ]


def constants() -> dict[str, Real]:
    return {
        "ln2": +mp.ln2,
        "ln10": +mp.ln10,
        "log2_e": 1 / mp.ln2,
        "log10_2": mp.log10(2),
        "log10_e": 1 / mp.ln10,
        "half_pi": mp.pi / 2,
        "twelfth": mp.mpf(1) / 12,
        "stirling_offset": (mp.log(2 * mp.pi) - 1) / 2,
    }


def print_array(declaration: str, items: list[str]) -> None:
    print(f"inline constexpr {declaration}[] = {{")
    for first in range(0, len(items), 3):
        print("    " + " ".join(f"{item}," for item in items[first : first + 3]))
    print("};")


def print_table(name: str) -> None:
    print(f"inline constexpr Table {name} = {{{name}_f32, {name}_f64}};")


def print_fits() -> None:
    print("// Polynomials P, lowest power first.")
    for fit in fits():
        interval = f"[{float(fit.low):.3g}, {float(fit.high):.3g}]"
        for type_name in fit.terms:
            coefficients, worst = solve(fit, type_name)
            accuracy = f"On {interval} the relative error is {float(worst):.1e}."
            if type_name == "f32":
                print()
            print(f"/// {fit.sample.__doc__} {accuracy}")
            print_array(f"double {fit.name}_{type_name}", [literal(c) for c in coefficients])
        if "f64" in fit.terms:
            print_table(fit.name)


def print_constants() -> None:
    print("\n// Constants, as sums of ever smaller parts.")
    for name, value in constants().items():
        print()
        for type_name, bits in PRECISION.items():
            print_array(f"double {name}_{type_name}", [literal(p) for p in split(value, bits)])
        print_table(name)


def print_two_over_pi() -> None:
    bits = 64 * TWO_OVER_PI_WORDS
    with mp.workprec(bits + 64):
        digits = f"{int(mp.ldexp(2 / mp.pi, bits)):x}"
    print("\n/// The bits of 2/pi after the point, highest first.")
    words = [f"0x{digits[first : first + 16]}" for first in range(0, len(digits), 16)]
    print_array("std::uint64_t two_over_pi", words)


PROLOGUE = """\
#pragma once

// Printed by scripts/fit_math.py.

#include <cstdint>
#include <span>

namespace kiln::ir::coefficients {

struct Table {
  std::span<const double> for_f32;
  std::span<const double> for_f64;
};

// clang-format off"""


def main() -> None:
    mp.prec = 256
    print(PROLOGUE)
    print_fits()
    print_constants()
    print_two_over_pi()
    print("// clang-format on\n\n}  // namespace kiln::ir::coefficients")


if __name__ == "__main__":
    main()

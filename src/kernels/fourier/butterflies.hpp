#pragma once

// Complex numbers of the working type, and transforms of a few of them in one unit.

#include "kernels/strided/strided.hpp"

namespace kiln::kernels {

struct Complex {
  Complex operator+(const Complex& other) const { return {re + other.re, im + other.im}; }
  Complex operator-(const Complex& other) const { return {re - other.re, im - other.im}; }
  Complex operator*(const Number& factor) const { return {re * factor, im * factor}; }
  /// It rounds alike on every target, so it fuses nothing.
  Complex operator*(const Complex& other) const;
  Complex conjugate() const { return {re, -im}; }
  /// Swapping the parts before and after a transform makes it the inverse one, unscaled.
  Complex swapped() const { return {im, re}; }

  Number re;
  Number im;
};

/// The Fourier transform of a power of two of points, or of a prime number of them.
std::vector<Complex> butterfly(const std::vector<Complex>& points);

/// `exp(-2 pi i power / count)`, for a power below the count, which is at most 2^30.
Complex root_of_unity(const Val<i32>& power, const Val<i32>& count);

}  // namespace kiln::kernels

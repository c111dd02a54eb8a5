#include "kernels/fourier/butterflies.hpp"

#include <cmath>
#include <numbers>

namespace kiln::kernels {
namespace {

using Points = std::vector<Complex>;

constexpr f64 turn = 2 * std::numbers::pi;

Complex times_minus_i(const Complex& z) {
  return {z.im, -z.re};
}

/// Times `exp(-2 pi i power / count)`, for a power below half of the count.
// NOLINTNEXTLINE(misc-no-recursion): once at most.
Complex turned(const Complex& z, size_t power, size_t count) {
  if (power == 0) {
    return z;
  }
  if (4 * power >= count) {
    return times_minus_i(turned(z, power - count / 4, count));
  }
  if (8 * power == count) {
    return (z + times_minus_i(z)) * Number(std::sqrt(0.5));
  }
  const f64 angle = turn * f64(power) / f64(count);
  return z * Complex{std::cos(angle), -std::sin(angle)};
}

/// The points j and n - j share their cosines, and their sines but for the sign.
Points odd_butterfly(const Points& points) {
  const size_t count = points.size();
  Points totals = {points[0]};
  for (size_t j = 1; j <= count / 2; ++j) {
    totals.push_back(totals.back() + (points[j] + points[count - j]));
  }
  Points results = {totals.back()};
  Points mirrored;
  for (size_t k = 1; k <= count / 2; ++k) {
    Points even = {points[0]};
    Points odd;
    for (size_t j = 1; j <= count / 2; ++j) {
      const f64 angle = turn * f64(j * k % count) / f64(count);
      even.push_back(even.back() + (points[j] + points[count - j]) * Number(std::cos(angle)));
      const Complex term = (points[j] - points[count - j]) * Number(std::sin(angle));
      odd.push_back(odd.empty() ? term : odd.back() + term);
    }
    results.push_back(even.back() + times_minus_i(odd.back()));
    mirrored.push_back(even.back() - times_minus_i(odd.back()));
  }
  std::copy(mirrored.rbegin(), mirrored.rend(), std::back_inserter(results));
  return results;
}

}  // namespace

Complex Complex::operator*(const Complex& other) const {
  return {re * other.re - im * other.im, re * other.im + im * other.re};
}

// NOLINTNEXTLINE(misc-no-recursion): each level halves the points.
Points butterfly(const Points& points) {
  const size_t count = points.size();
  if (count % 2 != 0) {
    return odd_butterfly(points);
  }
  std::array<Points, 2> halves;
  for (size_t j = 0; j < count / 2; ++j) {
    halves[0].push_back(points[j] + points[j + count / 2]);
    halves[1].push_back(turned(points[j] - points[j + count / 2], j, count));
  }
  const std::array transformed = {butterfly(halves[0]), butterfly(halves[1])};
  Points results;
  for (size_t k = 0; k < count; ++k) {
    results.push_back(transformed.at(k % 2)[k / 2]);
  }
  return results;
}

/// Whole quarter turns are taken off in integers, so that the angle that is left is small and
/// exact.
Complex root_of_unity(const Val<i32>& power, const Val<i32>& count) {
  const Val<i32> quarters = cast<i32>(rint(cast<f32>(power) * (4 / cast<f32>(count))));
  const Number angle =
      cast<Working>(4 * power - quarters * count) * (turn / 4 / cast<Working>(count));
  const Complex near = {cos(angle), -sin(angle)};
  const Val<bool> is_odd = (quarters & 1) != 0;
  const Number sign = select((quarters & 2) != 0, Number(-1), 1);
  return Complex{select(is_odd, near.im, near.re), select(is_odd, -near.re, near.im)} * sign;
}

}  // namespace kiln::kernels

#include "conformance/support/numbers.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <random>

#include "conformance/support/promises.hpp"

namespace conformance {
namespace {

Numbers integers(Scalar type, std::initializer_list<u64> values) {
  Numbers numbers{type};
  for (const u64 value : values) {
    numbers.bits.push_back(value & (~u64{0} >> (64 - bits_in(type))));
  }
  return numbers;
}

template <class T>
Numbers floats(std::initializer_list<T> values) {
  Numbers numbers{sizeof(T) == 4 ? Scalar::f32 : Scalar::f64};
  for (const T value : values) {
    numbers.bits.push_back(to_bits(value));
  }
  return numbers;
}

template <class T>
Numbers float_edges() {
  using Limits = std::numeric_limits<T>;
  return floats<T>({0,
                    -T(0),
                    1,
                    -1,
                    0.5,
                    -2.75,
                    3,
                    T(0.1),
                    1 + Limits::epsilon(),
                    Limits::epsilon() / 2,
                    T(3e9),
                    std::sqrt(Limits::min()) / 3,
                    Limits::denorm_min(),
                    Limits::denorm_min() - Limits::min(),
                    Limits::min(),
                    Limits::max(),
                    Limits::lowest(),
                    Limits::infinity(),
                    -Limits::infinity(),
                    Limits::quiet_NaN(),
                    -Limits::quiet_NaN(),
                    Limits::signaling_NaN()});
}

template <class T>
Numbers float_constants() {
  using Limits = std::numeric_limits<T>;
  return floats<T>(
      {0, -T(0), 1, -1, 2, 3, Limits::denorm_min(), Limits::infinity(), Limits::quiet_NaN()});
}

bool is_nan(Scalar type, u64 bits) {
  return with_type(type, [&]<class T>(T) { return std::isnan(f64(from_bits<T>(bits))); });
}

}  // namespace

bool same_number(Scalar type, u64 a, u64 b) {
  return a == b || (is_floating(type) && is_nan(type, a) && is_nan(type, b));
}

std::string show(Scalar type, u64 bits) {
  if (type == Scalar::boolean) {
    return std::to_string(bits);
  }
  return with_type(
      type, [&]<class T>(T) { return fmt::format("{} ({:#x})", +from_bits<T>(bits), bits); });
}

Numbers edge_values(Scalar type) {
  if (type == Scalar::boolean) {
    return {type, {0, 1, 1, 0, 0}};
  }
  if (is_floating(type)) {
    return within_promises(type == Scalar::f32 ? float_edges<f32>() : float_edges<f64>());
  }
  const u64 width = bits_in(type);
  const u64 top = u64{1} << (width - 1);
  const u64 half = u64{1} << (width / 2);
  return integers(type, {0,
                         1,
                         2,
                         5,
                         100,
                         u64(-1),
                         u64(-2),
                         u64(-7),
                         u64(-16),
                         width - 1,
                         width,
                         width + 1,
                         half / 2,
                         half - 1,
                         half + 3,
                         top - 1,
                         top,
                         top + 1,
                         0x5555555555555555,
                         u64{0xf0} << (width - 8),
                         0x9e3779b97f4a7c15});
}

Numbers special_constants(Scalar type) {
  if (type == Scalar::boolean) {
    return {type, {0, 1}};
  }
  if (is_floating(type)) {
    return within_promises(type == Scalar::f32 ? float_constants<f32>() : float_constants<f64>());
  }
  const u64 width = bits_in(type);
  const u64 top = u64{1} << (width - 1);
  return integers(type, {0, 1, u64(-1), 7, width, top - 1, top});
}

Numbers random_values(Scalar type, Index count, u64 seed) {
  std::mt19937_64 random(seed);
  Numbers numbers{type};
  for (Index i = 0; i < count; ++i) {
    const u64 word = random();
    const f64 real = std::ldexp(f64(i64(word)), -60 - int(word % 12));
    if (is_floating(type)) {
      numbers.bits.push_back(type == Scalar::f32 ? to_bits(f32(real)) : to_bits(real));
    } else {
      numbers.bits.push_back(word >> (type == Scalar::boolean ? 63 : 64 - bits_in(type)));
    }
  }
  return numbers;
}

}  // namespace conformance

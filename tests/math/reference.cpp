#include "math/reference.hpp"

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

namespace test {
namespace {

using ir::Op;

constexpr int precision = 64;
static_assert(std::numeric_limits<Exact>::digits >= precision);

using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

int log_of_gamma_size(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  int sign = 0;
  return mpfr_lgamma(result, &sign, x, rounding);
}

const std::map<Op, Unary> unary = {
    {Op::round, mpfr_rint_round}, {Op::sqrt, mpfr_sqrt},   {Op::rsqrt, mpfr_rec_sqrt},
    {Op::exp, mpfr_exp},          {Op::exp2, mpfr_exp2},   {Op::expm1, mpfr_expm1},
    {Op::log, mpfr_log},          {Op::log2, mpfr_log2},   {Op::log10, mpfr_log10},
    {Op::log1p, mpfr_log1p},      {Op::sin, mpfr_sin},     {Op::cos, mpfr_cos},
    {Op::tan, mpfr_tan},          {Op::asin, mpfr_asin},   {Op::acos, mpfr_acos},
    {Op::atan, mpfr_atan},        {Op::sinh, mpfr_sinh},   {Op::cosh, mpfr_cosh},
    {Op::tanh, mpfr_tanh},        {Op::asinh, mpfr_asinh}, {Op::acosh, mpfr_acosh},
    {Op::atanh, mpfr_atanh},      {Op::erf, mpfr_erf},     {Op::erfc, mpfr_erfc},
    {Op::cbrt, mpfr_cbrt},        {Op::exp10, mpfr_exp10}, {Op::lgamma, log_of_gamma_size},
    {Op::tgamma, mpfr_gamma},
};

const std::map<Op, Binary> binary = {
    {Op::div, mpfr_div},     {Op::hypot, mpfr_hypot}, {Op::pow, mpfr_pow},
    {Op::atan2, mpfr_atan2}, {Op::fmod, mpfr_fmod},   {Op::remainder, mpfr_remainder},
};

struct Number {
  explicit Number(f64 start, int bits = precision) {
    mpfr_init2(value, bits);
    mpfr_set_d(value, start, MPFR_RNDN);
  }
  ~Number() { mpfr_clear(value); }
  Number(const Number&) = delete;
  Number& operator=(const Number&) = delete;

  mpfr_t value;
};

}  // namespace

Exact true_value(Op op, Scalar type, f64 x, f64 y) {
  const bool is_single = type == Scalar::f32;
  if (op == Op::logb) {
    return std::logb(x);
  }
  if (op == Op::nextafter) {
    return is_single ? std::nextafter(f32(x), f32(y)) : std::nextafter(x, y);
  }
  if (op == Op::ldexp) {
    const int exponent = std::isnan(y) ? 0 : int(std::clamp(y, -1e4, 1e4));
    return is_single ? std::ldexp(f32(x), exponent) : std::ldexp(x, exponent);
  }
  // MPFR drops a NaN's sign, and its rsqrt(-0) is not IEEE 754's.
  if (op == Op::copysign) {
    return std::copysign(x, y);
  }
  if (op == Op::rsqrt && x == 0) {
    return 1 / x;
  }
  Number result(0);
  if (const auto found = unary.find(op); found != unary.end()) {
    found->second(result.value, Number(x).value, MPFR_RNDN);
  } else {
    binary.at(op)(result.value, Number(x).value, Number(y).value, MPFR_RNDN);
  }
  return mpfr_get_ld(result.value, MPFR_RNDN);
}

Exact ulp(Scalar type, Exact size) {
  const bool is_single = type == Scalar::f32;
  const int exponent = std::max(std::ilogb(size), is_single ? -126 : -1022);
  return std::ldexp(Exact(1), exponent - (is_single ? 23 : 52));
}

f64 ulp_error(Scalar type, f64 found, Exact exact) {
  if (std::isnan(exact) || std::isnan(found)) {
    return std::isnan(exact) == std::isnan(found) ? 0 : INFINITY;
  }
  if (std::signbit(found) != std::signbit(exact)) {
    return INFINITY;
  }
  const Exact overflow = type == Scalar::f32 ? 0x1p128L : 0x1p1024L;
  if (exact == 0 || std::abs(exact) >= overflow) {
    return (exact == 0 ? found == 0 : std::isinf(found)) ? 0 : INFINITY;
  }
  return f64(std::abs(std::min<Exact>(std::abs(found), overflow) - std::abs(exact)) /
             ulp(type, exact));
}

/// Such m are the denominators of the continued fraction of 2^exponent 2/pi.
std::vector<f64> nearest_to_right_angles(int exponent, int digits) {
  Number rest(0, exponent + 5 * digits);
  mpfr_const_pi(rest.value, MPFR_RNDN);
  mpfr_d_div(rest.value, std::ldexp(2.0, exponent), rest.value, MPFR_RNDN);
  std::vector<f64> angles;
  for (f64 before = 0, m = 1; m < std::ldexp(1.0, digits);) {
    angles.push_back(std::ldexp(m, exponent));
    mpfr_frac(rest.value, rest.value, MPFR_RNDN);
    mpfr_ui_div(rest.value, 1, rest.value, MPFR_RNDN);
    before = std::exchange(m, std::floor(mpfr_get_d(rest.value, MPFR_RNDZ)) * m + before);
  }
  return angles;
}

}  // namespace test

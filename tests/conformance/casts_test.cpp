#include <cmath>
#include <limits>

#include "conformance/support/harness.hpp"
#include "conformance/support/operations.hpp"

namespace conformance {
namespace {

template <class T>
void add_values_near_limits(Numbers& values) {
  for (const int power : {7, 8, 15, 16, 31, 32, 63, 64}) {
    const T limit = std::ldexp(T(1), power);
    for (const T value : {limit, std::nextafter(limit, T(0)), -limit, -limit - 1,
                          std::nextafter(-limit, -2 * limit)}) {
      values.bits.push_back(to_bits(value));
    }
  }
  // Ties of f32, its overflow and its subnormals, for the cast from f64.
  for (const f64 value : {-0.999, 0.999, 1 + 0x1p-24, 1 + 0x3p-24, 1 + 0x1p-24 + 0x1p-50,
                          0x1.ffffffp127, 0x1.fffffefp127, 0x1p-150, 0x1.1p-150, 0x3p-150}) {
    values.bits.push_back(to_bits(T(value)));
  }
}

/// The edge values, then those at which some cast rounds or saturates.
Numbers cast_inputs(Scalar type) {
  Numbers values = edge_values(type);
  if (type == Scalar::f32) {
    add_values_near_limits<f32>(values);
  } else if (type == Scalar::f64) {
    add_values_near_limits<f64>(values);
  } else if (type != Scalar::boolean) {
    // The last three go wrong if they are rounded to f64 on the way to f32.
    for (const u64 value :
         std::initializer_list<u64>{0x100, 0x10000, 0x1000001, 0x1000003, 0x80000081, 0xffffff7f,
                                    0x100000000, 0x20000000000001, 0x8000000000000401,
                                    0x8000008000000001, 0x4000004000000001, 0xbfffffbfffffffff}) {
      values.bits.push_back(expected_cast(Scalar::u64, type, value));
    }
  }
  return within_promises(values);
}

template <class T>
using To = Out<Lines<T, 0>>;

/// Casts each input where it varies, then where it is uniform, and then the special constants.
void check_casts_from(ElementType from) {
  const Numbers constants = special_constants(from.scalar);
  Numbers inputs = cast_inputs(from.scalar);
  inputs.bits.resize((inputs.bits.size() + from.width - 1) / from.width * from.width);
  const Index count = inputs.size() / from.width;
  const auto body = [=](In<Element> x, To<bool> b, To<i8> s8, To<i16> s16, To<i32> s32, To<i64> s64,
                        To<u8> n8, To<u16> n16, To<u32> n32, To<u64> n64, To<f32> r32,
                        To<f64> r64) {
    const auto store_casts = [&](const Val<Index>& i, const Val<Element>& value) {
      b[i] = cast<bool>(value);
      s8[i] = cast<i8>(value), s16[i] = cast<i16>(value);
      s32[i] = cast<i32>(value), s64[i] = cast<i64>(value);
      n8[i] = cast<u8>(value), n16[i] = cast<u16>(value);
      n32[i] = cast<u32>(value), n64[i] = cast<u64>(value);
      r32[i] = cast<f32>(value), r64[i] = cast<f64>(value);
    };
    store_casts(unit_pos(), x[unit_pos()]);
    if_(unit_pos() == 0, [&] {
      for (const auto i : range(count)) {
        store_casts(count + i, x[i]);
      }
      for (Index i = 0; i < constants.size() && from.width == 1; ++i) {
        store_casts(2 * count + i, constant<Element>(from.scalar, constants.bits[i]));
      }
    });
  };

  std::vector<u64> sources = inputs.bits;
  sources.insert(sources.end(), inputs.bits.begin(), inputs.bits.end());
  if (from.width == 1) {
    sources.insert(sources.end(), constants.bits.begin(), constants.bits.end());
  }
  std::vector<AnyBuffer> out;
  out.reserve(all_types.size());
  for (const Scalar to : all_types) {
    out.push_back(sentinels({to, from.width}, std::ssize(sources) / from.width));
  }
  launch(compose_kernel("casts", body, unchecked), Grid{1, count}, upload(inputs).lines(from.width),
         out[0], out[1], out[2], out[3], out[4], out[5], out[6], out[7], out[8], out[9], out[10]);
  for (const AnyBuffer& results : out) {
    std::vector<u64> wanted = sources;
    for (u64& bits : wanted) {
      bits = expected_cast(from.scalar, results.element_type().scalar, bits);
    }
    expect_bits(results, wanted, [&](Index i) {
      return "the cast of " + to_string(from) + " " + show(from.scalar, sources[i]);
    });
  }
}

TEST_CASE("every type casts to every type") {
  for (const Scalar from : all_types) {
    check_casts_from({from});
  }
}

TEST_CASE("lines cast lane by lane") {
  check_casts_from({Scalar::boolean, 2});
  check_casts_from({Scalar::i8, 4});
  check_casts_from({Scalar::f32, 2});
}

TEST_CASE("a float saturates to an integer, and NaN gives zero") {
  const auto convert = [](const std::vector<Val<i32>>& x) {
    std::vector<Val<i32>> results;
    for (const auto& bits : x) {
      results.push_back(cast<i32>(bit_cast<f32>(bits)));
      results.push_back(bit_cast<i32>(cast<u32>(bit_cast<f32>(bits))));
    }
    return results;
  };
  const auto bits = [](f32 value) { return std::bit_cast<i32>(value); };
  using Limits = std::numeric_limits<f32>;
  expect_results(
      {bits(3e9F), bits(-3e9F), bits(-2.75F), bits(Limits::quiet_NaN()), bits(Limits::infinity())},
      convert, {2147483647, i32(3000000000), -2147483647 - 1, 0, -2, 0, 0, 0, 2147483647, -1});
}

TEST_CASE("a cast through another type keeps what that type loses") {
  const auto there_and_back = kernel("there_and_back", [](In<Any<0>> x, Out<Any<0>> out) {
    const auto value = x[unit_pos()];
    const auto back = [](const auto& middle) { return cast<Any<0>>(middle); };
    const std::array results = {
        back(cast<bool>(value)), back(cast<i8>(value)),  back(cast<i16>(value)),
        back(cast<i32>(value)),  back(cast<i64>(value)), back(cast<u8>(value)),
        back(cast<u16>(value)),  back(cast<u32>(value)), back(cast<u64>(value)),
        back(cast<f32>(value)),  back(cast<f64>(value))};
    for (Index i = 0; i < std::ssize(results); ++i) {
      out[i * cube_dim() + unit_pos()] = results[i];
    }
  });
  for (const Scalar type : {Scalar::i16, Scalar::u32, Scalar::i64, Scalar::f32, Scalar::f64}) {
    const Numbers x = cast_inputs(type);
    const AnyBuffer out = sentinels({type}, std::ssize(all_types) * x.size());
    launch(there_and_back, Grid{1, x.size()}, upload(x), out);
    std::vector<u64> wanted;
    for (const Scalar middle : all_types) {
      for (const u64 bits : x.bits) {
        wanted.push_back(expected_cast(middle, type, expected_cast(type, middle, bits)));
      }
    }
    // The way through f32 may flush what f64 holds as a normal number.
    expect_bits(out, wanted, {}, Here::current(), [&](Index i, u64 got) {
      return all_types[i / x.size()] == Scalar::f32 &&
             is_flushed(Scalar::f32, expected_cast(type, Scalar::f32, got),
                        expected_cast(type, Scalar::f32, wanted[i]));
    });
  }
}

TEST_CASE("bit_cast keeps every bit") {
  const auto same_bits = kernel("same_bits", [](In<Element> x, Out<Lines<Any<1>, 0>> out) {
    out[unit_pos()] = bit_cast<Any<1>>(x[unit_pos()]);
    out[cube_dim() + unit_pos()] = bit_cast<Any<1>>(x[1]);
  });
  const std::vector<std::pair<ElementType, Scalar>> pairs = {{{Scalar::f32}, Scalar::u32},
                                                             {{Scalar::i32, 4}, Scalar::f32},
                                                             {{Scalar::u64}, Scalar::f64},
                                                             {{Scalar::f64, 2}, Scalar::i64},
                                                             {{Scalar::i8}, Scalar::u8}};
  for (const auto& [from, to] : pairs) {
    Numbers x = edge_values(from.scalar);
    x.bits.resize(24);
    const Index count = x.size() / from.width;
    const AnyBuffer out = sentinels({to, from.width}, 2 * count);
    launch(same_bits, Grid{1, count}, upload(x).lines(from.width), out);
    std::vector<u64> wanted = x.bits;
    for (Index i = 0; i < x.size(); ++i) {
      wanted.push_back(x.bits[from.width + i % from.width]);
    }
    CHECK(download(out).bits == wanted);
  }
}

TEST_CASE("a narrow integer widens to an Index by its own sign") {
  const auto widen = kernel("widen", [](In<i32> x, Out<i64> out) {
    const auto value = x[unit_pos()];
    const auto big = Val<Index>(Index{1} << 40);
    out[unit_pos()] = big + cast<i8>(value) + cast<u8>(value) + cast<i16>(value) +
                      cast<u16>(value) + value + cast<u32>(value);
  });
  const std::vector<i32> x = {-1, 0x80, 0x8000, -2147483647 - 1, 0x7f7f7f7f};
  const auto out = sentinels<i64>(5);
  launch(widen, Grid{1, 5}, upload(x), out);
  expect_each(out, [&](Index i) {
    return (Index{1} << 40) + i8(x[i]) + u8(x[i]) + i16(x[i]) + u16(x[i]) + x[i] + u32(x[i]);
  });
}

}  // namespace
}  // namespace conformance

#pragma once

// How the suite reaches its device, and how it judges what comes back.
//
// Outputs start as sentinels, never as zeros, and results are compared by their bits.

#include <functional>

#include "conformance/support/promises.hpp"
#include "kiln/kiln.hpp"
#include "support/catch.hpp"

namespace conformance {

using Here = std::source_location;

/// Any number or line: with it one instantiation of a kernel serves them all.
using Element = Lines<Any<0>, 0>;

inline constexpr KernelOptions unchecked = {.checked = false};

/// The device under test. If it is missing, the program ends as skipped and says why.
const Device& device();

inline Index plane_width() {
  return device().target().plane_dim;
}

/// Compiles the kernel's new variants for the targets that KILN_TEST_TARGETS lists, with commas.
void compile_for_other_targets(detail::KernelState& kernel);

/// Every launch of the suite goes through here.
template <class... Params, class... Arguments>
void launch(const Kernel<Params...>& kernel, const Grid& grid, const Arguments&... arguments) {
  kernel.launch(device(), grid, arguments...);
  compile_for_other_targets(kernel.state());
}

/// What the next wait throws. The one after it must throw nothing.
std::string next_fault();

/// The seeds of a random test: `usual` of them from 0 on, unless KILN_TEST_SEEDS says how many or
/// KILN_TEST_FIRST_SEED says from where.
std::vector<u64> seeds(u64 usual);

inline constexpr u64 sentinel_bits = 0xa5a5a5a5a5a5a5a5;

/// What an element of `sentinels` holds until it is written.
template <class T>
inline const T untouched = from_bits<T>(sentinel_bits);

inline u64 untouched_bits(Scalar type) {
  return sentinel_bits >> (64 - bits_in(type));
}

AnyBuffer sentinels(ElementType type, Index size);

template <class T>
Buffer<T> sentinels(Index size) {
  return sentinels(detail::element_of<T>, size).template as<T>();
}

AnyBuffer upload(const Numbers& numbers);

template <class T>
Buffer<T> upload(const std::vector<T>& values) {
  return device().upload(values);
}

/// A buffer of `first`, `first + 1` and so on, cast to the type.
AnyBuffer counting(Scalar type, Index size, i64 first);

template <class T>
Buffer<T> counting(Index size, i64 first) {
  return counting(detail::scalar_of<T>(), size, first).template as<T>();
}

/// Lines are taken apart into their lanes.
Numbers download(const AnyBuffer& buffer);

/// Checks every number of a buffer. `describe` says what the one at a position stands for, and
/// `excuses` may accept other bits for it.
void expect_bits(const AnyBuffer& buffer, const std::vector<u64>& wanted,
                 const std::function<std::string(Index)>& describe = {},
                 Here here = Here::current(), const std::function<bool(Index, u64)>& excuses = {});

/// Checks that element `i` is `wanted(i)`, for each `i`.
template <class T, class Wanted>
void expect_each(const Buffer<T>& buffer, const Wanted& wanted, Here here = Here::current()) {
  std::vector<u64> bits(buffer.size());
  for (Index i = 0; i < buffer.size(); ++i) {
    bits[i] = to_bits(T(wanted(i)));
  }
  expect_bits(buffer, bits, {}, here);
}

template <class T>
void expect(const Buffer<T>& buffer, const std::type_identity_t<std::vector<T>>& wanted,
            Here here = Here::current()) {
  std::vector<u64> bits(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    bits[i] = to_bits(wanted[i]);
  }
  expect_bits(buffer, bits, {}, here);
}

/// Checks that a function gives the same on the device as on the host, in each way that a compiler
/// can see its argument: differing between units, loaded but the same for a cube, and constant.
/// The first few inputs serve as the constants.
void expect_same_function(const std::vector<i32>& inputs, Val<i32> (*on_device)(const Val<i32>&),
                          i32 (*on_host)(i32), Here here = Here::current());

/// The same from -3 to 17, in an order that keeps neighbouring units apart.
void expect_same_function(Val<i32> (*on_device)(const Val<i32>&), i32 (*on_host)(i32),
                          Here here = Here::current());

/// Checks the values that `body` gives for these inputs, both as constants and loaded.
void expect_results(const std::vector<i32>& inputs,
                    std::vector<Val<i32>> (*body)(const std::vector<Val<i32>>&),
                    const std::vector<i32>& wanted, Here here = Here::current());

}  // namespace conformance

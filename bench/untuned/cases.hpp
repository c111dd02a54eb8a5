#pragma once

// The work of the untuned suite: sizes, inputs and tolerances. It knows neither Kiln nor OpenCL.
//
// Each batch is a folder with kernels.hpp for Kiln, kernels.cl for the peers, and cases.cpp. Its
// kernels were written from the manual alone. Tune the compiler, not them.

#include <cstdint>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace bench::untuned {

using Byte = std::uint8_t;
/// A buffer of structs or of unsigned words is given as the numbers that have the same bytes.
using Data =
    std::variant<std::vector<Byte>, std::vector<int>, std::vector<float>, std::vector<double>>;

/// An `inout` buffer gets its first contents back before each run. A scalar has one element.
enum class Role { scalar, in, out, inout };

struct Argument {
  Role role;
  Data data;

  bool is_result() const { return role == Role::out || role == Role::inout; }
  std::span<const std::byte> bytes() const;
};

/// How closely a result must agree with its reference. The default is exactly.
struct Tolerance {
  /// Relative to the reference, or to 1 if that is larger.
  double error = 0;
  /// The share of a buffer's elements that may be wrong, where rounding decides a branch.
  double outliers = 0;
};

struct Shape {
  int x;
  int y = 1;
  int z = 1;
};

struct Work {
  /// Each side rounds these up to whole cubes.
  Shape units;
  Shape cube;
  /// In the kernel's order.
  std::vector<Argument> arguments;
  Tolerance tolerance = {};
};

struct Case {
  std::string batch;
  /// Also the name of the kernel on each side. No two batches share one.
  std::string name;
  /// The same inputs on every call. The small size takes milliseconds on the device `check`, and
  /// has ragged edges where the kernel allows them.
  Work (*make)(bool small);
};

/// Batch by batch.
std::vector<Case> all_cases();

/// Throws for an unknown name.
Case find_case(const std::string& name);

}  // namespace bench::untuned

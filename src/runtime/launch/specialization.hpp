#pragma once

#include <array>
#include <optional>
#include <span>

#include "kiln/core/block_hints.hpp"
#include "kiln/core/target.hpp"
#include "kiln/runtime/arguments.hpp"

namespace kiln::detail {

/// The type that each `Any<N>` stands for, and the width of each `Lines<T, N>`.
struct Markers {
  /// Nothing if the pattern uses a marker that is not chosen.
  std::optional<ElementType> resolve(const TypePattern& pattern) const;
  /// Chooses the pattern's open markers from `type`, and says whether the two then agree.
  bool match(const TypePattern& pattern, ElementType type);
  friend bool operator==(const Markers&, const Markers&) = default;

  std::array<std::optional<Scalar>, marker_count> scalars;
  std::array<std::optional<u8>, marker_count> widths;
};

// Inline, since every launch calls these for every argument.

inline std::optional<ElementType> Markers::resolve(const TypePattern& pattern) const {
  const auto scalar = pattern.marker < 0 ? pattern.scalar : scalars.at(pattern.marker);
  const auto width = pattern.width > 0 ? u8(pattern.width) : widths.at(-1 - pattern.width);
  return scalar && width ? std::optional(ElementType{*scalar, *width, pattern.struct_bytes,
                                                     pattern.struct_fields})
                         : std::nullopt;
}

inline bool Markers::match(const TypePattern& pattern, ElementType type) {
  if (pattern.marker >= 0 && !scalars.at(pattern.marker)) {
    scalars.at(pattern.marker) = type.scalar;
  }
  if (pattern.width < 0 && !widths.at(-1 - pattern.width)) {
    widths.at(-1 - pattern.width) = type.width;
  }
  // C, and a module of version 1, know a struct only by its size.
  if (type.struct_fields == 0 || pattern.struct_fields == 0) {
    type.struct_fields = pattern.struct_fields;
  }
  return resolve(pattern) == type;
}

/// What a variant knows of one argument.
struct ArgumentFacts {
  ElementType type;
  /// For a buffer: its alignment in bytes, up to 16.
  u32 alignment = 1;
  /// For a `Const` of a number: its bits, in the parameter's type.
  u64 bits = 0;
  /// For a `Const` of a struct: the object.
  const void* object = nullptr;
  /// For a tensor: its rank, and a bit for each axis whose stride is 1.
  u8 rank = 0;
  u8 unit_strides = 0;
  /// For a tensor in a grid of blocks on a GPU: whether it has `ir::TensorRows::aligned`.
  bool has_aligned_rows = false;
};

/// The compiler gives a kernel of blocks no larger cube.
inline constexpr u32 most_block_units = 1024;

/// Everything that a recording may depend on.
struct Specialization {
  bool is_of_blocks() const { return cube[0] == 0; }

  const Target* target = nullptr;
  /// As `Grid::units`.
  std::array<u32, 3> cube = {1, 1, 1};
  /// As in `ir::Header`.
  bool small = false;
  bool distinct = false;
  Markers markers;
  std::span<const ArgumentFacts> arguments;
  bool has_buffer_grid = false;
  BlockHints hints;
  /// As `Grid::is_covering`. It can refuse a launch, and never changes the code.
  bool is_covering = false;
};

/// As a user would write it, such as `f32`, `Line<Any<0>, 4>` or `In<Lines<f32, 0>>`.
std::string to_string(const TypePattern& pattern);
std::string to_string(const ParamInfo& param);

}  // namespace kiln::detail

#pragma once

// What an instruction carries besides its operands. Each op's row in the table names one type.

#include <array>
#include <optional>
#include <variant>

#include "core/binary.hpp"
#include "core/target/fragment_layout.hpp"
#include "kiln/core/matrices.hpp"

namespace kiln::ir {

using None = std::monostate;

/// A lane, a count, or a position in one of the function's lists.
struct Number {
  friend bool operator==(Number, Number) = default;

  u64 value = 0;
};

/// `flat` is the index over all three axes, with x fastest.
enum class GridAxis : u8 { x, y, z, flat };

/// Whether the allocator may give a local to another variable once it is free.
enum class LocalKind : u8 { pooled, restricted };

/// The f32 functions for which every GPU has a fast, approximate instruction. Angles are in
/// radians.
enum class Approximation : u8 { reciprocal, sqrt, rsqrt, exp2, log2, sin, cos };

/// On an `if` that chooses between a fast version of some code and the original, in its second arm:
/// how often the original is expected to run.
enum class Fallback : u8 {
  /// The `if` is an ordinary one.
  none,
  /// Perhaps always, since the fast version rests on a guess.
  common,
  /// Only at the border of the data, or at a fault. It is compiled for size.
  rare,
};

/// An index into the function's `texts`.
enum class TextId : u32 {};

/// What an `array` declares.
struct Allocation {
  friend bool operator==(const Allocation&, const Allocation&) = default;

  /// In elements.
  u64 length = 0;
  /// In bytes from the start of its space, once the array has been placed.
  std::optional<u64> offset;
  /// For a constant table: the text that holds its bytes.
  std::optional<TextId> contents;
};

struct BoundsCheck {
  friend bool operator==(const BoundsCheck&, const BoundsCheck&) = default;

  /// `read`, `write`, `update` or `slice`.
  FaultKind kind = FaultKind::read;
  /// Set if the index is along one axis of a tensor.
  std::optional<u32> axis;
};

/// The attribute of a load, store, atomic, fence or prefetch.
struct MemoryAccess {
  friend bool operator==(MemoryAccess, MemoryAccess) = default;

  /// 0, or once references are lowered, the bytes that one step of the index covers.
  u64 pitch = 0;
  /// The scope of an atomic or a fence. In the interpreter, `group` marks a load that a
  /// `fragment_start` makes asynchronously.
  Scope scope = Scope::unit;
  Order order = Order::relaxed;
  /// In lockstep: an atomic whose operands are uniform, and that is done once for the whole plane.
  bool once = false;
};

/// The TMA box that a `load_box` or a `store_box` copies.
struct BoxTransfer {
  friend bool operator==(const BoxTransfer&, const BoxTransfer&) = default;

  Box box;
  /// The box is multicast to every cube of the cluster.
  bool is_for_cluster = false;
};

/// Where a `slice_block` starts.
struct BlockSlice {
  friend bool operator==(BlockSlice, BlockSlice) = default;

  u32 axis = 0;
  u32 first = 0;
};

/// What is known of the tensor of a `load_block` or a `store_block`. If its rows are *aligned*, one
/// axis has the stride 1. Its extent, the other strides, the offset and the buffer's address are
/// then multiples of 16 bytes, and no stride is negative.
enum class TensorRows : u8 { any, aligned };

/// The layouts of the left and the right operand of a matrix product.
using LayoutPair = std::array<MatrixLayout, 2>;

/// Names a loop, for the jumps to it.
enum class Label : u32 {};

using Attribute =
    std::variant<None, Number, GridAxis, LocalKind, Approximation, Fallback, Allocation,
                 BoundsCheck, MemoryAccess, Scope, BoxTransfer, FragmentKind, MatrixLayout,
                 LayoutPair, TextId, Label, BlockSlice, TensorRows>;

}  // namespace kiln::ir

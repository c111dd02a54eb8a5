#pragma once

// How a matrix lies in memory, for copies and matrix units.

#include "kiln/core/types.hpp"

namespace kiln {

/// An order of a shared array's bytes that keeps a column's elements in different banks.
///
/// The array is cut into rows of this many bytes. The index of each 16-byte chunk in its row is
/// XORed with the low bits of its byte offset divided by 128. The pattern repeats after eight rows.
enum class Swizzle : u8 { none = 0, bytes32 = 32, bytes64 = 64, bytes128 = 128 };

/// A TMA box: a block of a tensor's last two axes. In shared memory it is dense, row by row.
struct Box {
  friend bool operator==(const Box&, const Box&) = default;

  /// From 1 to 256.
  u32 rows = 0;
  /// From 1 to 256. A row is a multiple of 16 bytes, and as long as its swizzle's.
  u32 columns = 0;
  /// The order of its bytes in shared memory.
  Swizzle swizzle = Swizzle::none;
};

/// Call a matrix's rows its *runs*, or its columns if it is column-major. Element j of run i is at
/// `offset + i * stride + j`.
///
/// With a swizzle whose rows have P elements, the matrix is cut into *panels* of that width, which
/// lie `stride` apart: the element is at `swizzled(offset + j / P * stride + i * P + j % P)`.
struct MatrixLayout {
  friend bool operator==(const MatrixLayout&, const MatrixLayout&) = default;

  /// Whether the elements of a column are adjacent, and not those of a row.
  bool column_major = false;
  /// The order of its bytes, if it is in a shared array.
  Swizzle swizzle = Swizzle::none;
};

/// A matrix's role in a product.
enum class MatrixRole : u8 { left, right, accumulator };

}  // namespace kiln

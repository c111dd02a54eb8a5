#pragma once

// What the function of `Destination::fused` works on.

#include "kiln/blocks.hpp"
#include "kiln/kernels/destination.hpp"

namespace kiln::kernels {

/// Some finished sums, for the function of `Destination::fused`. T holds their type exactly. They
/// may reach beyond the output, and what it gives there is dropped.
template <class T>
struct Sums {
  /// Of two axes, whose sides the kernel chooses.
  Block<T> values;
  /// Their first row in their matrix.
  Val<Index> row;
  /// Their first column.
  Val<Index> column;
  /// That matrix's flat index in the batch.
  Val<Index> batch;

  /// The row of each, as a block of one column.
  Block<Index> rows() const { return row + Block<Index>::iota({values.shape()[0], 1}, 0); }
  /// The column of each, as a block of one row.
  Block<Index> columns() const { return column + Block<Index>::iota({1, values.shape()[1]}, 1); }
};

}  // namespace kiln::kernels

namespace kiln::detail {

/// TileNumber stands for the sums' type, and it gives a block of the type `result`.
using Epilogue = std::function<Block<kernels::TileNumber>(const kernels::Sums<kernels::TileNumber>&,
                                                          Scalar result, std::size_t first)>;

/// `taken` is the type in which the caller's function takes the sums.
kernels::Destination fused_destination(const TensorAt& output, BoundArguments arguments,
                                       const void* identity, Scalar taken, Epilogue epilogue);

template <class Function>
struct IncludeKilnKernelsBlocksHpp {
  using Number = kernels::TileNumber;

  template <class Result, class T>
  static kernels::Destination fused(const TensorAt& output,
                                    BoundLambda<Block<Result>, kernels::Sums<T>> lambda) {
    const auto epilogue = [record = lambda.record](const kernels::Sums<Number>& sums, Scalar type,
                                                   std::size_t first) {
      const Block<Result> result =
          record({cast<T>(sums.values), sums.row, sums.column, sums.batch}, first);
      const Choice<Number> stored({type});
      return cast<Number>(result);
    };
    return fused_destination(output, std::move(lambda.arguments), lambda.identity,
                             element_of<T>.scalar, epilogue);
  }

  /// Exists only to give a clear compile error.
  template <class Lambda>
  static kernels::Destination fused(const TensorAt& output, Lambda) {
    static_assert(never<Lambda>, "kiln: an epilogue takes a const Sums<T>&, and gives a Block.");
    return output.tensor;
  }
};

}  // namespace kiln::detail

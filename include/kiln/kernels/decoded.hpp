#pragma once

// Operands that are decoded as they are loaded, by a function of yours.
// `matmul`, `dequantize` and `gather_rows` take them.

#include "kiln/blocks.hpp"
#include "kiln/kernels/arguments.hpp"
#include "kiln/kernels/operand.hpp"

namespace kiln::kernels {

/// The part of a matrix that a decoder is asked for. It may reach beyond the matrix, and what the
/// decoder gives there is ignored.
struct Piece {
  /// Its first row.
  Val<Index> row;
  /// Its first column.
  Val<Index> column;
  /// How many rows it has.
  Index rows;
  /// How many columns it has.
  Index columns;
  /// The flat index in the batch of the product.
  Val<Index> batch;
};

/// Of the matrix that a decoder gives.
struct DecodedShape {
  /// How many rows it has.
  Index rows = 0;
  /// How many columns it has.
  Index columns = 0;
  /// A piece's `column` and `columns` are multiples of this, which is a power of two up to 256.
  Index granule = 1;
};

}  // namespace kiln::kernels

namespace kiln::detail {

/// Gives the pieces of a matrix as blocks. Nothing in it is for users.
struct Decoder {
  template <class T>
  Decoder(const kernels::DecodedShape& sides, Scalar values, std::string name,
          BoundLambda<Block<T>, kernels::Piece> lambda, Where caller = {})
      : shape(sides),
        type(values),
        key(std::move(name)),
        arguments(std::move(lambda.arguments)),
        record([own = std::move(lambda.record)](const kernels::Piece& piece, std::size_t first) {
          return own(piece, first).handle();
        }),
        identity(lambda.identity),
        where(caller) {}

  kernels::DecodedShape shape;
  Scalar type;
  /// Encodes all that a decoder of Kiln's own captures. It is empty for one of the caller's.
  std::string key;
  BoundArguments arguments;
  std::function<Handle(const kernels::Piece&, std::size_t first)> record;
  const void* identity;
  /// The line that made one of the caller's.
  Where where;
};

template <class T>
kernels::Operand decoded_by(const kernels::DecodedShape& shape,
                            BoundLambda<Block<T>, kernels::Piece> lambda, Where where) {
  return {
      std::make_shared<const Decoder>(shape, element_of<T>.scalar, "", std::move(lambda), where),
      where};
}

/// A shape with the line of the call that it is given to.
struct ShapeAt {
  ShapeAt(Index rows, Index columns, Index granule = 1, Where caller = Where::current())
      : shape{rows, columns, granule}, where(caller) {}

  kernels::DecodedShape shape;
  Where where;
};

}  // namespace kiln::detail

namespace kiln::kernels {

/// A matrix of `{rows, columns, granule}` that exists only as the function that decodes it.
///
/// `decode` takes `const Piece&` and then parameters as a kernel does, one for each of the
/// `arguments`, which it only reads. It returns a Block of f16, bf16, f32 or f64 with the piece's
/// sides.
template <class Decode, class... Arguments>
Operand decoded_operand(const detail::ShapeAt& shape, Decode decode,
                        const Arguments&... arguments) {
  return detail::decoded_by(
      shape.shape, detail::BoundLambda(std::move(decode), &Decode::operator(), arguments...),
      shape.where);
}

}  // namespace kiln::kernels

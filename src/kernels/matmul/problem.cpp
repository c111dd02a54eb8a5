#include "kernels/matmul/problem.hpp"

#include <algorithm>
#include <limits>

#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"

namespace kiln::kernels {
namespace {

/// Nothing if the shapes do not go together.
std::optional<std::vector<Index>> product_shape(const std::vector<Index>& a,
                                                const std::vector<Index>& b) {
  if (a.back() != b[b.size() - 2]) {
    return {};
  }
  std::vector<Index> shape = a.size() >= b.size() ? a : b;
  for (size_t from_end = 3; from_end <= std::min(a.size(), b.size()); ++from_end) {
    const Index first = a[a.size() - from_end];
    const Index second = b[b.size() - from_end];
    if (first != second && first != 1 && second != 1) {
      return {};
    }
    shape[shape.size() - from_end] = first == 1 ? second : first;
  }
  shape[shape.size() - 2] = a[a.size() - 2];
  shape.back() = b.back();
  return shape;
}

/// Bytes are summed in i32 only where no values can overflow that.
Scalar sum_type(Scalar input, Index depth) {
  if (!is_whole_number(input)) {
    return input == Scalar::f64 ? Scalar::f64 : Scalar::f32;
  }
  const Index largest_term = is_signed_integer(input) ? 128 * 128 : 255 * 255;
  return depth <= std::numeric_limits<i32>::max() / largest_term ? Scalar::i32 : Scalar::i64;
}

}  // namespace

Problem::Problem(const Operand& a, const Operand& b, detail::Where where)
    : left(a),
      right(b),
      input(!is_packed(a)   ? a.facts().type
            : !is_packed(b) ? b.facts().type
                            : a.facts().scale_type),
      sum(sum_type(input, a.shape().back())) {
  auto shape = product_shape(a.shape(), b.shape());
  if (!shape) {
    fail(format("matrices of shapes {} and {} cannot be multiplied", listed(a.shape()),
                listed(b.shape())),
         where);
  }
  constexpr std::array floats = {Scalar::f16, Scalar::bf16, Scalar::tf32, Scalar::f32,
                                 Scalar::f64, Scalar::e4m3, Scalar::e5m2};
  const auto is_float = [&](const Operand& operand) {
    return std::ranges::count(floats, is_packed(operand) ? input : operand.facts().type) != 0;
  };
  const bool are_plain = !is_packed(a) && !is_packed(b);
  const bool mixes = are_plain && b.facts().type != input;
  const bool is_byte = are_plain && !mixes && (input == Scalar::i8 || input == Scalar::u8);
  if (!is_byte && !(is_float(a) && is_float(b))) {
    fail(format("matrices of {} and {} cannot be multiplied. Their shapes are {} and {}",
                name_of_type(a.facts().type), name_of_type(b.facts().type), listed(a.shape()),
                listed(b.shape())),
         where);
  }
  if (mixes) {
    input = sum = b.facts().type == Scalar::f64 ? Scalar::f64 : sum;
  }
  can_stage = !mixes && !a.decoder() && !b.decoder();
  output = *std::move(shape);
  const auto batch = std::span(output).first(output.size() - 2);
  for (Operand* operand : {&left, &right}) {
    const std::vector<Index>& own = operand->shape();
    if (!std::ranges::equal(batch, std::span(own).first(own.size() - 2))) {
      *operand = operand->broadcast(batch, where);
    }
  }
}

Index Problem::batches() const {
  return std::accumulate(output.begin(), output.end() - 2, Index{1}, std::multiplies());
}

Space Problem::space() const {
  return {{"batch", batches(), output.size() == 2}, {"m", m()}, {"n", n()}, {"k", k()}};
}

const MatrixShape* Problem::instruction(const Target& target, Scope scope) const {
  const auto found = std::ranges::find_if(target.matrix_shapes, [&](const MatrixShape& shape) {
    return shape.input == input && shape.accumulator == sum && shape.scope == scope;
  });
  return found == target.matrix_shapes.end() ? nullptr : &*found;
}

}  // namespace kiln::kernels

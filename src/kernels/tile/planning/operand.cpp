#include "kiln/kernels/operand.hpp"

#include <algorithm>

#include "kernels/composed.hpp"
#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/decoded.hpp"

namespace kiln::kernels {
namespace {

using Where = std::source_location;

constexpr Index largest_granule = 256;

std::vector<Index> matrix_shape(const AnyTensor& tensor, const Where& where) {
  const ElementType element = tensor.storage().element_type();
  if (tensor.shape().size() < 2 || element != ElementType{element.scalar}) {
    fail(format("an operand holds numbers on two axes or more, not {} in the shape {}",
                to_string(element), listed(tensor.shape())),
         where);
  }
  return {tensor.shape().begin(), tensor.shape().end()};
}

AnyTensor in_runs(const AnyTensor& tensor, bool column_major) {
  if (!column_major) {
    return tensor;
  }
  std::vector<int> axes(tensor.shape().size());
  std::iota(axes.begin(), axes.end(), 0);
  std::swap(axes[axes.size() - 2], axes.back());
  return tensor.permute(axes);
}

bool has_adjacent_rows(const AnyTensor& matrix) {
  const auto strides = matrix.strides().last(2);
  return strides[0] == 1 && strides[1] != 1 && !detail::plans_for_any_size();
}

/// Fills in the type, contiguity and alignment of the tensor that the kernel gets.
void derive_facts(const AnyTensor& runs, OperandFacts& facts) {
  facts.type = runs.storage().element_type().scalar;
  facts.is_contiguous = runs.strides().back() == 1 && !detail::plans_for_any_size();
  Index piece =
      facts.is_contiguous ? std::max<Index>(1, runs.alignment() / bytes_of(facts.type)) : 1;
  for (size_t axis = 0; axis + 1 < runs.shape().size(); ++axis) {
    piece = runs.shape()[axis] > 1 ? std::gcd(piece, runs.strides()[axis]) : piece;
  }
  facts.piece = int(piece);
  facts.line_width = int(std::gcd(piece, runs.shape().back()));
}

AnyTensor first_tensor_of(const detail::Decoder& decoder, const Where& where) {
  const auto [rows, columns, granule] = decoder.shape;
  if (rows < 0 || columns < 0 || !is_power_of_two(granule) || granule > largest_granule) {
    fail(format("a decoded operand needs sides of 0 or more, and a granule that is a power of two "
                "up to {}, not {}",
                largest_granule, listed(std::array{rows, columns, granule})),
         where);
  }
  if (decoder.type < Scalar::f32 || bytes_of(decoder.type) == 1) {
    fail(format("a decoder gives f16, bf16, f32 or f64, not {}", name_of_type(decoder.type)),
         where);
  }
  if (decoder.key.empty()) {
    require_plain_inputs("a decoder", decoder.arguments, where);
  }
  const std::vector<AnyTensor> tensors = tensors_among(decoder.arguments, false);
  if (tensors.empty()) {
    fail("a decoder needs a buffer or a tensor among its arguments", where);
  }
  return tensors[0];
}

}  // namespace

std::string OperandFacts::key() const {
  return format("<{} {} {} {} {} {} {} {} {} {}>", int(type), column_major, is_contiguous, piece,
                line_width, packing.bits, packing.block_rows, packing.block_columns,
                int(scale_type), is_decoded);
}

Operand::Operand(const AnyTensor& matrix, Where where)
    : shape_(matrix_shape(matrix, where)),
      facts_{.column_major = has_adjacent_rows(matrix)},
      argument_(in_runs(matrix, facts_.column_major)) {
  derive_facts(argument_, facts_);
}

Operand::Operand(const AnyTensor& words, const Packing& packing, const AnyTensor& scales,
                 Where where)
    : shape_(matrix_shape(words, where)),
      facts_{.column_major = packing.column_major, .packing = packing},
      argument_(in_runs(words, packing.column_major)) {
  derive_facts(argument_, facts_);
  if (packing.bits != 2 && packing.bits != 4 && packing.bits != 8) {
    fail(format("packed values have 2, 4 or 8 bits, not {}", packing.bits), where);
  }
  if (!is_whole_number(facts_.type) || bytes_of(facts_.type) > 4) {
    fail(format("packed values lie in integers of up to 32 bits, not in {}",
                name_of_type(facts_.type)),
         where);
  }
  if (packing.block_rows < 0 || packing.block_columns < 0) {
    fail(format("a block cannot have {}x{} values", packing.block_rows, packing.block_columns),
         where);
  }
  const size_t rows = shape_.size() - 2;
  shape_[packing.column_major ? rows : rows + 1] *= 8 * bytes_of(facts_.type) / packing.bits;

  std::vector<Index> blocks = shape_;
  blocks[rows] = packing.block_rows == 0 ? 1 : divide_up(shape_[rows], packing.block_rows);
  blocks.back() = packing.block_columns == 0 ? 1 : divide_up(shape_.back(), packing.block_columns);
  const ElementType scale = scales.storage().element_type();
  const bool is_single =
      packing.block_rows == 0 && packing.block_columns == 0 && scales.size() == 1;
  if (scale.scalar < Scalar::f32 || scale.scalar == Scalar::e2m1x2 || scale.width != 1 ||
      !(is_single || std::ranges::equal(scales.shape(), blocks))) {
    fail(format("a packed matrix of shape {} needs floats of shape {} as its scales, not {} of "
                "shape {}",
                listed(shape_), listed(blocks), to_string(scale), listed(scales.shape())),
         where);
  }
  facts_.scale_type = scale.scalar;
  scales_ = is_single ? AnyTensor(scales.storage(), {1}).broadcast(blocks) : scales;
}

Operand::Operand(std::shared_ptr<const detail::Decoder> decoder, Where where)
    : shape_{decoder->shape.rows, decoder->shape.columns},
      facts_{.type = decoder->type, .is_contiguous = true, .is_decoded = true},
      argument_(first_tensor_of(*decoder, where)),
      decoder_(std::move(decoder)) {}

Operand Operand::transposed() const {
  Operand result = *this;
  Packing& packing = result.facts_.packing;
  std::swap(result.shape_[shape_.size() - 2], result.shape_.back());
  result.facts_.column_major = !facts_.column_major;
  if (scales_) {
    packing = {packing.bits, !packing.column_major, packing.block_columns, packing.block_rows};
    result.scales_ = in_runs(*scales_, true);
  }
  return result;
}

Operand Operand::broadcast(std::span<const Index> batch, Where where) const {
  if (decoder_) {
    Operand result = *this;
    result.shape_.assign(batch.begin(), batch.end());
    result.shape_.insert(result.shape_.end(), shape_.end() - 2, shape_.end());
    return result;
  }
  const auto repeated = [&](const AnyTensor& matrices) {
    std::vector<Index> shape(batch.begin(), batch.end());
    shape.insert(shape.end(), matrices.shape().end() - 2, matrices.shape().end());
    return matrices.broadcast(shape, where);
  };
  return scales_ ? Operand(repeated(tensor()), facts_.packing, repeated(*scales_), where)
                 : Operand(repeated(tensor()), where);
}

AnyTensor Operand::tensor() const {
  return in_runs(argument_, facts_.column_major && !decoder_);
}

}  // namespace kiln::kernels

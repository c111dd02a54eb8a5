// Decodes rows of an operand into a tensor: those that some indices name, or all.

#include "kernels/checks.hpp"
#include "kernels/composed.hpp"
#include "kernels/messages.hpp"
#include "kernels/numbers.hpp"
#include "kernels/quantize/decoders.hpp"
#include "kernels/strided/strided.hpp"

namespace kiln::kernels {
namespace {

/// The columns of a cube. Every granule divides it.
constexpr Index piece_columns = 256;

void decode_rows(const detail::Queue& queue, const Operand& table,
                 const std::optional<AnyTensor>& indices, const AnyTensor& output) {
  if (output.size() == 0) {
    return;
  }
  const auto decoder = decoder_of(table, false);
  const bool is_indexed = indices.has_value();
  const bool has_signs = is_indexed && is_signed_integer(type_of(*indices));
  const auto decode = [=, type = decoder->type](const BlockSource& source, TensorIn<Any<0>> which,
                                                TensorOut<Any<1>> to, Val<Index> rows) {
    const Val<Index> pieces = divide_up(to.extent(-1), piece_columns);
    const Val<Index> number = cube_pos() / pieces;
    const Val<Index> column = cube_pos() % pieces * piece_columns;
    const Val<Index> given =
        is_indexed ? Strided(which).load_index(Strided(which).start(number, 0)) : number % rows;
    const Val<Index> row = has_signs ? select(given < 0, given + rows, given) : given;
    const Val<bool> is_there = cast<u64>(row) < cast<u64>(rows);
    assert_(is_there, "gather_rows's indices must be within its table");
    const auto origin = Strided(to).origin(number, {column});
    if_(is_there, [&] {
      const Block<TileNumber> values = source.load({row, column, 1, piece_columns, 0});
      const Choice<TileNumber> own({type});
      to.store(origin, cast<Any<1>>(values).reshape({piece_columns}));
    }).else_([&] { to.store(origin, Block<Any<1>>::full({piece_columns}, 0)); });
  };
  detail::BoundLambda bound(decode, &decltype(decode)::operator(),
                            indices.value_or(table.argument()), output, table.shape().rbegin()[1]);
  const std::function<void()> body =
      std::bind_front(bound.record, BlockSource(table, *decoder, bound.arguments.params.size()), 0);
  bound.arguments.append(decoder->arguments);
  const std::string key = format("decode_rows {} {} {} {}", key_of(*decoder), table.facts().key(),
                                 is_indexed, has_signs);
  const bool is_callers = decoder->key.empty();
  const auto kernel =
      composed_kernel("decode_rows", key, {.checked = is_callers, .reads_host_state = is_callers},
                      bound.arguments, body);
  const Index columns = output.shape().back();
  launch_composed(queue, *kernel,
                  Grid::blocks(output.size() / columns * divide_up(columns, piece_columns), 1),
                  bound.arguments, body);
}

void check_table(const Call& call, const Operand& table, const std::vector<Index>& shape) {
  for (const AnyTensor& tensor : tensors_among(decoder_of(table, false)->arguments, false)) {
    call.reads_memory(tensor);
  }
  if (!is_real(type_of(call.output())) || !std::ranges::equal(call.output().shape(), shape)) {
    call.require(false, format("an output of floats of the shape {}", listed(shape)));
  }
}

}  // namespace

void decode_all(const detail::Queue& queue, const Operand& operand, const AnyTensor& output) {
  check_table(Call("dequantize", queue, output), operand, operand.shape());
  if (operand.facts().column_major) {
    decode_rows(queue, operand.transposed(), {}, Operand(output).transposed().tensor());
  } else {
    decode_rows(queue, operand, {}, output);
  }
}

void gather_rows(const detail::Queue& queue, const Operand& table, const AnyTensor& indices,
                 const AnyTensor& output) {
  const Call call("gather_rows", queue, output);
  call.reads(indices);
  call.require(is_whole_number(type_of(indices)), indices, "indices that are integers");
  if (table.shape().size() != 2 ||
      (table.facts().column_major && decoder_of(table, false)->shape.granule > 1)) {
    call.require(false, format("one matrix whose values are packed along its rows, and not {} of "
                               "shape {}",
                               table.shape().size() == 2 ? "a transposed one" : "a batch",
                               listed(table.shape())));
  }
  std::vector<Index> shape(indices.shape().begin(), indices.shape().end());
  shape.push_back(table.shape().back());
  check_table(call, table, shape);
  decode_rows(queue, table, indices, output);
}

}  // namespace kiln::kernels

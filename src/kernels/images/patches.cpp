// An element's address is the sum of a part for its window and a part for its *tap*, which is its
// place in the window. Each part is computed once for a row or a column of a piece.

#include "kernels/images/patches.hpp"

#include <numeric>

#include "kernels/messages.hpp"
#include "kiln/kernels/decoded.hpp"

namespace kiln::kernels {
namespace {

/// `matmul` keeps this marker for the scales of a packed left operand, which there is none of.
using Pixel = Any<6>;
using Numbers = Block<i32>;

/// No image has this row.
constexpr i32 nowhere = -(1 << 30);

struct Design {
  PatchLayout layout;
  /// Whether a window's address is that of the one before it, plus 1.
  bool has_adjacent_windows;
  bool has_adjacent_channels;
};

struct Images {
  TensorIn<Pixel> x;
  /// Of the output.
  Val<i32> rows;
  Val<i32> columns;
  /// The windows of one matrix of the batch.
  Val<Index> windows;
};

/// For each window, or each tap, of a piece.
struct Parts {
  Numbers row;
  Numbers column;
  Block<Index> address;
  /// Whether the addresses are the one given, plus 0, 1, 2 and so on. Adding those last lets the
  /// compiler see that they are adjacent.
  bool is_run;
};

Parts window_parts(const Design& design, const Images& in, const Val<Index>& batch,
                   const Val<Index>& first, const Numbers& numbers) {
  const auto& [down, across] = design.layout.windows;
  const Val<Index> start = batch / design.layout.groups * in.windows + first;
  const Val<Index> pixels = cast<Index>(in.rows) * in.columns;
  // The divisions for each window take small numbers: those since the first window's row began.
  const Numbers since = numbers + cast<i32>(start % in.columns);
  const Numbers rows_since = since / in.columns;
  const Numbers all_rows = rows_since + cast<i32>(start / in.columns % in.rows);
  const bool spans_images = design.layout.pixel_axes == 3;
  const Numbers images = spans_images ? all_rows / in.rows : Numbers::full({1}, 0);
  const Numbers row = (all_rows - images * in.rows) * i32(down.stride) - i32(down.before);
  const Numbers column =
      (since - rows_since * in.columns) * i32(across.stride) - i32(across.before);
  const Val<Index> image = start / pixels * in.x.stride(0);
  return {select(numbers < cast<i32>(min(in.windows - first, 1 << 30)), row, nowhere), column,
          design.has_adjacent_windows
              ? Block<Index>::full(
                    {1}, image + start % pixels - down.before * in.columns - across.before)
              : cast<Index>(images) * in.x.stride(0) + cast<Index>(row) * in.x.stride(2) +
                    cast<Index>(column) * in.x.stride(3) + image,
          design.has_adjacent_windows};
}

Parts tap_parts(const Design& design, const Images& in, const Val<Index>& first,
                const Numbers& numbers) {
  const auto& [down, across] = design.layout.windows;
  const auto channels = i32(design.layout.channels);
  const auto taps = i32(down.taps * across.taps);
  const std::vector<Index> shape = numbers.shape();
  // Such a piece lies within one pixel.
  const bool is_run = design.has_adjacent_channels && channels % (shape[0] * shape[1]) == 0;
  const Numbers k = is_run ? Numbers::full({1}, cast<i32>(first)) : numbers + cast<i32>(first);
  const Numbers tap = design.layout.channels_last ? k / channels : k % taps;
  const Numbers channel = design.layout.channels_last ? k % channels : k / taps;
  const Numbers row = tap / i32(across.taps) * i32(down.dilation);
  const Numbers column = tap % i32(across.taps) * i32(across.dilation);
  const Block<Index> address = cast<Index>(channel) * in.x.stride(1) +
                               cast<Index>(row) * in.x.stride(2) +
                               cast<Index>(column) * in.x.stride(3);
  return {select(k < channels * taps, row, nowhere), column, address, is_run};
}

Block<Pixel> decode(const Design& design, const Piece& piece, const Images& in) {
  const Numbers rows = Numbers::iota({piece.rows, 1}, 0);
  const Numbers columns = Numbers::iota({1, piece.columns}, 1);
  const bool last = design.layout.channels_last;
  const Parts window =
      window_parts(design, in, piece.batch, last ? piece.row : piece.column, last ? rows : columns);
  const Parts tap = tap_parts(design, in, last ? piece.column : piece.row, last ? columns : rows);
  const Val<Index> group = piece.batch % design.layout.groups * design.layout.channels;
  const Block<bool> is_inside = (cast<u32>(window.row + tap.row) < cast<u32>(in.x.extent(2))) &
                                (cast<u32>(window.column + tap.column) < cast<u32>(in.x.extent(3)));
  const Block<Index> address =
      window.address + tap.address + (in.x.offset() + group * in.x.stride(1));
  return in.x.storage().load(window.is_run || tap.is_run ? address + cast<Index>(columns) : address,
                             is_inside);
}

}  // namespace

Operand patches_of(const AnyTensor& images, const PatchLayout& layout, detail::Where where) {
  const auto& [down, across] = layout.windows;
  const std::array extents = {images.shape()[0], down.count(images.shape()[2]),
                              across.count(images.shape()[3])};
  const Index windows =
      std::reduce(extents.end() - layout.pixel_axes, extents.end(), Index{1}, std::multiplies());
  const Index taps = layout.channels * down.taps * across.taps;
  const auto strides = images.strides();
  const Design design = {layout,
                         !layout.channels_last && down.stride == 1 && across.stride == 1 &&
                             strides[3] == 1 && strides[2] == extents[2],
                         layout.channels_last && strides[1] == 1};
  std::string key =
      format("patches {} {} {} {} {} {}", layout.groups, layout.channels, layout.channels_last,
             layout.pixel_axes, design.has_adjacent_windows, design.has_adjacent_channels);
  for (const WindowAxis& axis : layout.windows) {
    key += format(" {} {} {} {}", axis.taps, axis.stride, axis.dilation, axis.before);
  }
  const auto body = [design](const Piece& piece, TensorIn<Pixel> x, Val<i32> rows, Val<i32> columns,
                             Val<Index> count) {
    return decode(design, piece, {x, rows, columns, count});
  };
  const DecodedShape shape =
      layout.channels_last ? DecodedShape{windows, taps} : DecodedShape{taps, windows};
  return {std::make_shared<detail::Decoder>(
              shape, type_of(images), key,
              detail::BoundLambda(body, &decltype(body)::operator(), images, i32(extents[1]),
                                  i32(extents[2]), windows)),
          where};
}

}  // namespace kiln::kernels

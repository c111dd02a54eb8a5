// Quantising takes two launches: the scales of the blocks, and then the words.

#include "kiln/kernels/quantize.hpp"

#include <algorithm>
#include <limits>

#include "kernels/checks.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kernels/messages.hpp"
#include "kernels/quantize/decoders.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/tile.hpp"

namespace kiln::kernels {
namespace {

struct QuantizeConfig {
  friend bool operator==(const QuantizeConfig&, const QuantizeConfig&) = default;
  size_t hash_of_config() const { return size_t(layout.elements() + facts.packing.bits); }

  i32 greatest() const { return (1 << (facts.packing.bits - int(is_signed()))) - 1; }
  i32 least() const { return is_signed() ? -greatest() - 1 : 0; }
  bool is_signed() const { return is_signed_integer(facts.type); }

  TeamLayout layout;
  OperandFacts facts;
  /// The type of the input matrix.
  Scalar from = Scalar::f32;
};

using Single = std::numeric_limits<f32>;

constexpr const char* within_f32 = "quantize's blocks of f64 must be within the range of f32";

template <class T = f32>
Val<T> load(const Strided& tensor, const Val<Index>& matrix, const Val<Index>& row,
            const Val<Index>& column) {
  const Choice<Working> own(element_type<T>());
  const Val<Index> address =
      tensor.start(matrix, 2) + row * tensor.stride(-2) + column * tensor.stride(-1);
  return cast<T>(tensor.load(address, 1)[0]);
}

template <class T>
void store(const Strided& tensor, const Val<Index>& flat_row, const Val<Index>& position,
           const Val<T>& value) {
  const Choice<Working> own(element_type<T>());
  tensor.store(tensor.start(flat_row, 1) + position * tensor.stride(-1), {cast<Working>(value)});
}

/// The first position of block `number` along one side, and its end. A `block` of 0 is the whole
/// side.
std::pair<Val<Index>, Val<Index>> span_of(const Val<Index>& number, Index block,
                                          const Val<Index>& extent) {
  if (block == 0) {
    return {0, extent};
  }
  return {number * block, kiln::min(number * block + block, extent)};
}

Val<Index> block_at(const Val<Index>& position, Index block) {
  return block == 0 ? Val<Index>(0) : position / block;
}

Val<f32> rounded_to(Scalar type, const Val<f32>& value) {
  const Choice<Working> own({type});
  return cast<f32>(cast<Working>(value));
}

/// The scale for a block whose greatest magnitude is `most`: the ideal scale, rounded to the
/// scales' type. If that would clamp `most`, or dequantise it to an infinity, it is the next
/// representable scale that does not.
Val<f32> scale_for(const QuantizeConfig& config, const Val<f32>& most) {
  const Scalar type = config.facts.scale_type;
  const auto greatest = f32(config.greatest());
  const Val<f32> quotient = most / greatest;
  // ue8m0 has no zero.
  const Val<f32> ideal =
      type == Scalar::ue8m0 ? select(quotient < Single::min(), Single::min(), quotient) : quotient;
  Var<f32> scale = rounded_to(type, ideal);
  const auto restored = [&](f32 limit) { return kiln::min(rint(most / scale), limit) * scale; };
  // The distance doubles until the rounding gives the next number, in any type.
  const auto move_while = [&](f32 direction, const std::function<Val<bool>()>& is_wrong) {
    const bool has_subnormals = current_target().has(Feature::f32_subnormals);
    Var<f32> distance =
        kiln::max(ideal * 0x1p-24, has_subnormals ? Single::denorm_min() : Single::min());
    while_([&] { return is_wrong() & (distance <= most); },
           [&] {
             scale = rounded_to(type, ideal + direction * distance);
             distance *= 2;
           });
  };
  if_(isfinite(most) & (most > 0), [&] {
    move_while(1, [&] { return most / scale > greatest + 0.5F; });
    const auto widest = f32(std::max(config.greatest(), -config.least()));
    move_while(-1, [&] { return !isfinite(rounded_to(config.from, restored(widest))); });
    assert_(abs(restored(greatest) - most) * std::clamp(greatest, 2.0F, 32.0F) <= most,
            "quantize's scales must have a type with the range for each block's scale");
  });
  return scale;
}

/// The bits of an element's magnitude as an f32, where a NaN is the greatest. They are 0 for a
/// negative number that the words cannot hold.
Val<u32> magnitude_of(const QuantizeConfig& config, const Val<f32>& value) {
  const Val<f32> counted =
      config.is_signed() ? value : select(isfinite(value) & (value < 0), 0, value);
  return bit_cast<u32>(counted) & 0x7fffffffU;
}

/// Each team computes the scale of one block.
void find_scale(const QuantizeConfig& config, const Strided& x, const Strided& scales) {
  const TeamLayout& layout = config.layout;
  const Packing& packing = config.facts.packing;
  const Val<Index> number = kiln::min(layout.team_index(), scales.blocks(0) - 1);
  const Val<Index> flat_row = number / scales.extent(-1);
  const Val<Index> across = number % scales.extent(-1);
  const Val<Index> matrix = flat_row / scales.extent(-2);
  const auto [top, bottom] =
      span_of(flat_row % scales.extent(-2), packing.block_rows, x.extent(-2));
  const auto [left, right] = span_of(across, packing.block_columns, x.extent(-1));
  Var<u32> most = 0;
  for (auto row : range(top, bottom)) {
    for (auto column : range(left + layout.team().me, right, layout.team_size)) {
      const Val<f32> value = load(x, matrix, row, column);
      most = kiln::max(most, magnitude_of(config, value));
      if (config.from == Scalar::f64) {
        const Val<f64> wide = load<f64>(x, matrix, row, column);
        assert_(isfinite(value) | !isfinite(wide), within_f32);
        most = kiln::max(most, cast<u32>(config.is_signed() ? wide != 0 : wide > 0));
      }
    }
  }
  const Val<u32> bits = layout.team_size > 1 ? plane_max(most) : +most;
  if_((layout.team_index() == number) & (layout.team().me == 0), [&] {
    if (config.from == Scalar::f64) {
      assert_((bits == 0U) | (bits >= std::bit_cast<u32>(Single::min())), within_f32);
    }
    store<f32>(scales, flat_row, across, scale_for(config, bit_cast<f32>(bits)));
  });
}

void pack_words(const QuantizeConfig& config, const Strided& x, const Strided& scales,
                const Strided& words) {
  const Packing& packing = config.facts.packing;
  const Index values = 8 * bytes_of(config.facts.type) / packing.bits;
  walk(config.layout, words, [&](const Val<Index>& flat_row, const Val<Index>& position) {
    const Val<Index> matrix = flat_row / words.extent(-2);
    const Val<Index> down = flat_row % words.extent(-2);
    Var<u32> word = 0;
    for (auto i : range(values)) {
      const Val<Index> row = packing.column_major ? down * values + i : down;
      const Val<Index> column = packing.column_major ? position : position * values + i;
      const Val<f32> scale = load(scales, matrix, block_at(row, packing.block_rows),
                                  block_at(column, packing.block_columns));
      const Val<f32> given = load(x, matrix, row, column);
      const Val<f32> quotient = given / scale;
      // The cast makes 0 of a NaN, such as 0 / 0.
      const Val<i32> nearest = cast<i32>(rint(quotient));
      if (!config.is_signed()) {
        assert_(nearest >= 0, "quantize's words must be signed where a value is negative");
      }
      // A scale that is not finite needs no fault: its whole block dequantises to NaNs.
      assert_(isfinite(quotient) | (given == 0) | !isfinite(scale),
              "quantize's values must be finite multiples of their finite scales");
      const Val<u32> value = bit_cast<u32>(clamp(nearest, config.least(), config.greatest()));
      word |= (value & ((1 << packing.bits) - 1)) << i * packing.bits;
    }
    store<u32>(words, flat_row, position, word);
  });
}

void unpack_words(const QuantizeConfig& config, const TensorIn<Any<0>>& words,
                  const TensorIn<Any<1>>& scales, const Strided& output) {
  walk(config.layout, output, [&](const Val<Index>& flat_row, const Val<Index>& position) {
    const Val<Index> rows = output.extent(-2);
    const Window window = {{0, 1, rows, Overhang::proven},
                           {0, 1, output.extent(-1), Overhang::proven},
                           flat_row / rows};
    const Tile values = Tile::packed(words, scales, config.facts, window);
    store(output, flat_row, position, values.read<f32>(flat_row % rows, position));
  });
}

/// The configuration and the grid of an elementwise kernel over a tensor.
std::pair<QuantizeConfig, Grid> walking(const AnyTensor& tensor, const OperandFacts& facts,
                                        const Target& target) {
  const Dimensions axes = axes_of({tensor});
  const TeamLayout layout = walking_layout(axes, 1, target);
  return {{layout, facts}, walking_grid(layout, axes, target)};
}

}  // namespace

void quantize(const detail::Queue& queue, const AnyTensor& x, const Operand& output,
              const QuantizeOptions& options) {
  const AnyTensor words = output.tensor();
  const Call call("quantize", queue, words);
  if (!output.scales()) {
    call.require(false, "an Operand that has a Packing and scales");
    return;
  }
  const AnyTensor& scales = *output.scales();
  call.reads(x);
  call.reads(scales);
  if (!is_real(type_of(x)) || !std::ranges::equal(x.shape(), output.shape())) {
    call.require(false, x, format("floats of the shape {}", listed(output.shape())));
  }
  detail::with_general_plan(queue, [&] {
    const Target& target = queue.device.target();
    if (!options.keeps_scales) {
      Call("quantize", queue, scales).reads(x);
      const auto& scaling = library_kernel(
          "quantize_scales", [](Const<QuantizeConfig> own, TensorIn<Any<0>> from,
                                TensorOut<Any<1>> to) { find_scale(*own, from, to); });
      const Index block = output.facts().packing.block_columns;
      const TeamLayout layout = {(block != 0                     ? block
                                  : detail::plans_for_any_size() ? short_row
                                                                 : x.shape().back()) < short_row
                                     ? 1
                                     : target.plane_dim};
      scaling.launch(queue, layout.grid(scales.size(), target),
                     QuantizeConfig{layout, output.facts(), type_of(x)}, x, scales);
    }
    if (x.size() == 0) {
      return;
    }
    const auto& packing = library_kernel(
        "quantize", [](Const<QuantizeConfig> own, TensorIn<Any<0>> from, TensorIn<Any<1>> by,
                       TensorOut<Any<2>> to) { pack_words(*own, from, by, to); });
    const auto [config, grid] = walking(words, output.facts(), target);
    packing.launch(queue, grid, config, x, scales, words);
  });
}

Operand quantized(const detail::Queue& queue, const AnyTensor& x, const Packing& packing) {
  std::vector<Index> words(x.shape().begin(), x.shape().end());
  const bool has_bits = packing.bits == 2 || packing.bits == 4 || packing.bits == 8;
  const size_t along = words.size() - (packing.column_major ? 2 : 1);
  if (words.size() < 2 || !has_bits || words[along] % (32 / packing.bits) != 0) {
    fail(format("quantized needs matrices whose {} fill words of 32 bits with values of 2, 4 or 8, "
                "but gets {} and values of {}",
                packing.column_major ? "columns" : "rows", described(x), packing.bits),
         queue.where);
  }
  std::vector<Index> blocks = words;
  words[along] /= 32 / packing.bits;
  const auto cut = [](Index& side, Index block) { side = block <= 0 ? 1 : divide_up(side, block); };
  cut(blocks[blocks.size() - 2], packing.block_rows);
  cut(blocks.back(), packing.block_columns);
  Operand output(scratch(queue.stream, Scalar::i32, words), packing,
                 scratch(queue.stream, Scalar::f32, blocks), queue.where);
  quantize(queue, x, output);
  return output;
}

void dequantize(const detail::Queue& queue, const Operand& packed, const AnyTensor& output) {
  if (packed.decoder()) {
    decode_all(queue, packed, output);
    return;
  }
  const Call call("dequantize", queue, output);
  const AnyTensor words = packed.tensor();
  if (!packed.scales()) {
    call.require(false, words, "an Operand that has a Packing and scales");
    return;
  }
  call.reads(words);
  call.reads(*packed.scales());
  if (!is_real(type_of(output)) || !std::ranges::equal(output.shape(), packed.shape())) {
    call.require(false, words,
                 format("an output of floats of the shape {}", listed(packed.shape())));
  }
  if (output.size() == 0) {
    return;
  }
  const auto& unpacking = library_kernel(
      "dequantize", [](Const<QuantizeConfig> own, TensorIn<Any<0>> from, TensorIn<Any<1>> by,
                       TensorOut<Any<2>> to) { unpack_words(*own, from, by, to); });
  detail::with_general_plan(queue, [&] {
    const auto [config, grid] = walking(output, packed.facts(), queue.device.target());
    unpacking.launch(queue, grid, config, packed.argument(), *packed.scales(), output);
  });
}

}  // namespace kiln::kernels

#include "kernels/reductions/passes.hpp"

#include <limits>

#include "kernels/reductions/scaled.hpp"
#include "kernels/reductions/segments.hpp"

namespace kiln::kernels {
namespace {

struct PassConfig {
  friend bool operator==(const PassConfig&, const PassConfig&) = default;
  size_t hash_of_config() const { return size_t(op.kind) + 8 * tiling.step; }

  TypedOperator op;
  bool divides = false;
  /// Whether it reads the auxiliary values of an earlier pass. See Pass.
  bool reads_aux = false;
  /// Whether it writes the output, and not chunk results for a later pass.
  bool is_last = true;
  SegmentTiling tiling = {};
};

/// Whether a partial result can leave the type's range where the whole one does not.
bool may_leave_range(const TypedOperator& op) {
  return op.type >= Scalar::f32 && (op.kind == Operator::sum || op.kind == Operator::product);
}

/// The tensors of one pass. The last axis is the segment in `x`, and its chunks in `values`. The
/// axes before it are the same in all four.
///
/// A pass hands auxiliary values to the next for each chunk: the position of the extreme for argmin
/// and argmax, or the two numbers of a Scaled for a sum or product of floats.
struct Pass {
  Strided x;
  Strided aux_in;
  Strided values;
  Strided aux_out;
};

/// Gives the address of one segment, in whichever tensor of the pass.
using SegmentStart = std::function<Val<Index>(const Strided&)>;

Val<Index> length_of(const Pass& pass, const Val<Index>& chunk) {
  return kiln::min(pass.x.extent(-1) - chunk * chunk_length, chunk_length);
}

/// Reduces a chunk again with a wider exponent, after it has overflowed or underflowed.
Scaled combine_again(const PassConfig& config, const Pass& pass, const SegmentStart& start_in,
                     const Val<Index>& chunk) {
  const Val<Index> start = start_in(config.reads_aux ? pass.aux_in : pass.x);
  const auto term = [&](const Val<Index>& in_chunk) -> Scaled {
    const Val<Index> position = chunk * chunk_length + in_chunk;
    if (!config.reads_aux) {
      return {pass.x.load(start + position * pass.x.stride(-1), 1)[0], 0};
    }
    return {pass.aux_in.load(start + 2 * position, 1)[0],
            pass.aux_in.load(start + 2 * position + 1, 1)[0]};
  };
  return combine_scaled(config.op.kind, length_of(pass, chunk), term);
}

void store_in_range(const PassConfig& config, const Pass& pass, const SegmentStart& start_in,
                    const Val<Index>& chunk, const Number& result, const Number& divisor) {
  Var<Working> value = config.divides ? result / divisor : result;
  std::array<Var<Working>, 2> aux = {result, 0};
  if_(!stayed_in_range(config.op.kind, result), [&] {
    const Scaled scaled = combine_again(config, pass, start_in, chunk);
    value = config.divides ? mean_of(scaled, divisor) : value_of(scaled);
    aux[0] = scaled.mantissa;
    aux[1] = scaled.steps;
  });
  pass.values.store(start_in(pass.values) + chunk, {value});
  for (int i = 0; i < 2 && !config.is_last; ++i) {
    pass.aux_out.store(start_in(pass.aux_out) + 2 * chunk + i, {aux.at(i)});
  }
}

void reduce_values(const PassConfig& config, const Pass& pass, const Val<Index>& divisor) {
  const SegmentTile tile(config.tiling, pass.x);
  const WorkingBlock results =
      tile.fold(tile.stretch(), tile.read(pass.x), config.op.identity(), config.op);
  if (!may_leave_range(config.op)) {
    tile.store(pass.values, tile.chunk(), results);
    return;
  }
  const Val<Index> count = tile.count();
  const auto store = [&](const Val<Index>& segment, const Number& result) {
    const auto start_in = [&](const Strided& tensor) { return tile.start(tensor, segment); };
    if_(segment < count, [&] {
      store_in_range(config, pass, start_in, tile.chunk(), result, cast<Working>(divisor));
    });
  };
  elementwise(store, tile.segments(), results);
}

/// Each partial accumulator keeps its extreme, and the step in which it first saw that.
void find_extremes(const PassConfig& config, const Pass& pass) {
  const TypedOperator& op = config.op;
  const SegmentTile tile(config.tiling, pass.x);
  Var<WorkingBlock> extremes = tile.full(op.identity(), config.tiling.step);
  Var<Block<i32>> steps = Block<i32>::full(extremes.shape(), 0);
  tile.walk(tile.stretch(), tile.read(pass.x), [&](const Step& step, const WorkingBlock& loaded) {
    const WorkingBlock values = step.inside ? select(*step.inside, loaded, op.identity()) : loaded;
    const Val<i32> own = cast<i32>(step.first - tile.stretch().first);
    const auto step_of = [&](const Number& value, const Number& extreme, const Val<i32>& earlier) {
      return select(op.replaces(value, extreme), own, earlier);
    };
    steps = elementwise(step_of, values, extremes, steps);
    extremes = elementwise(op, extremes, values);
  });
  const WorkingBlock best = extremes.reduce(tile.axis(), op);
  const auto if_best = [&](const Number& own, const Number& top, const Val<i32>& position) {
    return select(op.replaces(top, own), std::numeric_limits<i32>::max(), position);
  };
  const Block<i32> positions =
      elementwise(if_best, extremes, best, steps + tile.positions()).min(tile.axis());
  if (!config.is_last) {
    tile.store(pass.values, tile.chunk(), best);
  }
  const Val<Index> count = tile.count();
  const auto store = [&](const Val<Index>& segment, const Val<i32>& in_chunk) {
    if_(segment < count, [&] {
      const Val<Index> position = tile.stretch().first + in_chunk;
      pass.aux_out.store_index(
          tile.start(pass.aux_out, segment) + tile.chunk(),
          config.reads_aux ? pass.aux_in.load_index(tile.start(pass.aux_in, segment) + position)
                           : position);
    });
  };
  elementwise(store, tile.segments(), positions);
}

void launch_pass(const detail::Queue& queue, PassConfig config, const AnyTensor& x,
                 const AnyTensor& aux_in, const AnyTensor& values, const AnyTensor& aux_out,
                 Index divisor) {
  if (config.op.kind == Operator::own && x.shape().back() > 0) {
    combine_in_order(queue, x, values, config.op);
    return;
  }
  const auto& reduce = library_kernel(
      "reduce",
      [](Const<PassConfig> own, TensorIn<Any<0>> from, TensorIn<Any<1>> earlier,
         TensorOut<Any<2>> to, TensorOut<Any<3>> aux, Val<Index> count) {
        const Choice<Working> working({own->op.type});
        if (own->op.tracks_position) {
          find_extremes(*own, {from, earlier, to, aux});
        } else {
          reduce_values(*own, {from, earlier, to, aux}, count);
        }
      },
      bool(config.op.record));
  const Target& target = queue.device.target();
  // The position of an extreme depends on no order, so wide blocks may be low ones.
  constexpr Index elements_for_extremes = 2048;
  const Index step = config.op.tracks_position && SegmentTiling::are_adjacent(x)
                         ? elements_for_extremes / sizes_for(target).segments.adjacent_segments
                         : usual_step;
  config.tiling = SegmentTiling::of(x, config.op.type, target, {.step = step});
  reduce.launch(queue, config.tiling.grid(x), config, x, aux_in, values, aux_out, divisor);
}

AnyTensor scratch_for_chunks(const detail::Queue& queue, const AnyTensor& segments, Scalar type,
                             Index for_each = 1) {
  std::vector<Index> shape(segments.shape().begin(), segments.shape().end());
  shape.back() = chunks_of(segments) * for_each;
  return scratch(queue.stream, type, shape);
}

/// Returns `values` as a placeholder if the operator has no auxiliary values.
AnyTensor scratch_for_aux(const detail::Queue& queue, const AnyTensor& segments,
                          const TypedOperator& op, const AnyTensor& values) {
  return op.tracks_position    ? scratch_for_chunks(queue, segments, Scalar::i64)
         : may_leave_range(op) ? scratch_for_chunks(queue, segments, op.type, 2)
                               : values;
}

}  // namespace

/// Where a pass does not use a tensor parameter, it gets another of its tensors as a placeholder.
void reduce_segments(const detail::Queue& queue, AnyTensor x, const AnyTensor& output,
                     const TypedOperator& op, bool divides) {
  const Index length = x.shape().back();
  PassConfig config{.op = op, .is_last = false};
  AnyTensor aux_in = x;
  while (chunks_of(x) > 1) {
    const AnyTensor values = scratch_for_chunks(queue, x, op.type);
    const AnyTensor aux_out = scratch_for_aux(queue, x, op, values);
    launch_pass(queue, config, x, aux_in, values, aux_out, length);
    x = values;
    aux_in = aux_out;
    config.reads_aux = op.tracks_position || may_leave_range(op);
  }
  config.is_last = true;
  config.divides = divides;
  launch_pass(queue, config, x, aux_in, output, output, length);
}

AnyTensor reduce_chunks(const detail::Queue& queue, const AnyTensor& segments,
                        const TypedOperator& op) {
  const AnyTensor values = scratch_for_chunks(queue, segments, op.type);
  launch_pass(queue, {.op = op, .is_last = false}, segments, segments, values,
              scratch_for_aux(queue, segments, op, values), 0);
  return values;
}

}  // namespace kiln::kernels

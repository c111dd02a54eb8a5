// Floats are added as integers, by atomics, into a *slot* for each element of the output.

#include <algorithm>

#include "kernels/checks.hpp"
#include "kernels/elementwise/walk.hpp"
#include "kernels/scatter/fixed_point.hpp"
#include "kernels/strided/matrices.hpp"
#include "kiln/frontend/general_plan.hpp"
#include "kiln/kernels/elementwise.hpp"
#include "kiln/kernels/scatter.hpp"

namespace kiln::kernels {
namespace {

/// Each is a launch with a unit for each element of the input.
enum class Phase : u8 {
  /// For an output much larger than the input: only the slots in use are cleared and finished.
  clear,
  measure,
  add,
  finish,
  /// The only phase for integers.
  add_directly,
};

struct ScatterConfig {
  friend bool operator==(const ScatterConfig&, const ScatterConfig&) = default;
  size_t hash_of_config() const { return size_t(phase); }

  Phase phase = Phase::clear;
  Scalar type = Scalar::f32;
  TeamLayout layout;
  bool has_signs = true;
};

using Sum = Any<2>;

/// A slot's number is its element's flat position in the output.
struct Slots {
  Val<i32> top(const Val<Index>& slot) const { return tops[slot]; }
  Index limbs() const { return FixedPoint::limbs_for(element_type<Working>().scalar); }

  void finish(const Val<Index>& slot, const Val<i32>& own_top) const {
    if_(own_top != 0, [&] {
      std::vector<Val<i64>> own;
      own.reserve(limbs());
      for (Index limb = 0; limb < limbs(); ++limb) {
        own.push_back(sums[slot * limbs() + limb]);
      }
      const Strided to = output;
      const Val<Index> address = to.start(slot, 0);
      to.store(address, {FixedPoint(own_top, bits).added_to(to.load(address, 1)[0], own)});
    });
  }

  /// The top of each slot's terms, or 0 if it has none.
  InOut<i32> tops;
  InOut<i64> sums;
  Val<i32> bits;
  TensorInOut<Sum> output;
};

struct Updates {
  TensorIn<Any<0>> values;
  TensorIn<Any<1>> indices;
  /// Its addresses are the slots that the values would go to, if every index were 0. It is not
  /// read.
  TensorIn<i32> first;
  /// The extent of the indexed axis, and how many slots apart its positions are.
  Val<Index> extent;
  Val<Index> stride;
};

void update(Phase phase, const Slots& slots, const Val<Index>& slot, const Number& value) {
  if (phase == Phase::clear) {
    atomic_store(slots.tops, slot, 0);
    for (Index limb = 0; limb < slots.limbs(); ++limb) {
      atomic_store(slots.sums, slot * slots.limbs() + limb, 0);
    }
  } else if (phase == Phase::measure) {
    const Val<i32> top = FixedPoint::top_of(value);
    if_(atomic_load(slots.tops, slot) < top, [&] { atomic_max(slots.tops, slot, top); });
  } else if (phase == Phase::add) {
    for (Index limb = 0;
         const Val<i64>& part : FixedPoint(slots.top(slot), slots.bits).limbs_of(value)) {
      atomic_add(slots.sums, slot * slots.limbs() + limb++, part);
    }
  } else if (phase == Phase::finish) {
    // Only the first unit to come gets the top.
    slots.finish(slot, atomic_exchange(slots.tops, slot, 0));
  } else {
    atomic_add(slots.output.storage(), Strided(slots.output).start(slot, 0), cast<Sum>(value));
  }
}

void scatter(const ScatterConfig& config, const Updates& updates, const Slots& slots) {
  const Choice<Working> working({config.type});
  walk(config.layout, updates.values, [&](const Val<Index>& row, const Val<Index>& position) {
    const auto address = [&](const Strided& tensor) {
      return tensor.start(row, 1) + position * tensor.stride(-1);
    };
    const Val<Index> given = Strided(updates.indices).load_index(address(updates.indices));
    const Val<Index> index =
        config.has_signs ? select(given < 0, given + updates.extent, given) : given;
    const Val<bool> is_there = cast<u64>(index) < cast<u64>(updates.extent);
    if (config.phase == Phase::measure || config.phase == Phase::add_directly) {
      assert_(is_there, "scatter_add's indices must be within their axis");
    }
    const Number value = Strided(updates.values).load(address(updates.values), 1)[0];
    if_(is_there, [&] {
      update(config.phase, slots, address(updates.first) + index * updates.stride, value);
    });
  });
}

void launch_phases(const detail::Queue& queue, const AnyTensor& x, int axis,
                   const AnyTensor& indices, const AnyTensor& output) {
  const Target& target = queue.device.target();
  const bool has_floats = is_real(type_of(x));
  const Scalar type =
      has_floats && type_of(x) == Scalar::f64 ? Scalar::f64 : widened(type_of(output));
  const Index count = std::transform_reduce(
      output.shape().begin(), output.shape().end(), Index{1}, std::multiplies(),
      [](Index extent) { return std::max<Index>(extent, 1); });
  const Buffer<i32> tops = queue.stream.empty<i32>(count);
  const Buffer<i64> sums =
      queue.stream.empty<i64>(has_floats ? count * FixedPoint::limbs_for(type) : 1);
  const i32 bits = FixedPoint::bits_for(x.shape()[axis]);
  const AnyTensor flat =
      viewed(output, with_rank_kept(merged(axes_of({output})), output.shape().size()), 0);

  Dimensions axes = axes_of({x, indices});
  Index stride = 1;
  for (size_t i = axes.size(); i-- > 0; stride *= std::max<Index>(output.shape()[i], 1)) {
    axes[i].strides[2] = stride;
  }
  const Index indexed = std::exchange(axes[axis].strides[2], 0);
  axes = merged_for(axes, 0);
  const AnyTensor first = viewed(AnyTensor(tops, {count}), axes, 2);
  const auto& each_update =
      library_kernel("scatter_add", [](Const<ScatterConfig> own, const Updates& updates,
                                       const Slots& slots) { scatter(*own, updates, slots); });
  const auto launch = [&](Phase phase) {
    const ScatterConfig config = {phase, type, walking_layout(axes, 1, target),
                                  is_signed_integer(type_of(indices))};
    each_update.launch(
        queue, walking_grid(config.layout, axes, target), config,
        {viewed(x, axes, 0), viewed(indices, axes, 1), first, output.shape()[axis], indexed},
        {tops, sums, bits, flat});
  };
  if (!has_floats) {
    launch(Phase::add_directly);
    return;
  }
  constexpr Index sparse_share = 16;
  if (x.size() < output.size() / sparse_share && !detail::plans_for_any_size()) {
    std::ranges::for_each(std::array{Phase::clear, Phase::measure, Phase::add, Phase::finish},
                          launch);
    return;
  }
  queue.stream.fill(tops, 0);
  queue.stream.fill(sums, 0);
  launch(Phase::measure);
  launch(Phase::add);
  const auto& each_slot =
      library_kernel("finish_slots", [](Const<Scalar> own, const Slots& slots, Val<Index> end) {
        const Choice<Working> working({*own});
        if_(absolute_pos() < end, [&] { slots.finish(absolute_pos(), slots.top(absolute_pos())); });
      });
  each_slot.launch(queue, TeamLayout().grid(count, target), type, {tops, sums, bits, flat},
                   output.size());
}

}  // namespace

void scatter_add(const detail::Queue& queue, const AnyTensor& x, int axis, const AnyTensor& indices,
                 const AnyTensor& output) {
  const Call call("scatter_add", queue, output);
  call.reads(x);
  call.reads(indices);
  const Scalar type = type_of(output);
  call.require(
      is_real(type) ? is_real(type_of(x)) : is_whole_number(type) && type_of(x) < Scalar::f32, x,
      "floats of 16 bits or more on both sides, or integers");
  call.require(is_whole_number(type_of(indices)), indices, "indices that are integers");
  axis = call.axis_of(x, axis);
  std::vector<Index> shape = shape_of(x);
  call.require(shape[axis] < Index{1} << 31, x, "an axis of fewer than 2^31 elements");
  const auto fits = [](Index own, Index wanted) { return own == wanted || own == 1; };
  call.require(
      indices.shape().size() <= shape.size() &&
          std::equal(indices.shape().rbegin(), indices.shape().rend(), shape.rbegin(), fits),
      indices, "indices that broadcast to the shape of " + described(x));
  shape[axis] = 0;
  call.require(std::ranges::equal(shape, output.shape(), std::less_equal()), x,
               "an input of its output's rank, that is no larger on the other axes");
  if (x.size() == 0) {
    return;
  }
  // Atomics take 32 bits or more.
  const bool widens = is_whole_number(type) && type != widened(type);
  const AnyTensor sums = widens ? scratch(queue.stream, widened(type), shape_of(output)) : output;
  if (widens) {
    convert(queue, output, sums);
  }
  detail::with_general_plan(
      queue, [&] { launch_phases(queue, x, axis, indices.broadcast(shape_of(x)), sums); });
  if (widens) {
    convert(queue, sums, output);
  }
}

}  // namespace kiln::kernels

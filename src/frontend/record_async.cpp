// Records async copies, split barriers and TMA boxes, with their checks.
//
// A failed check never skips what a barrier waits for, since the kernel would then not end.

#include "core/format.hpp"
#include "frontend/recorder.hpp"
#include "ir/fragments/fragments.hpp"
#include "kiln/frontend/async.hpp"
#include "kiln/frontend/topology.hpp"
#include "runtime/memory/memory.hpp"

namespace kiln {

std::optional<Refusal> validate_boxes(const AnyTensor& tensor, Box box, bool stores) {
  const size_t size = size_of(tensor.storage().element_type());
  const detail::BufferRange range = detail::BufferAccess::range(tensor.storage());
  BoxedLayout layout{(range.memory != nullptr ? range.address() : 0) + tensor.offset() * size,
                     tensor.shape().size()};
  std::optional<std::string> reason = check_box(box, size);
  if (layout.rank < 2 || layout.rank > max_box_rank) {
    reason = format("it has {} axes, and needs 2 to {}", layout.rank, max_box_rank);
  } else if (tensor.strides().back() != 1) {
    reason = format("its last axis has a stride of {}, and needs 1", tensor.strides().back());
  } else if (!reason) {
    std::ranges::copy(tensor.shape(), layout.extents.begin());
    std::ranges::copy(tensor.strides(), layout.strides.begin());
    reason = check_layout(layout, size, stores);
  }
  return reason ? std::optional(Refusal{format("a tensor cannot be moved in boxes: {}.", *reason)})
                : std::nullopt;
}

}  // namespace kiln

namespace kiln::detail::record {
namespace {

using ir::Op;
using ir::Value;

Value is_multiple(ir::Builder& b, Value number, size_t power_of_two) {
  return b.make(Op::eq, {b.both(number, b.index(power_of_two - 1)), b.index(0)});
}

}  // namespace

void copy_async(const Place& to, Handle from, Handle index, std::optional<Handle> lanes) {
  KILN_TRANSCRIBE(copy_async, to, from, index, lanes)
  Recorder& recorder = Recorder::at(to.where);
  ir::Builder b = recorder.folding_builder();
  const Value array = recorder.value(to.reference);
  const Value piece = recorder.value(index);
  const Value whole = b.index(b.type(array).width);
  Value source = recorder.value(from);
  Value count = whole;
  Value is_there;
  if (lanes) {
    count = b.make(Op::max, {b.make(Op::min, {recorder.value(*lanes), whole}), b.index(0)});
    const Value end = b.make(Op::add, {b.make(Op::mul, {piece, whole}), count});
    const Value reads = b.make(Op::lt, {b.index(0), count});
    is_there = recorder.options().checked
                   ? recorder.checked(FaultKind::read, source, b.make(Op::sub, {end, b.index(1)}),
                                      {}, reads)
                   : b.boolean(true);
  } else {
    is_there = recorder.checked(FaultKind::read, source, piece);
    const ir::Type lane = ir::Type(b.type(source).scalar).in(b.type(source).space);
    source = b.make(Op::reinterpret, lane, {source});
  }
  const Value at = recorder.value(to.index);
  count = b.select(is_there, count, b.index(0));
  recorder.add_where(recorder.checked(FaultKind::write, array, at), Op::copy_async,
                     {array, at, source, piece, count});
}

void copy_slice_async(Handle to, Handle from, bool is_shared_by_cube, Where where) {
  KILN_TRANSCRIBE(copy_slice_async, to, from, is_shared_by_cube, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder b = recorder.builder();
  const Handle first = recorder.remember(is_shared_by_cube ? b.make(Op::unit_pos, {}) : b.index(0));
  const Handle step =
      recorder.remember(b.index(is_shared_by_cube ? recorder.function().cube_dim() : 1));
  const Handle end = recorder.remember(b.make(Op::length, {recorder.value(from)}));
  const Handle index = open_range(first, end, step, where).index;
  copy_async({to, index, where}, from, index, {});
  close_block(where);
}

void commit_copies(Where where) {
  KILN_TRANSCRIBE(commit_copies, where)
  Recorder::at(where).add(Op::commit_copies, {}, {});
}

void wait_copies(int pending, Where where) {
  KILN_TRANSCRIBE(wait_copies, pending, where)
  Recorder::at(where).add(Op::wait_copies, {}, {}, ir::Number{u64(pending)});
}

void wait_stores(Where where) {
  KILN_TRANSCRIBE(wait_stores, where)
  Recorder::at(where).add(Op::wait_stores, {}, {});
}

Handle swizzled(Handle index, TypePattern type, Swizzle swizzle, Where where) {
  KILN_TRANSCRIBE(swizzled, index, type, swizzle, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder b = recorder.folding_builder();
  const size_t size = size_of(recorder.resolve(type).element());
  if (swizzle != Swizzle::none && (size > 16 || type.struct_bytes != 0)) {
    recorder.fail("a swizzle moves numbers, and lines of up to 16 bytes.");
  }
  return recorder.remember(ir::swizzled(b, recorder.value(index), size, swizzle));
}

Handle new_barriers(BarrierLevel level, Index count, std::optional<u32> arrivals, Where where) {
  KILN_TRANSCRIBE(new_barriers, level, count, arrivals, where)
  Recorder& recorder = Recorder::at(where);
  const u32 units = recorder.function().cube_dim();
  const bool is_own = level == BarrierLevel::unit;
  const u32 taken = arrivals.value_or(is_own ? 1 : units);
  if (recorder.blocks().size() != 1) {
    recorder.fail("barriers must be made outside any branch or loop.");
  }
  if (count < 1 || count > 256 || taken < 1 || taken >= 1 << 20) {
    recorder.fail(format("there cannot be {} barriers of {} arrivals each.", count, taken));
  }
  ir::Builder b = recorder.folding_builder();
  const Value array = recorder.allocator().array(Scalar::u64, ir::Space::shared,
                                                 count * (is_own ? units : 1), recorder.location());
  const Value unit = b.make(Op::unit_pos, {});
  const auto make_all = [&](ir::Builder& inside) {
    for (Index i = 0; i < count; ++i) {
      const Value index =
          is_own ? inside.make(Op::add, {unit, b.index(Wide(i) * units)}) : b.index(i);
      inside.add(Op::barrier_init, {array, index, b.index(taken)});
    }
  };
  if (is_own) {
    make_all(b);
  } else {
    b.when(b.make(Op::eq, {unit, b.index(0)}), make_all);
    sync_cluster(where);
  }
  return recorder.remember(array);
}

Place barrier_at(Handle barriers, BarrierLevel level, const IndexOperand& index) {
  KILN_TRANSCRIBE(barrier_at, barriers, level, index)
  Recorder& recorder = Recorder::at(index.where);
  ir::Builder b = recorder.folding_builder();
  const Value array = recorder.value(barriers);
  const u32 copies = level == BarrierLevel::unit ? recorder.function().cube_dim() : 1;
  const Value count =
      b.index(recorder.function().definition(array)->as<ir::Allocation>().length / copies);
  const Value wanted = recorder.value(index.handle);
  Value chosen =
      b.select(recorder.checked(FaultKind::update, array, wanted, count), wanted, b.index(0));
  if (level == BarrierLevel::unit) {
    const Value row = b.make(Op::mul, {chosen, b.index(copies)});
    chosen = b.make(Op::add, {row, b.make(Op::unit_pos, {})});
  }
  return {barriers, recorder.remember(chosen), index.where};
}

void arrive(const Place& barrier, std::optional<Handle> bytes, bool after_copies, Where where) {
  KILN_TRANSCRIBE(arrive, barrier, bytes, after_copies, where)
  Recorder& recorder = Recorder::at(where);
  const Value array = recorder.value(barrier.reference);
  const Value index = recorder.value(barrier.index);
  if (after_copies) {
    recorder.add(Op::barrier_track, {array, index}, {});
  }
  recorder.add(Op::barrier_arrive,
               {array, index, bytes ? recorder.value(*bytes) : recorder.builder().index(0)}, {});
}

void arrive_in(const Place& barrier, Handle cube, Where where) {
  KILN_TRANSCRIBE(arrive_in, barrier, cube, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder b = recorder.folding_builder();
  const u32 cubes = recorder.function().cluster_dim;
  const Value wanted = recorder.value(cube);
  const Value is_there = recorder.checked_condition(
      b.make(Op::lt, {b.cast(wanted, Scalar::u64), b.integer(Scalar::u64, cubes)}),
      "an arrival goes to a cube of its own cluster");
  recorder.add(cubes > 1 ? Op::barrier_signal : Op::barrier_arrive,
               {recorder.value(barrier.reference), recorder.value(barrier.index),
                cubes > 1 ? b.select(is_there, wanted, b.index(0)) : b.index(0)},
               {});
}

void wait(const Place& barrier, BarrierLevel level, Handle phase, Where where) {
  KILN_TRANSCRIBE(wait, barrier, level, phase, where)
  Recorder& recorder = Recorder::at(where);
  ir::Builder b = recorder.folding_builder();
  const Value is_odd = b.negate(is_multiple(b, recorder.value(phase), 2));
  b.add(Op::barrier_wait,
        {recorder.value(barrier.reference), recorder.value(barrier.index), is_odd}, {},
        level == BarrierLevel::unit     ? Scope::unit
        : level == BarrierLevel::planes ? Scope::plane
                                        : Scope::cube);
}

void move_box(const Place& shared, Handle tensor, std::span<const IndexOperand> start, Box box,
              const Place* barrier, bool for_cluster) {
  KILN_TRANSCRIBE(move_box, shared, tensor, start, box, barrier, for_cluster)
  Recorder& recorder = Recorder::at(shared.where);
  ir::Builder b = recorder.folding_builder();
  const Recorder::TensorLayout& layout = recorder.tensor(tensor);
  const Value array = recorder.value(shared.reference);
  const size_t size = size_of(b.type(array).element());
  if (start.size() != layout.axes.size()) {
    recorder.fail(format("{} is given {} indices.", layout.subject(), start.size()));
  }
  if (const auto problem = check_box(box, size)) {
    recorder.fail(*problem + ".");
  }
  const Index count = Index{box.rows} * box.columns;
  const auto length = recorder.function().integer(b.make(Op::length, {array}));
  if (length && *length < count) {
    recorder.fail(format("a box of {} elements does not fit an array of {}.", count, i64(*length)));
  }

  Value at = recorder.value(shared.index);
  const u32 alignment = box_alignment(box.swizzle);
  const Value is_aligned = recorder.checked_condition(
      is_multiple(b, at, alignment / size),
      format("a box starts at a multiple of {} bytes of its array", alignment));
  const FaultKind kind = barrier != nullptr ? FaultKind::write : FaultKind::read;
  const Value starts_inside = recorder.checked(kind, array, at, {}, is_aligned);
  const Value last = b.make(Op::add, {at, b.index(count - 1)});
  at = b.select(recorder.checked(kind, array, last, {}, starts_inside), at, b.index(0));

  ir::Values operands = barrier != nullptr
                            ? ir::Values{array,
                                         at,
                                         recorder.value(tensor),
                                         recorder.value(barrier->reference),
                                         recorder.value(barrier->index),
                                         layout.offset}
                            : ir::Values{recorder.value(tensor), array, at, layout.offset};
  for (const IndexOperand& each : start) {
    const Value position = recorder.value(each.handle);
    Value is_fine = b.boolean(true);
    if (&each == &start.back()) {
      is_fine = recorder.checked_condition(is_multiple(b, position, 16 / size),
                                           "a box starts at a multiple of 16 bytes of its row");
    }
    if (barrier == nullptr) {
      is_fine = b.both(is_fine, recorder.checked_condition(b.make(Op::le, {b.index(0), position}),
                                                           "a stored box has no negative start"));
    }
    // After a failed check the TMA box starts beyond any tensor, so it touches none of this one.
    operands.push_back(b.select(is_fine, position, b.index(Wide{1} << 31)));
  }
  for (const auto part : {&Recorder::TensorAxis::extent, &Recorder::TensorAxis::stride}) {
    std::ranges::transform(layout.axes, std::back_inserter(operands), part);
  }
  const bool spreads = for_cluster && recorder.function().cluster_dim > 1;
  recorder.add(barrier != nullptr ? Op::load_box : Op::store_box, operands, {},
               ir::BoxTransfer{box, spreads});
}

}  // namespace kiln::detail::record

// Prefetches on a CPU, but for those of a product's factors. Memory would be idle while a block in
// the cache is worked on, and the hardware's prefetchers lose a stream at each new row or page.

#include "ir/blocks/vectors/vector_lowering.hpp"

namespace kiln::ir::blocks {
namespace {

/// Loads that are so many bytes ahead hide the memory's latency.
constexpr Index distance = 4096;
/// What is prefetched further ahead than this may be evicted before its use.
constexpr Index farthest = Index{64} * 1024;

Index bytes_of(const Function& kernel, const Inst& access) {
  return Index(BlockAccess(kernel, access).shape.count()) *
         Index(size_of(kernel.type(access.operands[0]).element()));
}

bool touches(const Inst& inst, Value tensor) {
  return (inst.op == Op::load_block || inst.op == Op::store_block) && inst.operands[0] == tensor;
}

}  // namespace

/// It is the costliest one of the load's shape.
const Inst* VectorLowering::prefetcher_of(const Inst& load) const {
  if (load.op != Op::load_block || plan_.is_only_factor(load.result()) || is_tall(load) ||
      (load.parent() != nullptr && !plan_.is_predictable(load))) {
    return nullptr;
  }
  const Inst* best = nullptr;
  for (const Inst& inst : load.region()->insts) {
    if (inst.op == Op::map && !inst.results.empty() && plan_.is_stored(inst.result()) &&
        sides(inst.result()) == sides(load.result()) &&
        (best == nullptr || size_of_function(inst) >= size_of_function(*best))) {
      best = &inst;
    }
  }
  return best != nullptr && load.result() < best->result() ? best : nullptr;
}

std::vector<const Inst*> VectorLowering::loads_to_prefetch(const Inst& stored) const {
  std::vector<const Inst*> loads;
  for (const Inst& inst : stored.region()->insts) {
    if (stored.op == Op::map && prefetcher_of(inst) == &stored) {
      loads.push_back(&inst);
    }
  }
  return loads;
}

bool VectorLowering::is_tall(const Inst& access) const {
  const auto density = plan_.density(access);
  const Point shape = sides_of(BlockAccess(source_, access).shape);
  return !has_products_ && density && density->axis >= row_axis &&
         bytes_of(source_, access) >= 4 * distance && shape.at(transposing.at(density->axis)) >= 8;
}

bool VectorLowering::is_later_pass(const Inst& access) const {
  const Inst& loop = *access.parent();
  bool is_before = true;
  return contains(source_.body, [&](const Inst& inst) {
    is_before &= &inst != &loop;
    return is_before && touches(inst, access.operands[0]) && plan_.is_predictable(inst) &&
           inst.parent()->start() == loop.start();
  });
}

TensorBlock VectorLowering::in_next_cube_of(const Inst& access) {
  return {
      {source_, access}, plan_.density(access), [&](Value number) { return in_next_cube(number); }};
}

TensorBlock VectorLowering::trips_ahead(const Inst& access) {
  // A product's small loads, such as of scales, keep pace with its large ones.
  const Index most_trips = has_products_ ? 8 : 32;
  const Inst& loop = *access.parent();
  const Value index = lowered(loop.index());
  const Scalar type = b_.type(index).scalar;
  const Value trips =
      b_.integer(type, std::clamp<Index>(distance / bytes_of(source_, access), 1, most_trips));
  TensorBlock block = tensor_on_trip(
      access, b_.make(Op::add, {index, b_.make(Op::mul, {trips, b_.cast(loop.step(), type)})}));
  // Beyond the tensor's end, it guesses that the next cube starts over.
  const std::span<const Value> start = BlockAccess(source_, access).start;
  const auto moves = [&](Value position) { return source_.is_defined_in(position, loop); };
  if (std::ranges::count_if(start, moves) == 1) {
    const size_t axis = std::ranges::find_if(start, moves) - start.begin();
    const Value beyond = b_.make(Op::sub, {block.start[axis], block.extents[axis]});
    const Value wraps = b_.make(Op::le, {b_.index(0), beyond});
    for (size_t i = 0; i < block.start.size(); ++i) {
      block.start[i] =
          b_.select(wraps, i == axis ? beyond : in_next_cube(start[i]), block.start[i]);
    }
  }
  return block;
}

TensorBlock VectorLowering::ahead_of(const Inst& access) {
  if (access.parent() == nullptr) {
    return in_next_cube_of(access);
  }
  TensorBlock block = trips_ahead(access);
  if (!is_later_pass(access)) {
    return block;
  }
  // The cache has this cube's part, unless that is long.
  const Inst& loop = *access.parent();
  const auto wide = [&](Value bound) { return b_.cast(lowered(bound), Scalar::i64); };
  const Index longest = farthest / bytes_of(source_, access) * Index(*source_.integer(loop.step()));
  const Value fits = b_.make(
      Op::le, {b_.make(Op::sub, {wide(loop.end()), wide(loop.start())}), b_.index(longest)});
  const TensorBlock next = in_next_cube_of(access);
  for (size_t i = 0; i < block.start.size(); ++i) {
    block.start[i] = b_.select(fits, next.start[i], block.start[i]);
  }
  return block;
}

void VectorLowering::prefetch(const TensorBlock& block, const Sites& sites) {
  const size_t axis = block.density.axis;
  const Index line = target_.cache_line_bytes / Index(size_of({b_.type(block.tensor).scalar}));
  // The lanes must lie along the runs.
  if (sites.base.at(axis).multiple != 1) {
    return;
  }
  for (const Point& point : sites.points) {
    if ((point.at(axis) - sites.points[0].at(axis)) % line == 0) {
      b_.add(Op::prefetch, {block.tensor, block.index(b_, sites, point, 1)});
    }
  }
}

void VectorLowering::accessed(const Inst& access, const Sites& sites) {
  const auto density = plan_.density(access);
  if (has_products_ || !density || !inside_.contains(&access)) {
    return;
  }
  if (is_tall(access)) {
    const size_t across = transposing.at(density->axis);
    const TensorBlock block = tensor_of(access);
    const Index run = bytes_of(source_, access) / block.sides.at(across);
    prefetch(block, sites.shifted(across, std::max<Index>(distance / run, 1)));
    return;
  }
  const auto loads_too = [&](const Inst& inst) {
    return inst.op == Op::load_block && touches(inst, access.operands[0]);
  };
  if (plan_.is_predictable(access) && prefetcher_of(access) == nullptr &&
      (access.op == Op::load_block || std::ranges::none_of(access.region()->insts, loads_too))) {
    prefetch(ahead_of(access), sites);
  }
}

}  // namespace kiln::ir::blocks

#include "backends/cpu/lockstep/plane_loops.hpp"

#include "ir/analyses/reference.hpp"
#include "ir/checks/legality.hpp"

namespace kiln::cpu {

using namespace ir;

PlaneLoops::PlaneLoops(Function& kernel, const Target& target, const Uniformity& lanes)
    : kernel_(kernel),
      plane_dim_(target.plane_dim),
      plane_count_((kernel.cube_dim() + plane_dim_ - 1) / plane_dim_),
      lanes_(lanes),
      scratch_bytes_((placed_bytes(kernel, Space::scratch) + 63) / 64 * 64),
      has_reports_(!kernel.fault_sites.empty()) {}

Builder PlaneLoops::end_of(const Loop& loop, const Builder& model) const {
  return model.before(loop.loop->body().terminator());
}

Builder PlaneLoops::inside(Builder& cube) {
  if (open_ == nullptr) {
    if (has_reports_) {
      cube.add(Op::start_phase, {});
    }
    open_ = &loops_.emplace_back(Loop{&cube.repeat(plane_count_), {}});
  }
  return end_of(*open_, cube);
}

Builder PlaneLoops::outside(Builder& cube) const {
  return open_ != nullptr ? cube.before(*open_->loop) : cube;
}

bool PlaneLoops::defer(InstList& from, InstList::iterator inst) {
  constexpr size_t max_cost = 16;
  const auto is_cheap = [&](Value value) {
    return !is_float(kernel_.type(value).scalar) && !kernel_.type(value).is_line();
  };
  // A division is cheap only as a scalar.
  const bool divides = inst->op == Op::div || inst->op == Op::rem;
  if (!is_pure(inst->op) || !is_cheap(inst->result()) ||
      (divides && !(lanes_.of(inst->result()).stride && kernel_.is_constant(inst->operands[1])))) {
    return false;
  }
  size_t cost = 1;
  for (const Value operand : inst->operands) {
    const size_t own = homes_.at(operand).cost;
    cost += own == 0 && !is_ready_for_cube(operand) ? max_cost : own;
  }
  if (cost > max_cost) {
    return false;
  }
  homes_[inst->result()].cost = cost;
  deferred_.splice(deferred_.end(), from, inst, std::next(inst));
  return true;
}

bool PlaneLoops::is_cube_uniform(Value value) const {
  return lanes_.of(value).scope >= Scope::cube;
}

Value PlaneLoops::add_scratch(Builder& cube, Type element, u64 count) {
  const Value array = cube.declare(Op::array, Type(element.element()).in(Space::scratch),
                                   Allocation{count, scratch_bytes_});
  scratch_bytes_ += (array_bytes(kernel_, *kernel_.definition(array)) + 63) / 64 * 64;
  return array;
}

void PlaneLoops::define_stored(Builder& cube, Value value) {
  // A value with a stride keeps only its first lane.
  const u64 count = u64{plane_count_} * (lanes_.of(value).is_affine() ? 1 : plane_dim_);
  homes_[value].storage = is_cube_uniform(value) ? cube.variable(kernel_.type(value))
                                                 : add_scratch(cube, kernel_.type(value), count);
}

Value PlaneLoops::storage_of(Builder& cube, Value value) {
  if (!homes_[value].storage) {
    define_stored(cube, value);
    const Loop& source = *homes_[value].loop;
    store(end_of(source, cube), source.loop->index(), value, value);
  }
  return homes_[value].storage;
}

Value PlaneLoops::by_lane(Builder& b, Value row) const {
  return b.make(Op::add, {b.make(Op::mul, {row, b.index(plane_dim_)}), b.make(Op::lane_pos, {})});
}

Value PlaneLoops::slot_index(Builder& b, Value plane, Value value) const {
  return lanes_.of(value).is_affine() ? plane : by_lane(b, plane);
}

Value PlaneLoops::lane_offsets(Builder& b, Value value) const {
  const Variation variation = lanes_.of(value);
  if (!variation.is_affine() || variation.is_uniform()) {
    return {};
  }
  const Type type = kernel_.type(value);
  return b.make(
      Op::mul, {b.cast(b.make(Op::lane_pos, {}), type.scalar), b.integer(type, *variation.stride)});
}

void PlaneLoops::store(Builder b, Value plane, Value home, Value value) {
  const Value storage = homes_[home].storage;
  if (is_cube_uniform(home)) {
    b.set(storage, value);
    return;
  }
  if (const Value offsets = lane_offsets(b, home)) {
    value = b.make(Op::sub, {value, offsets});
  }
  b.add(Op::store, {storage, slot_index(b, plane, home), value, b.boolean(true)}, {},
        MemoryAccess{size_of(kernel_.type(home).element())});
}

void PlaneLoops::assign(Builder& cube, const Values& targets, const Values& values) {
  std::vector<size_t> in_variables;
  std::vector<std::pair<Value, Value>> in_scratch;
  for (size_t i = 0; i < targets.size(); ++i) {
    if (is_cube_uniform(targets[i])) {
      in_variables.push_back(i);
    } else if (targets[i] != values[i]) {
      in_scratch.emplace_back(targets[i], for_plane(cube, values[i]));
    }
  }
  for (const auto& [target, value] : in_scratch) {
    const Builder b = inside(cube);
    store(b, plane(), target, value);
  }
  close();
  Values fetched;
  fetched.reserve(in_variables.size());
  for (const size_t i : in_variables) {
    fetched.push_back(for_cube(cube, values[i]));
  }
  for (size_t i = 0; i < fetched.size(); ++i) {
    cube.set(homes_[targets[in_variables[i]]].storage, fetched[i]);
  }
}

bool PlaneLoops::is_ready_for_cube(Value value) const {
  const Home home = homes_.at(value);
  return is_cube_uniform(value) && home.cost == 0 && (home.loop == nullptr || home.loop != open_);
}

Value PlaneLoops::for_cube(Builder& cube, Value value) {
  const Home home = homes_.at(value);
  if (home.loop == nullptr && !home.storage) {
    return value;
  }
  return outside(cube).get(storage_of(cube, value));
}

Value PlaneLoops::for_plane(Builder& cube, Value value) {
  inside(cube);
  if (homes_.at(value).loop == open_) {
    return value;
  }
  if (!open_->fetched.contains(value)) {
    const Value fetched = fetch(cube, value);
    open_->fetched[value] = fetched;
  }
  return open_->fetched[value];
}

Value PlaneLoops::fetch(Builder& cube, Value value) {
  if (is_ready_for_cube(value)) {
    return for_cube(cube, value);
  }
  Builder b = inside(cube);
  if (homes_.at(value).cost == 0) {
    const Type type = kernel_.type(value);
    const Values address = {storage_of(cube, value), slot_index(b, plane(), value),
                            b.boolean(true)};
    const Value loaded = b.make(Op::load, type, address, MemoryAccess{size_of(type.element())});
    const Value offsets = lane_offsets(b, value);
    return offsets ? b.make(Op::add, {loaded, offsets}) : loaded;
  }
  const Inst& inst = *kernel_.definition(value);
  b.location = inst.location;
  if (inst.op == Op::unit_pos) {
    return by_lane(b, plane());
  }
  Values operands;
  for (const Value operand : inst.operands) {
    operands.push_back(for_plane(cube, operand));
  }
  return b.make(inst.op, kernel_.type(value), operands, inst.attribute);
}

}  // namespace kiln::cpu

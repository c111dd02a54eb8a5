#include "frontend/kernel_state.hpp"
#include "fuzz/generator.hpp"

namespace fuzz {
namespace {

namespace record = detail::record;
using detail::Handle;

constexpr ElementType index_type = {Scalar::i64};
constexpr ElementType word = {Scalar::u64};
constexpr ElementType truth = {Scalar::boolean};
constexpr ElementType local_type = {Scalar::i32};
constexpr Index local_size = 4;

}  // namespace

Sample generate(u64 seed) {
  constexpr std::array<std::array<u32, 3>, 8> cubes = {
      {{1, 1, 1}, {3, 1, 1}, {8, 1, 1}, {32, 1, 1}, {37, 1, 1}, {64, 1, 1}, {5, 3, 2}, {32, 3, 1}}};
  std::mt19937_64 dice(seed);
  const bool is_portable = dice() % 2 == 0;
  const auto body = [=](In<u64>, InOut<u64>, InOut<i32>, InOut<u64>, Val<i64>) {
    Generator(seed, is_portable).record_body();
  };
  const std::array<detail::ArgumentFacts, 5> facts = {
      {{word, 16}, {word, 16}, {{Scalar::i32}, 16}, {word, 16}, {index_type}}};
  const Target target = Target::named("sm_80");
  const auto kernel = compose_kernel("random", body, {.checked = dice() % 2 == 0});
  ir::Function recorded = kernel.state().record(
      {&target, cubes.at(dice() % cubes.size()), dice() % 4 != 0, dice() % 4 != 0, {}, facts});
  // Operations across a cube read the plane's width. At any other they still have one result.
  recorded.target.clear();
  for (ir::Function& function : recorded.functions) {
    function.target.clear();
  }
  return {std::move(recorded), Index(1 + dice() % 3), is_portable};
}

void Generator::record_body() {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    parameters_.at(i) = record::parameter(i);
  }
  own_ = record::slice(parameters_.at(1), pattern_of(word), (absolute_pos() * own_words).handle(),
                       number(own_words), {});
  checksum_ = record::new_variable(number(0, word), {});
  make_local_array();
  statements_left_ = int(one_in(10) ? 6 + below(20) : 1 + below(7));
  while (statements_left_ > 0) {
    statement(3, true);
  }
  may_exit_ = true;
  statements_left_ = 2;
  block(2, false);
  for (const Name& name : names_) {
    mix(name);
  }
  finish();
}

void Generator::make_local_array() {
  local_ = record::new_array(false, pattern_of(local_type), local_size, {});
  for (Index i = 0; i < local_size; ++i) {
    record::store({local_, number(i), {}}, leaf(local_type));
  }
}

void Generator::finish() {
  const detail::Place first{own_, number(0), {}};
  record::store(first, op("xor", {record::load(first), as(checksum_, word)}, word));
}

/// Makes the result depend on every bit of a value.
void Generator::mix(const Name& name) {
  const Handle whole = without_nan(as(name.handle, name.type), name.type);
  Handle sum = as(checksum_, word);
  for (int i = 0; i < name.type.width; ++i) {
    Handle lane = name.type.width == 1 ? whole : record::lane(whole, i);
    if (is_float(name.type.scalar)) {
      lane = op("bit_cast", {lane}, {integer_type(bit_width(name.type.scalar), false)});
    }
    sum = op("add", {op("mul", {sum, number(33, word)}, word), as(lane, word)}, word);
  }
  record::assign(checksum_, sum, {});
}

void Generator::block(int depth, bool is_together) {
  const size_t outer = names_.size();
  for (u64 count = 1 + below(4); count > 0; --count) {
    statement(depth, is_together);
  }
  for (; names_.size() > outer; names_.pop_back()) {
    if (!one_in(4)) {
      mix(names_.back());
    }
    if (names_.back().handle.is_variable) {
      record::release_variable(names_.back().handle);
    }
  }
}

void Generator::statement(int depth, bool is_together) {
  const bool may_nest = --statements_left_ > 0 && depth > 0;
  const u64 kind = below(17);
  if (kind == 14 && depth > 0) {
    call_function(depth - 1);
  } else if (kind == 15) {
    use_views();
  } else if (kind == 16 && one_in(2)) {
    use_structs(is_together);
  } else if (kind < 2 && may_nest) {
    branch(depth - 1, is_together);
  } else if (kind < 4 && may_nest) {
    loop(depth - 1, is_together);
  } else if (kind < 6 && (!loops_.empty() || may_exit_ || one_in(8))) {
    jump(is_together);
  } else if (kind == 6 || kind == 7) {
    memory();
  } else if ((kind == 8 || kind == 9) && is_together) {
    collective();
  } else if (const Name name = names_.empty() ? Name() : names_[below(names_.size())];
             name.handle.is_variable) {
    record::assign(name.handle, value(name.type, 3), {});
  } else {
    const ElementType type = any_type();
    const Handle first = value(type, 3);
    names_.push_back({one_in(2) ? record::new_variable(first, {}) : first, type});
  }
}

void Generator::branch(int depth, bool is_together) {
  is_together = is_together && one_in(2);
  const Handle selector = is_together ? common_index_below(4) : index_below(4, 2);
  Handle construct;
  if (one_in(4)) {
    const ElementType type = {pick({Scalar::u8, Scalar::i32, Scalar::i64})};
    construct = record::begin_switch(as(selector, type), {});
    for (const i64 label : {0, 2}) {
      const std::array labels = {number(label, type), number(label + 1, type)};
      record::open_case(construct, std::span(labels).first(1 + below(2)), {});
      block(depth, is_together);
      record::close_block({});
    }
  } else {
    construct = record::open_if(
        is_together ? op("lt", {selector, number(2)}, truth) : condition({}, 2), {});
    block(depth, is_together);
    record::close_block({});
  }
  if (one_in(2)) {
    record::open_else(construct, {});
    block(depth, is_together);
    record::close_block({});
  }
}

void Generator::loop(int depth, bool is_together) {
  is_together = is_together && one_in(2);
  const Handle trips = one_in(3)     ? number(i64(below(5)))
                       : is_together ? common_index_below(4)
                                     : index_below(5, 2);
  const size_t outer = names_.size();
  Handle counter;
  if (one_in(4)) {
    counter = record::new_variable(number(0), {});
    const Handle handle = record::open_loop({});
    const Handle index = as(counter, index_type);
    record::break_unless(handle, op("lt", {index, trips}, truth), {});
    record::assign(counter, op("add", {index, number(1)}, index_type), {});
    loops_.push_back({handle, is_together, index});
  } else {
    const ElementType type = {pick({Scalar::i8, Scalar::i32, Scalar::i64, Scalar::u32})};
    const bool goes_down = one_in(3);
    const std::array ends = {number(0, type), as(trips, type)};
    const auto [handle, index] =
        record::open_range(ends.at(goes_down ? 1 : 0), ends.at(goes_down ? 0 : 1),
                           number(i64(1 + below(2)) * (goes_down ? -1 : 1)), {});
    names_.push_back({as(index, type), type});
    loops_.push_back({handle, is_together, as(index, index_type)});
  }
  block(depth, is_together);
  loops_.pop_back();
  names_.resize(outer);
  record::close_block({});
  if (counter.is_variable) {
    record::release_variable(counter);
  }
}

void Generator::jump(bool is_together) {
  const OpenLoop* target = loops_.empty() || one_in(6) ? nullptr : &loops_[below(loops_.size())];
  if (!is_together && (target != nullptr ? target->is_together : !may_exit_)) {
    return;
  }
  record::open_if(
      op("eq", {is_together ? common_index_below(4) : index_below(3, 2), number(1)}, truth), {});
  if (target == nullptr) {
    finish();
    exit_unit();
  } else if (!target->repeats || one_in(2)) {
    record::break_loop(target->handle, {});
  } else {
    record::continue_loop(target->handle, {});
  }
  record::close_block({});
}

void Generator::memory() {
  const ElementType type = any_type();
  const bool is_wide = one_in(2);
  const ElementType total_type = is_wide ? word : ElementType{Scalar::i32};
  const u64 kind = is_plain_ ? pick<u64>({0, 3, 4}) : below(7);
  if (kind == 5) {
    float_atomic();
  } else if (kind == 6 && one_in(2)) {
    record::fence(pick({Order::acquire, Order::release, Order::acq_rel}),
                  pick({Scope::cube, Scope::device}), {});
  } else if (kind == 6 && one_in(3)) {
    record::prefetch({parameters_.at(is_wide ? 3 : 2), value({Scalar::i64}, 1), {}});
  } else if (kind == 6) {
    record::fail_unless(op("lt", {index_below(9, 1), number(9)}, truth), "a remainder is less", {});
  } else if (kind == 0) {
    record::store({local_, index_below(local_size, 1), {}}, value(local_type, 2));
    names_.push_back({record::load({local_, index_below(local_size, 1), {}}), local_type});
  } else if (kind == 1) {
    // Each total has one op, and it commutes.
    constexpr std::array<const char*, total_count> ops = {"atomic_add", "atomic_min", "atomic_max",
                                                          "atomic_and", "atomic_or",  "atomic_xor"};
    const u64 which = below(ops.size());
    record::atomic(ops.at(which), {parameters_.at(is_wide ? 3 : 2), number(i64(which)), {}},
                   {value(total_type, 2)});
  } else if (kind == 2) {
    const ElementType atomic_type = one_in(3) ? ElementType{Scalar::u16} : total_type;
    const detail::Place place = own_place(atomic_type);
    const Handle old = record::atomic("atomic_load", place, {});
    const Handle given = value(atomic_type, 1);
    if (one_in(3)) {
      record::atomic("atomic_store", place, {given});
    }
    names_.push_back({one_in(2) ? record::atomic(pick({"atomic_exchange", "atomic_add",
                                                       "atomic_max", "atomic_xor"}),
                                                 place, {given})
                                : record::atomic("atomic_compare_exchange", place, {old, given}),
                      atomic_type});
  } else if (type.scalar != Scalar::boolean) {
    const Handle stored = without_nan(value(type, 2), type);
    record::store(own_place(type), stored);
  }
}

/// On numbers of a few bits, since a GPU's sum may flush subnormals.
void Generator::float_atomic() {
  const ElementType type = {pick({Scalar::f16, Scalar::bf16, Scalar::f32, Scalar::f64})};
  const auto operand = [&] { return as(value({Scalar::e4m3}, 1), type); };
  const detail::Place place = own_place(type);
  record::store(place, operand());
  const char* name = pick({"atomic_add", "atomic_min", "atomic_max", "atomic_exchange"});
  names_.push_back({record::atomic(name, place, {operand()}, Order(below(4))), type});
  record::store(place, without_nan(record::load(place), type));
}

void Generator::collective() {
  const ElementType type = any_type();
  const Handle given = value(type, 2);
  if (is_plain_ && arrays_left_ <= 0) {
    return;
  }
  const u64 kind = below(is_plain_ ? 2 : 5);
  if (kind < 2 && arrays_left_-- > 0) {
    const Handle array = record::new_array(true, pattern_of(type), cube_dim(), {});
    record::store({array, unit_pos().handle(), {}}, given);
    sync_cube();
    names_.push_back({record::load({array, index_below(cube_dim(), 2), {}}), type});
    if (!loops_.empty() || one_in(3)) {
      sync_cube();
    }
  } else if (kind == 2 && one_in(4)) {
    sync_plane();
  } else if (kind == 2) {
    names_.push_back({op("plane_shuffle", {given, index_below(70, 2)}, type), type});
  } else if (type.scalar != Scalar::boolean && !is_only_stored(type.scalar) && kind == 3) {
    // A long product of floats may pass through the subnormals.
    const char* name = (is_portable_ && is_float(type.scalar)) || one_in(2)
                           ? pick({"plane_sum", "plane_min", "plane_max", "plane_scan_sum"})
                           : pick({"plane_product", "plane_scan_product"});
    names_.push_back({tamed(op(name, {given}, type), type), type});
  } else if (one_in(2)) {
    names_.push_back({op("plane_ballot", {condition({}, 1)}, word), word});
  } else {
    names_.push_back({op(pick({"plane_any", "plane_all"}), {condition({}, 1)}, truth), truth});
  }
}

}  // namespace fuzz

// Device functions, early returns, tables, chosen views, structs, vectors and cube-wide operations.

#include "fuzz/generator.hpp"
#include "kiln/collectives.hpp"
#include "kiln/vectors.hpp"

namespace fuzz {
namespace {

namespace record = detail::record;
using detail::Handle;

constexpr ElementType small = {Scalar::i32};
constexpr ElementType word = {Scalar::u64};

/// It fills two of a unit's own words.
struct Node {
  i16 parts[3];
  u16 tag;
  Vec2<i32> at;
};
KILN_STRUCT(Node, parts, tag, at);

}  // namespace

/// The body runs several times, each on a copy of the generator, and so always records the same.
void Generator::call_function(int depth) {
  const ElementType type = any_type();
  const Generator start = *this;
  dice_.seed(dice_());
  const auto body = [&] { return std::vector{Generator(start).function_body(type, depth)}; };
  const detail::FunctionCall call = {"random", !one_in(4), {}, &body, [](const void* closure) {
                                       return (*static_cast<decltype(&body)>(closure))();
                                     }};
  if (one_in(2)) {
    record::open_if(condition({}, 1), {});
    mix({record::call_function(call).front(), type});
    record::close_block({});
  }
  names_.push_back({record::call_function(call).front(), type});
}

Handle Generator::function_body(ElementType type, int depth) {
  loops_.clear();
  may_exit_ = false;
  statements_left_ = 4;
  // With its caller's array, the function is recorded in place.
  if (!one_in(6)) {
    make_local_array();
  }
  const Handle result = record::new_variable(value(type, 2), {});
  names_.push_back({result, type});
  const bool returns_early = one_in(2);
  const Handle scope = returns_early ? record::open_loop({}) : Handle();
  if (returns_early) {
    loops_.push_back({scope, false, number(0), false});
  }
  block(depth, false);
  record::assign(result, value(type, 2), {});
  if (returns_early) {
    record::break_loop(scope, {});
    record::close_block({});
  }
  return as(result, type);
}

void Generator::use_views() {
  const ElementType type = any_type();
  if (type.scalar == Scalar::boolean) {
    return;
  }
  // Small bytes are ordinary numbers of every type.
  std::vector<u8> bytes(own_words * sizeof(u64) + below(40));
  std::ranges::generate(bytes, [&] { return u8(1 + below(5)); });
  const Handle table = record::reinterpret(constant_table(bytes).handle(), pattern_of(type), {});
  const detail::Place own = own_place(type);
  if (one_in(2)) {
    const Handle other =
        one_in(2) ? own.reference : record::reinterpret(parameters_[0], pattern_of(type), {});
    const Handle chosen = one_in(3) ? table : record::either(condition({}, 1), table, other, {});
    names_.push_back({tamed(record::load({chosen, own.index, {}}), type), type});
    return;
  }
  const InOut<u64> words(own_);
  const InOut<u64> half = select(Val<bool>(condition({}, 1)), words.slice(0, 4), words.slice(4, 4));
  half.slice(1, 3)[Val<Index>(index_below(3, 1))] ^= Val<u64>(value(word, 2));
}

void Generator::use_structs(bool is_together) {
  const auto any = [&] { return Val<i32>(value(small, 1)); };
  const auto index = [&](Index count) { return Val<Index>(index_below(count, 1)); };
  const InOut<Node> stored = InOut<u64>(own_).as<Node>();
  const auto nodes = local<Node>(2);
  nodes[0] = stored[index(4)];
  Var<Node> node = stored[index(4)];
  node.parts[index(3)] += any();
  node.at = Val<Vec2<i32>>{any(), 3} * node.at - any();
  nodes[1] = node;
  nodes[index(2)].parts[index(3)] = any();
  const Val<Node> chosen = nodes[index(2)];
  stored[index(4)] = chosen;
  Var<i32> result = chosen.parts[index(3)] + dot(chosen.at, node.at);
  if (!is_plain_) {
    result += atomic_add(stored[index(4)].parts[index(3)], any());
  }
  if (is_together && !is_plain_ && arrays_left_-- > 0) {
    const auto tile = shared<i32>(cube_dim(), 2);
    tile[{unit_pos(), 0}] = result;
    const auto add = [](const auto& a, const auto& b) { return a + b; };
    tile[{unit_pos(), 1}] = one_in(4) && cube_dim() <= 8 ? cube_sort(result)
                            : one_in(2)                  ? cube_reduce(result, add)
                                                         : cube_inclusive_scan(result, add);
    sync_cube();
    result = tile[{index(cube_dim()), index(2)}];
    sync_cube();
  }
  names_.push_back({Val<i32>(result).handle(), small});
}

}  // namespace fuzz

// Grows a random program that keeps the rules of barriers.
//
// The whole cube runs a statement together while every branch and loop around it is uniform and no
// unit has jumped past it. Only there may a barrier stand or a uniform variable change. Where units
// are apart, a jump may leave only loops that were entered apart, or continue the nearest other.

#include <algorithm>

#include "conformance/random/dice.hpp"
#include "conformance/random/program.hpp"

namespace conformance::random {
namespace {

using E = Expression::Kind;
using S = Statement::Kind;

Expression constant(u32 number) {
  return {E::constant, number};
}

Expression binary(Operation operation, Expression a, Expression b) {
  return {E::binary, 0, operation, {std::move(a), std::move(b)}};
}

class Generator {
 public:
  explicit Generator(u64 seed) : dice_(seed) {}

  Program program() {
    static constexpr std::array<Extent, 12> shapes = {
        {1, 2, 3, 8, 16, 17, 32, 33, 45, {5, 3, 2}, {8, 8}, {4, 1, 9}}};
    Program program{.cube = dice_.pick(shapes), .cubes = 3, .scalar = u32(dice_.below(8))};
    program.checked = dice_.one_in(3);
    for (u32 i = 0; i < table_size; ++i) {
      program.table.push_back(u32(dice_.word()));
    }
    for (const bool uniform : {true, false, false}) {
      program.body.push_back({S::variable, 0, {expression(uniform || dice_.one_in(2), 1)}});
      names_.push_back({uniform, true});
    }
    fill(program.body, true, 0, 24);
    // After the last barrier, units may exit on their own.
    may_exit_apart_ = true;
    fill(program.body, false, 0, 10);
    for (u32 i = 0; i < names_.size(); ++i) {
      program.body.push_back({S::store, 0, {constant(i), {E::name, i}}});
    }
    return program;
  }

 private:
  struct Name {
    /// The same in every unit of a cube.
    bool uniform;
    bool assignable;
  };

  struct OpenLoop {
    /// The whole cube makes each trip.
    bool together;
    /// Some units may have left this trip already.
    bool thinned = false;
  };

  /// The position of a name that passes the test. The first three make sure that there is one.
  template <class Test>
  u32 pick_name(const Test& test) {
    std::vector<u32> fitting;
    for (u32 i = 0; i < names_.size(); ++i) {
      if (test(names_[i])) {
        fitting.push_back(i);
      }
    }
    return dice_.pick(fitting);
  }

  Expression leaf(bool uniform) {
    if (names_.size() >= 3 && !dice_.one_in(3)) {
      return {E::name, pick_name([&](Name name) { return name.uniform || !uniform; })};
    }
    constexpr std::array kinds = {E::constant, E::cube, E::scalar, E::hidden,
                                  E::unit,     E::unit, E::unit,   E::lane};
    return {kinds[dice_.below(uniform ? 4 : 8)], u32(dice_.below(9))};
  }

  Expression expression(bool uniform, int depth) {
    using enum Operation;
    if (depth == 0 || dice_.one_in(4)) {
      return leaf(uniform);
    }
    if (dice_.one_in(4)) {
      constexpr std::array loads = {E::table, E::table, E::cell, E::local};
      const bool reads_own = !uniform && names_.size() >= 3;
      return {reads_own ? dice_.pick(loads) : E::table, 0, add, {expression(uniform, depth - 1)}};
    }
    const Operation operation = dice_.pick(std::array{add, add, sub, mul, xor_, shr, lt});
    Expression a = expression(uniform, depth - 1);
    return binary(operation, std::move(a), expression(uniform, depth - 1));
  }

  /// From 0 to 3.
  Expression small(bool uniform) {
    return binary(Operation::and_, expression(uniform, 1), constant(3));
  }

  Expression condition(bool uniform) {
    if (!uniform && dice_.one_in(5)) {
      // Splits the cube into runs, so that some planes are all on and some all off.
      const Operation side = dice_.one_in(2) ? Operation::lt : Operation::ge;
      return binary(side, {E::unit}, constant(dice_.pick(std::array{1, 4, 8, 16, 20, 32})));
    }
    const Operation test = dice_.pick(std::array{Operation::eq, Operation::ne, Operation::lt});
    Expression value = small(uniform);
    return binary(test, std::move(value), constant(1 + dice_.below(2)));
  }

  bool still_together(bool together) const {
    return together && std::ranges::none_of(loops_, &OpenLoop::thinned);
  }

  /// Appends statements whose sizes add up to about `budget`.
  void fill(Block& block, bool together, int depth, int budget) {
    while (budget > 0) {
      const bool nests = depth < 5 && budget > 1 && !dice_.one_in(3);
      const int size = nests ? 2 + dice_.below(budget - 1) : 1;
      const bool all = still_together(together);
      block.push_back(nests ? compound(all, depth + 1, size - 1) : simple(all));
      budget -= size;
    }
  }

  Block nested(bool together, int depth, int budget, bool may_jump) {
    const size_t outer_names = names_.size();
    Block block;
    fill(block, together, depth, budget);
    if (may_jump) {
      add_jump(block, still_together(together));
    }
    names_.resize(outer_names);
    return block;
  }

  void add_jump(Block& block, bool together) {
    std::vector<Statement> jumps;
    for (u32 depth = loops_.size(); depth-- > 0;) {
      jumps.push_back({S::continue_, depth});
      if (loops_[depth].together && !together) {
        break;
      }
      jumps.push_back({S::break_, depth});
    }
    if ((together || may_exit_apart_) && dice_.one_in(5)) {
      jumps.push_back({S::exit});
    }
    if (!jumps.empty()) {
      block.push_back(dice_.pick(jumps));
      if (block.back().kind != S::exit && !together) {
        loops_[block.back().number].thinned = loops_[block.back().number].together;
      }
    }
  }

  Statement compound(bool together, int depth, int budget) {
    const bool uniform = together ? !dice_.one_in(3) : dice_.one_in(3);
    if (loops_.size() < 3 && dice_.below(5) < 2) {
      // A uniform loop is sometimes entered apart, so that units may break out of it on their own.
      return loop(together && uniform && !dice_.one_in(4), uniform, depth, budget);
    }
    const bool chooses = dice_.one_in(5);
    const int arms = chooses ? 3 : 2 + int(dice_.one_in(4));
    Statement branch{chooses ? S::choose : S::branch};
    for (int i = 0; i < (chooses ? 1 : arms - 1); ++i) {
      branch.values.push_back(chooses ? small(uniform) : condition(uniform));
    }
    for (int arm = 0; arm < arms; ++arm) {
      const int size = arm == arms - 1 ? budget : dice_.below(budget + 1);
      budget -= size;
      // The last arm seldom jumps, or what follows would mostly be dead.
      const bool jumps = dice_.one_in(arm == arms - 1 ? 10 : 2);
      branch.blocks.push_back(nested(together && uniform, depth, size, jumps));
    }
    // Kiln warns of an if_ that does nothing.
    Block& last_tested = branch.blocks[arms - 2];
    if (std::ranges::all_of(last_tested, [](const Statement& s) { return s.kind == S::value; })) {
      last_tested.push_back({S::store, 0, {constant(0), constant(1)}});
    }
    return branch;
  }

  Statement loop(bool together, bool uniform_bound, int depth, int budget) {
    Statement loop{dice_.one_in(3) ? S::repeat : S::range, u32(dice_.one_in(3))};
    const u32 least = 1 + dice_.below(3);
    loop.values.push_back(dice_.one_in(4) ? constant(least)
                          : dice_.one_in(2)
                              ? small(uniform_bound)
                              : binary(Operation::add, small(uniform_bound), constant(1)));
    names_.push_back({together, false});
    loops_.push_back({together});
    loop.blocks.push_back(nested(together, depth, budget, dice_.one_in(12)));
    loops_.pop_back();
    names_.pop_back();
    return loop;
  }

  Statement collective() {
    Expression value = expression(false, 1);
    if (dice_.one_in(5)) {
      names_.push_back({false, false});
      return {S::plane_sum, 0, {value}};
    }
    const bool broadcasts = dice_.one_in(3);
    Expression source =
        broadcasts ? expression(true, 1) : binary(Operation::add, {E::unit}, expression(false, 1));
    const u32 route = loops_.empty() ? dice_.below(4) : 1 + dice_.below(3);
    names_.push_back({broadcasts, false});
    return {S::exchange, route, {value, source}};
  }

  Statement simple(bool together) {
    if (together && dice_.below(5) < 2) {
      return collective();
    }
    const S kind =
        dice_.pick(std::array{S::assign, S::assign, S::assign, S::store, S::store, S::store,
                              S::variable, S::value, S::store_local, S::atomic});
    // A uniform value in a divergent place is what misleads an analysis.
    const bool uniform = dice_.one_in(3);
    if (kind == S::assign) {
      const u32 target =
          pick_name([&](Name name) { return name.assignable && (together || !name.uniform); });
      Expression value = expression(uniform || names_[target].uniform, 2);
      return {kind,
              target,
              {dice_.one_in(2) ? value : binary(Operation::add, {E::name, target}, value)}};
    }
    if (kind == S::variable || kind == S::value) {
      Statement declaration{kind, 0, {expression(uniform, 2)}};
      names_.push_back({uniform && together, kind == S::variable});
      return declaration;
    }
    Expression place = dice_.one_in(4) ? leaf(false) : constant(dice_.below(own_size));
    return {kind, 0, {std::move(place), expression(uniform, 1)}};
  }

  Dice dice_;
  std::vector<Name> names_;
  std::vector<OpenLoop> loops_;
  bool may_exit_apart_ = false;
};

}  // namespace

Program generate(u64 seed) {
  return Generator(seed).program();
}

}  // namespace conformance::random

#include "ir/interpreter/code.hpp"
#include "ir/folding/evaluate.hpp"

#include <algorithm>

#include "ir/analyses/reference.hpp"

namespace kiln::ir::interpreter {
namespace {

using Kind = Step::Kind;
using Registers = std::vector<Register>;

class Flattener {
 public:
  Flattener(const Function& kernel, Code& code) : kernel_(kernel), code_(code) {}

  void run() {
    walk(kernel_.body, [&](const Inst& inst) {
      for (const Value operand : inst.operands) {
        is_used_[operand] = 1;
      }
    });
    for (const Param& param : kernel_.params) {
      code_.roots.push_back({param.value, Space::global, code_.parameters.size()});
      code_.parameters.push_back(first(param.value));
    }
    add_region(kernel_.body, nullptr);
  }

 private:
  /// A place that jumps go to, with the values that they give.
  struct Join {
    std::span<const Value> receivers;
    std::vector<size_t> jumps;
  };

  struct LoopJoins {
    Join continuing;
    Join after;
  };

  Register allocate(size_t count, u64 bits = 0) {
    code_.registers.insert(code_.registers.end(), count, bits);
    return Register(code_.registers.size() - count);
  }

  u32 width(Value value) const {
    const Type type = kernel_.type(value);
    return type.is_reference() && kernel_.defined_by(value, Op::local) == nullptr ? 2 : type.width;
  }

  Register first(Value value) {
    if (!code_.firsts.at(value)) {
      code_.firsts[value] = allocate(width(value), kernel_.bits(value).value_or(0));
    }
    return *code_.firsts.at(value);
  }

  Registers lanes(Value value) { return lanes(std::span(&value, 1)); }

  Registers lanes(std::span<const Value> values) {
    Registers all;
    for (const Value value : values) {
      for (u32 lane = 0; lane < width(value); ++lane) {
        all.push_back(first(value) + lane);
      }
    }
    return all;
  }

  /// A parallel move: it acts as if all the sources were read first.
  void move(const Registers& to, Registers from) {
    if (std::ranges::find_first_of(from, to) != from.end()) {
      for (Register& source : from) {
        const Register spare = allocate(1);
        code_.steps.push_back({.kind = Kind::move, .out = spare, .in = {source}});
        source = spare;
      }
    }
    for (size_t i = 0; i < to.size(); ++i) {
      code_.steps.push_back({.kind = Kind::move, .out = to[i], .in = {from[i % from.size()]}});
    }
  }

  void go_to(Join& join, const Values& operands) {
    move(lanes(join.receivers), lanes(operands));
    join.jumps.push_back(code_.steps.size());
    code_.steps.push_back({.kind = Kind::jump});
  }

  void land(const std::vector<size_t>& jumps) {
    for (const size_t jump : jumps) {
      code_.steps[jump].target = u32(code_.steps.size());
    }
  }

  void add_region(const Region& region, Join* yield) {
    for (const Inst& inst : region.insts) {
      if (inst.op == Op::yield) {
        go_to(*yield, inst.operands);
      } else if (inst.op == Op::break_ || inst.op == Op::continue_) {
        LoopJoins& loop = loops_.at(inst.label());
        go_to(inst.op == Op::break_ ? loop.after : loop.continuing, inst.operands);
      } else if (is_loop(inst.op)) {
        add_loop(inst);
      } else if (is_branch(inst.op)) {
        add_branch(inst);
      } else if (!has_effect(inst.op, hints) && !add_moves(inst) && !add_lanewise(inst)) {
        add_whole(inst);
      }
    }
  }

  void add_branch(const Inst& branch) {
    Join after{branch.results};
    for (size_t arm = 0; arm + 1 < branch.regions.size(); ++arm) {
      const Register wanted =
          branch.op == Op::if_ ? allocate(1, 1) : first(branch.operands[arm + 1]);
      const size_t test = code_.steps.size();
      code_.steps.push_back({.kind = Kind::jump_unless, .in = {first(branch.operands[0]), wanted}});
      add_region(branch.regions[arm], &after);
      land({test});
    }
    add_region(branch.regions.back(), &after);
    land(after.jumps);
  }

  Step counting_step(Kind kind, const Inst& loop) {
    return {.kind = kind,
            .type = kernel_.type(loop.index()).scalar,
            .result = kernel_.type(loop.step()).scalar,
            .in = {first(loop.index()), first(loop.end()), first(loop.step())}};
  }

  void add_loop(const Inst& loop) {
    const bool counts = loop.op == Op::for_;
    const u32 number = code_.loop_count++;
    move(lanes(loop.carried()), lanes(loop.first_values()));
    if (counts) {
      move(lanes(loop.index()), lanes(loop.start()));
    }
    code_.steps.push_back({.kind = Kind::enter_loop, .out = number});
    const auto start = u32(code_.steps.size());
    if (counts) {
      code_.steps.push_back(counting_step(Kind::jump_at_end, loop));
    }
    LoopJoins& joins =
        loops_[loop.label()] = {{counts ? loop.carried() : loop.continuing().args}, {loop.results}};
    nest_.push_back(number);
    add_region(loop.body(), nullptr);
    nest_.pop_back();
    land(joins.continuing.jumps);
    if (counts) {
      code_.steps.push_back(counting_step(Kind::step_index, loop));
    } else {
      Join again{loop.body().args};
      add_region(loop.continuing(), &again);
      land(again.jumps);
    }
    code_.steps.push_back({.kind = Kind::next_trip, .out = number, .target = start, .inst = &loop});
    if (counts) {
      land({start});
      move(lanes(loop.results), lanes(loop.carried()));
    }
    land(joins.after.jumps);
  }

  bool add_moves(const Inst& inst) {
    if (inst.op == Op::set) {
      move(lanes(inst.operands[0]), lanes(inst.operands[1]));
    } else if (inst.op == Op::get || inst.op == Op::splat || inst.op == Op::make_line) {
      move(lanes(inst.results), lanes(inst.operands));
    } else if (inst.op == Op::extract || inst.op == Op::length) {
      const auto part = Register(inst.op == Op::length ? 1 : inst.number());
      move(lanes(inst.results), {first(inst.operands[0]) + part});
    } else if (inst.op == Op::local) {
      move(lanes(inst.results), {allocate(1)});
    } else if (inst.op == Op::array) {
      add_array(inst);
    } else {
      return false;
    }
    return true;
  }

  void add_array(const Inst& array) {
    const Space space = kernel_.type(array.result()).space;
    code_.registers[first(array.result()) + 1] = array.as<Allocation>().length;
    if (space == Space::constant) {
      const std::string& bytes = table_bytes(kernel_, array);
      code_.roots.push_back({array.result(), space, code_.tables.size(), bytes.size()});
      code_.tables += bytes;
      return;
    }
    u64& used = space == Space::local ? code_.local_bytes : code_.shared_bytes;
    const u64 place = array.as<Allocation>().offset.value_or((used + 15) / 16 * 16);
    code_.roots.push_back({array.result(), space, place, array_bytes(kernel_, array)});
    used = std::max(used, place + code_.roots.back().bytes);
  }

  bool add_lanewise(const Inst& inst) {
    if (meaning_of(inst.op) == nullptr) {
      return false;
    }
    for (u32 lane = 0; lane < width(inst.result()); ++lane) {
      Step step{.kind = Kind::compute,
                .type = kernel_.type(inst.operands.back()).scalar,
                .result = kernel_.type(inst.result()).scalar,
                .out = first(inst.result()) + lane,
                .meaning = meaning_of(inst.op)};
      for (size_t i = 0; i < inst.operands.size(); ++i) {
        step.in.at(i) = first(inst.operands[i]) + lane % width(inst.operands[i]);
      }
      code_.steps.push_back(step);
    }
    return true;
  }

  void add_whole(const Inst& inst) {
    Step step{.out = inst.results.empty() ? 0 : first(inst.result()), .inst = &inst};
    for (size_t i = 0; i < inst.operands.size(); ++i) {
      const Register own = first(inst.operands[i]);
      step.in.at(std::min(i, step.in.size() - 1)) = own;
    }
    if (is_access(inst.op)) {
      step.kind = Kind::access;
      step.drops_result = is_atomic_update(inst.op) && is_used_.at(inst.result()) == 0;
      const Value root = root_of(kernel_, inst.operands[0]);
      step.target = u32(std::ranges::find(code_.roots, root, &Root::value) - code_.roots.begin());
    } else if (has_effect(inst.op, collective) ||
               (inst.op == Op::barrier_wait && inst.scope() == Scope::cube)) {
      step.kind = Kind::collective_op;
      step.target = u32(code_.nests.size());
      code_.nests.push_back(nest_);
    } else if (inst.op != Op::exit) {
      step.kind = inst.op == Op::check    ? Kind::check
                  : is_async(inst.op)     ? Kind::async
                  : inst.op == Op::fence  ? Kind::fence
                  : inst.op == Op::fail   ? Kind::fail
                  : inst.operands.empty() ? Kind::position
                                          : Kind::reference;
    }
    code_.steps.push_back(step);
  }

  const Function& kernel_;
  Code& code_;
  ValueMap<u8> is_used_;
  std::map<Label, LoopJoins> loops_;
  std::vector<u32> nest_;
};

}  // namespace

// A step may name register 0 for an operand that it lacks.
Code::Code(const Function& kernel) : registers(1) {
  Flattener(kernel, *this).run();
}

}  // namespace kiln::ir::interpreter

#include "ir/checks/verifier.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "core/format.hpp"

namespace kiln::ir {
namespace {

class Verifier {
 public:
  explicit Verifier(const Function& function) : function_(function) {}

  std::optional<Violation> run() {
    check_header();
    check_region(function_.body, nullptr);
    require(violation_ || function_.body.terminator().op == Op::exit, "a kernel ends in 'exit'");
    require(std::ranges::count(function_.body.insts, Op::give, &Inst::op) <= 1,
            "a function has one 'give'");
    return violation_;
  }

 private:
  bool require(bool fine, std::string_view message) {
    if (!fine && !violation_) {
      violation_ = {current_, std::string(message)};
    }
    return fine;
  }

  void check_header() {
    Wide units = 1;
    for (const u32 extent : function_.cube) {
      units *= extent;
    }
    require(units >= 1 && units <= highest(Scalar::i32), "a cube has from 1 to 2^31 - 1 units");
    require(function_.cluster_dim >= 1 && function_.cluster_dim <= max_cluster_dim,
            "a cluster has from 1 to 8 cubes");
    require(function_.cluster_dim == 1 || function_.grid_parameter == 0,
            "a kernel with clusters cannot read its grid from a buffer");
    if (const size_t grid = function_.grid_parameter; grid != 0) {
      require(!function_.small && grid <= function_.params.size() &&
                  function_.type(function_.params[grid - 1].value) ==
                      Type(Scalar::u32).in(Space::global),
              "a grid is read from a parameter that refers to u32, and is not 'small'");
    }
    require(!function_.blocks || (function_.cube_dim() == 1 && function_.cluster_dim == 1 &&
                                  function_.grid_parameter == 0),
            "a kernel for Grid::blocks has no clusters, and no grid in a buffer");
    for (const Param& param : function_.params) {
      const Type type = function_.type(param.value);
      require(type.is_reference() ? type.space == Space::global
                                  : !type.is_line() || function_.is_called,
              "a parameter is a number or a global reference");
      require(std::has_single_bit(param.alignment) && param.alignment <= 16,
              "an alignment is 1, 2, 4, 8 or 16");
      define(param.value);
    }
  }

  void define(Value value) {
    require(!defined_[value] && !function_.is_constant(value), "a value is defined twice");
    require(function_.type(value).shape.rank() == 0 || function_.owner_of(value) != nullptr,
            "a parameter cannot be a block");
    defined_[value] = true;
    visible_[value] = true;
  }

  void hide(const Values& values) {
    for (const Value value : values) {
      visible_[value] = false;
    }
  }

  void match(std::span<const Value> given, std::span<const Value> wanted, std::string_view what) {
    const auto type_of = [&](Value value) { return function_.type(value); };
    const auto list = [&](std::span<const Value> values) {
      std::string text;
      for (const Value value : values) {
        text += (text.empty() ? "" : ", ") + to_string(type_of(value));
      }
      return text;
    };
    if (!std::ranges::equal(given, wanted, {}, type_of, type_of)) {
      require(false, format("'{}' passes ({}) where {} are ({})", info(current_->op).name,
                            list(given), what, list(wanted)));
    }
  }

  /// `yielded` is what a yield here must match; null where none may stand.
  void check_region(const Region& region, const Definitions* yielded) {
    if (!require(++depth_ <= max_nesting * 2, "regions are nested too deeply") ||
        !require(!region.insts.empty(), "a region is empty: it needs a terminator")) {
      return;
    }
    for (const Inst& inst : region.insts) {
      current_ = &inst;
      require(is_terminator(inst.op) == (&inst == &region.terminator()),
              "a region ends in yield, break, continue or exit, and these stand nowhere else");
      require(!has_effect(inst.op, declares) || &region == &function_.body,
              "a declaration must stand in the kernel's own body");
      require(inst.region() == &region, "an instruction has lost its region");
      require(inst.attribute.index() == info(inst.op).attribute.index(),
              "an attribute is not of the type that its op takes");
      for (const Value operand : inst.operands) {
        require(operand && (function_.is_constant(operand) || visible_[operand]),
                "an operand is not visible here");
      }
      if (!violation_) {
        check_inst(inst, yielded);
      }
      if (violation_) {
        return;
      }
      for (const Value result : inst.results) {
        define(result);
        require(function_.definition(result) == &inst, "a result has lost its instruction");
      }
    }
    for (const Inst& inst : region.insts) {
      hide(inst.results);
    }
    --depth_;
  }

  void check_inst(const Inst& inst, const Definitions* yielded) {
    if (const auto misplaced = check_place(function_, inst, block_function_)) {
      require(false, *misplaced);
    } else if (is_block_function(inst.op)) {
      check_block_function(inst);
    } else if (is_branch(inst.op)) {
      check_branch(inst);
    } else if (inst.op == Op::loop) {
      check_loop(inst);
    } else if (inst.op == Op::for_) {
      check_for(inst);
    } else if (!require(inst.regions.empty(),
                        "only branches, loops, map, reduce and scan hold regions")) {
      return;
    } else if (is_terminator(inst.op)) {
      check_terminator(inst, yielded);
    } else if (const auto problem = check_types(function_, inst)) {
      require(false, *problem);
    }
  }

  void check_block_function(const Inst& inst) {
    if (const auto problem = check_types(function_, inst)) {
      require(false, *problem);
      return;
    }
    std::ranges::for_each(inst.body().args, [&](Value argument) { define(argument); });
    block_function_ = &inst;
    check_region(inst.body(), &inst.results);
    block_function_ = nullptr;
    hide(inst.body().args);
  }

  void require_plain(const Values& values) {
    for (const Value value : values) {
      require(!function_.type(value).is_reference(), "a reference cannot pass through a region");
    }
  }

  void check_branch(const Inst& inst) {
    const Type type = inst.operands.empty() ? Type(Scalar::f32) : function_.type(inst.operands[0]);
    if (inst.op == Op::if_) {
      require(inst.operands.size() == 1 && type == Scalar::boolean && inst.regions.size() == 2,
              "'if' needs a bool and two regions");
    } else if (require(is_integer(type.scalar) && type == type.scalar &&
                           inst.regions.size() == inst.operands.size(),
                       "'switch' needs an integer, a region for each case, and a default")) {
      std::set<Value> cases;
      for (const Value label : std::span(inst.operands.values()).subspan(1)) {
        require(function_.is_constant(label) && function_.type(label) == type &&
                    cases.insert(label).second,
                "the cases of a 'switch' are distinct constants of the selector's type");
      }
    }
    require_plain(inst.results);
    for (const Region& region : inst.regions) {
      if (!violation_ && require(region.args.empty(), "only a loop's regions take arguments")) {
        check_region(region, &inst.results);
      }
    }
  }

  /// Checks the body of a `loop` or a `for`. Its arguments stay visible until the caller hides
  /// them.
  void check_body(const Inst& loop) {
    require(labels_.insert(loop.label()).second, "two loops have one label");
    match(loop.first_values(), loop.carried(), "its body's arguments");
    require_plain(loop.results);
    require_plain(loop.body().args);
    for (const Value arg : loop.body().args) {
      define(arg);
    }
    loops_.push_back(&loop);
    check_region(loop.body(), nullptr);
    loops_.pop_back();
  }

  /// An unsigned index goes down by a signed step: one as wide as itself, or a constant.
  bool is_step_of(Value step, Scalar index) const {
    const Type type = function_.type(step);
    if (type == index || is_signed(index) || type != type.scalar || !is_integer(type.scalar)) {
      return type == index;
    }
    const auto known = function_.integer(step);
    return is_signed(type.scalar) && (known ? std::max(*known, -*known) <= highest(index)
                                            : bit_width(type.scalar) == bit_width(index));
  }

  void check_for(const Inst& loop) {
    if (!require(loop.regions.size() == 1 && !loop.body().args.empty() &&
                     loop.operands.size() >= Inst::first_value_operand,
                 "'for' needs a start, an end, a step, and one region that takes the index")) {
      return;
    }
    const Type type = function_.type(loop.index());
    require(is_integer(type.scalar) && type == type.scalar &&
                function_.type(loop.start()) == type && function_.type(loop.end()) == type,
            "the index, start and end of a 'for' are integers of one type");
    require(violation_ || is_step_of(loop.step(), type.scalar),
            "the step of a 'for' has the index's type, or is the signed step of an unsigned index");
    match(loop.carried(), loop.results, "its results");
    check_body(loop);
    hide(loop.body().args);
  }

  void check_loop(const Inst& loop) {
    if (!require(loop.regions.size() == 2, "'loop' needs a body and a continuing region")) {
      return;
    }
    require_plain(loop.continuing().args);
    check_body(loop);
    for (const Value arg : loop.continuing().args) {
      define(arg);
    }
    for (const Inst& inst : loop.continuing().insts) {
      if (!violation_) {
        current_ = &inst;
        require((is_pure(inst.op) && !is_block_op(inst.op)) || inst.op == Op::get ||
                    inst.op == Op::set || inst.op == Op::yield,
                "a continuing region holds only pure ops, get and set, and then yields");
      }
    }
    if (!violation_) {
      check_region(loop.continuing(), &loop.body().args);
    }
    hide(loop.body().args);
    hide(loop.continuing().args);
  }

  void check_terminator(const Inst& inst, const Definitions* yielded) {
    require(inst.results.empty(), "a terminator has no results");
    if (inst.op == Op::exit) {
      require(inst.operands.empty(), "'exit' takes no operands");
    } else if (inst.op == Op::yield) {
      // The rules of a function of elements cover what it yields.
      if (require(yielded != nullptr, "'yield' cannot end a kernel or a loop's body") &&
          !is_block_function(inst.parent()->op)) {
        match(inst.operands, *yielded, "the results");
      }
    } else {
      const auto loop = std::ranges::find(loops_, inst.label(), &Inst::label);
      if (!require(loop != loops_.end(), "a jump names a loop that it is not in")) {
        return;
      }
      if (inst.op == Op::break_ || (*loop)->op == Op::for_) {
        match(inst.operands, (*loop)->results, "the loop's results");
      } else {
        match(inst.operands, (*loop)->continuing().args, "the continuing region's arguments");
      }
    }
  }

  const Function& function_;
  const Inst* current_ = nullptr;
  /// The `map`, `reduce` or `scan` whose region is being checked.
  const Inst* block_function_ = nullptr;
  std::optional<Violation> violation_;
  ValueMap<bool> defined_;
  ValueMap<bool> visible_;
  std::vector<const Inst*> loops_;
  std::set<Label> labels_;
  unsigned depth_ = 0;
};

}  // namespace

std::optional<Violation> verify(const Function& function) {
  return Verifier(function).run();
}

}  // namespace kiln::ir

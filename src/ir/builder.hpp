#pragma once

#include <functional>

#include "ir/function.hpp"

namespace kiln::ir {

/// Adds instructions before a position in a region. It is cheap to copy.
class Builder {
 public:
  Builder(Function& function, Region& region, InstList::iterator position, Location where = {})
      : location(where), function_(&function), region_(&region), position_(position) {}
  /// Inserts before `next`, with its source location.
  Builder(Function& function, const Inst& next)
      : Builder(function, *next.region(), next.position(), next.location) {}

  /// Appends to another region, with the same settings.
  Builder at_end(Region& region) const { return before(region, region.insts.end()); }
  Builder before(Region& region, InstList::iterator position) const;
  Builder before(const Inst& next) const { return before(*next.region(), next.position()); }

  Function& function() const { return *function_; }
  Region& region() const { return *region_; }
  Type type(Value value) const { return function_->type(value); }

  /// Adds an instruction without folding it, with one result for each of `results`. Without an
  /// attribute it gets its op's default.
  Inst& add(Op op, Values operands, const std::vector<Type>& results = {},
            const Attribute& attribute = {});
  /// Adds an op and gives its result. Unless `folds` is off, it may give a simpler value that is
  /// equal.
  Value make(Op op, Type result, Values operands, const Attribute& attribute = {});
  /// Like the `make` above, for an op whose signature gives the result's type.
  Value make(Op op, Values operands, const Attribute& attribute = {});
  /// Adds an access with the pitch, scope and order of `model`.
  Value access_like(const Inst& model, Op op, Values operands, std::optional<Type> result);
  /// Moves an instruction here from the list that holds it.
  void take(InstList& from, InstList::iterator inst);
  void take(const Inst& inst) { take(inst.region()->insts, inst.position()); }

  Value integer(Type type, Wide value) const;
  Value real(Type type, f64 value) const;
  Value index(Wide value) const { return integer(Scalar::i64, value); }
  Value boolean(bool value) const { return integer(Scalar::boolean, value); }
  Value zero(Type type) const { return function_->constant(type, 0); }

  Value cast(Value value, Scalar to) { return make(Op::cast, type(value).with(to), {value}); }
  Value bit_cast(Value value, Scalar to) {
    return make(Op::bit_cast, type(value).with(to), {value});
  }
  /// The lanes of a line. A scalar is its own only lane.
  Values lanes(Value value);
  /// The line of these lanes, or the scalar if there is only one.
  Value line(const Values& lanes);
  Value select(Value condition, Value a, Value b) { return make(Op::select, {condition, a, b}); }
  Value both(Value a, Value b) { return make(Op::and_, {a, b}); }
  Value either(Value a, Value b) { return make(Op::or_, {a, b}); }
  Value negate(Value a) { return make(Op::not_, {a}); }

  /// Declares a root at the top of the kernel: a `local`, an `array` or a fragment.
  Value declare(Op op, Type reference, const Attribute& attribute);
  /// A variable for a pass to use, which `promote_locals` will turn into SSA values.
  Value variable(Type type);
  Value get(Value variable) { return add(Op::get, {variable}, {type(variable).held()}).result(); }
  void set(Value variable, Value value) { add(Op::set, {variable, value}); }

  /// An `if` or a `loop` with two empty regions.
  Inst& add_if(Value condition, const std::vector<Type>& results = {});
  Inst& add_loop(Values first = {});
  /// A `for` with an empty body, and with an argument and a result for each of `first`.
  Inst& add_for(Value start, Value end, Value step, const Values& first = {});
  /// A `for` from 0 up to `count`, whose body is what `fill` builds.
  Inst& repeat(Wide count, const std::function<void(Builder&, Value index)>& fill = {});
  /// An `if` without results whose first region is what `fill` builds.
  void when(Value condition, const std::function<void(Builder&)>& fill);
  /// Leaves the loop unless the condition holds.
  void break_unless(Value condition, Label loop, Values results = {});
  /// Ends the region, unless a terminator has ended it already.
  void finish(Op terminator, Values operands = {}, const Attribute& loop = {});

  /// Given to each new instruction.
  Location location;
  /// Off while recording, so that the recorded IR is what the user wrote.
  bool folds = true;

 private:
  Function* function_;
  Region* region_;
  InstList::iterator position_;
};

/// Whether the region's last instruction is a terminator.
inline bool is_finished(const Region& region) {
  return !region.insts.empty() && is_terminator(region.terminator().op);
}

}  // namespace kiln::ir

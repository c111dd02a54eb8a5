#pragma once

#include "ir/passes/versioning/speculation.hpp"

namespace kiln::ir {

/// Chooses what to assume of a span as it grows, and then gives it a fast version.
class SpanPlan {
 public:
  SpanPlan(SpanContext& context, Inst& first, Scope scope, Confidence boldest)
      : context_(context),
        kernel_(context.kernel),
        first_(first),
        ahead_(context, first, scope, boldest) {}

  /// A state of the plan, to go back to.
  struct Mark {
    size_t needs = 0;
    size_t accesses = 0;
  };

  /// Adds the region's next instruction. Gives about how many instructions the fast version saves
  /// in it, with each loop counted once.
  size_t extend(Inst& inst);
  Mark mark() const { return {needs_.size(), accesses_.size()}; }
  void go_back(Mark mark);

  /// Replaces the span up to `last` with an `if` between its two versions, and gives that.
  /// `renamed` is scratch space that all spans may share.
  Inst& apply(Inst& last, ValueMap<Value>& renamed);

 private:
  struct Access {
    Inst* inst;
    Polynomial index;
    /// Every lane's element lies in the array, whether the lane is on or not.
    bool is_in_range;
  };

  /// `inherited` is needed by whatever is assumed here.
  size_t plan(Inst& inst, const Needs& inherited);
  size_t plan_construct(Inst& construct, Needs inherited);
  size_t plan_check(const Inst& comparison, bool truth, Needs needs);
  size_t plan_access(Inst& access, const Needs& inherited);
  size_t plan_affine(Value value, Needs needs);
  /// Assumes the tests of a position in a mask. Gives false if it has one that cannot be assumed.
  bool plan_guards(Value mask, const Needs& inherited, size_t& saved);
  /// Assumes the checks in a mask whose reports came before the span.
  size_t plan_earlier_checks(Value mask, const Needs& inherited);
  bool require_in_range(const Inst& access, const Form& index, Needs& needs);
  void commit(const Needs& needs);
  /// Whether the mask is assumed to be on in every lane.
  bool is_settled(Value mask) const;
  std::optional<bool> assumed(const Inst& comparison) const;

  void pass_results_on(Inst& branch, const ValueMap<Value>& renamed);
  void rebuild(const Access& access);
  void specialize(Region& fast);

  SpanContext& context_;
  Function& kernel_;
  Inst& first_;
  Speculation ahead_;
  /// In the order in which they were first needed.
  std::vector<u32> needs_;
  Needs committed_;
  std::vector<Access> accesses_;
  /// What each comparison is assumed to give, in the form of `key_of`.
  std::map<std::tuple<Op, Value, Value>, bool> comparisons_;
};

/// The values whose `and` a mask is, with `not` and `or` resolved: each with the truth that it has.
std::vector<std::pair<Value, bool>> conjuncts_of(const Function& kernel, Value mask);

/// Fills the context's `checks`.
void list_checks(SpanContext& context);

/// A comparison as an `lt` or an `eq`, and whether that is its negation.
std::pair<std::tuple<Op, Value, Value>, bool> key_of(const Inst& comparison);

}  // namespace kiln::ir

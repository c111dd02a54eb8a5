#pragma once

// What can be assumed about a *span*, a run of instructions in one region, by a test that stands
// before it.
//
// A value is *available* if it can be computed before the span, and is a *point* if the units that
// share the test also agree on it. Every other atom of a polynomial needs bounds, as a lane or the
// index of a loop has. speculation.cpp expands values into polynomials, and bounds.cpp bounds them.

#include <set>
#include <unordered_set>

#include "ir/analyses/uniformity.hpp"
#include "ir/passes/versioning/entry_test.hpp"

namespace kiln::ir {

/// When an assumption is expected to fail, from the safest to the boldest.
enum class Confidence : u8 {
  /// At a fault, or in a plane at the end of a buffer.
  sure,
  /// At the border of the grid.
  border,
  /// Perhaps always.
  guess,
};

/// One thing that is assumed. It has a requirement, or says what follows from those beside it.
struct Assumption {
  Confidence confidence = Confidence::sure;
  std::optional<Requirement> requirement;
  /// If set, this value equals `polynomial`. For a comparison that is 0 or 1.
  Value value;
  Polynomial polynomial;
};

/// Positions in the list of assumptions.
using Needs = std::set<u32>;

/// A value's polynomial, which is right under some assumptions.
struct Form {
  Polynomial polynomial;
  Needs needs;
};

/// What all the spans of one kernel share.
struct SpanContext {
  Function& kernel;
  Uniformity& lanes;
  /// The kernel's only `lane_pos` if it is in lockstep, and otherwise no value.
  Value lane;
  u32 plane_dim;
  /// The only `length` of each buffer.
  std::map<Value, Value> lengths;
  /// The comparisons that some report expects to be false, or true, in the form of `key_of`.
  std::map<std::tuple<Op, Value, Value>, bool> checks{};
  Levels levels{kernel};
};

/// It adds instructions before the span as it goes. Those that no test uses are dead.
class Speculation {
 public:
  /// The span starts at `first`. `scope` is the set of units that share the test.
  Speculation(SpanContext& context, const Inst& first, Scope scope, Confidence boldest);

  /// Adds the region's next instruction to the span.
  void extend(const Inst& inst) { span_.insert(&inst); }
  bool is_inside(Value value) const;
  bool is_available(Value value, int depth = 0);
  /// An available value, before the span.
  Value fetch(Value value);
  /// Whether the value follows from the cube's position in the grid.
  bool moves_with_grid(Value value, int depth = 0);

  /// The value's number, modulo 2^64.
  Form exact(Value value, int depth = 0);
  /// Whether all the lanes of a plane agree on the atom, under the needs of a form that has it.
  bool is_lane_free(Value atom) const;
  /// Whether lanes differ only by a constant stride.
  bool is_affine(const Polynomial& polynomial) const;

  /// Each of these adds to `needs` what makes its claim true, in every lane and on every trip. It
  /// gives false if there is no way, and `needs` is then of no use.
  bool require(const Form& form, i64 least, i64 most, Needs& needs);
  bool assume(const Inst& comparison, bool truth, Needs& needs);
  bool accept(Confidence confidence, Needs& needs);

  const Assumption& operator[](u32 position) const { return assumptions_[position]; }
  Builder& before() { return b_; }

 private:
  /// The numbers from `low` to `low + width`, where `width` is from 0 to `widest`.
  struct Bounds {
    Polynomial low;
    Polynomial width;
    Wide widest = 0;
    Needs needs;
  };

  /// The least and the greatest number that a value can be, as i64 before the span. Either may be
  /// missing.
  struct Ends {
    Value low;
    Value high;
    Needs needs;
  };

  bool is_point(Value value);
  bool is_point(const Polynomial& polynomial);
  bool is_lane_free(const Polynomial& polynomial) const;
  Value emit(const Polynomial& polynomial, Scalar type = Scalar::i64);
  Polynomial atom(Value value) const;
  void add(Assumption assumption, Needs& needs);

  /// The value modulo its type's size.
  Form wrapped(Value value, int depth);
  std::optional<Form> expand(const Inst& inst, int depth);
  std::optional<Form> expand_cast(const Inst& inst, int depth);
  std::optional<Form> expand_lane_free(const Inst& inst, int depth);
  std::optional<Form> expand_piecewise(const Inst& inst, int depth);
  std::optional<Form> expand_clamp(const Inst& inst, int depth);
  std::optional<Form> expand_select(const Inst& inst, int depth);
  bool is_usually_below(const Inst& comparison);
  std::optional<Form> expand_division(const Inst& inst, int depth);
  std::optional<Form> expand_bits(const Inst& inst);
  /// `exact`, with the need that no number wraps in 64 bits either.
  std::optional<Form> number(Value value, int depth = 0);

  std::optional<Bounds> bounds(const Form& form);
  std::optional<Bounds> atom_bounds(Value value);
  std::optional<Bounds> lane_bounds(Value value);
  std::optional<Bounds> index_bounds(const Inst& loop);
  std::optional<Bounds> product_bounds(const Monomial& atoms);
  Ends ends(Value value, int depth);
  std::optional<Ends> ends_by_op(const Inst& inst, int depth);
  void scale(Bounds& bounds, const Polynomial& factor);
  void limit_width(Bounds& bounds, Wide widest);
  void require_point(const Polynomial& point, i64 least, i64 most, Needs& needs);
  Polynomial product(const Polynomial& a, const Polynomial& b);

  SpanContext& context_;
  Function& kernel_;
  const Ranges& ranges_;
  Builder b_;
  Scope scope_;
  Confidence boldest_;
  std::unordered_set<const Inst*> span_;
  std::vector<Assumption> assumptions_;
  std::map<Value, Form> wrapped_;
  std::map<Value, Form> exact_;
  std::map<Value, std::optional<Bounds>> bounds_;
  std::map<Value, std::optional<Bounds>> lane_bounds_;
  /// How many calls of `ends` are running. They make no reductions, which a clamp does not need.
  int seeking_ends_ = 0;
  std::map<Value, bool> available_;
  std::map<Value, bool> moves_with_grid_;
  std::map<Value, Value> fetched_;
  std::set<Value> lane_free_;
  std::map<std::pair<Polynomial, Polynomial>, Polynomial> quotients_;
};

inline void join(Needs& needs, const Needs& more) {
  needs.insert(more.begin(), more.end());
}

}  // namespace kiln::ir

#pragma once

// What a reference points to, and what instructions do to each root.

#include <set>

#include "ir/function.hpp"

namespace kiln::ir {

/// The parameter or declaration that a reference was sliced or reinterpreted from.
Value root_of(const Function& function, Value reference);

/// The power of two, at most 16, that a root's address is a multiple of.
u32 root_alignment(const Function& function, Value root);

/// The power of two, at most 128, that a reference's byte offset from its root is a multiple of.
u32 offset_alignment(const Function& function, Value reference);

/// The bytes that an `array` declares.
u64 array_bytes(const Function& function, const Inst& array);

/// What an `array` in the constant space holds.
const std::string& table_bytes(const Function& function, const Inst& table);

/// The bytes from the start of its space to an `array` that has been placed.
inline u64 offset_of(const Inst& array) {
  return array.as<Allocation>().offset.value();
}

/// The type of the value that a load, store or atomic reads or writes.
inline Type accessed_type(const Function& function, const Inst& access) {
  return function.type(access.results.empty() ? access.operands[2] : access.result());
}

/// Whether the index of a lowered access is below 2^31 wherever it is in range.
bool has_small_index(const Function& function, const Inst& access);

/// The operands of a `load_box` or a `store_box`, by name.
///
/// A load has `shared, at, tensor, barriers, barrier`, and a store `tensor, shared, at`. The
/// tensor's offset follows, and then its start, its extent and its stride on each axis.
struct BoxMove {
  explicit BoxMove(const Inst& inst);
  static size_t fixed_operands(Op op) { return op == Op::load_box ? 6 : 4; }

  Box box;
  bool is_for_cluster;
  Value shared;
  Value at;
  Value tensor;
  Value barriers;
  Value barrier;
  Value offset;
  std::span<const Value> start;
  std::span<const Value> extents;
  std::span<const Value> strides;
};

/// Whether two roots can share a byte.
bool may_alias(const Function& function, Value a, Value b);

/// The reference in the user's terms, such as "argument 2" or "a slice of argument 2".
std::string describe(const Function& function, Value reference);

/// What a `check` guards, such as "axis 1 of argument 2".
std::string describe_checked(const Function& function, const Inst& check);

/// The memory effects of some instructions, those nested in them included.
struct Effects {
  void add(const Function& function, const Inst& inst);
  void add(const Effects& other);

  /// Whether the instructions can change what a load from `root` gives. A barrier or an atomic can,
  /// since it may make the writes of other units visible.
  bool may_change(const Function& function, Value root) const;

  std::set<Value> read;
  std::set<Value> written;
  bool has_barrier = false;
  bool has_atomic = false;

 private:
  void add_call(const Function& function, const Inst& call);
};

Effects effects_of(const Function& function, const Inst& inst);
Effects effects_of(const Function& function);

}  // namespace kiln::ir

#pragma once

// What is known of each op, from its row in op_table.hpp.

#include <optional>
#include <span>
#include <string_view>

#include "ir/attributes.hpp"
#include "ir/op_table.hpp"
#include "ir/type.hpp"

namespace kiln::ir {

/// The order means nothing. To ask what kind an op is, use its Family or its Effect.
enum class Op : u8 {
#define KILN_ENUMERATOR(id, ...) id,
  KILN_LANEWISE_OPS(KILN_ENUMERATOR) KILN_OTHER_OPS(KILN_ENUMERATOR)
#undef KILN_ENUMERATOR
};

/// Ops that passes treat alike.
enum class Family : u8 {
  arithmetic,
  /// Bitwise ops and shifts.
  logic,
  /// Counts the bits of a number, or reverses them.
  bit_scan,
  /// Rounds to a whole number, in the same float type.
  rounding,
  comparison,
  conversion,
  /// Chooses or rearranges lanes, and leaves their bits as they are.
  move,
  /// Defined by its expansion in math/.
  math,
  unit_position,
  grid_position,
  variable,
  reference,
  /// A load, store or atomic: its operands are a reference, an index, any values, and a mask.
  access,
  /// Records a fault, or prints.
  message,
  hint,
  synchronization,
  plane_reduction,
  plane_scan,
  /// A shuffle or a ballot.
  plane_exchange,
  /// Unlike other plane ops, a vote may be reached by part of a plane.
  plane_vote,
  async_copy,
  box_copy,
  /// Commits async ops as a group, or waits for them.
  async_wait,
  /// An op on a barrier whose arrival and wait are separate, like PTX's `mbarrier`.
  split_barrier,
  fragment,
  /// An op on a cooperative matrix, whose layout only the driver knows. Its offsets and strides
  /// count bytes.
  opaque_matrix,
  /// An instruction of the target, given as inline assembly or as an intrinsic's name.
  native,
  /// A block whose elements are their own positions, or those of other blocks.
  block_view,
  /// An op on blocks whose region is a function of their elements.
  block_function,
  /// Any other op on blocks.
  block,
  /// A `call`, or the `give` by which a function passes its results. Passes take both to be ordered
  /// with all memory, as a fence is.
  call,
  branch,
  loop,
  yield,
  /// A terminator that leaves more than its own region.
  jump,
};

enum Trait : u8 {
  plain = 0,
  commutative = 1,
  /// Only lowering makes it.
  lowered = 2,
};

/// What an op does besides giving its result.
enum Effect : u8 {
  /// Pure and total: it may be moved, repeated, speculated or dropped.
  pure = 0,
  /// Reads the root of its first operand, and of any other that is a reference.
  reads = 1,
  /// Writes the root of its first operand. Any other that is a reference is read.
  writes = 2,
  /// Is ordered with what other units do: an atomic, a fence, or an async op.
  atomic = 4,
  /// May record a fault or print, where its last operand is true.
  faults = 8,
  /// Its result or its effect depends on which other units reach it.
  collective = 16,
  /// Declares a root: a local, an array or a fragment.
  declares = 32,
  /// Holds regions, or ends one.
  control = 64,
  /// Affects no result, and is never moved.
  hints = 128,
  /// An atomic read-modify-write.
  updates = reads | writes | atomic,
};

/// The lane types that an op accepts for T in its signature.
enum Domain : u8 {
  booleans = 1,
  integers = 2,
  /// The floats that have arithmetic. `stored_floats` are only stored and converted.
  floats = 4,
  stored_floats = 8,
  bitwise = booleans | integers,
  numbers = integers | floats,
  comparable = booleans | numbers,
  patterns = numbers | stored_floats,
  anything = booleans | patterns,
};

struct OpInfo {
  Op op;
  std::string_view name;
  /// The type rule, as `operands>results`, a letter each:
  ///   T  one type throughout, a number or line in the op's domain     S  one lane of T
  ///   B  bools in the shape of T      C  a bool, or B        U  anything in the shape of T
  ///   b  a bool      x  an Index      u  a u64
  ///   r  a reference to T       v  a local variable of T      R  any reference
  ///   m  a reference to T, or to anything once it has a pitch
  /// `*` alone means that the verifier has a rule of its own for the op.
  std::string_view signature;
  Domain domain;
  Family family;
  u8 traits;
  u8 effects = pure;
  /// The type that the op's attribute has, with its default value.
  Attribute attribute;
};

/// The rows, in the order of Op.
extern const std::span<const OpInfo> op_table;

inline const OpInfo& info(Op op) {
  return op_table[size_t(op)];
}

std::optional<Op> op_named(std::string_view name);

/// The op with which a plane's reduction or scan, or an atomic update, combines two values.
std::optional<Op> combining_op(Op op);

inline bool has_effect(Op op, unsigned effects) {
  return (info(op).effects & effects) != 0;
}

/// Whether the op is of one of these families.
template <class... Families>
bool is_of(Op op, Families... families) {
  return ((info(op).family == families) || ...);
}

inline bool is_pure(Op op) {
  return info(op).effects == pure;
}

inline bool is_commutative(Op op) {
  return (info(op).traits & commutative) != 0;
}

inline bool is_lowered(Op op) {
  return (info(op).traits & lowered) != 0;
}

inline bool is_comparison(Op op) {
  return is_of(op, Family::comparison);
}

inline bool is_math_function(Op op) {
  return is_of(op, Family::math);
}

inline bool is_branch(Op op) {
  return is_of(op, Family::branch);
}

inline bool is_loop(Op op) {
  return is_of(op, Family::loop);
}

inline bool is_jump(Op op) {
  return is_of(op, Family::jump);
}

inline bool is_terminator(Op op) {
  return is_of(op, Family::yield, Family::jump);
}

inline bool is_access(Op op) {
  return is_of(op, Family::access);
}

inline bool is_report(Op op) {
  return op == Op::report || op == Op::report_at;
}

inline bool is_atomic_update(Op op) {
  return is_access(op) && info(op).effects == updates;
}

inline bool is_plane_op(Op op) {
  using enum Family;
  return is_of(op, plane_reduction, plane_scan, plane_exchange, plane_vote);
}

inline bool is_plane_scan(Op op) {
  return is_of(op, Family::plane_scan);
}

/// An async copy, a wait for async ops, or an op on a split barrier.
inline bool is_async(Op op) {
  using enum Family;
  return is_of(op, async_copy, box_copy, async_wait, split_barrier);
}

inline bool is_fragment_op(Op op) {
  return is_of(op, Family::fragment);
}

inline bool is_block_op(Op op) {
  return is_of(op, Family::block_view, Family::block_function, Family::block);
}

inline bool is_block_function(Op op) {
  return is_of(op, Family::block_function);
}

inline bool is_matrix_op(Op op) {
  return is_of(op, Family::opaque_matrix);
}

}  // namespace kiln::ir

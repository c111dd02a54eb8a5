#pragma once

// A kernel in SSA form with structured regions.
//
// - A value is visible after its definition, in that region and in those nested there.
// - A region ends in exactly one terminator. The kernel's body ends in `exit`.
// - `if` has a condition and two regions. `switch` has a selector, then one constant for each
//   region but the last, which is the default. Each region yields the instruction's results.
// - `loop` has first values for its body's arguments. The body never yields: `continue` passes
//   arguments to the continuing region, which sees the body's arguments too and yields the next
//   trip's, and `break` gives the loop's results. Both name their loop, which may be an outer one.
//   The continuing region only computes: it holds pure ops, `get` and `set`.
// - `for` is a counted loop. It has a start, an end, a step, and first values for what it carries.
//   Its one region takes the index and the carried values. `continue` passes the next trip's, and
//   those of the last trip are the results, unless a `break` gives others. The index goes from the
//   start towards the end, which it never reaches, and never wraps. A step of 0 gives no trips.
// - `map`, `reduce` and `scan` have one region, a function of elements. It sees the numbers around
//   it, and has no block, no jump that leaves it, and no op that knows of other units.
// - Declarations stand in the kernel's body, and a reference is never an argument or a result.
// - A kernel lists the *device functions* that it calls. Each has the form of a kernel, whose
//   parameters may differ from unit to unit. A `call` has an operand for each parameter, and then a
//   mask. Its results are the operands of the function's `give`.

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "ir/instruction.hpp"
#include "kiln/core/block_hints.hpp"

namespace kiln::ir {

/// What a kernel may do with a buffer.
enum class Access : u8 { in, out, inout };
inline constexpr std::string_view access_names[] = {"in", "out", "inout"};

struct Param {
  Value value;
  /// Counts from 1 in the launch's arguments, constants included, for messages.
  u32 position = 0;
  Access access = Access::in;
  /// Of a buffer's address, in bytes.
  u32 alignment = 1;
  /// For a number that a device function takes: what each lane adds to the one before it, if that
  /// is known and the same at every call.
  std::optional<i64> lane_stride;
};

/// How deep regions may nest, which bounds the recursion of every pass.
inline constexpr unsigned max_nesting = 500;

/// Keeps an array's size in bytes far from overflow.
inline constexpr u64 max_array_length = u64{1} << 40;

/// In bytes. SPIR-V gives a constant at most 2^16 words.
inline constexpr u64 max_table_bytes = u64{64} * 1024;

inline constexpr u32 max_cluster_dim = 8;

/// A kernel's name, launch shape and flags.
struct Header {
  std::string name;
  Location location;
  std::array<u32, 3> cube = {1, 1, 1};
  /// Set if the compiler is still to choose the cube. Until then the whole cube is one thread.
  std::optional<BlockHints> blocks;
  /// How many cubes, adjacent on x, run together.
  u32 cluster_dim = 1;
  /// Set if the recording read its target, after which it compiles for no other.
  std::string target;
  /// A multiply and an add may become one `fma`.
  bool contract = false;
  /// Math functions and division may be approximate, and may ignore special values.
  bool fast_math = false;
  /// Every buffer's length and the grid's units are below 2^31, and the grid needs no split.
  bool small = false;
  /// No written buffer overlaps another.
  bool distinct = false;
  /// Unless it is 0, this parameter, counted from 1, is a buffer of u32 that holds the cube counts.
  u32 grid_parameter = 0;
  /// This is a device function, and not a kernel.
  bool is_called = false;
  /// The function stays a call however short it is.
  bool is_noinline = false;

  u32 cube_dim() const { return cube[0] * cube[1] * cube[2]; }
};

/// The lists of a function that attributes and the runtime refer to by position.
struct SideTables {
  std::vector<Param> params;
  /// The source line and the kind of fault of each `report`.
  std::vector<FaultSite> fault_sites;
  /// The texts of `fail`, `print` and `native`, and the bytes of tables.
  std::vector<std::string> texts;
  /// The format and types of each `print` that has been lowered.
  std::vector<PrintSite> print_sites;
  /// Filled by `list_boxed_tensors`.
  std::vector<BoxedTensor> boxed_tensors;
  /// Comments that the text form has above the definitions of these values.
  std::map<Value, std::string> notes;
};

class Function : public Header, public SideTables {
 public:
  Function();
  Function(Function&& other) noexcept;
  Function& operator=(Function&& other) noexcept;
  ~Function();

  /// A copy with the same value handles.
  Function clone() const;

  /// A new value that no instruction defines.
  Value add_parameter_value(Type type);
  /// Equal constants are one value. A line or a block holds `bits` in every element.
  Value constant(Type type, u64 bits);
  /// Changes the type of a value that is not a constant. The caller must then fix its users.
  void retype(Value value, Type type) { (*values_)[value.id].type = type; }
  /// An instruction with no operands yet. A Builder is the usual way to make one.
  Inst& insert(Region& region, InstList::iterator position, Op op);
  TextId add_text(std::string text);
  Label new_label() { return Label(labels_++); }

  size_t value_count() const { return values_->size(); }
  /// How many instructions have ever been inserted, whether they are still there or not.
  u64 instructions_added() const { return instructions_added_; }
  Type type(Value value) const { return of(value).type; }
  /// The instruction whose result this is, if any.
  Inst* definition(Value value) const {
    return of(value).is_argument ? nullptr : of(value).definer;
  }
  /// The instruction whose result this is, or whose region has it as an argument.
  Inst* owner_of(Value value) const { return of(value).definer; }
  /// The value's defining instruction if it has this op, and otherwise null.
  Inst* defined_by(Value value, Op op) const {
    Inst* inst = definition(value);
    return inst != nullptr && inst->op == op ? inst : nullptr;
  }
  /// Whether the value is an argument of one of the construct's regions, or is made in one.
  bool is_defined_in(Value value, const Inst& construct) const;
  std::optional<u64> bits(Value value) const { return of(value).bits; }
  bool is_constant(Value value) const { return bits(value).has_value(); }
  /// The value of an integer or bool constant.
  std::optional<Wide> integer(Value value) const;
  const Param* param(Value value) const;
  const std::string& text_of(const Inst& inst) const { return texts.at(size_t(inst.as<TextId>())); }

  bool is_used(Value value) const { return of(value).first_use != nullptr; }
  /// An instruction is listed once for each of its operands that is the value.
  std::vector<Inst*> users(Value value) const;
  /// Makes each user of `from` use `to`. If `only` is given, just those users that it accepts.
  void replace_uses(Value from, Value to, const std::function<bool(const Inst&)>& only = {});
  /// Replaces the uses of each `from[i]` with `to[i]`.
  void replace_uses(std::span<const Value> from, std::span<const Value> to);

 private:
  const ValueInfo& of(Value value) const { return (*values_)[value.id]; }
  void copy_region(const Region& from, Region& to);

  /// On the heap, since instructions point to it. Declared before the body, whose destructor uses
  /// it.
  std::unique_ptr<ValueTable> values_ = std::make_unique<ValueTable>(1);
  std::map<std::tuple<u32, u64, BlockShape>, Value> constants_;
  u32 labels_ = 0;
  u64 instructions_added_ = 0;

 public:
  Region body{nullptr};
  /// A kernel's device functions, which `call` names by position. Each calls only earlier ones.
  std::vector<Function> functions;
};

/// A table with an entry for every value, which grows as values are added.
template <class T>
class ValueMap {
 public:
  T& operator[](Value value) {
    if (value.id >= entries_.size()) {
      entries_.resize(value.id + 1);
    }
    return entries_[value.id].value;
  }
  /// A copy of the entry; `T{}` if there is none yet.
  T at(Value value) const { return value.id < entries_.size() ? entries_[value.id].value : T{}; }

 private:
  struct Entry {
    T value{};
  };
  std::vector<Entry> entries_;
};

/// Calls `visit` on each instruction of a region, and then on those nested in it.
template <class AnyRegion, class Visit>
void walk(AnyRegion& region, const Visit& visit) {
  for (auto& inst : region.insts) {
    visit(inst);
    for (auto& nested : inst.regions) {
      walk(nested, visit);
    }
  }
}

/// Calls `visit` on an instruction and on those nested in it.
template <class AnyInst, class Visit>
void walk_inst(AnyInst& inst, const Visit& visit) {
  visit(inst);
  for (auto& nested : inst.regions) {
    walk(nested, visit);
  }
}

/// Whether `test` holds for the instruction or for one nested in it.
template <class Test>
bool contains(const Inst& inst, const Test& test) {
  if (test(inst)) {
    return true;
  }
  for (const Region& region : inst.regions) {
    for (const Inst& nested : region.insts) {
      if (contains(nested, test)) {
        return true;
      }
    }
  }
  return false;
}

/// Whether `test` holds for an instruction in the region, at any depth.
template <class Test>
bool contains(const Region& region, const Test& test) {
  return std::ranges::any_of(region.insts, [&](const Inst& inst) { return contains(inst, test); });
}

/// A launch passes its arguments as 64-bit words. This gives the index of each parameter's first
/// word, and then the number of words.
std::vector<unsigned> parameter_words(const Function& kernel);

/// The format of a `print`, and the types of its values.
PrintSite print_site(const Function& function, const Inst& print);

size_t instruction_count(const Region& region);

}  // namespace kiln::ir

#pragma once

// What the DSL's templates call in the library. Nothing here is for users.
//
// Each function acts on the kernel that this thread is recording, and throws UsageError with the
// caller's line if there is none, or if a handle is from another kernel or from a closed block.

#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "kiln/runtime/arguments.hpp"

namespace kiln::detail {

/// Names a value, a variable, a reference or a control-flow construct of one recording.
struct Handle {
  u64 recording = 0;
  u32 entry = 0;
  bool is_variable = false;
};

/// An element's address.
struct Place {
  Handle reference;
  Handle index;
  Where where;
};

/// An operand whose type is not settled yet: a value of the device, or a number of the host.
struct Term {
  Handle handle;
  HostNumber number = {};
  bool is_host = false;
};

/// How the integers among some terms get one type. Floats and bools have one already.
enum class Conversion : u8 {
  /// C++'s usual arithmetic conversions, or for a shift those of its left operand.
  usual,
  /// No promotion: the type of the device operands, if they share one. A host number must fit it.
  fewest,
};

/// One axis of a position, or all three flattened.
enum class Axis : u8 { x, y, z, flat };

/// One call of a device function.
struct FunctionCall {
  std::string_view name;
  bool noinline = false;
  Where where;
  const void* closure = nullptr;
  /// Runs the body, and gives each number and line of its result.
  std::vector<Handle> (*run)(const void* closure) = nullptr;
};

namespace record {

ElementType resolve(TypePattern type, Where where);

/// The type of a value's lanes, as the recorder has it.
Scalar scalar_type(Handle value);

/// Binds the pattern's markers to `type`, and returns a handle for `undo_choice`.
Handle choose(TypePattern pattern, ElementType type, Where where);
void undo_choice(Handle choice) noexcept;

/// Records a constant. Checks that it is in the type's range, and does not underflow to zero.
Handle constant(HostNumber number, TypePattern type, Where where);
/// The constant whose bits are all 0.
Handle zero(TypePattern type, Where where);
/// Reads a variable, converts an integer and broadcasts over a line, as far as each is needed.
Handle convert(Handle value, TypePattern type, Where where);
/// Reads a value whose C++ type is `type`. Only the recorder knows whether integer promotion has
/// widened an `Any`, and it leaves such a value wide.
Handle read(Handle value, TypePattern type, Where where);
/// Converts the terms to one type, and records the op of that name. `type` is their common type as
/// C++ sees it. The condition of a `select` and the lane of a shuffle are not converted.
Handle combine(std::string_view name, std::initializer_list<Term> terms, TypePattern type,
               Conversion conversion, Where where);
void require_unpromoted(Handle value, Where where);
/// Converts the value of one arm of a branch to `type`. An `Any` is promoted in both arms or in
/// neither.
Handle arm(Term value, TypePattern type, Where where);
/// The op of that name in the IR, on values that already have the right types.
Handle op(std::string_view name, std::span<const Handle> operands, TypePattern result, Where where);
inline Handle op(std::string_view name, std::initializer_list<Handle> operands, TypePattern result,
                 Where where) {
  return op(name, std::span(operands.begin(), operands.size()), result, where);
}
Handle lane(Handle line, int lane);
Handle with_lane(Handle line, int lane, Term value, Where where);
/// As `lane` and `with_lane`, by an Index of the device. One that is out of range is a fault.
Handle lane_at(Handle line, Handle index, Where where);
Handle with_lane_at(Handle line, Handle index, Term value, Where where);
/// `values` are those of `count` items, one item after another. Gives the values of one.
std::vector<Handle> item_at(std::span<const Handle> values, u32 count, Handle index, Where where);
Handle unpack(Handle packed, Where where);
Handle pack(Handle numbers, Where where);

Handle new_variable(Handle value, Where where);
void assign(Handle variable, Handle value, Where where);
void release_variable(Handle variable) noexcept;

/// The innermost open block. 0 if no kernel is being recorded.
u64 block_number() noexcept;
/// Refuses an assignment to an object that was made in block `home`, if a branch or loop has been
/// opened since and is still open.
void reassign(u64 home);

Handle parameter(std::size_t position);
Handle new_array(bool shared, TypePattern type, Index size, Where where);
Handle new_table(TypePattern type, std::string_view bytes, Where where);
/// A view or a tensor that is `first` where the condition holds, and `second` elsewhere.
Handle either(Handle condition, Handle first, Handle second, Where where);
/// `size` and `slice` count in elements of `type`, which may be a struct.
Handle size(Handle reference, TypePattern type, Where where);
void prefetch(const Place& place);
Handle slice(Handle reference, TypePattern type, Handle offset, Handle count, Where where);
Handle reinterpret(Handle reference, TypePattern type, Where where);
/// Steps into an array within a struct, to the item at `index`. Items are `stride` bytes apart.
Place item(const Place& whole, Handle index, u32 count, u32 stride);
/// The place of a number or a line, `offset` bytes into a struct if each of those indices is 0.
Place field(const Place& whole, u32 struct_bytes, u32 offset, TypePattern type);
Handle load(const Place& place);
Handle load_or(const Place& place, Handle fallback);
void store(const Place& place, Handle value);
void store_if_inside(const Place& place, Handle value);
/// These act, and are checked, only where `wanted` is true.
Handle load_where(const Place& place, Handle wanted);
void store_where(const Place& place, Handle value, Handle wanted);
Handle atomic(std::string_view name, const Place& place, std::initializer_list<Handle> values,
              Order order = Order::relaxed, Scope scope = Scope::device);
void fence(Order order, Scope scope, Where where);
void barrier(Where where);
void sync_plane(Where where);

void print(std::string_view format, std::initializer_list<Handle> values, Where where);
void fail_unless(Handle condition, std::string_view text, Where where);

/// These open a block, which `close_block` ends. `open_if` and `begin_switch` return the handle
/// that the later blocks of their construct take.
Handle open_if(Handle condition, Where where);
Handle open_else_if(Handle branch, Handle condition, Where where);
void open_else(Handle branch, Where where);
Handle begin_switch(Handle selector, Where where);
void open_case(Handle branch, std::span<const Handle> labels, Where where);
void close_block(Where where);
/// Ends a block of an `if` whose two blocks give a value. Returns that value.
Handle close_block_with(Handle branch, Handle value, Where where);

/// These open a loop's body, which `close_block` ends too.
Handle open_loop(Where where);
void break_unless(Handle loop, Handle condition, Where where);

struct Counting {
  Handle loop;
  Handle index;
};
/// The step has the bounds' type, or is signed where they are not.
Counting open_range(Handle start, Handle end, Handle step, Where where);
/// Notes that native control flow left the loop's body, which fails the recording.
void abandon_loop(Handle loop, Where where) noexcept;

void break_loop(Handle loop, Where where);
void continue_loop(Handle loop, Where where);
void exit_unit(Where where);

/// Records a call, or the body itself where it cannot be called. Gives the result as `run` does.
std::vector<Handle> call_function(const FunctionCall& call);

u32 cube_dim(Axis axis, Where where);

}  // namespace record

/// A member of each host object that refers to device state, such as a view. Assigning such an
/// object happens once, while recording, whatever the device's branches and loops do. So this
/// refuses an assignment under one of those.
class HostAssigned {
 public:
  HostAssigned() = default;
  HostAssigned(const HostAssigned&) {}
  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
  HostAssigned& operator=(const HostAssigned&) {
    record::reassign(home_);
    return *this;
  }
  ~HostAssigned() = default;

 private:
  u64 home_ = record::block_number();
};

}  // namespace kiln::detail

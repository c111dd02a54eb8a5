#pragma once

// Passes that replace the ops that an emitter lacks. Two more have their own headers: `expand_math`
// and `expand_counted_loops`.

#include "ir/builder.hpp"
#include "ir/lowering/counted_loops.hpp"
#include "ir/lowering/native_support.hpp"
#include "kiln/core/target.hpp"

namespace kiln::ir {

/// Fuses a product into the sum or difference that uses it. Of two products, the left is fused.
/// Runs before `expand_math`, whose roundings must stay as they are.
void contract_products(Function& kernel, const NativeSupport& native);

/// Removes each hint that the backend does not support.
void drop_hints(Function& kernel, const NativeSupport& native);

/// Turns every plane op into ballots, votes, and shuffles from a lane that exists.
/// A reduction becomes a butterfly that skips the padding of a ragged last plane.
void lower_plane_ops(Function& kernel, const Target& target, const NativeSupport& native);

/// Lists the tensors of the kernel's TMA boxes in `boxed_tensors`. Throws UsageError if the layout
/// of one does not come straight from the launch's arguments.
void list_boxed_tensors(Function& kernel);

/// The index in `boxed_tensors` of the tensor of a `load_box` or a `store_box`.
size_t boxed_tensor_of(Function& kernel, const Inst& move);

/// Keeps the async ops that the target has. Other copies become loads and stores. Other waits
/// become `barrier`, or if planes wait for each other, spin loops on counters with a `suspend`.
void lower_async(Function& kernel, const Target& target, const NativeSupport& native);

/// Holds each fragment in local variables, and turns its ops into the target's matrix instructions
/// or into ordinary arithmetic.
void lower_fragments(Function& kernel, const Target& target, const NativeSupport& native);

/// Like `lower_fragments` with no matrix instructions. It adds a `fail` for each of their rules, so
/// that the interpreter finds a kernel that breaks one.
void lower_fragments_for_interpreter(Function& kernel, const Target& target);

/// Turns each `print` into a record in a buffer, which becomes the kernel's last parameter.
void lower_prints(Function& kernel);

/// Turns each `check` and `fail` into a `report`, and lists its site in the kernel. Each `call`
/// gets the cube and the unit that its function's faults name.
void lower_checks(Function& kernel);

/// A `report_at` has a site that is known only at run time, in this many low bits of its fifth
/// operand. The higher bits may put faults in order.
inline constexpr unsigned site_bits = 24;

/// For a GPU: each unit keeps its first fault in registers, and has one `report_at` as it ends. A
/// check then needs no branch, which would keep a loop from being unrolled.
void defer_reports(Function& kernel);

/// Makes every access name a root, with a pitch. Slices and reinterpretations become arithmetic.
void lower_references(Function& kernel);

/// Makes a kernel whose grid is in a buffer run on any grid: each cube loops over its share.
/// Runs after `lower_checks`, so that a fault names the cube that the kernel saw.
void loop_over_buffer_grid(Function& kernel);

/// Turns the atomics on floats and on 16 bits that the target lacks into those that it has, or into
/// a loop of them. References must have been lowered.
void lower_atomics(Function& kernel, const NativeSupport& native);

/// Holds each narrow float as an unsigned integer, and computes on it in f32. The narrow type
/// remains only on an op that the target has for it, between two `bit_cast`.
void lower_narrow_floats(Function& kernel, const NativeSupport& native);

/// Whether the target has an instruction for an arithmetic op on a float type.
bool computes_natively(const NativeSupport& native, Op op, Scalar type);

/// The offset of an element from the start of its root, in bytes.
Value byte_offset(Builder& builder, Value reference, Value index);
/// The address of an element, as a u64. For a shared array it is an address in the shared space.
Value address_of(Builder& builder, Value reference, Value index);

/// Adds a `report` of a fault that the units in `mask` make.
void add_report(Builder& builder, FaultKind kind, std::string subject, Value index, Value size,
                Value mask);

}  // namespace kiln::ir

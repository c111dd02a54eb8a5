#pragma once

// The state of one recording: the function so far, its open blocks, and what each handle means.

#include <deque>
#include <functional>

#include "frontend/transcript.hpp"
#include "ir/allocator.hpp"
#include "kiln/frontend/kernel.hpp"
#include "runtime/launch/specialization.hpp"

namespace kiln::detail {

struct RecordedFunctions;

class Recorder {
 public:
  struct Coordinate {
    ir::Value index;
    ir::Value extent;
  };

  struct TensorAxis {
    ir::Value extent;
    ir::Value stride;
  };

  struct TensorLayout {
    ir::Value offset;
    std::vector<TensorAxis> axes;
    ir::TensorRows rows = ir::TensorRows::any;
    /// The kernel's argument that it is, counted from 1. It is 0 for an array.
    u32 position = 0;

    /// The subject of a message about its rank.
    std::string subject() const;
  };

  /// A view that is one of two, chosen on the device.
  struct Either {
    Handle condition;
    std::array<Handle, 2> references;
    /// For the reference of a Place: each side's own index. Otherwise empty.
    std::array<Handle, 2> indices;
  };

  /// A local array of structs is one array for each number or line of the struct.
  struct Columns {
    Index length = 0;
    Location declared_at;
    /// By the offset of their field.
    std::map<u32, ir::Value> arrays;
  };

  /// A span of such an array.
  struct ColumnSpan {
    std::shared_ptr<Columns> columns;
    ir::Value first;
    ir::Value count;
  };

  /// An index into an array within a struct.
  struct Step {
    ir::Value index;
    u32 count = 0;
    /// In bytes.
    u32 stride = 0;
  };

  /// What a Handle names. A handle is good while the block that it was made in is open.
  struct Entry {
    ir::Value value;
    ir::Local variable;
    /// Set if the handle names a branch or a loop.
    ir::Inst* construct = nullptr;
    u64 block = 0;
    Location made_at;
    /// For an `if`: the entry of the first `if` of its chain.
    u32 chain = 0;
    /// For an index into a tensor's storage, or to a struct's field: what it was made from.
    std::vector<Coordinate> coordinates;
    /// For a struct's field: the reference that was indexed, and whether it is a plain array or
    /// buffer and not a tensor.
    ir::Value indexed;
    bool is_flat = false;
    /// For a `switch`: its labels so far.
    ir::Values labels;
    /// For an `Any` that arithmetic has made wider: the type that the marker stood for.
    std::optional<Scalar> promoted_from;
    /// For a tensor.
    std::shared_ptr<const TensorLayout> layout;
    /// These two are for the views that have no `value`.
    std::shared_ptr<const Either> either;
    std::shared_ptr<const ColumnSpan> span;
    /// For an index to an item of an array in a struct: the way there, and whether that stays
    /// inside each array.
    std::vector<Step> steps;
    ir::Value has_item;
    /// In a device function: it stands for one of the caller's.
    bool is_imported = false;
  };

  struct Block {
    ir::Region* region = nullptr;
    u64 id = 0;
    /// Set if this is a loop's body.
    ir::Inst* loop = nullptr;
    Location opened_at;
    /// The id of the function of a block's elements that this is, or is in. Else 0.
    u64 element_function = 0;
    /// What is recorded here has the line that opened it, and not those of Kiln's headers.
    bool keeps_line = false;
  };

  /// Makes this the thread's recording until it is destroyed.
  Recorder(const KernelDefinition& kernel, const Specialization& variant);
  /// The same for a device function that `caller` calls. `import` makes the entry for each handle
  /// from outside it.
  Recorder(Recorder& caller, const FunctionCall& call,
           std::function<Entry(Recorder&, Handle)> import);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// The thread's recording, with `where` as the line of what is added next.
  static Recorder& at(Where where);
  /// The thread's recording, or null.
  static Recorder* active() noexcept;
  /// The thread's recording, if the handle is one of its own.
  static Recorder* owner(Handle handle) noexcept;

  /// Ends the body and gives the verified function.
  ir::Function finish();

  [[noreturn]] void fail(std::string_view message) const;
  /// For destructors, which cannot throw: the next call fails with this.
  void fail_later(std::string_view message, Where where);

  ir::Builder builder();
  /// A builder that folds, for the arithmetic that Kiln adds by itself.
  ir::Builder folding_builder();
  /// Adds an instruction that has no mask operand and no result, inside an `if` on `mask` unless
  /// that is true.
  void add_where(ir::Value mask, ir::Op op, const ir::Values& operands,
                 const ir::Attribute& attribute = {});
  /// Adds an instruction. Throws UsageError if its types break the op's rule.
  ir::Inst& add(ir::Op op, ir::Values operands, const std::vector<ir::Type>& results,
                const ir::Attribute& attribute = {});
  /// The types that the markers stand for: as the launch chose them, and then after each `Choice`
  /// that is in scope.
  std::vector<Markers>& choices() { return choices_; }
  void require_well_typed(const ir::Inst& inst) const;
  /// Adds a bounds check of `index` against `size`, or without one against the reference's length.
  /// Gives the mask for the access.
  ir::Value checked(FaultKind kind, ir::Value reference, ir::Value index, ir::Value size = {},
                    ir::Value mask = {});
  /// Adds a fault with this text where the condition is false, and gives the condition. In a kernel
  /// without checks it only gives true.
  ir::Value checked_condition(ir::Value condition, std::string text);
  /// The same for an index into a line or an array of `count`, which the message calls `whole`. A
  /// constant one that is outside is refused at once.
  ir::Value checked_position(ir::Value index, u32 count, std::string_view whole);
  ir::Type resolve(const TypePattern& pattern) const;

  Handle remember(Entry entry);
  Handle remember(ir::Value value) { return remember(Entry{value}); }
  /// The handle itself, or in a device function what stands for one from outside.
  Handle own(Handle handle);
  Entry& entry(Handle handle);
  Entry& unchecked_entry(u32 index) { return entries_[index]; }
  u32 entry_count() const { return u32(entries_.size()); }
  ir::Value value(Handle handle);
  const TensorLayout& tensor(Handle handle);
  /// The constant table with these contents.
  ir::Value table(ir::Type element, std::string_view bytes, Location declared_at);
  Handle parameter(size_t position) const { return parameters_.at(position); }

  void open(ir::Region& region, ir::Inst* loop = nullptr);
  /// Opens the region of a `map`, a `reduce` or a `scan`.
  void open_element_function(ir::Region& region, bool is_kilns_own);
  /// Ends the innermost block with a yield of `results`, or a `continue` if it is a loop's body.
  void close(ir::Values results = {});
  const std::vector<Block>& blocks() const { return blocks_; }

  ir::Function& function() { return function_; }
  ir::Allocator& allocator() { return allocator_; }
  const KernelOptions& options() const { return options_; }
  const Specialization& variant() const { return variant_; }
  Location location() const { return location_; }
  u64 serial() const { return serial_; }
  /// Those of the kernel, which all the recordings for it share.
  RecordedFunctions& functions() { return *functions_; }

 private:
  void declare_parameters(std::span<const ParamInfo> params);
  TensorLayout declare_layout(const ArgumentFacts& facts, u32 position);
  void move_to(Where where);
  [[noreturn]] void fail_for_length();
  [[noreturn]] void fail_for_depth(std::string_view sign) const;

  const Specialization& variant_;
  std::vector<Markers> choices_ = {variant_.markers};
  KernelOptions options_;
  u64 most_instructions_;
  u64 serial_;
  Recorder* outer_;
  ir::Function function_;
  // Declared before `entries_`, whose destructors give their variables back to it.
  ir::Allocator allocator_{function_};
  std::deque<Entry> entries_;
  std::vector<Handle> parameters_;
  ir::Values tables_;
  std::shared_ptr<RecordedFunctions> functions_;
  std::function<Entry(Recorder&, Handle)> import_;
  /// By the recording and the entry of the caller's handle.
  std::map<std::pair<u64, u32>, Handle> imports_;
  std::vector<Block> blocks_;
  u64 blocks_opened_ = 0;
  Location location_;
  const char* uninterned_file_ = nullptr;
  std::string pending_failure_;
  /// The last place that a call gave.
  Where last_where_;
};

}  // namespace kiln::detail
